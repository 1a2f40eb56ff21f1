//! `redo`, `cancel` and `mark`: mending runs.

use std::{
    io::{IsTerminal, stdin},
    path::Path,
    process::ExitCode,
};

use clap::{Args, ValueEnum};
use howdah_common::{Error, Kind, Result};
use howdah_scheduler::{
    Bundle, MarkRequest, Marked, RangeRedoRequest, RedoRequest, Redone, Remote, RunView, State,
    VersionView,
};

use crate::{
    context::Context,
    follow::{FollowOptions, wait_for_end},
    output::print_json,
    pipeline_file::{PipelineFile, Uploader},
    preview::{self, PreviewOptions},
    signals::Interrupts,
};

#[derive(Args)]
pub struct RedoCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    /// Also run this step again, or one item as in 'load[2]', and all that follow it
    #[arg(long, value_name = "STEP")]
    from_step: Option<String>,
    /// Run every step again
    #[arg(long, conflicts_with = "from_step")]
    all_steps: bool,
    /// Use the pipeline and scripts as they are now, as a stored pipeline does anyway where more is
    /// redone than what failed
    #[arg(long)]
    current_version: bool,
    /// Keep each run's own version, even one that has been replaced
    #[arg(long, conflicts_with = "current_version")]
    own_version: bool,
    /// With a pipeline's name: redo its slots from this time or day
    #[arg(long, value_name = "TIME", requires = "to")]
    from: Option<String>,
    /// The last time or day of the range
    #[arg(long, value_name = "TIME", requires = "from")]
    to: Option<String>,
    /// How many runs of the range go at once [default: the schedule's max_active]
    #[arg(long, value_name = "N", requires = "from", value_parser = clap::value_parser!(u32).range(1..))]
    concurrency: Option<u32>,
    /// Also redo the runs that waited for it or were started by it
    #[arg(long)]
    downstream: bool,
    /// Let its results replace those of a later slot
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    preview: PreviewOptions,
    /// Do not ask before redoing other pipelines' runs
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    follow: FollowOptions,
}

impl RedoCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let mut request = RedoRequest {
            from_step: self.from_step.clone(),
            all_steps: self.all_steps,
            current_version: self.current_version,
            own_version: self.own_version,
            plan_id: self.preview.plan_id.clone(),
            downstream: self.downstream,
            force: self.force,
            dry_run: true,
            ..Default::default()
        };
        let run: Option<RunView> = match self.from {
            Some(_) => None,
            None => Some(scheduler.get(&["runs", &self.run], &()).await?),
        };
        let target = run.as_ref().map_or(&self.run, |run| &run.run.id);
        let uploader = Uploader::new(context, &scheduler).await?;
        // A run names its own file, so one of another user's must not make us read ours.
        let of_own_file =
            run.as_ref().filter(|run| run.run.version.is_none() && run.run.owner == uploader.user);
        let path = of_own_file.and_then(|run| run.origin.as_deref()).map(Path::new);
        let file = path.filter(|_| self.current_version).map(PipelineFile::read).transpose()?;
        request.bundle = file.as_ref().map(|file| file.bundle.clone());
        let mut steps = Vec::new();
        if let Some((file, run)) = file.as_ref().zip(of_own_file) {
            let mut params = file.pipeline.file.params.clone();
            params.extend(run.given_params.clone());
            steps = file.rehearse(&uploader.settings, params, run.run.slot)?;
            request.source_marks = file.source_marks(&steps)?;
        }

        let preview = self.send(&scheduler, target, &request).await?;
        if self.preview.dry_run {
            return self.preview.print_runs(&preview, self.follow.json).map(|()| ExitCode::SUCCESS);
        }
        let Some(first) = preview.first() else {
            errln!(
                "No run in that range has failed. `--all-steps` or `--from-step` runs steps again."
            );
            return self.follow.run(&scheduler, &[], Interrupts::catch()?).await;
        };
        self.confirm(&preview)?;
        if let Some(path) = path.filter(|_| !self.current_version) {
            say_if_changed(&scheduler, target, path).await?;
        }
        let mut interrupts = Interrupts::catch()?;
        if let Some(file) = &file {
            steps.retain(|step| first.steps.contains(&file.pipeline.steps[step.position].name));
            request.sources = uploader.send(file, &steps, &mut interrupts).await?;
        }
        (request.dry_run, request.plan_id) = (false, Some(first.plan_id.clone()));
        let redone = self.send(&scheduler, target, &request).await;
        let redone = uploader.take_back_if_refused(&request.sources, redone).await?;
        let ids: Vec<_> = redone.into_iter().map(|redone| redone.id).collect();
        self.follow.run(&scheduler, &ids, interrupts).await
    }

    async fn send(
        &self,
        scheduler: &Remote,
        target: &str,
        redo: &RedoRequest,
    ) -> Result<Vec<Redone>> {
        let Some((from, to)) = self.from.clone().zip(self.to.clone()) else {
            return scheduler.post(&["runs", target, "redo"], redo).await;
        };
        let request =
            RangeRedoRequest { from, to, concurrency: self.concurrency, redo: redo.clone() };
        scheduler.post(&["pipelines", target, "redo"], &request).await
    }

    fn confirm(&self, preview: &[Redone]) -> Result<()> {
        preview::announce(preview);
        if self.downstream && preview.len() > 1 && !self.yes && stdin().is_terminal() {
            errln!("Redo these {} runs? [y/N]", preview.len());
            let answer = stdin().lines().next().transpose()?.unwrap_or_default();
            if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
                return Err(Error::new(Kind::Cancelled, "nothing was redone"));
            }
        }
        Ok(())
    }
}

