//! `pipeline backfill`: runs past slots.

use std::process::ExitCode;

use clap::Args;
use howdah_common::Result;
use howdah_scheduler::{BackfillRequest, BackfillSlot, SlotPlan};

use crate::{
    context::CommandContext, follow::WaitOptions, output::print_json, preview::PreviewOptions,
    signals::Interrupts,
};

#[derive(Args)]
pub struct BackfillCommand {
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
    wait: WaitOptions,
}

impl BackfillCommand {
    pub async fn run(self, context: &CommandContext, json: bool) -> Result<ExitCode> {
        let follow = self.wait.options(context, false).await?;
        let Self { name, from, to, concurrency, rerun, force, preview, .. } = self;
        let dry_run = preview.dry_run;
        let plan_id = preview.plan_id.clone();
        let scheduler = context.scheduler().await?;
        let interrupts = Interrupts::catch()?;
        let request = BackfillRequest { from, to, concurrency, rerun, force, dry_run, plan_id };
        let slots = scheduler.backfill(&name, &request).await?;
        let running: Vec<_> = slots.iter().filter(|slot| slot.plan.runs()).collect();
        if json {
            print_json(&slots)?;
        } else {
            running.iter().copied().for_each(print_slot);
        }
        errln!("Slots that {} run: {}.", if dry_run { "would" } else { "will" }, running.len());
        print_left_out(&slots);
        if let Some(first) = slots.first() {
            preview.print_id(&first.plan_id);
        }
        if dry_run || follow.detach {
            return Ok(ExitCode::SUCCESS);
        }
        let ids: Vec<_> = running.iter().filter_map(|slot| slot.run.clone()).collect();
        follow.run(&scheduler, &ids, interrupts).await
    }
}

fn print_slot(slot: &BackfillSlot) {
    let plan = if slot.plan == SlotPlan::Rerun { "rerun" } else { "run" };
    match &slot.run {
        Some(id) => outln!("{} {plan} {id}", slot.slot),
        None => outln!("{} {plan}", slot.slot),
    }
}

fn print_left_out(slots: &[BackfillSlot]) {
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
}
