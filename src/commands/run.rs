//! `run`: runs a pipeline file once.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use howdah_common::Result;
use howdah_scheduler::{RunOptions, RunRequest, slot_at};

use crate::{
    context::CommandContext,
    follow::FollowOptions,
    params::ParamOptions,
    pipeline_file::LoadedPipeline,
    signals::Interrupts,
    uploader::{Uploader, source_marks},
};

#[derive(Args)]
pub struct RunCommand {
    file: PathBuf,
    #[command(flatten)]
    run: RunFlags,
    /// Switch results even if a stored pipeline has this name
    #[arg(long)]
    publish: bool,
    #[command(flatten)]
    follow: FollowOptions,
}

/// What `run` and `pipeline trigger` both take.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub params: ParamOptions,
    /// The run's slot, in the pipeline's zone unless it says otherwise; a date is that day's slot
    /// [default: now]
    #[arg(long, value_name = "TIME")]
    pub at: Option<String>,
    /// Run only this step and those that it needs
    #[arg(long, value_name = "STEP")]
    pub until: Option<String>,
    /// Let its results replace those of a later slot
    #[arg(long)]
    pub force: bool,
}

impl RunCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let RunFlags { params, at, until, force } = self.run;
        let file = LoadedPipeline::read(&self.file)?;
        let pipeline = &file.pipeline;
        let given = params.for_pipeline(pipeline)?;
        let params = pipeline.params_with(&given)?;
        let slot = slot_at(pipeline, at.as_deref())?;
        let last = until.as_deref().map(|step| pipeline.find(step)).transpose()?;
        let wanted = last.map(|last| pipeline.with_ancestors(last));

        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let uploader = Uploader::new(context, &scheduler).await?;
        let mut steps = file.upload_steps(&uploader.settings, params, slot)?;
        steps.retain(|step| wanted.as_ref().is_none_or(|wanted| wanted.contains(&step.position)));
        let mut interrupts = Interrupts::catch()?;
        let uploads = file.uploads(&steps)?;
        let source_marks = source_marks(&uploads);
        let sources = uploader.send(&file, &uploads, &mut interrupts).await?;
        let options = RunOptions {
            params: given,
            at: Some(slot.to_string()),
            until,
            force,
            request_key: None,
        };
        let request = RunRequest {
            bundle: file.bundle,
            options,
            publish: self.publish,
            sources,
            source_marks,
        };
        let started = scheduler.start_run(&request).await;
        let run = uploader.take_back_if_refused(&request.sources, started).await?;
        self.follow.run(&scheduler, &[run.run.id], interrupts).await
    }
}
