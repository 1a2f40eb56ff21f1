//! Makes one result of a step's items or rounds.

use howdah_common::{Dataset, Error, Result};

use super::{TaskContext, count};
use crate::Outcome;

pub(super) async fn run(context: &TaskContext) -> Result<Outcome> {
    let parts = context.parts.len() as u64;
    let outcomes = || context.parts.iter().filter_map(|part| part.outcome.as_ref());
    if context.step.repeat.is_some() {
        let last = outcomes().next_back().cloned().unwrap_or_default();
        let has_until = context.step.repeat.as_ref().is_some_and(|repeat| repeat.until.is_some());
        let ending = if has_until && !last.converged { ", and `until` did not hold" } else { "" };
        let summary = Some(format!("{}{ending}", count(parts, "round")));
        return Ok(Outcome { summary, next_commands: Vec::new(), ..last });
    }
    let is_wanted = context.step.output.is_some() && !context.written().has_output_per_part()
        || context.plan.is_read(context.unit.position);
    Ok(Outcome {
        result: if is_wanted { join_results(context).await? } else { None },
        rows: outcomes().map(|outcome| outcome.rows).sum(),
        summary: Some(count(parts, "item")),
        ..Default::default()
    })
}

/// Copies the items' files into one folder.
async fn join_results(context: &TaskContext) -> Result<Option<Dataset>> {
    let results: Vec<_> =
        context.parts.iter().filter_map(|part| Some((&part.name, part.result()?))).collect();
    let Some(&(first_name, first)) = results.first() else { return Ok(None) };
    let gateway = &context.steward;
    let output = context.output()?;
    gateway.make_folders(output).await?;
    for (at, (name, result)) in results.iter().enumerate() {
        if (result.format, &result.columns) != (first.format, &first.columns) {
            return Err(Error::invalid(format!(
                "`{name}` and `{first_name}` have different columns"
            ))
            .hint("give every item the same columns, with CAST or `columns`"));
        }
        for file in gateway.list(&result.path).await? {
            context.check_stop()?;
            if !file.path.is_hidden() {
                // A name that starts with an escaped `key=value` folder must keep that key.
                let joint = if file.path.name().contains("%2F") { "%2F" } else { "-" };
                let copy =
                    output.join(&format!("item-{:04}{joint}{}", at + 1, file.path.name()))?;
                gateway.copy(&file.path, &copy, true).await?;
            }
        }
    }
    Ok(Some(Dataset { path: output.clone(), ..first.clone() }))
}
