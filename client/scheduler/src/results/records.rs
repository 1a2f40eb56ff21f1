//! The `results`, `result_partitions` and `result_versions` tables.

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use howdah_pipeline::did_you_mean;
use howdah_sinks::Target;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{
    Any, AnyConnection, FromRow, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};
use strum::{Display, EnumString};

use crate::{
    Time,
    db::{Db, DbResult, Transaction, json_column, named_column, to_json},
};

#[derive(Clone, Debug, FromRow)]
pub(crate) struct Owned {
    pub name: String,
    pub kind: String,
    pub pipeline: String,
    pub owner: String,
    /// Who has stopped runs from switching any of its partitions.
    pub held_by: Option<String>,
}

/// One partition of one result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, FromRow)]
pub(crate) struct Place {
    pub name: String,
    pub part: String,
}

#[derive(Clone, Debug, FromRow)]
pub(crate) struct Partition {
    #[sqlx(flatten)]
    pub place: Place,
    pub last_version: i64,
    pub live: Option<i64>,
    pub fence: i64,
    pub switching: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Version {
    pub place: Place,
    pub number: i64,
    pub state: Stage,
    pub run_id: String,
    pub epoch: i64,
    pub step: String,
    pub attempt: i64,
    pub slot: Time,
    pub live_at: Option<Time>,
    /// A person has gone back past it.
    pub rolled_back: bool,
    pub details: VersionDetails,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Stage {
    Staging,
    Kept,
    Discarding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VersionDetails {
    pub target: Target,
    pub location: String,
    /// The result that it was loaded from.
    pub data: StorePath,
    /// The identity of those files.
    #[serde(default)]
    pub digest: String,
    pub rows: u64,
    pub created_at: Time,
    pub forced: Option<Forced>,
}

/// Who overruled a check or the order of slots, and why.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Forced {
    pub by: String,
    pub reason: String,
}

impl FromRow<'_, AnyRow> for Version {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            place: Place::from_row(row)?,
            number: row.try_get("number")?,
            state: named_column(row, "state")?,
            run_id: row.try_get("run_id")?,
            epoch: row.try_get("epoch")?,
            step: row.try_get("step")?,
            attempt: row.try_get("attempt")?,
            slot: row.try_get("slot")?,
            live_at: row.try_get("live_at")?,
            rolled_back: row.try_get::<i64, _>("rolled_back")? != 0,
            details: json_column(row, "details")?,
        })
    }
}

impl Owned {
    pub async fn load(db: impl Db<'_>, name: &str) -> Result<Option<Self>> {
        sqlx::query_as("SELECT * FROM results WHERE name = $1")
            .bind(name)
            .fetch_optional(db)
            .await
            .db()
    }

    pub async fn visible(db: impl Db<'_>, caller: &Caller) -> Result<Vec<Self>> {
        let mut all: Vec<Self> =
            sqlx::query_as("SELECT * FROM results ORDER BY name").fetch_all(db).await.db()?;
        all.retain(|result| caller.owns(&result.owner));
        Ok(all)
    }

    /// Someone else's result looks the same as none.
    pub async fn find(db: &sqlx::AnyPool, caller: &Caller, name: &str) -> Result<Self> {
        if let Some(result) =
            Self::load(db, name).await?.filter(|result| caller.owns(&result.owner))
        {
            return Ok(result);
        }
        let known = Self::visible(db, caller).await?;
        let hint = match known.is_empty() {
            true => {
                "a pipeline's `publish` step makes results, and none of yours has run yet".into()
            }
            false => did_you_mean(name, known.iter().map(|result| result.name.as_str())),
        };
        Err(Error::not_found(format!("there is no result named `{name}`")).hint(hint))
    }

    /// Who holds the result. It locks the row, so call it before any of its partitions is locked.
    /// It fails if the result is no longer `owner`'s.
    pub async fn lock_hold(
        transaction: &mut Transaction,
        name: &str,
        owner: &str,
    ) -> Result<Option<String>> {
        let sql =
            "UPDATE results SET held_by = held_by WHERE name = $1 AND owner = $2 RETURNING held_by";
        let locked = sqlx::query_scalar(sql).bind(name).bind(owner).fetch_all(&mut **transaction);
        locked.await.db()?.pop().ok_or_else(|| of_another_user(name))
    }

    /// A hold stays, but is no longer released along with the old owner's others.
    pub async fn transfer(
        &self,
        transaction: &mut Transaction,
        pipeline: &str,
        owner: &str,
    ) -> Result<()> {
        let sql = "UPDATE results SET pipeline = $2, owner = $3, \
                   hold_id = CASE WHEN owner = $3 THEN hold_id END WHERE name = $1";
        sqlx::query(sql)
            .bind(&self.name)
            .bind(pipeline)
            .bind(owner)
            .execute(&mut **transaction)
            .await
            .db()?;
        let query = sqlx::query("UPDATE result_stragglers SET owner = $2 WHERE name = $1");
        query.bind(&self.name).bind(owner).execute(&mut **transaction).await.db().map(drop)
    }

