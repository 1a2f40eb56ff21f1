//! The case of struct fields' names in a query's result.
//!
//! Hive's names are in lower case, except where it hands over rows straight from one Parquet or ORC
//! table. Those readers keep the names as the table declares them.

use std::cell::RefCell;

use datafusion::{common::tree_node::TreeNode, logical_expr::LogicalPlan};
use howdah_common::Result;

use super::Session;
use crate::{
    catalog::Entry,
    error::Lift,
    plan::{self, Readable, Relation},
    syntax::ast::{Query, TableName},
    types::Type,
};

impl Session<'_> {
    /// Plans a query whose rows go to the user.
    pub(super) fn plan_result(&self, query: &Query) -> Result<Relation> {
        let tables = RefCell::new(Vec::new());
        let lookup = |name: &TableName, database: &str| {
            let readable = self.readable(name, database)?;
            if matches!(readable, Readable::Table(_)) {
                tables.borrow_mut().push(super::tables::within(name, database));
            }
            Ok(readable)
        };
        let mut rows = plan::plan(query, &self.settings.options(&self.database), &lookup)?;
        let is_nested = rows.columns.iter().any(|named| named.value.ty.is_nested());
        if let [name] = &tables.into_inner()[..]
            && is_nested
            && self.settings.fetches_directly()
            && !rows.plan.plan().exists(|step| Ok(needs_job(step))).lift()?
            && let Ok(Some(Entry::Table(table))) = self.find(name)
            && table.format.keeps_field_case()
        {
            for named in &mut rows.columns {
                let declared = table.columns.iter().map(|column| column.ty.plain());
                let mut found =
                    declared.filter_map(|declared| spelling(&declared, &named.value.ty));
                if let Some(ty) = found.next() {
                    named.value = named.value.clone().cast(&ty)?;
                }
            }
        }
        Ok(rows)
    }
}

fn needs_job(step: &LogicalPlan) -> bool {
    use LogicalPlan as P;
    matches!(step, P::Aggregate(_) | P::Distinct(_) | P::Join(_) | P::Sort(_) | P::Window(_))
}

/// The part of `declared` that is `wanted` but for case.
fn spelling(declared: &Type, wanted: &Type) -> Option<Type> {
    match declared {
        _ if declared.in_lower_case() == *wanted => Some(declared.clone()),
        Type::Array(inner) | Type::Map(_, inner) => spelling(inner, wanted),
        Type::Struct(fields) => fields.iter().find_map(|(_, ty)| spelling(ty, wanted)),
        _ => None,
    }
}
