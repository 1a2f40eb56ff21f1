//! What went wrong with a run or where its results are, and what to type next.

use howdah_scheduler::{RunView, State, StepView};

use crate::output::{plain, print_error};

/// How many failures are shown in full.
const MOST_ERRORS: usize = 5;
const MOST_RESULT_COMMANDS: usize = 10;

struct Suggestion {
    command: String,
    purpose: Option<&'static str>,
}

impl Suggestion {
    fn new(command: String, purpose: &'static str) -> Self {
        Self { command, purpose: Some(purpose) }
    }

    fn unexplained(command: String) -> Self {
        Self { command, purpose: None }
    }
}

pub fn print_advice(view: &RunView) {
    let run = &view.run;
    let id = &run.id;
    if run.interrupted {
        run.error.iter().for_each(print_error);
        return;
    }
    let mut next = Vec::new();
    if let Some(other) = view.outdated_by.first() {
        errln!("\nIt read {}, which has been redone since.", plain(other));
        next.push(Suggestion::new(format!("howdah redo {id} --all-steps"), "read it again"));
    }
    let failed = failed_steps(view);
    if failed.is_empty() {
        run.error.iter().for_each(print_error);
    }
    for step in failed {
        errln!("");
        if let Some(error) = &step.error {
            print_error(&error.clone().context(format!("step `{}`", step.name)));
        }
        let name =
            if step.name.contains('[') { format!("'{}'", step.name) } else { step.name.clone() };
        next.push(Suggestion::new(format!("howdah logs {id} {name}"), "its whole log"));
    }
    match run.state {
        State::Failed | State::Cancelled => {
            next.push(Suggestion::new(format!("howdah redo {id}"), "run what did not succeed"));
            next.push(Suggestion::new(
                format!("howdah redo {id} --current-version"),
                "the same, with your edits to its files",
            ));
        }
        State::Succeeded => {
            if run.tolerated.is_some() {
                next.push(Suggestion::new(format!("howdah redo {id}"), "run what did not succeed"));
            }
            print_last_result(view);
            let outcomes = view.steps.iter().filter_map(|step| step.outcome.as_ref());
            let commands = outcomes.flat_map(|outcome| &outcome.next_commands);
            next.extend(commands.take(MOST_RESULT_COMMANDS).cloned().map(Suggestion::unexplained));
            next.push(Suggestion::unexplained(format!("howdah logs {id}")));
        }
        State::Waiting | State::Running | State::Skipped => {}
    }
    print_suggestions(&next);
}

/// A failed item or round stands in for its step, and a failed step for its call.
fn failed_steps(view: &RunView) -> Vec<&StepView> {
    let failed = || view.steps.iter().filter(|step| step.state == State::Failed);
    let has_failed_part = |step: &StepView| {
        failed().any(|part| [&part.parent, &part.caller].contains(&&Some(step.name.clone())))
    };
    failed().filter(|step| !has_failed_part(step)).take(MOST_ERRORS).collect()
}

fn print_last_result(view: &RunView) {
    if view.folder.is_none() {
        return;
    }
    for step in view.steps.iter().rev().filter(|step| step.caller.is_none()) {
        if let Some(result) = step.outcome.as_ref().and_then(|outcome| outcome.result.as_ref()) {
            let path = plain(result.path.as_str());
            errln!("\nThe result of `{}` is in {path}, as {}.", step.name, result.format);
            return;
        }
    }
}

fn print_suggestions(suggestions: &[Suggestion]) {
    let Some(width) = suggestions.iter().map(|it| it.command.len()).max() else { return };
    errln!("\nNext:");
    for Suggestion { command, purpose } in suggestions {
        let comment = purpose.map(|purpose| format!("  # {purpose}")).unwrap_or_default();
        let line = format!("  {:width$}{comment}", plain(command));
        errln!("{}", line.trim_end());
    }
}
