//! Makes one result of a step's items or rounds, or of a call.

use howdah_common::{Dataset, Error, Result, StorePath};
use howdah_pipeline::Counters;

use super::{TaskContext, count};
use crate::{Outcome, State};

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
        counters: sum_of_counters(outcomes()),
        summary: Some(count(parts, "item")),
        ..Default::default()
    })
}

pub(super) async fn close_call(context: &TaskContext) -> Result<Outcome> {
    if context.pipeline.closed_by(context.unit.position).is_none() {
        return run(context).await;
    }
    let last = context.parts.first().and_then(|last| last.outcome.clone()).unwrap_or_default();
    let Outcome { result, rows, outputs, counters, summary, .. } = last;
    Ok(Outcome { result, rows, outputs, counters, summary, ..Outcome::default() })
}

/// None if any of them lacks its own.
fn sum_of_counters<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Counters {
    let mut sum = Counters::new();
    for outcome in outcomes {
        if outcome.counters.is_empty() {
            return Counters::new();
        }
        for (group, counters) in &outcome.counters {
            for (name, value) in counters {
                let total = sum.entry(group.clone()).or_default().entry(name.clone()).or_default();
                *total = total.saturating_add(*value);
            }
        }
    }
    sum
}

/// Copies the items' files into one folder.
async fn join_results(context: &TaskContext) -> Result<Option<Dataset>> {
    let lacks_rows = |part: &&crate::StepRecord| part.result().is_none() && part.by_hand.is_none();
    let lost =
        context.parts.iter().filter(lacks_rows).find_map(|part| last_step_lost(context, part));
    if let Some(step) = lost {
        return Err(Error::invalid(format!(
            "`{step}` left no rows, so the call's result would lack an item's"
        ))
        .hint("redo that step, or mark the item as skipped"));
    }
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
        copy_item(context, at + 1, &result.path).await?;
    }
    Ok(Some(Dataset { path: output.clone(), ..first.clone() }))
}

/// Items share their `key=value` folders, whose names are columns.
async fn copy_item(context: &TaskContext, number: usize, result: &StorePath) -> Result<()> {
    let gateway = &context.steward;
    let mut folders = vec![(result.clone(), context.output()?.clone())];
    while let Some((from, to)) = folders.pop() {
        for file in gateway.list(&from).await?.into_iter().filter(|it| !it.path.is_hidden()) {
            context.check_stop()?;
            let name = file.path.name();
            if file.is_folder() && name.contains('=') {
                gateway.make_folders(&to.join(name)?).await?;
                folders.push((file.path.clone(), to.join(name)?));
                continue;
            }
            // A name that starts with an escaped `key=value` folder must keep that key.
            let joint = if name.contains("%2F") { "%2F" } else { "-" };
            gateway
                .copy(&file.path, &to.join(&format!("item-{number:04}{joint}{name}"))?, true)
                .await?;
        }
    }
    Ok(())
}

/// The last step of a call's item, if that has no result because an `optional` step failed.
fn last_step_lost<'a>(context: &'a TaskContext, item: &crate::StepRecord) -> Option<&'a str> {
    let position = context.pipeline.position(&item.name)?;
    let mut called = context.pipeline.with_called(position).into_iter();
    let has_failed =
        |at: usize| context.earlier.at(at).is_some_and(|it| it.state() == State::Failed);
    let last = context.pipeline.makers_of_result(position).last()?;
    called.any(has_failed).then(|| context.pipeline.steps[last].name.as_str())
}
