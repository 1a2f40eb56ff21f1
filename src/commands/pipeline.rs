//! `pipeline`: stored, versioned pipelines.

use std::{path::Path, process::ExitCode, time::Duration};

use clap::{Args, Subcommand};
use howdah_common::{Kind, Result};
use howdah_pipeline::param_text;
use howdah_scheduler::{
    BackfillRequest, BackfillSlot, Page, PipelineQuery, PipelineSummary, PipelineView, Remote,
    ResumeRequest, Resumed, RunOptions, RunQuery, RunSummary, RunView, SlotPlan, SlotQuery,
    VersionView, coming_slots,
    db::{StoredPipeline, new_id},
};
use serde_json::json;

use super::{apply::Apply, run::RunFlags, status::print_runs};
use crate::{
    context::Context,
    follow::FollowOptions,
    home::Part,
    output::{plain, print_json, print_table, slot_text},
    pipeline_file::PipelineFile,
    preview::PreviewOptions,
    signals::Interrupts,
};

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Store pipelines, or new versions of them, with the files that they name
    Apply(Apply),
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
    Trigger {
        name: String,
        #[command(flatten)]
        run: RunFlags,
        /// Any text; a repeat with the same key gets the first run, and starts no other
        #[arg(long, value_name = "KEY")]
        request_key: Option<String>,
        #[command(flatten)]
        wait: Wait,
    },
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
    Backfill(Backfill),
    /// Show the coming slots of a file or a stored pipeline
    Next {
        #[arg(value_name = "FILE|NAME")]
        pipeline: String,
        /// A time in the pipeline's zone, unless it says otherwise [default: now]
        #[arg(long, value_name = "TIME")]
        after: Option<String>,
        /// How many to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
        count: u32,
    },
}

#[derive(Args)]
struct Backfill {
    name: String,
    /// The first time or day, in the pipeline's zone
    #[arg(long, value_name = "TIME")]
    from: String,
    /// The last time or day, which counts too
    #[arg(long, value_name = "TIME")]
    to: String,
    /// How many runs go at once [default: the schedule's max_active]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    concurrency: Option<u32>,
    /// Also run the slots that have succeeded
    #[arg(long)]
    rerun: bool,
    /// Let its results replace those of a later slot
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    preview: PreviewOptions,
    #[command(flatten)]
    wait: Wait,
}

#[derive(Args)]
struct Wait {
    /// Follow the work to its end, as is always done when no daemon runs
    #[arg(long, conflicts_with = "detach")]
    wait: bool,
    /// Leave the work to the daemon, and fail if there is none
    #[arg(long)]
    detach: bool,
}

