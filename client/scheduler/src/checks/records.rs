//! The `checks` table.

use howdah_common::{Caller, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use super::{Finding, Measure};
use crate::{
    Time,
    db::{AttemptId, Db, DbResult, Run, Transaction, json_column, to_json},
};

const DEFAULT_LIMIT: u32 = 1000;
const MAX_LIMIT: u32 = 10_000;

/// Give `pipeline`, `run_id` or both.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckQuery {
    pub pipeline: Option<String>,
    pub run_id: Option<String>,
    pub step: Option<String>,
    /// A check's name, such as `rows`.
    pub name: Option<String>,
    /// 1,000 unless given, and at most 10,000.
    pub limit: Option<u32>,
}

/// A finding, and when it was made.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    pub run_id: String,
    pub step: String,
    pub attempt: i64,
    pub slot: Time,
    #[serde(flatten)]
    pub finding: Finding,
}

pub(crate) async fn record(
    transaction: &mut Transaction,
    run: &Run,
    id: &AttemptId,
    findings: &[Finding],
) -> Result<()> {
    for (place, finding) in (0_i64..).zip(findings) {
        let sql = "INSERT INTO checks (run_id, step, attempt, place, pipeline, slot, name, details) \
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
        let query =
            id.query(sql).bind(place).bind(&run.pipeline).bind(run.slot).bind(&finding.name);
        query.bind(to_json(finding)?).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

/// The check's value in the last run that succeeded, of this slot or an earlier one. A stored
/// pipeline is never measured against a trial run of its file.
pub(crate) async fn baseline(
    db: impl Db<'_>,
    run: &Run,
    step: &str,
    name: &str,
) -> Result<Option<Measure>> {
    let sql = "SELECT c.details FROM checks c JOIN runs r ON r.id = c.run_id \
               WHERE c.pipeline = $1 AND c.step = $2 AND c.name = $3 AND c.slot <= $4 \
               AND r.state = 'succeeded' AND r.id <> $5 AND r.owner = $6 AND r.is_stored >= $7 \
               ORDER BY c.slot DESC, r.finished_at DESC, c.attempt DESC LIMIT 1";
    let query =
        sqlx::query(sql).bind(&run.pipeline).bind(step).bind(name).bind(run.slot).bind(&run.id);
    let query = query.bind(&run.owner).bind(i64::from(run.is_stored));
    let finding = query
        .try_map(|row: AnyRow| json_column::<Finding>(&row, "details"))
        .fetch_optional(db)
        .await;
    Ok(finding.db()?.and_then(|finding| Measure::of(&finding)))
}

/// Latest first, with an attempt's checks in their order.
pub(crate) async fn measurements(
    db: impl Db<'_>,
    caller: &Caller,
    filter: &CheckQuery,
) -> Result<Vec<Measurement>> {
    let sql = match (&filter.run_id, &filter.pipeline) {
        (Some(_), _) => "c.run_id = $1 AND $2 IN ('', c.pipeline)",
        (None, Some(_)) => "$1 = '' AND c.pipeline = $2",
        (None, None) => return Err(howdah_common::Error::invalid("give `pipeline` or `run_id`")),
    };
    let sql = format!(
        "SELECT c.* FROM checks c JOIN runs r ON r.id = c.run_id \
         WHERE {sql} AND $3 IN ('', c.step) AND $4 IN ('', c.name) AND $5 IN ('', r.owner) \
         ORDER BY c.slot DESC, r.created_at DESC, c.step, c.attempt DESC, c.place LIMIT $6"
    );
    let owner = (!caller.has(Role::Admin)).then(|| caller.user.clone());
    let filters = [&filter.run_id, &filter.pipeline, &filter.step, &filter.name, &owner];
    let query = filters.into_iter().fold(sqlx::query(sqlx::AssertSqlSafe(sql)), |query, value| {
        query.bind(value.clone().unwrap_or_default())
    });
    let query = query
        .bind(i64::from(filter.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT)))
        .try_map(|row: AnyRow| {
            Ok(Measurement {
                run_id: row.try_get("run_id")?,
                step: row.try_get("step")?,
                attempt: row.try_get("attempt")?,
                slot: row.try_get("slot")?,
                finding: json_column(&row, "details")?,
            })
        });
    query.fetch_all(db).await.db()
}
