//! `check`, which changes nothing, and needs no daemon unless one is named.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;
use howdah_common::Result;
use howdah_pipeline::Problems;
use howdah_scheduler::Bundle;
use serde_json::json;

use crate::{
    context::CommandContext,
    output::print_json,
    params::ParamOptions,
    problems::{print_problems, print_warnings},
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
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        if self.schema {
            print_json(&howdah_pipeline::json_schema())?;
            return Ok(ExitCode::SUCCESS);
        }
        let settings = context.settings_to_check_with().await?;
        let mut reports = Vec::new();
        let mut are_all_valid = true;
        for path in &self.files {
            let mut bundle = Bundle::read(path)?;
            let mut warnings = Problems(Vec::new());
            let checked = match bundle.gather() {
                Ok(pipeline) => {
                    warnings = pipeline.warnings();
                    let params = pipeline.params_with(&self.params.for_pipeline(&pipeline)?)?;
                    settings.dry_run_ahead(&pipeline, params).map(|_| pipeline)
                }
                Err(problems) => Err(problems),
            };
            are_all_valid &= checked.is_ok();
            if self.json {
                let problems = checked.err().map(|problems| problems.0).unwrap_or_default();
                reports.push(json!({
                    "file": path,
                    "valid": problems.is_empty(),
                    "problems": problems,
                    "warnings": warnings.0,
                }));
                continue;
            }
            print_warnings(path, &bundle.source, &warnings);
            match checked {
                Ok(pipeline) => {
                    outln!("{}: pipeline `{}` is valid", path.display(), pipeline.name())
                }
                Err(problems) => print_problems(path, &bundle.source, &problems),
            }
        }
        if self.json {
            print_json(&reports)?;
        }
        Ok(if are_all_valid { ExitCode::SUCCESS } else { ExitCode::from(2) })
    }
}
