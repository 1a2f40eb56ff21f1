//! `redo`: runs again what failed in a run, or in a range of slots.

use std::{
    io::{IsTerminal, stdin},
    path::Path,
    process::ExitCode,
};

use clap::Args;
use howdah_common::{Error, Kind, Result};
use howdah_scheduler::{Bundle, RangeRedoRequest, RedoRequest, Redone, Remote};

use crate::{
    context::CommandContext,
    follow::FollowOptions,
    pipeline_file::LoadedPipeline,
    preview::{self, PreviewOptions},
    signals::Interrupts,
    uploader::{Uploader, source_marks},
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
    #[arg(long, value_name = "N", requires = "from")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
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
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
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
        let run = match self.from {
            Some(_) => None,
            None => Some(scheduler.run(&self.run).await?),
        };
        let target = run.as_ref().map_or(&self.run, |run| &run.run.id);
        let uploader = Uploader::new(context, &scheduler).await?;
        // A run names its own file, so one of another user's must not make us read ours.
        let of_own_file =
            run.as_ref().filter(|run| run.run.version.is_none() && run.run.owner == uploader.user);
        let path = of_own_file.and_then(|run| run.origin.as_deref()).map(Path::new);
        let file = path.filter(|_| self.current_version).map(LoadedPipeline::read).transpose()?;
        request.bundle = file.as_ref().map(|file| file.bundle.clone());
        let mut uploads = Vec::new();
        if let Some((file, run)) = file.as_ref().zip(of_own_file) {
            let mut params = file.pipeline.file.params.clone();
            params.extend(run.given_params.clone());
            let steps = file.upload_steps(&uploader.settings, params, run.run.slot)?;
            uploads = file.uploads(&steps)?;
            request.source_marks = source_marks(&uploads);
        }

        let preview = self.send(&scheduler, target, &request).await?;
        if self.preview.dry_run {
            self.preview.print_runs(&preview, self.follow.json)?;
            return Ok(ExitCode::SUCCESS);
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
            uploads.retain(|it| first.steps.contains(&it.step));
            request.sources = uploader.send(file, &uploads, &mut interrupts).await?;
        }
        request.dry_run = false;
        request.plan_id = Some(first.plan_id.clone());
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
            return scheduler.redo(target, redo).await;
        };
        let request =
            RangeRedoRequest { from, to, concurrency: self.concurrency, redo: redo.clone() };
        scheduler.redo_range(target, &request).await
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
    let kept = scheduler.run_version(id).await?.bundle;
    let Ok(mut now) = Bundle::read(path) else { return Ok(()) };
    let is_same = now
        .gather()
        .is_ok_and(|pipeline| pipeline.source == kept.source && now.files == kept.files);
    if !is_same {
        errln!(
            "The run keeps its own version. A newer one exists in {}; `--current-version` uses it.",
            path.display()
        );
    }
    Ok(())
}
