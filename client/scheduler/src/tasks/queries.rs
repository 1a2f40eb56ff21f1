//! The queries that `until` and `wait` ask.

use howdah_common::{Error, Result, SqlJob, Work};

use super::TaskContext;
use crate::Outcome;

/// Runs `until`, in which the step's own name is the round that has just ended.
pub(super) async fn has_converged(
    context: &TaskContext,
    until: &str,
    round: &Outcome,
) -> Result<bool> {
    let mut tables = context.tables_for(until).await?;
    tables.extend(round.result.clone().map(|result| (context.step.own_name().into(), result)));
    let output = Some(context.scratch("until")?);
    let job = SqlJob { script: until.into(), tables, output, ..Default::default() };
    let row = first_row(context, "until", job).await.map_err(|error| error.context("`until`"))?;
    let value = row.and_then(|row| row.into_iter().next()).flatten();
    Ok(value.is_some_and(|value| value != "false" && value.parse() != Ok(0.0)))
}

pub(super) async fn first_row(
    context: &TaskContext,
    label: &str,
    job: SqlJob,
) -> Result<Option<Vec<Option<String>>>> {
    let data = context.run_job(label, Work::Sql(job)).await?.result.data;
    let data = data.ok_or_else(|| Error::invalid("the SQL does not end with a query"))?;
    Ok(context.gateway.fetch_rows(&data, 0, 1).await?.rows.pop())
}
