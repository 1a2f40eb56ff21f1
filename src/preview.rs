//! Showing a plan before it is carried out. The scheduler makes it; nothing is worked out here.

use clap::Args;
use howdah_common::Result;
use howdah_scheduler::{PlannedStep, Redone};

use crate::output::{plain, print_json};

/// Of a long plan, `--json` has the rest.
const MOST_EXPLAINED: usize = 20;
const MOST_STEPS: usize = 50;

#[derive(Args)]
pub struct PreviewOptions {
    /// Only show what would be done
    #[arg(long)]
    pub dry_run: bool,
    /// Do what a dry run showed under this id, or nothing if that has changed
    #[arg(long = "plan", value_name = "ID", conflicts_with = "dry_run")]
    pub plan_id: Option<String>,
}

impl PreviewOptions {
    pub fn print_id(&self, id: &str) {
        if self.dry_run {
            errln!("Nothing was changed. `--plan {id}` does exactly this, or nothing.");
        }
    }

    /// For a dry run.
    pub fn print_runs(&self, runs: &[Redone], json: bool) -> Result<()> {
        if json {
            return print_json(&runs);
        }
        for (at, run) in runs.iter().enumerate() {
            outln!("{}", describe(run));
            explain(run, at);
        }
        errln!("Runs that would be redone: {}.", runs.len());
        if let Some(first) = runs.first() {
            self.print_id(&first.plan_id);
        }
        Ok(())
    }
}

pub fn announce(runs: &[Redone]) {
    for (at, run) in runs.iter().enumerate() {
        errln!("Redoing {}", describe(run));
        explain(run, at);
    }
}

fn describe(Redone { id, pipeline, slot, steps, .. }: &Redone) -> String {
    const MOST_NAMED: usize = 10;
    let more = if steps.len() > MOST_NAMED { ", …" } else { "" };
    format!("{slot} {pipeline} {id}: {}{more}", steps[..steps.len().min(MOST_NAMED)].join(", "))
}

fn explain(run: &Redone, at: usize) {
    match (run.version, run.older_version, run.newer_version) {
        (Some(now), Some(older), _) => {
            errln!("  It moves from version {older} to the current version, {now}.")
        }
        (Some(own), _, Some(newer)) => errln!(
            "  It keeps its own version, {own}. A newer one exists (version {newer}); \
             `--current-version` uses it."
        ),
        _ => {}
    }
    print_steps(if at < MOST_EXPLAINED { &run.planned_steps } else { &[] }, &run.notes);
}

pub fn print_steps(steps: &[PlannedStep], notes: &[String]) {
    for PlannedStep { step, outlook, reason } in steps.iter().take(MOST_STEPS) {
        errln!("  {step} {outlook}: {}", plain(reason));
    }
    if steps.len() > MOST_STEPS {
        errln!("  … and {} more, which `--dry-run --json` lists", steps.len() - MOST_STEPS);
    }
    notes.iter().for_each(|note| errln!("  {}", plain(note)));
}
