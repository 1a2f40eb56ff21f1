//! The `steps` and `attempts` tables.

use howdah_common::Result;
use sqlx::AssertSqlSafe;

use super::{
    AttemptId, Claimant, Db, DbResult, HELD, Transaction, columns::placeholders, json_column,
    to_json,
};
use crate::flow::{Attempt, Changes, StepRecord};

const ROWS_A_STATEMENT: usize = 64;

pub(crate) async fn load_steps(db: impl Db<'_>, run_id: &str) -> Result<Vec<StepRecord>> {
    let query = sqlx::query("SELECT details FROM steps WHERE run_id = $1").bind(run_id);
    query.try_map(|row| json_column(&row, "details")).fetch_all(db).await.db()
}

/// A step's attempts in order, or with no step, all of the run's that are running.
pub(crate) async fn load_attempts(
    db: impl Db<'_>,
    run_id: &str,
    step: Option<&str>,
) -> Result<Vec<Attempt>> {
    let query = match step {
        Some(step) => {
            let sql =
                "SELECT details FROM attempts WHERE run_id = $1 AND step = $2 ORDER BY number";
            sqlx::query(sql).bind(run_id).bind(step)
        }
        None => {
            let sql = "SELECT details FROM attempts WHERE run_id = $1 AND state = 'running'";
            sqlx::query(sql).bind(run_id)
        }
    };
    query.try_map(|row| json_column(&row, "details")).fetch_all(db).await.db()
}

/// The transaction must hold the run's lock.
pub(crate) async fn save_changes(
    transaction: &mut Transaction,
    run_id: &str,
    changes: &Changes,
) -> Result<()> {
    for steps in changes.steps.chunks(ROWS_A_STATEMENT) {
        let mut query = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO steps (run_id, name, state, pool, details) VALUES {} \
             ON CONFLICT (run_id, name) DO UPDATE \
             SET state = excluded.state, pool = excluded.pool, details = excluded.details",
            placeholders(steps.len(), 5)
        )));
        for step in steps {
            query = query.bind(run_id).bind(&step.name).bind(step.state().to_string());
            query = query.bind(step.pool()).bind(to_json(step)?);
        }
        query.execute(&mut **transaction).await.db()?;
    }
    for attempts in changes.attempts.chunks(ROWS_A_STATEMENT) {
        let mut query = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO attempts (run_id, step, number, state, details) VALUES {} \
             ON CONFLICT (run_id, step, number) DO UPDATE \
             SET state = excluded.state, details = excluded.details",
            placeholders(attempts.len(), 5)
        )));
        for attempt in attempts {
            query = query.bind(run_id).bind(&attempt.step).bind(i64::from(attempt.number));
            query = query.bind(attempt.state.to_string()).bind(to_json(attempt)?);
        }
        query.execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

/// Records how a running attempt is getting on. It changes nothing once the attempt has ended.
pub(crate) async fn save_activity(
    db: impl Db<'_>,
    id: &AttemptId,
    attempt: &Attempt,
) -> Result<()> {
    let sql = "UPDATE attempts SET details = $4 \
               WHERE run_id = $1 AND step = $2 AND number = $3 AND state = 'running'";
    id.query(sql).bind(to_json(attempt)?).execute(db).await.db()?;
    Ok(())
}

/// How many steps hold a place in the pool.
pub(crate) async fn count_in_pool(
    db: impl Db<'_>,
    claimant: Claimant<'_>,
    pool: &str,
) -> Result<u32> {
    // A daemon is about to take over a dead holder's steps. A command never will.
    let counts = match claimant {
        Claimant::Daemon(_) => "1 = 1",
        Claimant::Command(_) => HELD,
    };
    let sql = format!(
        "SELECT COUNT(*) FROM steps JOIN runs ON runs.id = steps.run_id \
         WHERE steps.pool = $1 AND {counts}"
    );
    let count: i64 = sqlx::query_scalar(AssertSqlSafe(sql)).bind(pool).fetch_one(db).await.db()?;
    Ok(count as u32)
}

pub(crate) async fn delete_of_run(transaction: &mut Transaction, run_id: &str) -> Result<()> {
    for sql in ["DELETE FROM steps WHERE run_id = $1", "DELETE FROM attempts WHERE run_id = $1"] {
        sqlx::query(sql).bind(run_id).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}
