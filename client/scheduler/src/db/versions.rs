//! The `versions` and `version_files` tables. A version's content never changes.

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::{Result, Role};
use howdah_pipeline::Params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::{Db, DbResult, Transaction, json_column, to_json};
use crate::{FileContent, Time};

pub(crate) struct VersionRow {
    pub id: String,
    pub pipeline: String,
    /// None for a file that was only run, and once its pipeline is deleted.
    pub number: Option<i64>,
    pub source: String,
    pub origin: Option<String>,
    pub params: Params,
    pub roles: Option<BTreeSet<Role>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, sqlx_macros::FromRow)]
pub struct VersionSummary {
    pub number: i64,
    pub author: String,
    pub created_at: Time,
}

#[derive(sqlx_macros::FromRow)]
pub(crate) struct FileDigest {
    pub path: String,
    /// Version 0.1.0 stored none.
    pub digest: Option<String>,
}

pub(crate) async fn insert(
    transaction: &mut Transaction,
    version: &VersionRow,
    author: &str,
    now: Time,
) -> Result<()> {
    let sql = "INSERT INTO versions (id, pipeline, number, author, created_at, source, origin, \
               params, roles) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let query = sqlx::query(sql)
        .bind(&version.id)
        .bind(&version.pipeline)
        .bind(version.number)
        .bind(author)
        .bind(now)
        .bind(&version.source)
        .bind(&version.origin)
        .bind(to_json(&version.params)?)
        .bind(version.roles.as_ref().map(to_json).transpose()?);
    query.execute(&mut **transaction).await.db()?;
    Ok(())
}

/// `digests` goes by path, as `files` does.
pub(crate) async fn insert_files(
    transaction: &mut Transaction,
    id: &str,
    files: &BTreeMap<String, FileContent>,
    digests: &BTreeMap<String, String>,
) -> Result<()> {
    for (path, content) in files {
        let sql = "INSERT INTO version_files (version_id, path, content, digest) \
                   VALUES ($1, $2, $3, $4)";
        let query = sqlx::query(sql).bind(id).bind(path).bind(&content.0);
        query.bind(digests.get(path).cloned()).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

pub(crate) async fn load(db: impl Db<'_>, id: &str) -> Result<VersionRow> {
    let query = sqlx::query("SELECT * FROM versions WHERE id = $1").bind(id);
    let row = query.fetch_one(db).await.db()?;
    let roles: Option<String> = row.try_get("roles").db()?;
    Ok(VersionRow {
        id: id.into(),
        pipeline: row.try_get("pipeline").db()?,
        number: row.try_get("number").db()?,
        source: row.try_get("source").db()?,
        origin: row.try_get("origin").db()?,
        params: json_column(&row, "params").db()?,
        roles: roles.as_deref().map(serde_json::from_str).transpose()?,
    })
}

/// By path.
pub(crate) async fn files(db: impl Db<'_>, id: &str) -> Result<BTreeMap<String, FileContent>> {
    let query = sqlx::query_as("SELECT path, content FROM version_files WHERE version_id = $1");
    let files: Vec<(String, Vec<u8>)> = query.bind(id).fetch_all(db).await.db()?;
    Ok(files.into_iter().map(|(path, content)| (path, FileContent(content))).collect())
}

pub(crate) async fn file(db: impl Db<'_>, id: &str, path: &str) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT content FROM version_files WHERE version_id = $1 AND path = $2";
    sqlx::query_scalar(sql).bind(id).bind(path).fetch_optional(db).await.db()
}

pub(crate) async fn file_digests(db: impl Db<'_>, id: &str) -> Result<Vec<FileDigest>> {
    let query = sqlx::query_as("SELECT path, digest FROM version_files WHERE version_id = $1");
    query.bind(id).fetch_all(db).await.db()
}

/// Newest first.
pub(crate) async fn list(
    db: impl Db<'_>,
    pipeline: &str,
    below: Option<i64>,
    limit: usize,
) -> Result<Vec<VersionSummary>> {
    let sql = "SELECT number, author, created_at FROM versions WHERE pipeline = $1 AND number < $2 \
               ORDER BY number DESC LIMIT $3";
    let query = sqlx::query_as(sql).bind(pipeline).bind(below.unwrap_or(i64::MAX));
    query.bind(limit as i64).fetch_all(db).await.db()
}

pub(crate) async fn id_of(db: impl Db<'_>, pipeline: &str, number: i64) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT id FROM versions WHERE pipeline = $1 AND number = $2");
    query.bind(pipeline).bind(number).fetch_optional(db).await.db()
}

pub(crate) async fn ids_of_pipeline(db: impl Db<'_>, pipeline: &str) -> Result<Vec<String>> {
    let sql = "SELECT id FROM versions WHERE pipeline = $1 AND number IS NOT NULL";
    sqlx::query_scalar(sql).bind(pipeline).fetch_all(db).await.db()
}

/// The stored versions that may wait or follow, and that have a run: of `owner`, or else anyone's.
pub(crate) async fn ids_that_may_read(db: impl Db<'_>, owner: Option<&str>) -> Result<Vec<String>> {
    let sql = "SELECT id FROM versions WHERE number IS NOT NULL \
        AND (source LIKE '%wait%' OR source LIKE '%after%') \
        AND EXISTS (SELECT 1 FROM runs WHERE version_id = versions.id AND $1 IN ('', owner))";
    sqlx::query_scalar(sql).bind(owner.unwrap_or_default()).fetch_all(db).await.db()
}

/// Makes the versions of a locked pipeline like those of files that were only run.
pub(crate) async fn detach(transaction: &mut Transaction, pipeline: &str) -> Result<()> {
    let query = sqlx::query("UPDATE versions SET number = NULL WHERE pipeline = $1");
    query.bind(pipeline).execute(&mut **transaction).await.db()?;
    Ok(())
}

/// Deletes a version that belongs to no stored pipeline and no run.
pub(crate) async fn delete_if_unused(transaction: &mut Transaction, id: &str) -> Result<()> {
    let sql = "DELETE FROM versions WHERE id = $1 AND number IS NULL \
               AND NOT EXISTS (SELECT 1 FROM runs WHERE version_id = $1)";
    if sqlx::query(sql).bind(id).execute(&mut **transaction).await.db()?.rows_affected() == 1 {
        let query = sqlx::query("DELETE FROM version_files WHERE version_id = $1").bind(id);
        query.execute(&mut **transaction).await.db()?;
    }
    Ok(())
}