    /// Those with a switch to finish, or with versions that may have to be removed.
    pub async fn untidy(db: impl Db<'_>) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM results WHERE name IN (\
                   SELECT name FROM result_partitions WHERE switching = 1 \
                   UNION SELECT name FROM result_versions WHERE state IN ('staging', 'discarding') \
                   UNION SELECT name FROM result_stragglers WHERE due_at <= $1)";
        sqlx::query_as(sql).bind(Time::now()).fetch_all(db).await.db()
    }

    /// Results that are given one `hold_id` are released together.
    pub async fn hold(
        transaction: &mut Transaction,
        name: &str,
        by: &str,
        hold_id: &str,
    ) -> Result<()> {
        let query = sqlx::query("UPDATE results SET held_by = $2, hold_id = $3 WHERE name = $1");
        query.bind(name).bind(by).bind(hold_id).execute(&mut **transaction).await.db().map(drop)
    }

    /// Gives the results that were held: this one, and those that were held along with it.
    pub async fn release(transaction: &mut Transaction, name: &str) -> Result<Vec<Self>> {
        let sql = "UPDATE results SET held_by = NULL, hold_id = NULL WHERE held_by IS NOT NULL \
                   AND (name = $1 OR hold_id = (SELECT hold_id FROM results WHERE name = $1)) RETURNING *";
        sqlx::query_as(sql).bind(name).fetch_all(&mut **transaction).await.db()
    }

    /// An early form of the refusal that [`Self::claim`] makes.
    pub async fn require_not_anothers(db: impl Db<'_>, name: &str, owner: &str) -> Result<()> {
        let sql = "SELECT name FROM results WHERE name = $1 AND owner <> $2 \
                   AND EXISTS (SELECT 1 FROM result_versions WHERE name = $1 AND state = 'kept')";
        let taken = sqlx::query(sql).bind(name).bind(owner).fetch_optional(db).await.db()?;
        taken.map_or(Ok(()), |_| Err(of_another_user(name)))
    }

    /// Takes the name, unless another pipeline has published under it.
    pub async fn claim(&self, transaction: &mut Transaction) -> Result<()> {
        let Self { name, kind, pipeline, owner, .. } = self;
        // A name under which nothing was ever kept is free again.
        let sql = "INSERT INTO results (name, kind, pipeline, owner) VALUES ($1, $2, $3, $4) \
                   ON CONFLICT (name) DO UPDATE SET kind = $2, pipeline = $3, owner = $4 \
                   WHERE NOT EXISTS (SELECT 1 FROM result_versions WHERE name = $1)";
        sqlx::query(sql)
            .bind(name)
            .bind(kind)
            .bind(pipeline)
            .bind(owner)
            .execute(&mut **transaction)
            .await
            .db()?;
        let Some(holder) = Self::load(&mut **transaction, name).await? else { return Ok(()) };
        let conflict =
            |what: String| Error::new(Kind::Conflict, format!("the result `{name}` {what}"));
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
}

fn of_another_user(name: &str) -> Error {
    Error::new(Kind::Conflict, format!("the result `{name}` belongs to another user"))
        .hint("publish under another name, or ask an admin to transfer it")
}

impl Place {
    /// Binds `$1` and `$2`.
    pub fn query<'q>(&self, sql: &'static str) -> Query<'q, Any, AnyArguments> {
        sqlx::query(sql).bind(&self.name).bind(&self.part)
    }

    pub async fn load(&self, db: impl Db<'_>) -> Result<Option<Partition>> {
        let query = self.query("SELECT * FROM result_partitions WHERE name = $1 AND part = $2");
        query.try_map(|row| Partition::from_row(&row)).fetch_optional(db).await.db()
    }

    /// Creates the row if need be. Lock several places in their sorted order.
    pub async fn lock(&self, transaction: &mut Transaction) -> Result<Partition> {
        let sql = "INSERT INTO result_partitions (name, part, last_version, fence, switching) VALUES ($1, $2, 0, 0, 0) \
                   ON CONFLICT (name, part) DO UPDATE SET name = $1 RETURNING *";
        self.query(sql)
            .try_map(|row| Partition::from_row(&row))
            .fetch_one(&mut **transaction)
            .await
            .db()
    }

    /// The versions that can be switched to, newest first.
    pub async fn kept(&self, db: impl Db<'_>) -> Result<Vec<Version>> {
        let sql = "SELECT * FROM result_versions WHERE name = $1 AND part = $2 AND state = 'kept' ORDER BY number DESC";
        self.query(sql).try_map(|row| Version::from_row(&row)).fetch_all(db).await.db()
    }

    pub async fn count_kept(&self, db: impl Db<'_>) -> Result<i64> {
        let sql =
            "SELECT COUNT(*) FROM result_versions WHERE name = $1 AND part = $2 AND state = 'kept'";
        self.query(sql).try_map(|row| row.try_get(0)).fetch_one(db).await.db()
    }

    /// The slot that readers have, if it is later than `own`. One that is still to come may be
    /// a slip of the hand, and would stop every run until then, so the latest before it stands in.
    pub async fn later_slot(&self, db: &mut AnyConnection, own: Time) -> Result<Option<Time>> {
        let Some(shown) = self.live(&mut *db).await? else { return Ok(None) };
        let now = Time::now();
        let standing = if shown.slot <= now {
            Some(shown.slot)
        } else {
            let kept = self.kept(db).await?.into_iter();
            let shown_before = kept.filter(|it| it.live_at.is_some() && !it.rolled_back);
            shown_before.map(|version| version.slot).filter(|slot| *slot <= now).max()
        };
        Ok(standing.filter(|slot| *slot > own))
    }

    pub async fn live(&self, db: impl Db<'_>) -> Result<Option<Version>> {
        let sql = "SELECT v.* FROM result_versions v JOIN result_partitions p \
                   ON p.name = v.name AND p.part = v.part AND p.live = v.number WHERE p.name = $1 AND p.part = $2";
        self.query(sql).try_map(|row| Version::from_row(&row)).fetch_optional(db).await.db()
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.part.as_str() {
            "" => write!(f, "`{}`", self.name),
            part => write!(f, "`{}` ({part})", self.name),
        }
    }
}

