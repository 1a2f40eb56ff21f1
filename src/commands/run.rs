//! `run`: runs a pipeline file once.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use howdah_common::Result;
use howdah_scheduler::{RunOptions, RunRequest, RunView, slot_at};

use crate::{
    context::Context,
    follow::FollowOptions,
    pipeline_file::{ParamOptions, PipelineFile, Uploader},
    signals::Interrupts,
};

#[derive(Args)]
pub struct Command {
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
    /// The run's slot, in the pipeline's zone unless it says otherwise; a date is that day's slot [default: now]
    #[arg(long, value_name = "TIME")]
    pub at: Option<String>,
    /// Run only this step and those that it needs
    #[arg(long, value_name = "STEP")]
    pub until: Option<String>,
    /// Let its results replace those of a later slot
    #[arg(long)]
    pub force: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let RunFlags { params, at, until, force } = self.run;
        let file = PipelineFile::read(&self.file)?;
        let pipeline = &file.pipeline;
        let given = params.for_pipeline(pipeline)?;
        let (params, slot) = (pipeline.params_with(&given)?, slot_at(pipeline, at.as_deref())?);
        let last = until.as_deref().map(|step| pipeline.find(step)).transpose()?;
        let wanted = last.map(|last| pipeline.with_ancestors(last));

        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let uploader = Uploader::new(context, &scheduler).await?;
        let mut steps = file.rehearse(&uploader.settings, params, slot)?;
        steps.retain(|step| wanted.as_ref().is_none_or(|wanted| wanted.contains(&step.position)));
        let mut interrupts = Interrupts::catch()?;
        let source_marks = file.source_marks(&steps)?;
        let sources = uploader.send(&file, &steps, &mut interrupts).await?;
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
        let started = scheduler.post::<RunView>(&["runs"], &request).await;
        let run = uploader.take_back_if_refused(&request.sources, started).await?;
        self.follow.run(&scheduler, &[run.run.id], interrupts).await
    }
}
