//! Builds the `WHERE` clause of a list.

use howdah_common::{Caller, Error, Result, Role};
use sqlx::{AssertSqlSafe, any::AnyRow};

use super::{Database, DbResult};
use crate::Time;

/// The conditions that were asked for.
#[derive(Default)]
pub(crate) struct Filter {
    conditions: Vec<String>,
    values: Vec<Bound>,
}

/// The value of a parameter.
pub(crate) enum Bound {
    Text(String),
    Number(i64),
}

impl From<String> for Bound {
    fn from(text: String) -> Self {
        Self::Text(text.replace('\0', ""))
    }
}

impl From<Time> for Bound {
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
    pub fn and(&mut self, condition: &str, values: impl IntoIterator<Item = Bound>) {
        let mut condition = condition.to_owned();
        for value in values {
            self.values.push(value);
            condition = condition.replacen('?', &format!("${}", self.values.len()), 1);
        }
        self.conditions.push(condition);
    }

    pub fn maybe(&mut self, condition: &'static str, value: Option<impl Into<Bound>>) {
        if let Some(value) = value {
            self.and(condition, [value.into()]);
        }
    }

    pub async fn fetch(self, database: &Database, select: &str, rest: &str) -> Result<Vec<AnyRow>> {
        let conditions =
            if self.conditions.is_empty() { "1 = 1".into() } else { self.conditions.join(" AND ") };
        let mut query = sqlx::query(AssertSqlSafe(format!("{select} WHERE {conditions} {rest}")));
        for value in self.values {
            query = match value {
                Bound::Text(text) => query.bind(text),
                Bound::Number(number) => query.bind(number),
            };
        }
        query.fetch_all(database.pool()).await.db()
    }
}

/// A cursor is `numbers` numbers and then an id, joined by dots.
pub(super) fn cursor_values(cursor: &str, numbers: usize) -> Result<Vec<Bound>> {
    let parts: Vec<_> = cursor.splitn(numbers + 1, '.').collect();
    let value = |at: usize| {
        let part = *parts.get(at)?;
        if at < numbers {
            part.parse().ok().map(Bound::Number)
        } else {
            Some(part.to_owned().into())
        }
    };
    let values: Option<_> = (0..=numbers).map(value).collect();
    values.ok_or_else(|| Error::invalid(format!("`{cursor}` is not a cursor of this list")))
}
