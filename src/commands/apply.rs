//! `pipeline apply`: storing pipelines.

use std::{collections::HashMap, path::PathBuf};

use clap::Args;
use howdah_common::{Error, Kind, Result};
use howdah_scheduler::{Applied, ApplyRequest, digest};

use crate::{
    context::{CommandContext, settings_of},
    home::Part,
    output::{plain, print_json},
    params::ParamOptions,
    pipeline_file::LoadedPipeline,
    preview::PreviewOptions,
};

#[derive(Args)]
pub struct ApplyCommand {
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    params: ParamOptions,
    /// Store it paused
    #[arg(long)]
    paused: bool,
    #[command(flatten)]
    preview: PreviewOptions,
}

/// One file's request, which the scheduler has passed as a dry run.
struct CheckedFile {
    request: ApplyRequest,
    preview: Applied,
    notes: Vec<String>,
}

impl ApplyCommand {
    /// Every file is checked before any is stored.
    pub async fn run(self, context: &CommandContext, json: bool) -> Result<()> {
        let files: Vec<_> =
            self.files.iter().map(|path| LoadedPipeline::read(path)).collect::<Result<_>>()?;
        require_distinct_names(&files)?;
        require_zones(&files)?;
        let names: Vec<_> = files.iter().map(|file| file.pipeline.name().to_owned()).collect();
        let scheduler = context.scheduler().await?;
        let settings = settings_of(&scheduler.me().await?);
        let mut checked = Vec::new();
        for mut file in files {
            let params = self.params.for_pipeline(&file.pipeline)?;
            let notes = file.keep_small_sources(&settings, &params)?;
            let request = ApplyRequest {
                bundle: file.bundle,
                params,
                paused: self.paused,
                alongside: names.clone(),
                dry_run: true,
                ..Default::default()
            };
            let preview = scheduler.apply(&request).await;
            let preview = preview.map_err(|error| error.context(file.path.display()))?;
            checked.push(CheckedFile { request, preview, notes });
        }
        let plan_id = self.require_plan(&checked)?;
        let mut results = Vec::new();
        for CheckedFile { request, preview, notes } in checked {
            let applied = if self.preview.dry_run {
                preview
            } else {
                let plan_id = Some(preview.plan_id);
                scheduler.apply(&ApplyRequest { dry_run: false, plan_id, ..request }).await?
            };
            if !json {
                self.report(&applied);
            }
            notes.iter().chain(&applied.notes).for_each(|note| errln!("  {}", plain(note)));
            results.push(applied);
        }
        self.preview.print_id(&plan_id);
        let is_due =
            |applied: &Applied| !applied.pipeline.paused && applied.pipeline.next_slot.is_some();
        if !self.preview.dry_run
            && results.iter().any(is_due)
            && context.daemon(Part::Scheduler).await?.is_none()
        {
            errln!(
                "No scheduler is running on this home. Start `howdah serve`, so that slots fire."
            );
        }
        if json { print_json(&results) } else { Ok(()) }
    }

    /// One id for the plans of all the files.
    fn require_plan(&self, files: &[CheckedFile]) -> Result<String> {
        let ids: Vec<_> = files.iter().map(|file| &file.preview.plan_id).collect();
        let id = if let [only] = ids[..] { only.clone() } else { digest(&ids) };
        if self.preview.plan_id.as_ref().is_some_and(|shown| *shown != id) {
            let message =
                "nothing was applied: a file or a stored pipeline has changed since that plan";
            return Err(Error::new(Kind::Conflict, message).hint("look at a new `--dry-run`"));
        }
        Ok(id)
    }

    fn report(&self, applied: &Applied) {
        let stored = &applied.pipeline;
        let next = match applied.next_slots.first() {
            _ if stored.paused => "; it is paused".into(),
            Some(slot) => format!("; its next slot is {slot}"),
            None => String::new(),
        };
        let would = if self.preview.dry_run { "would be " } else { "" };
        outln!("{}: {would}{} (version {}){next}", stored.name, applied.change, stored.version);
        let Applied { caught_up, skipped, .. } = applied;
        if caught_up + skipped > 0 {
            errln!(
                "  Of the slots that its old schedule missed, {caught_up} run and {skipped} are \
                 skipped."
            );
        }
    }
}

/// The scheduler can tell only of upstreams that are stored already.
fn require_zones(files: &[LoadedPipeline]) -> Result<()> {
    for file in files {
        let problem = |other: &LoadedPipeline| {
            file.pipeline
                .zone_problem(other.pipeline.name(), other.pipeline.schedule.zone.iana_name()?)
        };
        if let Some(problem) = files.iter().find_map(problem) {
            return Err(file.refuse(&file.pipeline.locate(vec![problem])));
        }
    }
    Ok(())
}

fn require_distinct_names(files: &[LoadedPipeline]) -> Result<()> {
    let mut seen = HashMap::new();
    for file in files {
        if let Some(first) = seen.insert(file.pipeline.name(), file.path.display()) {
            let name = file.pipeline.name();
            let second = file.path.display();
            return Err(Error::invalid(format!(
                "nothing was applied: {first} and {second} are both pipeline `{name}`"
            ))
            .hint("give each file a `name` of its own"));
        }
    }
    Ok(())
}