impl Partition {
    pub async fn save(&self, transaction: &mut Transaction) -> Result<()> {
        let sql = "UPDATE result_partitions SET last_version = $3, live = $4, fence = $5, switching = $6 \
                   WHERE name = $1 AND part = $2";
        let query = self.place.query(sql).bind(self.last_version).bind(self.live).bind(self.fence);
        query.bind(self.switching).execute(&mut **transaction).await.db().map(drop)
    }

    /// Records the decision to show `version`. A sink may have seen higher fences than the
    /// database, if that was restored from a backup.
    pub async fn decide(
        &mut self,
        transaction: &mut Transaction,
        version: &mut Version,
        sink_fence: u64,
    ) -> Result<()> {
        self.fence = self.fence.max(sink_fence.cast_signed()) + 1;
        (self.live, self.switching) = (Some(version.number), 1);
        version.live_at = Some(Time::now());
        version.rolled_back = false;
        version.advance(&mut **transaction, Stage::Kept).await?;
        self.save(transaction).await
    }
}

impl Version {
    pub async fn insert(&self, transaction: &mut Transaction) -> Result<()> {
        let sql = "INSERT INTO result_versions (name, part, number, state, run_id, epoch, step, attempt, slot, details) \
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let query =
            self.place.query(sql).bind(self.number).bind(self.state.to_string()).bind(&self.run_id);
        let query = query.bind(self.epoch).bind(&self.step).bind(self.attempt).bind(self.slot);
        query.bind(to_json(&self.details)?).execute(&mut **transaction).await.db().map(drop)
    }

    /// Saves the version in another state, unless someone has changed its state meanwhile.
    pub async fn advance(&mut self, db: impl Db<'_>, to: Stage) -> Result<()> {
        let sql = "UPDATE result_versions SET state = $5, live_at = $6, details = $7, rolled_back = $8 \
                   WHERE name = $1 AND part = $2 AND number = $3 AND state = $4";
        let query = self
            .place
            .query(sql)
            .bind(self.number)
            .bind(self.state.to_string())
            .bind(to.to_string());
        let query = query.bind(self.live_at).bind(to_json(&self.details)?);
        let query = query.bind(i64::from(self.rolled_back));
        if query.execute(db).await.db()?.rows_affected() == 0 {
            let message =
                format!("version {} of {} was discarded meanwhile", self.number, self.place);
            return Err(Error::new(Kind::Conflict, message));
        }
        self.state = to;
        Ok(())
    }

    /// Whether a redo loaded the one from the very files of the other.
    pub fn repeats(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.details, &other.details);
        self.run_id == other.run_id
            && !ours.digest.is_empty()
            && (&ours.digest, &ours.target) == (&theirs.digest, &theirs.target)
    }

    pub async fn of_result(db: impl Db<'_>, name: &str) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM result_versions WHERE name = $1 ORDER BY part, number";
        sqlx::query_as(sql).bind(name).fetch_all(db).await.db()
    }

    pub async fn of_run(db: impl Db<'_>, run_id: &str) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM result_versions WHERE run_id = $1 ORDER BY name, part, number";
        sqlx::query_as(sql).bind(run_id).fetch_all(db).await.db()
    }
}
