//! The `checks` table: what each `verify` attempt found.

use howdah_common::{Error, Result};
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use super::{AttemptId, Db, DbResult, Transaction, json_column, to_json};
use crate::checks::{CheckFinding, CheckQuery, Measurement};
use crate::run::Run;

/// An attempt that repeats this changes nothing.
pub(crate) async fn insert(
    transaction: &mut Transaction,
    run: &Run,
    id: &AttemptId,
    findings: &[CheckFinding],
) -> Result<()> {
    let sql = "INSERT INTO checks (run_id, step, attempt, place, pipeline, slot, name, details) \
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
    for (place, finding) in (0_i64..).zip(findings) {
        let query = sqlx::query(sql)
            .bind(&id.run_id)
            .bind(&id.step)
            .bind(i64::from(id.number))
            .bind(place)
            .bind(&run.pipeline)
            .bind(run.slot)
            .bind(&finding.name)
            .bind(to_json(finding)?);
        query.execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

/// What a check found in the owner's last other run that succeeded, of `run`'s slot or an earlier
/// one. A stored pipeline is never measured against a trial run of its file.
pub(crate) async fn last_good(
    db: impl Db<'_>,
    run: &Run,
    step: &str,
    name: &str,
) -> Result<Option<CheckFinding>> {
    let sql = "SELECT c.details FROM checks c JOIN runs r ON r.id = c.run_id \
               WHERE c.pipeline = $1 AND c.step = $2 AND c.name = $3 AND c.slot <= $4 \
               AND r.state = 'succeeded' AND r.id <> $5 AND r.owner = $6 AND r.is_stored >= $7 \
               ORDER BY c.slot DESC, r.finished_at DESC, c.attempt DESC LIMIT 1";
    let query = sqlx::query(sql)
        .bind(&run.pipeline)
        .bind(step)
        .bind(name)
        .bind(run.slot)
        .bind(&run.id)
        .bind(&run.owner)
        .bind(i64::from(run.is_stored));
    query.try_map(|row: AnyRow| json_column(&row, "details")).fetch_optional(db).await.db()
}

/// Latest first, with an attempt's checks in their order. With no `owner`, everyone's.
pub(crate) async fn list(
    db: impl Db<'_>,
    filter: &CheckQuery,
    owner: Option<&str>,
    limit: u32,
) -> Result<Vec<Measurement>> {
    // Two forms, so that each can use its index.
    let scope = if filter.run_id.is_some() {
        "c.run_id = $1 AND $2 IN ('', c.pipeline)"
    } else if filter.pipeline.is_some() {
        "$1 = '' AND c.pipeline = $2"
    } else {
        return Err(Error::invalid("give `pipeline` or `run_id`"));
    };
    let sql = format!(
        "SELECT c.* FROM checks c JOIN runs r ON r.id = c.run_id \
         WHERE {scope} AND $3 IN ('', c.step) AND $4 IN ('', c.name) AND $5 IN ('', r.owner) \
         ORDER BY c.slot DESC, r.created_at DESC, c.step, c.attempt DESC, c.place LIMIT $6"
    );
    let query = sqlx::query(AssertSqlSafe(sql))
        .bind(filter.run_id.as_deref().unwrap_or_default())
        .bind(filter.pipeline.as_deref().unwrap_or_default())
        .bind(filter.step.as_deref().unwrap_or_default())
        .bind(filter.name.as_deref().unwrap_or_default())
        .bind(owner.unwrap_or_default())
        .bind(i64::from(limit));
    let from_row = |row: AnyRow| {
        Ok(Measurement {
            run_id: row.try_get("run_id")?,
            step: row.try_get("step")?,
            attempt: row.try_get("attempt")?,
            slot: row.try_get("slot")?,
            finding: json_column(&row, "details")?,
        })
    };
    query.try_map(from_row).fetch_all(db).await.db()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SchedulerSetup, checks::CheckLevel, db::Database};

    /// Makes a run of the pipeline `p` whose check `rows` measured `slot`.
    async fn checked_run(
        database: &Database,
        id: &str,
        owner: &str,
        slot: i64,
        state: &str,
    ) -> Run {
        let sql = "INSERT INTO runs (id, pipeline, owner, is_stored, version_id, slot, \
                   period_start, cause, state, lane, epoch, revision, created_at, updated_at, \
                   files, details) \
                   VALUES ($1, 'p', $2, 1, 'v', $3, 0, 'manual', $4, '', 0, 0, 0, 0, 'kept', '{}')";
        let query = sqlx::query(sql).bind(id).bind(owner).bind(slot).bind(state);
        query.execute(database.writer()).await.unwrap();
        let run = Run::load(database.pool(), id).await.unwrap();
        let attempt = AttemptId { run_id: id.into(), step: "sane".into(), number: 1 };
        let findings = [CheckFinding {
            name: "rows".into(),
            level: CheckLevel::Fail,
            passed: true,
            expected: String::new(),
            actual: String::new(),
            value: Some(slot as f64),
            exact: None,
            samples: Vec::new(),
        }];
        let mut transaction = database.begin().await.unwrap();
        for _ in 0..2 {
            insert(&mut transaction, &run, &attempt, &findings).await.unwrap();
        }
        transaction.commit().await.unwrap();
        run
    }

    #[tokio::test]
    async fn findings_are_compared_and_listed_within_their_owners_runs() {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::open(&SchedulerSetup::default(), folder.path()).await.unwrap();
        checked_run(&database, "good", "ann", 1, "succeeded").await;
        checked_run(&database, "bad", "ann", 2, "failed").await;
        checked_run(&database, "foreign", "bob", 3, "succeeded").await;
        let run = checked_run(&database, "own", "ann", 4, "succeeded").await;
        checked_run(&database, "later", "ann", 5, "succeeded").await;

        let baseline = last_good(database.pool(), &run, "sane", "rows").await.unwrap();
        assert_eq!(baseline.unwrap().value, Some(1.0));

        let filter = CheckQuery { pipeline: Some("p".into()), ..CheckQuery::default() };
        let listed = list(database.pool(), &filter, Some("ann"), 3).await.unwrap();
        let runs: Vec<_> = listed.iter().map(|measured| &measured.run_id).collect();
        assert_eq!(runs, ["later", "own", "bad"]);
    }
}
