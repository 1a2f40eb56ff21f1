//! Plans `GROUP BY`, grouping sets and aggregates.

use std::collections::{BTreeSet, HashMap, HashSet};

use datafusion::{
    common::{
        Column,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    functions_aggregate::grouping::grouping_udaf,
    logical_expr::{
        Expr, GroupingSet, LogicalPlanBuilder, SortExpr,
        expr::{AggregateFunction, NullTreatment},
    },
};
use howdah_common::{Error, Result};
use indexmap::IndexMap;

use super::{
    planner::QueryPlanner,
    relation::{NamedColumn, Relation, all_columns},
};
use crate::{
    error::{Lift, into_datafusion, unsupported},
    functions::{self, Aggregation, Typed},
    types::Type,
};

/// Gathers a query's aggregates while its expressions are bound.
pub struct Grouping<'a> {
    planner: &'a QueryPlanner<'a>,
    /// As the query spells each, and its column.
    keys: Vec<(Typed, Expr)>,
    sets: Option<Vec<Vec<usize>>>,
    /// The columns that are computed before grouping.
    projection: Vec<Expr>,
    computed: HashMap<Expr, Expr>,
    /// Each with the name of its result.
    aggregates: IndexMap<Expr, String>,
    /// Scripts sort a subquery so that `collect_list` gets its values in order.
    input_order: Vec<SortExpr>,
    /// Whether it has a `count(DISTINCT a, b)`.
    counts_combinations: bool,
}

impl<'a> Grouping<'a> {
    pub fn new(
        planner: &'a QueryPlanner<'a>,
        keys: Vec<Typed>,
        sets: Option<Vec<Vec<usize>>>,
        input: &Relation,
    ) -> Result<Self> {
        if sets.is_some() && keys.iter().enumerate().any(|(at, key)| keys[..at].contains(key)) {
            return Err(unsupported("a repeated key with ROLLUP, CUBE or GROUPING SETS"));
        }
        let mut grouping = Self {
            planner,
            keys: Vec::new(),
            sets: sets.map(without_repeats),
            projection: Vec::new(),
            computed: HashMap::new(),
            aggregates: IndexMap::new(),
            input_order: input.order.clone(),
            counts_combinations: false,
        };
        for key in keys {
            let column = grouping.column_for(key.clone())?;
            grouping.keys.push((key, column));
        }
        Ok(grouping)
    }

    pub fn is_needed(&self) -> bool {
        !self.keys.is_empty() || !self.aggregates.is_empty()
    }

    /// Hive blanks a key that a set lacks before it takes the distinct values, in some of its
    /// plans.
    pub fn admit_distinct(&mut self, arguments: &[Typed]) -> Result<()> {
        self.counts_combinations |= arguments.len() > 1;
        let is_lacked = |at: usize| self.sets.iter().flatten().any(|set| !set.contains(&at));
        let mut keys = self.keys.iter().enumerate();
        if keys.any(|(at, (key, _))| is_lacked(at) && arguments.contains(key)) {
            return Err(unsupported(
                "an aggregate of DISTINCT values of a key that a grouping set lacks",
            ));
        }
        Ok(())
    }

    /// Where all of several aggregates count distinct values, Hive counts combinations with
    /// NULLs too.
    fn check_counts(&self) -> Result<()> {
        let counts_distinct = |aggregate: &Expr| match aggregate {
            Expr::AggregateFunction(call) => call.params.distinct && call.func.name() == "count",
            _ => false,
        };
        if self.counts_combinations
            && self.aggregates.len() > 1
            && self.aggregates.keys().all(counts_distinct)
        {
            let what = "count(DISTINCT a, b) beside nothing but other counts of DISTINCT values";
            return Err(unsupported(what).hint(
                "select count(*) too, or run it on the cluster engine, which then counts \
                 combinations with NULLs",
            ));
        }
        Ok(())
    }

    fn column_for(&mut self, value: Typed) -> Result<Expr> {
        if matches!(value.expr, Expr::Column(_)) {
            return Ok(value.expr);
        }
        if let Some(column) = self.computed.get(&value.expr) {
            return Ok(column.clone());
        }
        let column = self.planner.place(value.clone(), &mut self.projection)?.expr;
        self.computed.insert(value.expr, column.clone());
        Ok(column)
    }

    pub fn add(&mut self, aggregation: Aggregation, distinct: bool) -> Result<Typed> {
        let Aggregation { function, arguments, result } = aggregation;
        let arguments = arguments.into_iter().map(|argument| {
            if argument == Typed::int(1) && !distinct {
                Ok(argument.expr)
            } else {
                self.column_for(argument)
            }
        });
        let arguments = arguments.collect::<Result<_>>()?;
        let collects = matches!(result, Type::Array(_)) && function.name() == "array_agg";
        let order = if collects && !distinct { self.input_order.clone() } else { Vec::new() };
        let nulls = collects.then_some(NullTreatment::IgnoreNulls);
        let call = AggregateFunction::new_udf(function, arguments, distinct, None, order, nulls);
        self.result_of(Expr::AggregateFunction(call), result)
    }

    fn result_of(&mut self, aggregate: Expr, ty: Type) -> Result<Typed> {
        if let Some(name) = self.aggregates.get(&aggregate) {
            return Ok(Typed::column(name, ty));
        }
        let name = self.planner.fresh_name()?;
        self.aggregates.insert(aggregate, name.clone());
        Ok(Typed::column(&name, ty))
    }

