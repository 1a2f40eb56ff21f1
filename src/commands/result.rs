//! `howdah result`.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use howdah_common::Result;
use howdah_scheduler::{
    CheckLevel, CheckQuery, ForceRequest, Measurement, Remote, ResultSummary, ResultVersion,
    Rollback, RolledBack,
    api::{InPartition, KeyQuery, ResultRow, SearchQuery, Transfer},
};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::{
    context::CommandContext,
    follow::FollowOptions,
    output::{local_time, plain, print_json, print_table, slot_text},
    preview::{self, PreviewOptions},
    signals::Interrupts,
};

#[derive(Subcommand)]
pub enum ResultCommand {
    /// List published results
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print the row with a key, as a JSON object
    Get {
        #[command(flatten)]
        result: NamedResult,
        /// For a key of several columns, their values joined with `:`
        #[arg(allow_negative_numbers = true)]
        key: String,
    },
    /// Search an index, best match first
    Search {
        #[command(flatten)]
        result: NamedResult,
        /// Words and '"quoted phrases"', all of which must be found
        #[arg(required = true)]
        query: Vec<String>,
        /// The most rows to show [default: 10]
        #[arg(short = 'n', long)]
        limit: Option<u32>,
    },
    /// List a result's kept versions, and the run that made each
    Versions(NamedResult),
    /// Switch back to the version before, or to any kept one; nothing is loaded again
    Rollback {
        #[command(flatten)]
        result: NamedResult,
        /// A number from `howdah result versions`
        #[arg(long, value_name = "VERSION")]
        to: Option<i64>,
        /// Also roll back the other results that the same run published
        #[arg(long)]
        all_sinks: bool,
        /// Keep later runs from switching any partition, until `howdah result release`
        #[arg(long)]
        hold: bool,
        #[command(flatten)]
        preview: PreviewOptions,
    },
    /// Let runs switch a held result again, and those that were held along with it
    Release(NamedResult),
    /// Publish a run's results although a check or a later slot held them back
    Force(ForceCommand),
    /// Give a result to another pipeline, and to that pipeline's owner
    Transfer { name: String, pipeline: String },
    /// Show what a pipeline's checks found, latest first
    Checks {
        pipeline: String,
        /// Only this step's
        #[arg(long)]
        step: Option<String>,
        /// Only the check of this name, such as `rows`
        #[arg(long)]
        name: Option<String>,
        #[arg(short = 'n', long, default_value_t = 50)]
        limit: u32,
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub struct NamedResult {
    /// The result's name
    name: String,
    /// [default: the one with the latest slot; for `versions`, all]
    #[arg(long)]
    partition: Option<String>,
    #[arg(long)]
    json: bool,
}

impl ResultCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let scheduler = context.scheduler().await?;
        match self {
            Self::List { json } => list(&scheduler, json).await?,
            Self::Get { result: NamedResult { name, partition, .. }, key } => {
                let row = scheduler.result_row(&name, &KeyQuery { key, partition }).await?;
                outln!("{}", row.json());
            }
            Self::Search { result: NamedResult { name, partition, json }, query, limit } => {
                let query = SearchQuery { q: query.join(" "), limit, partition };
                print_hits(&scheduler.search(&name, &query).await?, json)?;
            }
            Self::Versions(NamedResult { name, partition, json }) => {
                let versions = scheduler.result_versions(&name, &InPartition { partition }).await?;
                if json { print_json(&versions)? } else { print_versions(versions) }
            }
            Self::Rollback { result, to, all_sinks, hold, preview } => {
                let request = Rollback {
                    partition: result.partition,
                    to,
                    all_sinks,
                    hold,
                    dry_run: preview.dry_run,
                    plan_id: preview.plan_id.clone(),
                };
                let done = scheduler.roll_back(&result.name, &request).await?;
                if result.json { print_json(&done)? } else { report_rollback(&done, &preview) }
            }
            Self::Release(NamedResult { name, partition, json }) => {
                let versions = scheduler.release(&name, &InPartition { partition }).await?;
                if json { print_json(&versions)? } else { report_release(&name, &versions) }
            }
            Self::Force(force) => return force.run(context, &scheduler).await,
            Self::Transfer { name, pipeline } => {
                scheduler.transfer(&name, &Transfer { pipeline: pipeline.clone() }).await?;
                errln!("`{name}` now belongs to the pipeline `{pipeline}`.");
            }
            Self::Checks { pipeline, step, name, limit, json } => {
                let query = CheckQuery {
                    pipeline: Some(pipeline),
                    run_id: None,
                    step,
                    name,
                    limit: Some(limit),
                };
                let found = scheduler.list_checks(&query).await?;
                if json { print_json(&found)? } else { print_checks(found) }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct ForceCommand {
    /// An id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    /// Why; it is kept on record, with your name
    #[arg(long, required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Also replace the results of a later slot
    #[arg(long)]
    replace_later: bool,
    #[command(flatten)]
    preview: PreviewOptions,
    #[command(flatten)]
    follow: FollowOptions,
}

impl ForceCommand {
    async fn run(self, context: &CommandContext, scheduler: &Remote) -> Result<ExitCode> {
        self.follow.check(context).await?;
        let interrupts = Interrupts::catch()?;
        let request = ForceRequest {
            reason: self.reason.unwrap_or_default(),
            replace_later: self.replace_later,
            dry_run: self.preview.dry_run,
            plan_id: self.preview.plan_id.clone(),
        };
        let redone = scheduler.force(&self.run, &request).await?;
        if self.preview.dry_run {
            self.preview.print_runs(&redone, self.follow.json)?;
            return Ok(ExitCode::SUCCESS);
        }
        preview::announce(&redone);
        let ids: Vec<_> = redone.into_iter().map(|redone| redone.id).collect();
        self.follow.run(scheduler, &ids, interrupts).await
    }
}

fn print_hits(rows: &[ResultRow], json: bool) -> Result<()> {
    if rows.is_empty() {
        errln!("No row matches.");
    }
    for row in rows {
        if json {
            outln!("{}", row.json());
        } else {
            outln!("{}", readable(row)?);
        }
    }
    Ok(())
}

async fn list(scheduler: &Remote, json: bool) -> Result<()> {
    let results = scheduler.list_results().await?;
    if json {
        return print_json(&results);
    }
    if results.is_empty() {
        errln!("Nothing has been published. A pipeline's `publish` step makes results.");
        return Ok(());
    }
    let rows = results.into_iter().map(|ResultSummary { name, kind, pipeline, live, .. }| {
        let since = live.live_at.map(|time| local_time(time.timestamp())).unwrap_or_default();
        let note = note(&live);
        [
            name,
            kind,
            pipeline,
            live.version.to_string(),
            live.rows.to_string(),
            since,
            live.location,
            note,
        ]
    });
    print_table(["NAME", "KIND", "PIPELINE", "VERSION", "ROWS", "LIVE SINCE", "WHERE", ""], rows);
    Ok(())
}

fn print_versions(versions: Vec<ResultVersion>) {
    let rows = versions.into_iter().map(|version| {
        let state = if version.live {
            "live"
        } else if version.rolled_back {
            "rolled back"
        } else if version.live_at.is_some() {
            "kept"
        } else {
            "never live"
        };
        let note = note(&version);
        let slot = slot_text(version.slot, None);
        let partition = version.partition.unwrap_or_else(|| "-".into());
        [
            version.version.to_string(),
            state.into(),
            partition,
            version.rows.to_string(),
            version.run_id,
            slot,
            note,
        ]
    });
    print_table(["VERSION", "STATE", "PARTITION", "ROWS", "RUN", "SLOT", ""], rows);
}

fn note(version: &ResultVersion) -> String {
    let notes = [
        version.switching.then(|| "its sink has yet to switch".to_owned()),
        version.held_by.as_ref().filter(|_| version.live).map(|user| format!("held by {user}")),
        version.forced.as_ref().map(|forced| format!("forced by {}: {}", forced.by, forced.reason)),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn print_checks(found: Vec<Measurement>) {
    if found.is_empty() {
        return errln!("No such check has run.");
    }
    let rows = found.into_iter().map(|Measurement { run_id, step, slot, finding, .. }| {
        let verdict = match finding.level {
            _ if finding.passed => "passed",
            CheckLevel::Warn => "warned",
            CheckLevel::Fail => "failed",
        };
        [
            slot_text(slot, None),
            run_id,
            step,
            finding.name,
            verdict.into(),
            finding.expected,
            finding.actual,
        ]
    });
    print_table(["SLOT", "RUN", "STEP", "CHECK", "RESULT", "EXPECTED", "FOUND"], rows);
}

fn report_rollback(RolledBack { live, unchanged, plan_id }: &RolledBack, preview: &PreviewOptions) {
    let shows = if preview.dry_run { "would show" } else { "now shows" };
    for ResultVersion { name, version, run_id, location, held_by, .. } in live {
        errln!("`{name}` {shows} version {version}, from run {run_id}, in {}.", plain(location));
        match held_by {
            _ if preview.dry_run => {}
            Some(_) => errln!(
                "  Runs will not switch it, in any partition, until `howdah result release {name}`."
            ),
            None => errln!("  The next run will replace it; `--hold` prevents that."),
        }
    }
    unchanged.iter().for_each(|reason| errln!("Left as it was: {}.", plain(reason)));
    preview.print_id(plan_id);
}

fn report_release(name: &str, versions: &[ResultVersion]) {
    if versions.is_empty() {
        return errln!("`{name}` was not held.");
    }
    versions.chunk_by(|a, b| a.name == b.name).for_each(report_released);
}

/// `versions` are those of one result.
fn report_released(versions: &[ResultVersion]) {
    let name = &versions[0].name;
    errln!("Runs may switch `{name}` again.");
    let newest = versions.chunk_by(|a, b| a.partition == b.partition).map(|versions| &versions[0]);
    for ResultVersion { version, partition, run_id, step, .. } in
        newest.filter(|it| it.live_at.is_none())
    {
        let partition = partition.as_deref().and_then(|partition| shlex::try_quote(partition).ok());
        let partition =
            partition.map(|partition| format!(" --partition {partition}")).unwrap_or_default();
        errln!(
            "Version {version} was made meanwhile. To show it now: \
             howdah result rollback {name} --to {version}{}",
            plain(&partition)
        );
        errln!(
            "To also let the pipelines that depend on it go on: \
             howdah redo {run_id} --from-step {step}"
        );
    }
}

/// Such as `word: monster  total: 31`.
fn readable(row: &ResultRow) -> Result<String> {
    let columns: IndexMap<String, &RawValue> = serde_json::from_str(row.json())?;
    let cells = columns.iter().map(|(name, value)| {
        let text = serde_json::from_str(value.get()).unwrap_or_else(|_| value.to_string());
        format!(
            "{} {}",
            console::style(format!("{}:", plain(name))).dim(),
            plain(&text).replace('\n', " ")
        )
    });
    Ok(cells.collect::<Vec<_>>().join("  "))
}
