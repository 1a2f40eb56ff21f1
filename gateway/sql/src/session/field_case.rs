//! The case of struct fields' names in a query's result.
//!
//! Hive's names are in lower case, except where it hands over rows straight from one Parquet or ORC
//! table. Those readers keep the names as the table declares them.

use datafusion::{common::tree_node::TreeNode, logical_expr::LogicalPlan};
use howdah_common::Result;

use super::state::ScriptSession;
use crate::{
    catalog::CatalogEntry,
    error::Lift,
    plan::{PlannedQuery, Relation},
    types::Type,
};

impl ScriptSession<'_> {
    /// For a query whose rows go to the user.
    pub(super) async fn with_declared_case(&self, query: PlannedQuery) -> Result<Relation> {
        let PlannedQuery { mut rows, tables } = query;
        let [name] = &tables[..] else { return Ok(rows) };
        let is_nested = rows.columns.iter().any(|named| named.value.ty.is_nested());
        if !is_nested
            || !self.settings.fetches_directly()
            || rows.plan.plan().exists(|step| Ok(needs_job(step))).lift()?
        {
            return Ok(rows);
        }
        if let Ok(Some(CatalogEntry::Table(table))) = self.find(&self.full_name(name)).await
            && table.format.keeps_field_case()
        {
            for named in &mut rows.columns {
                let mut declared = table.columns.iter().map(|column| column.ty.plain());
                if let Some(ty) = declared.find_map(|it| spelling(&it, &named.value.ty)) {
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
