//! Takes a statement that writes through the gate, since Hive itself destroys whatever it is told.

mod catalog;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::{Filled, Kind, Result, StorePath};
use howdah_hiveql::{Statement, Write, quote_text, substitute, variable_names};
use howdah_store::{Destroyer, IfExists, find, glob};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use crate::run::{Run, patiently};

/// Any interval turns Hive's own use of the trash on. The gate expires what lands there.
const USE_TRASH: &str = "fs.trash.interval=1440";
const ACTS_AS_CALLER: &str = "hiveconf:hive.server2.enable.doAs";

/// What is done around one statement.
#[derive(Default)]
struct Plan {
    /// What the metastore would delete, which takes no notice of a session's trash.
    doomed: Vec<StorePath>,
    /// Each folder that Hive writes in place of a `DIRECTORY`, and that directory.
    drafts: Vec<(StorePath, StorePath)>,
}

/// Runs the statement and returns true, unless it writes nothing. `filled` is from [`as_hive_sees`].
pub async fn run_if_writing(run: &Run<'_>, statement: &Statement, filled: &str) -> Result<bool> {
    let owned = (statement.clone(), filled.to_owned());
    let read = move || {
        let (statement, filled) = owned;
        (Write::all_in(&filled), statement.ends_with("purge"), statement.ends_with("cascade"))
    };
    let (writes, purges, cascades) = spawn_blocking(read).await?;
    if writes.is_empty() {
        return Ok(false);
    }
    let job = run.job;
    let locks = job.gate.lock_tables(written_tables(run, &writes).await?);
    let _locks =
        job.stop.run_until_cancelled(locks).await.ok_or_else(howdah_engine::Job::cancelled)??;

    let (mut plan, mut text) = (Plan::default(), filled.to_owned());
    // From the end, so that the places of those before stay true.
    for write in writes.iter().rev().filter(|_| run.shares_store) {
        match write {
            Write::Table(write) => plan.doomed.extend(tables::check(run, write, purges).await?),
            Write::DropsDatabase(name) => {
                plan.doomed.extend(tables::check_database(run, name, cascades).await?);
            }
            Write::Files(pattern) => check_files(run, pattern).await?,
            Write::Directory(name, place) => {
                let Some(folder) = in_store(run, name)? else { continue };
                job.gate.check(&job.caller, &folder, &Destroyer::ByPath).await?;
                let draft = job.scratch.join(&format!("directory-{}", Uuid::new_v4().simple()))?;
                text.replace_range(place.clone(), &quote_text(&job.store.uri(&draft)));
                plan.drafts.push((draft, folder));
            }
        }
    }
    let text = if plan.drafts.is_empty() { &statement.text } else { &text };
    plan.carry_out(run, text).await.map(|()| true)
}

impl Plan {
    async fn carry_out(self, run: &Run<'_>, statement: &str) -> Result<()> {
        let job = run.job;
        // Where files are known to be lost, a trash has been required already.
        let has_trash = run.shares_store && job.gate.trash().prepare(&job.caller).await.is_ok();
        let mut trashed = Vec::new();
        if has_trash && job.store.trash_interval(&job.caller).await?.is_zero() {
            // Otherwise Hive would fill its own account's trash, which nothing here empties.
            if value_of(run, ACTS_AS_CALLER)
                .await?
                .is_some_and(|it| it.eq_ignore_ascii_case("true"))
            {
                run.try_set(USE_TRASH).await?;
            }
            for path in self.doomed {
                match job.gate.trash().take(&job.caller, &path, &path).await {
                    Ok(place) => trashed.push((place, path)),
                    Err(error) if error.kind == Kind::NotFound => {}
                    Err(error) => job.log(format!("{path} cannot go to the trash: {error}")),
                }
            }
        }
        if let Err(refusal) = run.execute(statement).await? {
            for (place, path) in trashed {
                patiently(job, || job.store.commit(&job.caller, &place, &path, IfExists::Refuse))
                    .await?;
            }
            return Err(refusal.into());
        }
        for (draft, folder) in self.drafts {
            job.store.make_folders(&job.caller, &draft, None).await?;
            job.gate.replace(&job.caller, &draft, &folder).await?;
        }
        Ok(())
    }
}

/// The statement with its variables filled in.
pub async fn as_hive_sees(run: &Run<'_>, statement: &Statement) -> Result<String> {
    // `SET` may name variables that have no value yet, and writes nothing.
    if statement.starts_with("set") {
        return Ok(statement.text.clone());
    }
    let statement = &statement.text;
    let mut values: BTreeMap<String, Option<String>> = BTreeMap::new();
    let mut text = statement.to_owned();
    loop {
        let unknown = variable_names(&text).find(|name| !values.contains_key(*name));
        let Some(name) = unknown.map(str::to_owned) else { return Ok(text) };
        values.insert(name.clone(), value_of(run, &name).await?);
        let (written, known) = (Filled::written(statement), values.clone());
        let look_up =
            move |name: &str| Ok(known.get(name).and_then(Option::as_deref).map(Filled::written));
        text = spawn_blocking(move || substitute(written, look_up)).await??.text;
    }
}

async fn value_of(run: &Run<'_>, name: &str) -> Result<Option<String>> {
    let name = if name.contains(':') { name.to_owned() } else { format!("hivevar:{name}") };
    let Ok(lines) = run.try_ask(&format!("SET {name}")).await? else { return Ok(None) };
    let answer = lines.concat().join("\n");
    let bare = name.trim_start_matches("hiveconf:");
    let value =
        [&name, bare].into_iter().find_map(|key| answer.strip_prefix(key)?.strip_prefix('='));
    Ok(value.map(Into::into))
}

/// Their names as locks.
async fn written_tables(run: &Run<'_>, writes: &[Write]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for write in writes {
        if let Write::Table(write) = write {
            names.insert(format!("hive.{}", catalog::full_name(run, &write.table).await?));
        }
    }
    Ok(names)
}

async fn check_files(run: &Run<'_>, pattern: &str) -> Result<()> {
    let job = run.job;
    let Some(pattern) = in_store(run, pattern)? else { return Ok(()) };
    let mut found = glob(&*job.store, &job.caller, pattern.as_str()).await?;
    found.extend(find(&*job.store, &job.caller, &pattern).await?);
    for file in found {
        job.gate.check_loading(&job.caller, &file.path).await?;
    }
    Ok(())
}

/// `None` for a place on another file system, which the gate does not cover.
fn in_store(run: &Run<'_>, location: &str) -> Result<Option<StorePath>> {
    let job = run.job;
    if !location.starts_with('/') && !location.contains(":/") {
        return StorePath::root().join(&format!("user/{}/{location}", job.caller.user)).map(Some);
    }
    StorePath::in_store(location, &job.store.uri(&StorePath::root())).transpose()
}
