//! The `links` table: which pipelines wait for which, or are started by them.

use howdah_common::Result;
use sqlx::AssertSqlSafe;

use super::{Db, DbResult, Transaction};
use crate::stored_pipeline::StoredPipeline;

/// True of a row of `links`, and of the rows of `pipelines` at its ends, unless the upstream's name
/// has passed to a third user since the follower was applied.
const IS_MEANT: &str = "upstream.owner IN (follower.owner, links.upstream_owner)";

pub(crate) struct Link<'a> {
    pub upstream: &'a str,
    /// The upstream's success starts the pipeline, which otherwise only waits for it.
    pub triggers: bool,
}

/// An upstream that is not stored yet is applied along with the pipeline, so will be `author`'s.
pub(crate) async fn replace(
    transaction: &mut Transaction,
    pipeline: &str,
    links: &[Link<'_>],
    author: &str,
) -> Result<()> {
    delete_of_pipeline(transaction, pipeline).await?;
    for link in links {
        let sql = "INSERT INTO links (upstream, pipeline, triggers, upstream_owner) VALUES \
                   ($1, $2, $3, COALESCE((SELECT owner FROM pipelines WHERE name = $1), $4))";
        let insert = sqlx::query(sql).bind(link.upstream).bind(pipeline);
        let insert = insert.bind(i64::from(link.triggers)).bind(author);
        insert.execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

pub(crate) async fn delete_of_pipeline(transaction: &mut Transaction, name: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM links WHERE pipeline = $1").bind(name);
    delete.execute(&mut **transaction).await.db()?;
    Ok(())
}

/// Whether `upstream` is still the pipeline that the stored `follower` means by that name.
pub(crate) async fn is_meant(db: impl Db<'_>, upstream: &str, follower: &str) -> Result<bool> {
    let sql = format!(
        "SELECT links.pipeline FROM links \
         JOIN pipelines follower ON follower.name = links.pipeline \
         JOIN pipelines upstream ON upstream.name = links.upstream \
         WHERE links.upstream = $1 AND links.pipeline = $2 AND NOT {IS_MEANT}"
    );
    let query = sqlx::query(AssertSqlSafe(sql)).bind(upstream).bind(follower);
    Ok(query.fetch_optional(db).await.db()?.is_none())
}

/// The pipelines that a success of `upstream` starts, by name.
pub(crate) async fn followers(db: impl Db<'_>, upstream: &str) -> Result<Vec<StoredPipeline>> {
    let sql = format!(
        "SELECT follower.* FROM links JOIN pipelines follower ON follower.name = links.pipeline \
         JOIN pipelines upstream ON upstream.name = links.upstream \
         WHERE links.upstream = $1 AND links.triggers = 1 AND {IS_MEANT} ORDER BY follower.name"
    );
    sqlx::query_as(AssertSqlSafe(sql)).bind(upstream).fetch_all(db).await.db()
}

/// The names of its owner's other pipelines that wait for it or follow it.
pub(crate) async fn dependents(db: impl Db<'_>, upstream: &StoredPipeline) -> Result<Vec<String>> {
    let sql = "SELECT name FROM links JOIN pipelines ON pipelines.name = links.pipeline \
               WHERE upstream = $1 AND name <> $1 AND owner = $2 ORDER BY name";
    sqlx::query_scalar(sql).bind(&upstream.name).bind(&upstream.owner).fetch_all(db).await.db()
}

/// The names that pipelines of others than `user` wait for or follow.
pub(crate) async fn upstreams_of_others(db: impl Db<'_>, user: &str) -> Result<Vec<String>> {
    let sql = "SELECT DISTINCT upstream FROM links \
               JOIN pipelines ON pipelines.name = links.pipeline WHERE owner <> $1";
    sqlx::query_scalar(sql).bind(user).fetch_all(db).await.db()
}
