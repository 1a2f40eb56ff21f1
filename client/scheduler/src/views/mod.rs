//! What people see. Everything here is limited to what the caller owns.

mod pipelines;
mod runs;
pub(crate) mod states;

use howdah_common::{Caller, Error, Result, Role};
pub use pipelines::*;
pub use runs::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, any::AnyRow};

use crate::{
    Scheduler, Time,
    db::{Action, DbResult},
};

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. The last page has none.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// `items` was fetched with a limit of one more than `limit`.
    pub fn of(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}

pub fn page_size(asked: Option<u32>) -> usize {
    asked.unwrap_or(50).clamp(1, 1000) as usize
}

/// The `WHERE` clause of a list, built from the conditions that were asked for.
#[derive(Default)]
pub(crate) struct Filter {
    conditions: Vec<String>,
    values: Vec<Value>,
}

pub(crate) enum Value {
    Text(String),
    Number(i64),
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.replace('\0', ""))
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Number(time.0)
    }
}

impl Filter {
    pub fn owned_by(caller: &Caller) -> Self {
        let mut filter = Self::default();
        filter.maybe("owner = ?", (!caller.has(Role::Admin)).then(|| caller.user.clone()));
        filter
    }

    /// Each `?` in `condition` stands for the next of `values`.
    pub fn and(&mut self, condition: &str, values: impl IntoIterator<Item = Value>) {
        let mut condition = condition.to_owned();
        for value in values {
            self.values.push(value);
            condition = condition.replacen('?', &format!("${}", self.values.len()), 1);
        }
        self.conditions.push(condition);
    }

    pub fn maybe(&mut self, condition: &'static str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.and(condition, [value.into()]);
        }
    }

    pub async fn fetch(
        self,
        database: &crate::db::Database,
        select: &str,
        rest: &str,
    ) -> Result<Vec<AnyRow>> {
        let conditions =
            if self.conditions.is_empty() { "1 = 1".into() } else { self.conditions.join(" AND ") };
        let mut query = sqlx::query(AssertSqlSafe(format!("{select} WHERE {conditions} {rest}")));
        for value in self.values {
            query = match value {
                Value::Text(text) => query.bind(text),
                Value::Number(number) => query.bind(number),
            };
        }
        query.fetch_all(database.pool()).await.db()
    }
}

/// A cursor is `numbers` numbers and then an id, joined by dots.
fn cursor_values(cursor: &str, numbers: usize) -> Result<Vec<Value>> {
    let parts: Vec<_> = cursor.splitn(numbers + 1, '.').collect();
    let value = |at: usize| match at < numbers {
        true => parts.get(at)?.parse().ok().map(Value::Number),
        false => parts.get(at).map(|id| id.to_string().into()),
    };
    let values: Option<_> = (0..=numbers).map(value).collect();
    values.ok_or_else(|| Error::invalid(format!("`{cursor}` is not a cursor of this list")))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ActionQuery {
    pub pipeline: Option<String>,
    /// A run's id.
    pub run: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

impl Scheduler {
    /// Newest first.
    pub async fn list_actions(&self, caller: &Caller, query: ActionQuery) -> Result<Page<Action>> {
        let (mut filter, limit) = (Filter::owned_by(caller), page_size(query.limit));
        filter.maybe("pipeline = ?", query.pipeline);
        filter.maybe("run_id = ?", query.run);
        if let Some(cursor) = query.cursor {
            filter.and("(taken_at, id) < (?, ?)", cursor_values(&cursor, 1)?);
        }
        let rest = format!("ORDER BY taken_at DESC, id DESC LIMIT {}", limit + 1);
        let rows = filter.fetch(&self.database, "SELECT * FROM actions", &rest).await?;
        let actions = rows.iter().map(sqlx::FromRow::from_row).collect::<Result<_, _>>().db()?;
        Ok(Page::of(actions, limit, |last: &Action| format!("{}.{}", last.taken_at.0, last.id)))
    }
}