impl Wait {
    async fn options(&self, context: &Context, json: bool) -> Result<FollowOptions> {
        let has_daemon = context.daemon(Part::Scheduler).await?.is_some();
        let options = FollowOptions { detach: self.detach || has_daemon && !self.wait, json };
        options.check(context).await.map(|()| options)
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let json = self.json;
        let scheduler = async || context.scheduler().await;
        match self.action {
            Action::Apply(apply) => apply.run(context, json).await?,
            Action::List => list(&scheduler().await?, json).await?,
            Action::Show { name, number } => show(&scheduler().await?, &name, number, json).await?,
            Action::Trigger { name, run, request_key, wait } => {
                return trigger(
                    &scheduler().await?,
                    &name,
                    run,
                    request_key,
                    wait.options(context, json).await?,
                )
                .await;
            }
            Action::Pause { name } => {
                let paused: StoredPipeline =
                    scheduler().await?.post(&["pipelines", &name, "pause"], &json!({})).await?;
                if json { print_json(&paused)? } else { outln!("Paused {name}.") }
            }
            Action::Resume { name, preview } => {
                resume(&scheduler().await?, &name, &preview, json).await?
            }
            Action::Delete { name } => delete(&scheduler().await?, &name, json).await?,
            Action::Backfill(backfill) => return backfill.run(context, json).await,
            Action::Next { pipeline, after, count } => {
                let query = SlotQuery { after, count: Some(count) };
                let slots = match Path::new(&pipeline).is_file() || pipeline.contains(['.', '/']) {
                    true => {
                        coming_slots(&PipelineFile::read(Path::new(&pipeline))?.pipeline, &query)?
                    }
                    false => {
                        scheduler().await?.get(&["pipelines", &pipeline, "next"], &query).await?
                    }
                };
                match json {
                    true => print_json(&slots)?,
                    false if slots.is_empty() => errln!("It has no coming slot."),
                    false => slots.iter().for_each(|slot| outln!("{slot}")),
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(scheduler: &Remote, json: bool) -> Result<()> {
    let (mut query, mut all) =
        (PipelineQuery { limit: Some(1000), ..Default::default() }, Vec::new());
    loop {
        let page: Page<PipelineSummary> = scheduler.get(&["pipelines"], &query).await?;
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
    match json {
        true => print_json(&all)?,
        false if all.is_empty() => {
            errln!("No pipeline is stored. Store one with `howdah pipeline apply FILE`.")
        }
        false => print_table(
            ["NAME", "VERSION", "SCHEDULE", "NEXT", "LAST RUN", "OWNER", ""],
            all.iter().map(row),
        ),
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

async fn show(scheduler: &Remote, name: &str, number: Option<u32>, json: bool) -> Result<()> {
    if let Some(number) = number {
        let version: VersionView =
            scheduler.get(&["pipelines", name, "versions", &number.to_string()], &()).await?;
        if json {
            print_json(&version)?
        } else {
            outln!("{}", plain(version.bundle.source.trim_end()))
        }
        return Ok(());
    }
    let view: PipelineView = scheduler.get(&["pipelines", name], &()).await?;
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
    facts
        .iter()
        .filter(|fact| !fact.1.is_empty())
        .for_each(|(name, value)| outln!("{name:<9} {}", plain(value)));
    let query = RunQuery { pipeline: Some(name.into()), limit: Some(5), ..Default::default() };
    let runs: Page<RunSummary> = scheduler.get(&["runs"], &query).await?;
    if !runs.items.is_empty() {
        outln!("");
        print_runs(&runs.items);
    }
    outln!("\n{}", plain(&view.source.replace("\r\n", "\n")).trim_end());
    Ok(())
}

async fn delete(scheduler: &Remote, name: &str, json: bool) -> Result<()> {
    let view: PipelineView = scheduler.get(&["pipelines", name], &()).await?;
    let deleted: StoredPipeline = scheduler.delete(&["pipelines", name]).await?;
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

async fn trigger(
    scheduler: &Remote,
    name: &str,
    flags: RunFlags,
    request_key: Option<String>,
    follow: FollowOptions,
) -> Result<ExitCode> {
    let view: PipelineView = scheduler.get(&["pipelines", name], &()).await?;
    let params = flags.params.with_paths(&view.path_params)?;
    let options = RunOptions {
        params,
        at: flags.at,
        until: flags.until,
        force: flags.force,
        request_key: Some(request_key.unwrap_or_else(new_id)),
    };
    let interrupts = Interrupts::catch()?;
    let send = async || scheduler.post::<RunView>(&["pipelines", name, "trigger"], &options).await;
    let mut answer = send().await;
    // The reply may have been lost, and the key makes it safe to ask again.
    for pause in [200, 1000, 3000].map(Duration::from_millis) {
        if answer.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
            tokio::time::sleep(pause).await;
            answer = send().await;
        }
    }
    let run = answer.map_err(|error| match (error.kind, &options.request_key) {
        (Kind::Unavailable, Some(key)) => error.hint(format!(
            "the run may have started; repeat the command with `--request-key {}`",
            plain(key)
        )),
        _ => error,
    })?;
    follow.run(scheduler, &[run.run.id], interrupts).await
}

async fn resume(
    scheduler: &Remote,
    name: &str,
    preview: &PreviewOptions,
    json: bool,
) -> Result<()> {
    let request = ResumeRequest { dry_run: preview.dry_run, plan_id: preview.plan_id.clone() };
    let resumed: Resumed = scheduler.post(&["pipelines", name, "resume"], &request).await?;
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

impl Backfill {
    async fn run(self, context: &Context, json: bool) -> Result<ExitCode> {
        let follow = self.wait.options(context, false).await?;
        let Self { name, from, to, concurrency, rerun, force, preview, .. } = self;
        let (dry_run, plan_id) = (preview.dry_run, preview.plan_id.clone());
        let (scheduler, interrupts) = (context.scheduler().await?, Interrupts::catch()?);
        let request = BackfillRequest { from, to, concurrency, rerun, force, dry_run, plan_id };
        let slots: Vec<BackfillSlot> =
            scheduler.post(&["pipelines", &name, "backfill"], &request).await?;
        let running: Vec<_> = slots.iter().filter(|slot| slot.plan.runs()).collect();
        if json {
            print_json(&slots)?;
        }
        for slot in running.iter().filter(|_| !json) {
            let plan = if slot.plan == SlotPlan::Rerun { "rerun" } else { "run" };
            outln!(
                "{}",
                format!("{} {plan} {}", slot.slot, slot.run.as_deref().unwrap_or_default())
                    .trim_end()
            );
        }
        errln!("Slots that {} run: {}.", if dry_run { "would" } else { "will" }, running.len());
        for (plan, why) in [
            (SlotPlan::Succeeded, "they have succeeded; `--rerun` runs them again"),
            (SlotPlan::Active, "their runs are under way"),
            (SlotPlan::Future, "they are still to come"),
        ] {
            let count = slots.iter().filter(|slot| slot.plan == plan).count();
            if count > 0 {
                errln!("Left out: {count}, as {why}.");
            }
        }
        slots.iter().take(1).for_each(|slot| preview.print_id(&slot.plan_id));
        if dry_run || follow.detach {
            return Ok(ExitCode::SUCCESS);
        }
        let ids: Vec<_> = running.iter().filter_map(|slot| slot.run.clone()).collect();
        follow.run(&scheduler, &ids, interrupts).await
    }
}
