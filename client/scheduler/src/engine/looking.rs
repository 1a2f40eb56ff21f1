//! Looks up what a step's templates ask of files and of earlier results. It only reads, so a driver
//! that is replaced just looks again.

use howdah_client::{Client, RowPage};
use howdah_common::{Column, ColumnType, Dataset, Error, Kind, Result};
use howdah_pipeline::{Answers, FileQuestion, FileTest, Found, ValueSource, did_you_mean};
use serde_json::{Map, Number, Value};

use super::pauses::Pauses;
use crate::{
    db::is_outage,
    flow::{Lookup, LookupTarget},
};

const MAX_VALUES: usize = 10_000;
/// Of one answer.
const MAX_BYTES: usize = 1 << 20;

pub(crate) async fn look_up(gateway: &Client, lookups: Vec<Lookup>) -> Answers {
    let mut answers = Answers::new();
    // A step often takes several columns of one row.
    let mut last_read = None;
    for Lookup { name, target } in lookups {
        let mut pauses = Pauses::new();
        let found = loop {
            match find(gateway, &target, &mut last_read).await {
                Err(error) if is_outage(&error) || error.kind == Kind::Unauthenticated => {
                    pauses.wait().await
                }
                found => break found.unwrap_or_else(Found::Refused),
            }
        };
        answers.insert(name, found);
    }
    answers
}

struct ReadRows {
    data: Dataset,
    source: ValueSource,
    page: RowPage,
}

async fn find(
    gateway: &Client,
    target: &LookupTarget,
    last: &mut Option<ReadRows>,
) -> Result<Found> {
    let (data, source, column) = match target {
        LookupTarget::File(question) => {
            return test_file(gateway, question)
                .await
                .map_err(|it| it.context(format!("`{question}`")));
        }
        LookupTarget::Rows { data, source, column } => (data, *source, column.as_deref()),
    };
    let read = match last.take().filter(|last| last.data == *data && last.source == source) {
        Some(read) => read,
        None => {
            ReadRows { page: read_rows(gateway, data, source).await?, data: data.clone(), source }
        }
    };
    let found = from_rows(&last.insert(read).page, source, column)?;
    match &found {
        Found::Value(value) if value.to_string().len() > MAX_BYTES => Err(too_much("1 MiB")),
        _ => Ok(found),
    }
}

async fn test_file(gateway: &Client, FileQuestion { test, path }: &FileQuestion) -> Result<Found> {
    let status = match gateway.file_status(path).await {
        Err(error) if matches!(error.kind, Kind::NotFound | Kind::NotADirectory) => None,
        status => Some(status?),
    };
    Ok(Found::Value(match (test, status) {
        (FileTest::Exists, status) => status.is_some().into(),
        (FileTest::IsFolder, status) => status.is_some_and(|it| it.is_folder()).into(),
        (FileTest::Size, None) => {
            return Ok(Found::Nothing("there is nothing at that path".into()));
        }
        (FileTest::Size, Some(_)) => gateway.summary(path).await?.length.into(),
    }))
}

async fn read_rows(gateway: &Client, data: &Dataset, source: ValueSource) -> Result<RowPage> {
    if source == ValueSource::First {
        return gateway.fetch_rows(data, 0, 1).await;
    }
    let page = gateway.fetch_rows(data, 0, MAX_VALUES as u32).await?;
    match page.has_more {
        true if page.rows.len() < MAX_VALUES => Err(too_much("8 MiB of rows")),
        true => Err(too_much(&format!("{MAX_VALUES} rows"))),
        false => Ok(page),
    }
}

fn too_much(most: &str) -> Error {
    Error::new(Kind::LimitExceeded, format!("a template takes up to {most} of a result"))
        .hint("select less, or read the result as a table")
}

fn from_rows(page: &RowPage, source: ValueSource, column: Option<&str>) -> Result<Found> {
    let Some(name) = column else {
        let mut all = Map::new();
        for (at, column) in page.columns.iter().enumerate() {
            if let Found::Value(value) = from_column(page, source, at)? {
                all.insert(column.name.clone(), value);
            }
        }
        return Ok(Found::Value(all.into()));
    };
    let names = || page.columns.iter().map(|column| column.name.as_str());
    let at = names().position(|other| other.eq_ignore_ascii_case(name)).ok_or_else(|| {
        Error::invalid(format!("the result has no column `{name}`"))
            .hint(did_you_mean(name, names()))
    })?;
    from_column(page, source, at)
}

fn from_column(page: &RowPage, source: ValueSource, at: usize) -> Result<Found> {
    let column = &page.columns[at];
    let mut cells = page.rows.iter().map(|row| row[at].as_deref());
    if source == ValueSource::First {
        return Ok(match cells.next() {
            None => Found::Nothing("the result has no rows".into()),
            Some(None) => Found::Nothing("it is NULL".into()),
            Some(Some(text)) => Found::Value(typed(text, column)?),
        });
    }
    let value = |(number, cell): (usize, Option<&str>)| {
        let name = &column.name;
        let null = || {
            Error::invalid(format!("`{name}` is NULL in row {number}"))
                .hint(format!("select only the rows `WHERE {name} IS NOT NULL`"))
        };
        typed(cell.ok_or_else(null)?, column)
    };
    (1..).zip(cells).map(value).collect::<Result<_>>().map(Found::Value)
}

/// `text` is as Hive prints it. A number that JSON would round stays text.
fn typed(text: &str, column: &Column) -> Result<Value> {
    use ColumnType as T;
    Ok(match &column.column_type {
        T::String | T::Date | T::Timestamp => text.into(),
        T::Boolean => (text == "true").into(),
        T::TinyInt | T::SmallInt | T::Int | T::BigInt => {
            text.parse::<i64>().map_err(Error::internal)?.into()
        }
        T::Float | T::Double => {
            text.parse().ok().and_then(Number::from_f64).map_or_else(|| text.into(), Value::Number)
        }
        T::Decimal { .. } => {
            let short = if text.contains('.') {
                text.trim_end_matches('0').trim_end_matches('.')
            } else {
                text
            };
            let number = short.parse::<Number>().ok().map(Value::Number);
            number
                .filter(|it| howdah_pipeline::param_text(it) == short)
                .unwrap_or_else(|| text.into())
        }
        T::Binary | T::Array(_) | T::Map(..) | T::Struct(_) => {
            let Column { name, column_type } = column;
            return Err(Error::invalid(format!(
                "`{name}` is {column_type}, which a template cannot take"
            ))
            .hint("select single values, such as with `explode` or `concat_ws`"));
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_keeps_its_type_unless_that_would_change_it() {
        for (text, column_type, expected) in [
            ("9223372036854775807", "bigint", json!(i64::MAX)),
            ("007", "string", json!("007")),
            ("false", "boolean", json!(false)),
            ("1.0E10", "double", json!(1e10)),
            ("NaN", "double", json!("NaN")),
            ("12.50", "decimal(9,2)", json!(12.5)),
            ("100", "decimal(9,0)", json!(100)),
            ("0.00", "decimal(9,2)", json!(0)),
            ("1234567890123456789.25", "decimal(38,2)", json!("1234567890123456789.25")),
        ] {
            let column = Column::new("c", column_type.parse().unwrap());
            assert_eq!(typed(text, &column).unwrap(), expected, "{text}");
        }
    }
}
