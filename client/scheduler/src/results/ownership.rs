//! A result belongs to one pipeline and its owner. Only they publish under its name.

use howdah_common::{Caller, Error, Kind, Result};
use howdah_pipeline::did_you_mean;

use crate::db::{
    Database, Transaction,
    results::{self, ResultRecord},
};

pub(super) async fn visible(database: &Database, caller: &Caller) -> Result<Vec<ResultRecord>> {
    let mut all = results::all(database.pool()).await?;
    all.retain(|result| caller.owns(&result.owner));
    Ok(all)
}

/// Someone else's result looks the same as none.
pub(super) async fn find(database: &Database, caller: &Caller, name: &str) -> Result<ResultRecord> {
    if let Some(result) = results::load(database.pool(), name).await?
        && caller.owns(&result.owner)
    {
        return Ok(result);
    }
    let known = visible(database, caller).await?;
    let hint = if known.is_empty() {
        "a pipeline's `publish` step makes results, and none of yours has run yet".into()
    } else {
        did_you_mean(name, known.iter().map(|result| result.name.as_str()))
    };
    Err(Error::not_found(format!("there is no result named `{name}`")).hint(hint))
}

/// Call it before any of the result's partitions is locked. It fails unless `owner` still owns it.
pub(super) async fn lock(
    transaction: &mut Transaction,
    name: &str,
    owner: &str,
) -> Result<ResultRecord> {
    results::lock(transaction, name, owner).await?.ok_or_else(|| of_another_user(name))
}

/// An early form of the refusal that [`claim`] makes.
pub(super) async fn require_not_anothers(
    database: &Database,
    name: &str,
    user: &str,
) -> Result<()> {
    if results::is_taken_by_another(database.pool(), name, user).await? {
        return Err(of_another_user(name));
    }
    Ok(())
}

/// Takes the name, unless another pipeline has published under it.
pub(super) async fn claim(transaction: &mut Transaction, wanted: &ResultRecord) -> Result<()> {
    let ResultRecord { name, kind, pipeline, owner, .. } = wanted;
    let holder = results::claim(transaction, wanted).await?;
    let conflict = |what: String| Error::new(Kind::Conflict, format!("the result `{name}` {what}"));
    if holder.owner != *owner {
        Err(of_another_user(name))
    } else if holder.pipeline != *pipeline {
        Err(conflict(format!("belongs to the pipeline `{}`", holder.pipeline)).hint(format!(
            "publish under another name, or run `howdah result transfer {name} {pipeline}`"
        )))
    } else if holder.kind != *kind {
        Err(conflict(format!("is of the kind `{}`", holder.kind))
            .hint("publish under another name"))
    } else {
        Ok(())
    }
}

fn of_another_user(name: &str) -> Error {
    Error::new(Kind::Conflict, format!("the result `{name}` belongs to another user"))
        .hint("publish under another name, or ask an admin to transfer it")
}
