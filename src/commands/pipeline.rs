//! `pipeline`: stored, versioned pipelines.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Args, Subcommand};
use howdah_common::Result;
use howdah_pipeline::param_text;
use howdah_scheduler::{
    Applied, ApplyRequest, BackfillRequest, BackfillSlot, Page, PipelineQuery, PipelineSummary,
    PipelineView, Remote, ResumeRequest, Resumed, RunOptions, RunQuery, RunSummary, RunView,
    SlotPlan, SlotQuery, VersionView, coming_slots, db::StoredPipeline,
};
use serde_json::json;

use super::{run::RunFlags, status::print_runs};
use crate::{
    context::Context,
    follow::FollowOptions,
    home::Part,
    output::{local_time, plain, print_json, print_table},
    pipeline_file::{ParamOptions, PipelineFile, Uploader},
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
        #[command(flatten)]
        wait: Wait,
    },
    /// Stop its schedule; runs that are under way go on
    Pause { name: String },
    /// Restart its schedule, and say what it will catch up
    Resume {
        name: String,
        /// Only say what it would catch up
        #[arg(long)]
        dry_run: bool,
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
struct Apply {
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    params: ParamOptions,
    /// Store it paused
    #[arg(long)]
    paused: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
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
    /// Only list the slots that would run
    #[arg(long)]
    dry_run: bool,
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
            Action::Trigger { name, run, wait } => {
                return trigger(
                    &scheduler().await?,
                    &name,
                    run,
                    wait.options(context, json).await?,
                )
                .await;
            }
            Action::Pause { name } => {
                let paused: StoredPipeline =
                    scheduler().await?.post(&["pipelines", &name, "pause"], &json!({})).await?;
                if json { print_json(&paused)? } else { outln!("Paused {name}.") }
            }
            Action::Resume { name, dry_run } => {
                resume(&scheduler().await?, &name, dry_run, json).await?
            }
            Action::Delete { name } => {
                let deleted: StoredPipeline =
                    scheduler().await?.delete(&["pipelines", &name]).await?;
                if json {
                    print_json(&deleted)?
                } else {
                    outln!("Deleted {name}. Its history and results stay.")
                }
            }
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

impl Apply {
    /// Every file is checked before any is stored.
    async fn run(self, context: &Context, json: bool) -> Result<()> {
        let files: Vec<_> =
            self.files.iter().map(|path| PipelineFile::read(path)).collect::<Result<_>>()?;
        let scheduler = context.scheduler().await?;
        let settings = Uploader::new(context, &scheduler).await?.settings;
        let mut requests = Vec::new();
        for mut file in files {
            let params = self.params.for_pipeline(&file.pipeline)?;
            let notes = file.keep_small_sources(&settings, &params)?;
            let request = ApplyRequest {
                bundle: file.bundle,
                params,
                paused: self.paused,
                base_version: None,
                dry_run: true,
            };
            let preview = scheduler.post::<Applied>(&["pipelines"], &request).await;
            requests.push((
                preview.map_err(|error| error.context(file.path.display()))?,
                request,
                notes,
            ));
        }
        let mut results = Vec::new();
        for (mut applied, request, notes) in requests {
            if !self.dry_run {
                applied = scheduler
                    .post(&["pipelines"], &ApplyRequest { dry_run: false, ..request })
                    .await?;
            }
            if !json {
                let stored = &applied.pipeline;
                let next = match applied.next_slots.first() {
                    _ if stored.paused => "; it is paused".into(),
                    Some(slot) => format!("; its next slot is {slot}"),
                    None => String::new(),
                };
                let would = if self.dry_run { "would be " } else { "" };
                outln!(
                    "{}: {would}{} (version {}){next}",
                    stored.name,
                    applied.change,
                    stored.version
                );
            }
            notes.iter().for_each(|note| errln!("  {}", plain(note)));
            results.push(applied);
        }
        let is_due =
            |applied: &Applied| !applied.pipeline.paused && applied.pipeline.next_slot.is_some();
        if !self.dry_run
            && results.iter().any(is_due)
            && context.daemon(Part::Scheduler).await?.is_none()
        {
            errln!(
                "No scheduler is running on this home. Start `howdah serve`, so that slots fire."
            );
        }
        if json { print_json(&results) } else { Ok(()) }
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
    let row = |PipelineSummary { pipeline, recent_runs }: &PipelineSummary| {
        let last = recent_runs
            .first()
            .map(|run| format!("{} {}", run.verdict(), local_time(run.slot.timestamp())));
        let version = pipeline.version.to_string();
        [
            pipeline.name.clone(),
            version,
            schedule_of(pipeline),
            next_of(pipeline),
            last.unwrap_or_default(),
            pipeline.owner.clone(),
        ]
    };
    match json {
        true => print_json(&all)?,
        false if all.is_empty() => {
            errln!("No pipeline is stored. Store one with `howdah pipeline apply FILE`.")
        }
        false => print_table(
            ["NAME", "VERSION", "SCHEDULE", "NEXT", "LAST RUN", "OWNER"],
            all.iter().map(row),
        ),
    }
    Ok(())
}

fn schedule_of(pipeline: &StoredPipeline) -> String {
    let details = &pipeline.details;
    let cron = details.cron.iter().map(|cron| format!("{cron} {}", details.timezone));
    let parts: Vec<_> =
        cron.chain(details.after.iter().map(|other| format!("after {other}"))).collect();
    if parts.is_empty() { "by hand".into() } else { parts.join(", ") }
}

fn next_of(pipeline: &StoredPipeline) -> String {
    let next = pipeline.next_slot.map_or("-".into(), |slot| local_time(slot.timestamp()));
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

async fn trigger(
    scheduler: &Remote,
    name: &str,
    flags: RunFlags,
    follow: FollowOptions,
) -> Result<ExitCode> {
    let view: PipelineView = scheduler.get(&["pipelines", name], &()).await?;
    let params = flags.params.with_paths(&view.path_params)?;
    let options = RunOptions { params, at: flags.at, until: flags.until, force: flags.force };
    let interrupts = Interrupts::catch()?;
    let run: RunView = scheduler.post(&["pipelines", name, "trigger"], &options).await?;
    follow.run(scheduler, &[run.run.id], interrupts).await
}

async fn resume(scheduler: &Remote, name: &str, dry_run: bool, json: bool) -> Result<()> {
    let resumed: Resumed =
        scheduler.post(&["pipelines", name, "resume"], &ResumeRequest { dry_run }).await?;
    if json {
        return print_json(&resumed);
    }
    let opening =
        if dry_run { format!("Once resumed, {name}") } else { format!("Resumed {name}. It") };
    let catching_up = match &resumed.catch_up[..] {
        [] => "has nothing to catch up".into(),
        [only] => format!("will catch up 1 missed slot, {only}"),
        [first, .., last] => {
            format!("will catch up {} missed slots, from {first} to {last}", resumed.catch_up.len())
        }
    };
    let skipping = (resumed.skipped > 0)
        .then(|| format!(", and its `missed` policy skips {}", resumed.skipped));
    outln!("{opening} {catching_up}{}.", skipping.unwrap_or_default());
    Ok(())
}

impl Backfill {
    async fn run(self, context: &Context, json: bool) -> Result<ExitCode> {
        let follow = self.wait.options(context, false).await?;
        let Self { name, from, to, concurrency, rerun, force, dry_run, .. } = self;
        let (scheduler, interrupts) = (context.scheduler().await?, Interrupts::catch()?);
        let request = BackfillRequest { from, to, concurrency, rerun, force, dry_run };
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
        if dry_run || follow.detach {
            return Ok(ExitCode::SUCCESS);
        }
        let ids: Vec<_> = running.iter().filter_map(|slot| slot.run.clone()).collect();
        follow.run(&scheduler, &ids, interrupts).await
    }
}
