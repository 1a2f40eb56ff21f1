//! `pipeline`: stored, versioned pipelines.

use std::{path::Path, process::ExitCode, time::Duration};

use clap::{Args, Subcommand};
use howdah_common::Result;
use howdah_pipeline::param_text;
use howdah_scheduler::{
    PipelineQuery, PipelineSummary, Remote, ResumeRequest, RunQuery, SlotQuery, StoredPipeline,
    coming_slots,
};

use super::{
    apply::ApplyCommand, backfill::BackfillCommand, status::print_runs, trigger::TriggerCommand,
};
use crate::{
    context::CommandContext,
    output::{plain, print_json, print_table, slot_text},
    pipeline_file::LoadedPipeline,
    preview::PreviewOptions,
};

#[derive(Args)]
pub struct PipelineCommand {
    #[command(subcommand)]
    subcommand: PipelineSubcommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum PipelineSubcommand {
    /// Store pipelines, or new versions of them, with the files that they name
    Apply(ApplyCommand),
    /// List stored pipelines
    List,
    /// Show a pipeline, its latest runs and its YAML
    Show {
        name: String,
        /// Print only the YAML of this version
        #[arg(long = "version", value_name = "N")]
        number: Option<u32>,
    },
    /// Start a run now
    Trigger(TriggerCommand),
    /// Stop its schedule; runs that are under way go on
    Pause { name: String },
    /// Restart its schedule, and say what it will catch up
    Resume {
        name: String,
        #[command(flatten)]
        preview: PreviewOptions,
    },
    /// Delete it, and cancel its runs; its history and results stay
    Delete { name: String },
    /// Run past slots
    Backfill(BackfillCommand),
    /// Show the coming slots of a file or a stored pipeline
    Next {
        #[arg(value_name = "FILE|NAME")]
        pipeline: String,
        /// A time in the pipeline's zone, unless it says otherwise [default: now]
        #[arg(long, value_name = "TIME")]
        after: Option<String>,
        /// How many to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 5)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
        count: u32,
    },
}

impl PipelineCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let json = self.json;
        let scheduler = async || context.scheduler().await;
        match self.subcommand {
            PipelineSubcommand::Apply(apply) => apply.run(context, json).await?,
            PipelineSubcommand::List => list(&scheduler().await?, json).await?,
            PipelineSubcommand::Show { name, number: None } => {
                show(&scheduler().await?, &name, json).await?
            }
            PipelineSubcommand::Show { name, number: Some(number) } => {
                show_version(&scheduler().await?, &name, number, json).await?
            }
            PipelineSubcommand::Trigger(trigger) => return trigger.run(context, json).await,
            PipelineSubcommand::Pause { name } => {
                let paused = scheduler().await?.pause(&name).await?;
                if json { print_json(&paused)? } else { outln!("Paused {name}.") }
            }
            PipelineSubcommand::Resume { name, preview } => {
                resume(&scheduler().await?, &name, &preview, json).await?
            }
            PipelineSubcommand::Delete { name } => delete(&scheduler().await?, &name, json).await?,
            PipelineSubcommand::Backfill(backfill) => return backfill.run(context, json).await,
            PipelineSubcommand::Next { pipeline, after, count } => {
                next(context, &pipeline, &SlotQuery { after, count: Some(count) }, json).await?
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn next(
    context: &CommandContext,
    file_or_name: &str,
    query: &SlotQuery,
    json: bool,
) -> Result<()> {
    let path = Path::new(file_or_name);
    let slots = if path.is_file() || file_or_name.contains(['.', '/']) {
        coming_slots(&LoadedPipeline::read(path)?.pipeline, query)?
    } else {
        context.scheduler().await?.next_slots(file_or_name, query).await?
    };
    if json {
        print_json(&slots)?;
    } else if slots.is_empty() {
        errln!("It has no coming slot.");
    } else {
        slots.iter().for_each(|slot| outln!("{slot}"));
    }
    Ok(())
}

async fn list(scheduler: &Remote, json: bool) -> Result<()> {
    let mut query = PipelineQuery { limit: Some(1000), ..Default::default() };
    let mut all = Vec::new();
    loop {
        let page = scheduler.list_pipelines(&query).await?;
        all.extend(page.items);
        query.cursor = page.next;
        if query.cursor.is_none() {
            break;
        }
    }
    let row = |PipelineSummary { pipeline, recent_runs, failed_run }: &PipelineSummary| {
        let last = recent_runs.first().map(|run| format!("{} {}", run.verdict(), run.slot_text()));
        let failing = failed_run.as_ref().map(|run| format!("failing at {}", run.slot_text()));
        let version = pipeline.version.to_string();
        [
            pipeline.name.clone(),
            version,
            schedule_of(pipeline),
            next_of(pipeline),
            last.unwrap_or_default(),
            pipeline.owner.clone(),
            failing.unwrap_or_default(),
        ]
    };
    if json {
        print_json(&all)?;
    } else if all.is_empty() {
        errln!("No pipeline is stored. Store one with `howdah pipeline apply FILE`.");
    } else {
        let header = ["NAME", "VERSION", "SCHEDULE", "NEXT", "LAST RUN", "OWNER", ""];
        print_table(header, all.iter().map(row));
    }
    Ok(())
}

fn schedule_of(pipeline: &StoredPipeline) -> String {
    let details = &pipeline.details;
    let every = details.every.iter().map(|every| format!("every {every}"));
    let pace = details.cron.iter().cloned().chain(every);
    let mut parts: Vec<_> = pace.map(|pace| format!("{pace} {}", details.timezone)).collect();
    if !details.after.is_empty() {
        parts.push(format!(
            "after {}",
            details.after.join(if details.after_any { " or " } else { " and " })
        ));
    }
    if pipeline.delay_ms > 0 {
        let delay = Duration::from_millis(pipeline.delay_ms.unsigned_abs());
        parts.push(format!("{} later", humantime::format_duration(delay)));
    }
    if parts.is_empty() { "by hand".into() } else { parts.join(", ") }
}

fn next_of(pipeline: &StoredPipeline) -> String {
    let next = pipeline
        .next_slot
        .map_or("-".into(), |slot| slot_text(slot, Some(&pipeline.details.timezone)));
    if pipeline.paused { "paused".into() } else { next }
}

async fn show_version(scheduler: &Remote, name: &str, number: u32, json: bool) -> Result<()> {
    let version = scheduler.pipeline_version(name, number).await?;
    if json {
        return print_json(&version);
    }
    outln!("{}", plain(version.bundle.source.trim_end()));
    Ok(())
}

async fn show(scheduler: &Remote, name: &str, json: bool) -> Result<()> {
    let view = scheduler.pipeline(name).await?;
    if json {
        return print_json(&view);
    }
    let params: Vec<_> =
        view.params.iter().map(|(name, value)| format!("{name}={}", param_text(value))).collect();
    outln!("Pipeline {name}, version {}, owned by {}", view.pipeline.version, view.pipeline.owner);
    let facts = [
        ("Schedule", schedule_of(&view.pipeline)),
        ("Next", next_of(&view.pipeline)),
        ("Params", params.join(" ")),
        ("Files", view.files.join(" ")),
    ];
    for (label, value) in facts {
        if !value.is_empty() {
            outln!("{label:<9} {}", plain(&value));
        }
    }
    let query = RunQuery { pipeline: Some(name.into()), limit: Some(5), ..Default::default() };
    let runs = scheduler.list_runs(&query).await?;
    if !runs.items.is_empty() {
        outln!("");
        print_runs(&runs.items);
    }
    outln!("\n{}", plain(&view.source.replace("\r\n", "\n")).trim_end());
    Ok(())
}

async fn delete(scheduler: &Remote, name: &str, json: bool) -> Result<()> {
    let view = scheduler.pipeline(name).await?;
    let deleted = scheduler.delete_pipeline(name).await?;
    if !view.dependents.is_empty() {
        errln!(
            "These wait for it or follow it, and cannot run as they are: {}.",
            view.dependents.join(", ")
        );
    }
    if json {
        print_json(&deleted)?
    } else {
        outln!("Deleted {name}. Its history and results stay.")
    }
    Ok(())
}

async fn resume(
    scheduler: &Remote,
    name: &str,
    preview: &PreviewOptions,
    json: bool,
) -> Result<()> {
    let request = ResumeRequest { dry_run: preview.dry_run, plan_id: preview.plan_id.clone() };
    let resumed = scheduler.resume(name, &request).await?;
    if json {
        return print_json(&resumed);
    }
    let opening = if preview.dry_run {
        format!("Once resumed, {name}")
    } else {
        format!("Resumed {name}. It")
    };
    let catching_up =
        match (resumed.catch_up.first().zip(resumed.catch_up_until), resumed.catch_up_count) {
            (None, _) => "has nothing to catch up".into(),
            (Some((only, _)), 1) => format!("will catch up 1 missed slot, {only}"),
            (Some((first, last)), count) => {
                format!("will catch up {count} missed slots, from {first} to {last}")
            }
        };
    let skipping = (resumed.skipped > 0)
        .then(|| format!(", and its `missed` policy skips {}", resumed.skipped));
    outln!("{opening} {catching_up}{}.", skipping.unwrap_or_default());
    if let Some(first) = resumed.queued.first() {
        outln!(
            "Runs that were queued already, and will start: {}, from {first}.",
            resumed.queued_count
        );
    }
    preview.print_id(&resumed.plan_id);
    Ok(())
}
