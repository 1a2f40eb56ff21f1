//! `render`, which changes nothing, and needs no daemon unless one is named.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use howdah_common::Result;
use howdah_pipeline::{DryRunStep, Pipeline};
use howdah_scheduler::{part_name, slot_at};
use serde_json::{Value, json};

use crate::{
    context::CommandContext,
    output::{plain, print_json},
    params::ParamOptions,
    pipeline_file::LoadedPipeline,
};

#[derive(Args)]
pub struct RenderCommand {
    file: PathBuf,
    #[command(flatten)]
    params: ParamOptions,
    /// The run's slot, in the pipeline's zone unless it says otherwise [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Print JSON instead of YAML
    #[arg(long)]
    json: bool,
}

impl RenderCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let file = LoadedPipeline::read(&self.file)?;
        let pipeline = &file.pipeline;
        let slot = slot_at(pipeline, self.at.as_deref())?;
        let params = pipeline.params_with(&self.params.for_pipeline(pipeline)?)?;
        let settings = context.settings_to_check_with().await?;
        let steps = settings.dry_run(pipeline, params.clone(), slot);
        let steps = steps.map_err(|problems| file.refuse(&problems))?;
        let steps: Vec<_> = steps.into_iter().map(|step| keys_of(pipeline, step)).collect();
        let time = howdah_pipeline::time::format(slot.timestamp(), &pipeline.schedule.zone);
        let rendered =
            json!({ "name": pipeline.name(), "time": time, "params": params, "steps": steps });
        if self.json {
            print_json(&rendered)?;
        } else {
            outln!("{}", plain(howdah_pipeline::to_yaml(&rendered)?.trim_end()));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The step's keys as a pipeline file would have them, with all that it needs named.
fn keys_of(pipeline: &Pipeline, filled: DryRunStep) -> Value {
    let mut step = match filled.step {
        Some(step) => step.to_json(),
        None => json!({ "name": filled.name, "skipped": "its `when` is false" }),
    };
    if let Some(keys) = step.as_object_mut() {
        let needs = pipeline.named_before(filled.position).map(|at| pipeline.steps[at].own_name());
        keys.insert("needs".into(), needs.collect());
        if let Some(part) = filled.part {
            keys.shift_remove("for_each");
            keys.insert("name".into(), part_name(&filled.name, part as usize).into());
        }
    }
    step
}