async fn say_if_changed(scheduler: &Remote, id: &str, path: &Path) -> Result<()> {
    let kept: VersionView = scheduler.get(&["runs", id, "version"], &()).await?;
    if let Ok(mut now) = Bundle::read(path)
        && !now.gather().is_ok_and(|pipeline| {
            pipeline.source == kept.bundle.source && now.files == kept.bundle.files
        })
    {
        let path = path.display();
        errln!(
            "The run keeps its own version. A newer one exists in {path}; `--current-version` uses it."
        );
    }
    Ok(())
}

#[derive(Args)]
pub struct CancelCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    #[command(flatten)]
    follow: FollowOptions,
}

impl CancelCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let mut run: RunView =
            scheduler.post(&["runs", &self.run, "cancel"], &serde_json::json!({})).await?;
        if !self.follow.detach {
            run = wait_for_end(&scheduler, &run.run.id).await?;
        }
        match (self.follow.json, run.run.has_ended()) {
            (true, _) => print_json(&run)?,
            (false, true) => {
                errln!(
                    "Run {} of {} has ended: {}.",
                    run.run.id,
                    run.run.pipeline,
                    run.run.verdict()
                )
            }
            (false, false) => {
                errln!("Run {} of {} is being cancelled.", run.run.id, run.run.pipeline)
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct MarkCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    step: String,
    state: Mark,
    /// Why, for the record
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    #[command(flatten)]
    preview: PreviewOptions,
    #[command(flatten)]
    follow: FollowOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Skipped,
    Succeeded,
}

impl MarkCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let state = match self.state {
            Mark::Skipped => State::Skipped,
            Mark::Succeeded => State::Succeeded,
        };
        let interrupts = Interrupts::catch()?;
        let (dry_run, plan_id) = (self.preview.dry_run, self.preview.plan_id.clone());
        let request = MarkRequest { state, note: self.note, dry_run, plan_id };
        let marked: Marked =
            scheduler.post(&["runs", &self.run, "steps", &self.step, "mark"], &request).await?;
        if dry_run && self.follow.json {
            return print_json(&marked).map(|()| ExitCode::SUCCESS);
        }
        marked.steps.iter().filter(|_| dry_run).for_each(|step| outln!("{step}"));
        preview::print_steps(&marked.planned_steps, &marked.notes);
        self.preview.print_id(&marked.plan_id);
        if dry_run {
            return Ok(ExitCode::SUCCESS);
        }
        self.follow.run(&scheduler, &[marked.run], interrupts).await
    }
}
