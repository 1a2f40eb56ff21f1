//! `check` and `render`, which change nothing, and need no daemon unless one is named.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use howdah_common::Result;
use howdah_pipeline::Problems;
use howdah_scheduler::{part_name, slot_at};
use serde_json::json;

use crate::{
    context::Context,
    output::{plain, print_json},
    pipeline_file::{self, ParamOptions, PipelineFile},
};

#[derive(Args)]
pub struct CheckCommand {
    #[arg(value_name = "FILE", required_unless_present = "schema")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    params: ParamOptions,
    /// Print the JSON Schema of pipeline files, for editors
    #[arg(long, conflicts_with = "files")]
    schema: bool,
    /// Print each file's problems and warnings as JSON
    #[arg(long)]
    json: bool,
}

impl CheckCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        if self.schema {
            return print_json(&howdah_pipeline::json_schema()).map(|()| ExitCode::SUCCESS);
        }
        let settings = context.settings_to_check_with().await?;
        let (mut reports, mut invalid) = (Vec::new(), 0);
        for path in &self.files {
            let mut bundle = howdah_scheduler::Bundle::read(path)?;
            let mut warnings = Problems(Vec::new());
            let checked = match bundle.gather() {
                Ok(pipeline) => {
                    warnings = pipeline.warnings();
                    let params = pipeline.params_with(&self.params.for_pipeline(&pipeline)?)?;
                    settings.rehearse_ahead(&pipeline, params).map(|_| pipeline)
                }
                Err(problems) => Err(problems),
            };
            invalid += usize::from(checked.is_err());
            if !self.json {
                pipeline_file::print_warnings(path, &bundle.source, &warnings);
            }
            match checked {
                _ if self.json => {
                    let problems = checked.err().map(|problems| problems.0).unwrap_or_default();
                    reports.push(json!({
                        "file": path,
                        "valid": problems.is_empty(),
                        "problems": problems,
                        "warnings": warnings.0,
                    }));
                }
                Ok(pipeline) => {
                    outln!("{}: pipeline `{}` is valid", path.display(), pipeline.name())
                }
                Err(problems) => pipeline_file::print_problems(path, &bundle.source, &problems),
            }
        }
        if self.json {
            print_json(&reports)?;
        }
        Ok(if invalid == 0 { ExitCode::SUCCESS } else { ExitCode::from(2) })
    }
}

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
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let file = PipelineFile::read(&self.file)?;
        let pipeline = &file.pipeline;
        let slot = slot_at(pipeline, self.at.as_deref())?;
        let params = pipeline.params_with(&self.params.for_pipeline(pipeline)?)?;
        let settings = context.settings_to_check_with().await?;
        let mut steps = Vec::new();
        for rehearsed in file.rehearse(&settings, params.clone(), slot)? {
            let written = &pipeline.steps[rehearsed.position];
            let skipped = || json!({ "name": written.name, "skipped": "its `when` is false" });
            let mut step = rehearsed.step.map_or_else(skipped, |step| step.to_json());
            step["needs"] =
                written.after.iter().map(|at| pipeline.steps[*at].name.as_str()).collect();
            if let (Some(part), Some(keys)) = (rehearsed.part, step.as_object_mut()) {
                keys.shift_remove("for_each");
                keys["name"] = part_name(&written.name, part as usize).into();
            }
            steps.push(step);
        }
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