    /// A bit for each of `keys`, or of all keys, that is set where a row's grouping set lacks it.
    pub fn id(&mut self, keys: Option<Vec<Typed>>) -> Result<Typed> {
        let Some(sets) = self.sets.clone() else {
            return Err(unsupported("GROUPING without ROLLUP, CUBE or GROUPING SETS"));
        };
        let mut id = Typed::int(0).cast(&Type::BigInt)?;
        for key in keys.unwrap_or_else(|| self.keys.iter().map(|(key, _)| key.clone()).collect()) {
            let at = self.keys.iter().position(|(other, _)| *other == key);
            let at =
                at.ok_or_else(|| Error::invalid("GROUPING takes only the keys of GROUP BY"))?;
            let bit = if sets.iter().any(|set| set.contains(&at)) {
                self.result_of(grouping_udaf().call(vec![self.keys[at].1.clone()]), Type::Int)?
            } else {
                Typed::int(1)
            };
            id = functions::call("+", vec![functions::call("*", vec![id, Typed::int(2)])?, bit])?;
        }
        Ok(id)
    }

    /// The grouped rows, and what turns an expression of the input into one of theirs.
    pub fn apply(
        self,
        input: LogicalPlanBuilder,
        names: &[NamedColumn],
    ) -> Result<(LogicalPlanBuilder, Substitution)> {
        self.check_counts()?;
        let columns_at = |positions: &[usize]| {
            let mut columns = Vec::new();
            for (_, column) in positions.iter().map(|at| &self.keys[*at]) {
                if !columns.contains(column) {
                    columns.push(column.clone());
                }
            }
            columns
        };
        let used =
            self.sets.as_ref().map_or_else(|| (0..self.keys.len()).collect(), |sets| sets.concat());
        let mut projection = columns_at(&used);
        let groups = match &self.sets {
            Some(sets) => {
                let sets = sets.iter().map(|set| columns_at(set)).collect();
                vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets))]
            }
            None => projection.clone(),
        };
        let mut keys = Vec::new();
        for (key, column) in &self.keys {
            let unused = || Typed::null().cast(&key.ty).map(|null| null.expr);
            keys.push((
                key.expr.clone(),
                if projection.contains(column) { column.clone() } else { unused()? },
            ));
        }
        let substitution = Substitution::new(keys, &input, names, "in GROUP BY or an aggregate");
        let (aggregates, results): (Vec<_>, Vec<_>) = self.aggregates.into_iter().unzip();
        let input = if self.computed.is_empty() {
            input
        } else {
            let read = groups.iter().chain(&aggregates).flat_map(Expr::column_refs);
            let read: HashSet<_> = read.map(Column::name).collect();
            let is_read =
                |column: &Expr| column.try_as_col().is_some_and(|it| read.contains(it.name()));
            let kept = all_columns(&input).into_iter().filter(is_read);
            input.project(kept.chain(self.projection)).lift()?
        };
        let plan = input.aggregate(groups, aggregates).lift()?;
        // Named only now, since the optimizer does not look inside an aggregate's alias.
        let made = all_columns(&plan);
        let made = made[made.len() - results.len()..].iter().zip(results);
        projection.extend(made.map(|(column, name)| column.clone().alias(name)));
        Ok((plan.project(projection).lift()?, substitution))
    }
}

/// Hive makes each set's groups once, however often and in whatever order its keys are listed.
fn without_repeats(sets: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    let mut seen = HashSet::new();
    let is_new = |set: &Vec<usize>| seen.insert(BTreeSet::from_iter(set.iter().copied()));
    sets.into_iter().filter(is_new).collect()
}

/// Rewrites expressions for a plan that keeps only some values of its input.
pub struct Substitution {
    kept: Vec<(Expr, Expr)>,
    /// The input's columns, as the user knows them.
    lost: HashMap<Column, String>,
    requirement: &'static str,
}

impl Substitution {
    pub fn new(
        kept: Vec<(Expr, Expr)>,
        input: &LogicalPlanBuilder,
        names: &[NamedColumn],
        requirement: &'static str,
    ) -> Self {
        let unnamed = input.schema().columns().into_iter().map(|column| (column, "a value".into()));
        let named = names.iter().filter_map(|named| {
            Some((named.value.expr.try_as_col()?.clone(), format!("`{}`", named.name)))
        });
        Self { kept, lost: unnamed.chain(named).collect(), requirement }
    }

    fn has_computed(&self, expr: &Expr) -> bool {
        let is_key = |part: &Expr| {
            part.try_as_col().is_none() && self.kept.iter().any(|(key, _)| key == part)
        };
        expr.exists(|part| Ok(is_key(part))).unwrap_or(true)
    }

    pub fn apply(&self, expr: Expr) -> Result<Expr> {
        let rewritten = expr.transform_down(|expr| {
            let kept = self.kept.iter().find(|(before, _)| *before == expr);
            match (kept, expr.try_as_col().and_then(|column| self.lost.get(column))) {
                _ if matches!(expr, Expr::Literal(..)) => Ok(Transformed::no(expr)),
                (Some((_, after)), _) => {
                    Ok(Transformed::new(after.clone(), true, TreeNodeRecursion::Jump))
                }
                (None, Some(name)) => Err(into_datafusion(Error::invalid(format!(
                    "{name} is not {}",
                    self.requirement
                )))),
                // A guard looks inside its operand, which it cannot where that holds a computed
                // key.
                (None, None) => {
                    match functions::unguarded(&expr).filter(|it| self.has_computed(it)) {
                        Some(operand) => {
                            let operand = self.apply(operand.clone()).map_err(into_datafusion)?;
                            Ok(Transformed::new(operand, true, TreeNodeRecursion::Jump))
                        }
                        None => Ok(Transformed::no(expr)),
                    }
                }
            }
        });
        Ok(rewritten.lift()?.data)
    }
}
