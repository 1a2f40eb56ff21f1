//! The `table` sink: PostgreSQL. Version N is the table `NAME__vN`, and readers use the view `NAME`,
//! which keeps its grants and the views built on it.
//!
//! A table's comment marks it as ours, and holds the fence at which it last went live.

mod copy;

use std::{collections::BTreeMap, io, time::Duration};

use async_trait::async_trait;
use futures::TryStreamExt;
use howdah_common::{Column, Error, Kind, Result, durable::check_version};
use howdah_net::Mismatch;
use howdah_pipeline::TableDestination;
use serde::{Deserialize, Serialize};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, PgConnection,
    postgres::{PgConnectOptions, PgDatabaseError, PgSslMode},
};

use crate::{
    Pointer, Rows, Sink, State, Switch, Target, Trial,
    connections::Connection,
    encode::Part,
    position,
    sink::{FORMAT, not_ours},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// PostgreSQL silently shortens longer names.
const MAX_NAME_BYTES: usize = 63;
const VERSION_SUFFIX_BYTES: usize = "__v9999999".len();

const OVERTAKEN: &str = "HW001";
const TRIAL_PASSED: &str = "HW002";
const LOCK_NOT_AVAILABLE: &str = "55P03";
const NO_SUCH_DATABASE: &str = "3D000";
const UNIQUE_VIOLATION: &str = "23505";

/// Each relation whose name starts with the view's, its comment, and whether the view reads it.
const RELATIONS: &str = "
    SELECT relname::text, obj_description(c.oid, 'pg_class'), EXISTS (
        SELECT FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class v ON v.oid = r.ev_class
        WHERE d.refobjid = c.oid AND v.relname = $2 AND v.relnamespace = c.relnamespace)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = coalesce($1, current_schema()) AND starts_with(relname, $2)";

pub(crate) fn open(
    table: &TableDestination,
    target: &Target,
    connection: Connection,
) -> Result<Box<dyn Sink>> {
    let view =
        format!("{}{}", connection.prefix, target.label('_')).replace('-', "_").to_lowercase();
    if view.len() + VERSION_SUFFIX_BYTES > MAX_NAME_BYTES {
        return Err(Error::invalid(format!("`{view}` is too long a name for PostgreSQL"))
            .hint("shorten the result's name or its partition"));
    }
    let options = PgConnectOptions::from_url(&connection.url);
    let mut options = options.map_err(|error| connection.error(Kind::InvalidArgument, error))?;
    if let Some(ca) = connection.ca.clone() {
        options = options.ssl_root_cert_from_pem(ca).ssl_mode(PgSslMode::VerifyFull);
    }
    Ok(Box::new(Postgres {
        options: options.application_name("howdah").disable_statement_logging(),
        table: table.clone(),
        result: target.label('.'),
        columns: target.columns.clone(),
        connection,
        view,
    }))
}

struct Postgres {
    options: PgConnectOptions,
    connection: Connection,
    table: TableDestination,
    columns: Vec<Column>,
    view: String,
    result: String,
}

/// A version's comment.
#[derive(Serialize, Deserialize)]
struct Mark {
    howdah: u64,
    #[serde(default)]
    result: String,
    #[serde(default)]
    fence: u64,
}

impl Postgres {
    async fn connect(&self) -> Result<PgConnection> {
        match tokio::time::timeout(CONNECT_TIMEOUT, self.options.connect()).await {
            Ok(connected) => connected.map_err(|error| self.failed(error)),
            Err(_) => Err(self.connection.error(Kind::Unavailable, "PostgreSQL does not answer")),
        }
    }

    fn failed(&self, error: sqlx::Error) -> Error {
        let Some(refusal) = refusal(&error) else { return self.unanswered(&error) };
        let kind = match refusal.code() {
            NO_SUCH_DATABASE => {
                let setting = "that it was created, and its name in the URL";
                return self.connection.misconfigured(
                    Kind::InvalidArgument,
                    refusal.message(),
                    setting,
                );
            }
            "42501" | "28000" | "28P01" => Kind::PermissionDenied,
            "53100" => Kind::NoSpace,
            "40001" | "40P01" | "53300" | "55P03" | "57P01" | "57P02" | "57P03" | "57P05" => {
                Kind::Unavailable
            }
            code if code.starts_with("08") => Kind::Unavailable,
            _ => Kind::JobFailed,
        };
        let row = refusal
            .r#where()
            .and_then(|place| place.split_once(", line ")?.1.split([',', ':']).next());
        let cause = match (row, refusal.code()) {
            (Some(row), _) => format!("row {row} is rejected: {}", refusal.message()),
            (_, "2BP01") => {
                format!("other objects depend on what would be dropped: {}", refusal.message())
            }
            _ => refusal.message().into(),
        };
        self.connection.error(kind, cause).details(refusal.detail().unwrap_or_default())
    }

    /// A failure that is not the server's own refusal.
    fn unanswered(&self, error: &sqlx::Error) -> Error {
        let mismatch = match error {
            sqlx::Error::Io(cause) if self.is_missing_file(cause) => {
                let cause = format!("a file for TLS cannot be read: {cause}");
                let setting = "the URL's `sslrootcert`, `sslcert` and `sslkey`";
                return self.connection.misconfigured(Kind::InvalidArgument, cause, setting);
            }
            sqlx::Error::Io(cause) => Mismatch::behind(cause),
            sqlx::Error::Tls(_) => Mismatch::behind(error).or(Some(Mismatch::Tls)),
            sqlx::Error::Protocol(_) => Some(Mismatch::Protocol),
            _ => return self.connection.error(Kind::Internal, error),
        };
        self.connection.unreachable("PostgreSQL", mismatch, error)
    }

    /// A Unix socket's file is missing whenever its server is down, so that does not count.
    fn is_missing_file(&self, error: &io::Error) -> bool {
        let is_tcp =
            self.options.get_socket().is_none() && !self.options.get_host().starts_with('/');
        is_tcp && error.kind() == io::ErrorKind::NotFound
    }

    fn qualified(&self, name: &str) -> String {
        self.table
            .schema
            .as_deref()
            .into_iter()
            .chain([name])
            .map(identifier)
            .collect::<Vec<_>>()
            .join(".")
    }

    fn table_of(&self, version: u64) -> String {
        self.qualified(&format!("{}__v{version}", self.view))
    }

    fn mark(&self, fence: u64) -> Result<String> {
        Ok(literal(&serde_json::to_string(&Mark {
            howdah: FORMAT,
            result: self.result.clone(),
            fence,
        })?))
    }

    fn column_list(&self, names: &[String]) -> Result<String> {
        let quoted = names
            .iter()
            .map(|name| Ok(identifier(&self.columns[position(&self.columns, name)?].name)));
        Ok(quoted.collect::<Result<Vec<_>>>()?.join(", "))
    }

    /// Creates the table and opens the transaction that loads it.
    fn creation(&self, table: &str) -> Result<String> {
        if let Some(long) = self.columns.iter().find(|column| column.name.len() > MAX_NAME_BYTES) {
            return Err(Error::invalid(format!(
                "`{}` is too long a name for PostgreSQL",
                long.name
            ))
            .hint("rename it with AS"));
        }
        let define = |column: &Column| {
            format!("{} {}", identifier(&column.name), copy::sql_type(&column.column_type))
        };
        let columns = self.columns.iter().map(define).collect::<Vec<_>>().join(", ");
        Ok(format!(
            "BEGIN; CREATE TABLE {table} ({columns}); COMMENT ON TABLE {table} IS {}",
            self.mark(0)?
        ))
    }

    fn completion(&self, table: &str) -> Result<String> {
        let mut script = String::new();
        if !self.table.key.is_empty() {
            script += &format!(
                "ALTER TABLE {table} ADD PRIMARY KEY ({});",
                self.column_list(&self.table.key)?
            );
        }
        for index in &self.table.indexes {
            script += &format!("CREATE INDEX ON {table} ({});", self.column_list(index)?);
        }
        Ok(script + &format!("ANALYZE {table}; COMMIT"))
    }

    /// `switch.sql`, with its inputs. A trial always ends in an error, which rolls it back.
    fn switch_script(&self, to: Pointer, trial: bool) -> Result<AssertSqlSafe<String>> {
        let block = format!(
            "DECLARE view_name text := {}; table_name text := {}; version_prefix text := {};\n\
             new_mark text := {}; fence bigint := {}; trial boolean := {trial};\n{}",
            literal(&self.qualified(&self.view)),
            literal(&self.table_of(to.version)),
            literal(&format!("{}__v", self.view)),
            self.mark(to.fence)?,
            to.fence,
            include_str!("switch.sql"),
        );
        Ok(AssertSqlSafe(format!("DO {}", literal(&block))))
    }

    async fn state_in(&self, database: &mut PgConnection) -> Result<State> {
        let query = sqlx::query_as(RELATIONS).bind(&self.table.schema).bind(&self.view);
        let relations: Vec<(String, Option<String>, bool)> =
            query.fetch_all(database).await.map_err(|error| self.failed(error))?;
        let mut fences = BTreeMap::new();
        let (mut view_exists, mut view_is_ours) = (false, false);
        for (name, comment, in_view) in relations {
            view_exists |= name == self.view;
            let version = name[self.view.len()..]
                .strip_prefix("__v")
                .and_then(|number| number.parse::<u64>().ok());
            let mark = comment.and_then(|comment| serde_json::from_str::<Mark>(&comment).ok());
            let Some((version, mark)) = version.zip(mark) else { continue };
            check_version(&name, mark.howdah, FORMAT)?;
            if mark.result == self.result {
                fences.insert(version, mark.fence);
                view_is_ours |= in_view;
            }
        }
        if view_exists && !view_is_ours {
            return Err(not_ours(format!("the relation {}", self.qualified(&self.view))));
        }
        let live = fences.iter().map(|(&version, &fence)| Pointer { fence, version }).max();
        Ok(State {
            live: live.filter(|live| live.fence > 0),
            versions: fences.into_keys().collect(),
        })
    }
}

#[async_trait]
impl Sink for Postgres {
    fn location(&self) -> String {
        format!(
            "PostgreSQL view {} on {}",
            self.qualified(&self.view).replace('"', ""),
            self.connection.name
        )
    }

    async fn state(&self) -> Result<State> {
        self.state_in(&mut self.connect().await?).await
    }

    async fn stage(&self, version: u64, rows: &Rows) -> Result<u64> {
        let failed = |error| self.failed(error);
        let table = self.table_of(version);
        let (creation, completion) = (self.creation(&table)?, self.completion(&table)?);
        let key = self
            .table
            .key
            .iter()
            .map(|name| position(&self.columns, name))
            .collect::<Result<Vec<_>>>()?;
        let (columns, required) = (self.columns.clone(), key.clone());
        let mut lines = rows.encoded(move |chunk| copy::lines(chunk, &columns, &required)).await?;

        let mut database = self.connect().await?;
        database.execute(AssertSqlSafe(creation)).await.map_err(failed)?;
        // Frozen rows are visible even to a reader whose snapshot is older than the load.
        let mut copy = database
            .copy_in_raw(&format!("COPY {table} FROM STDIN (FREEZE)"))
            .await
            .map_err(failed)?;
        while let Some(lines) = lines.try_next().await? {
            copy.send(lines).await.map_err(failed)?;
        }
        let count = copy.finish().await.map_err(failed)?;
        if let Err(error) = database.execute(AssertSqlSafe(completion)).await {
            let duplicate = match repeated_key(&error) {
                Some(suspect) => rows.find_duplicate(&Part::Key(key), vec![suspect]).await?,
                None => None,
            };
            return Err(duplicate.unwrap_or_else(|| failed(error)));
        }
        Ok(count)
    }

    async fn count(&self, version: u64) -> Result<Option<u64>> {
        let count = AssertSqlSafe(format!("SELECT count(*) FROM {}", self.table_of(version)));
        let rows: Result<i64, _> =
            sqlx::query_scalar(count).fetch_one(&mut self.connect().await?).await;
        Ok(Some(rows.map_err(|error| self.failed(error))?.cast_unsigned()))
    }

    async fn try_switch(&self, version: u64) -> Result<Trial> {
        let mut database = self.connect().await?;
        self.state_in(&mut database).await?.require(version)?;
        let script = self.switch_script(Pointer { fence: 0, version }, true)?;
        let Err(error) = database.execute(script).await else {
            return Err(Error::internal("the trial of a switch was not rolled back"));
        };
        match refusal(&error).map(PgDatabaseError::code) {
            Some(TRIAL_PASSED) => Ok(Trial::Passed),
            Some(LOCK_NOT_AVAILABLE) => Ok(Trial::Busy),
            _ => Err(self.failed(error)),
        }
    }

    async fn switch(&self, to: Pointer) -> Result<Switch> {
        let mut database = self.connect().await?;
        if !self.state_in(&mut database).await?.admits(to)? {
            return Ok(Switch::Overtaken);
        }
        crate::stall("switching").await;
        let Err(error) = database.execute(self.switch_script(to, false)?).await else {
            return Ok(Switch::Done);
        };
        let is_overtaken = refusal(&error).is_some_and(|refusal| refusal.code() == OVERTAKEN)
            || self.state().await?.fence() > to.fence;
        if is_overtaken { Ok(Switch::Overtaken) } else { Err(self.failed(error)) }
    }

    async fn discard(&self, version: u64) -> Result<()> {
        let mut database = self.connect().await?;
        let state = self.state_in(&mut database).await?;
        if state.versions.contains(&version) && !state.is_live(version) {
            let script = format!(
                "SET LOCAL lock_timeout = '3s'; DROP TABLE IF EXISTS {}",
                self.table_of(version)
            );
            database.execute(AssertSqlSafe(script)).await.map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    async fn get(&self, key: &str) -> Result<Option<String>> {
        let comparison = match &self.table.key[..] {
            [] => return Err(Error::unsupported("this table has no `key` to look up")),
            [column] => {
                let column = &self.columns[position(&self.columns, column)?];
                // With no precision, so that a key is never rounded into a match.
                let sql_type = copy::sql_type(&column.column_type);
                format!(
                    "{} = $1::{}",
                    identifier(&column.name),
                    sql_type.split('(').next().unwrap_or_default()
                )
            }
            columns => format!("concat_ws(':', {}) = $1", self.column_list(columns)?),
        };
        let sql = format!(
            "SELECT row_to_json(r.*)::text FROM {} r WHERE {comparison}",
            self.qualified(&self.view)
        );
        match sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(key)
            .fetch_optional(&mut self.connect().await?)
            .await
        {
            Err(error)
                if refusal(&error).is_some_and(|refusal| refusal.code().starts_with("22")) =>
            {
                Ok(None)
            }
            found => found.map_err(|error| self.failed(error)),
        }
    }
}

fn refusal(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Reads `Key (a, b)=(1, x) is duplicated.` as `1:x`.
fn repeated_key(error: &sqlx::Error) -> Option<String> {
    let detail = refusal(error).filter(|refusal| refusal.code() == UNIQUE_VIOLATION)?.detail()?;
    Some(detail.split_once(")=(")?.1.rsplit_once(')')?.0.replace(", ", ":"))
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
