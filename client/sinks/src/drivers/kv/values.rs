//! What is stored under a key. Every `kv` driver stores the same text, and so answers alike.

use howdah_common::{Column, ColumnType, Error, Result};
use howdah_pipeline::KvDestination;
use serde_json::value::RawValue;

use crate::{
    columns::{column_position, is_numeric},
    records::RecordPart,
    rows::ResultRows,
};

/// A row's key, and what is stored under it.
pub(super) fn parts(kv: &KvDestination, rows: &ResultRows) -> Result<Vec<RecordPart>> {
    let stored = match (&kv.score, &kv.value) {
        (Some(score), _) => {
            let column = column_position(rows.columns(), score)?;
            let found = &rows.columns()[column].column_type;
            if !is_numeric(found) {
                return Err(Error::invalid(format!(
                    "the score `{score}` is {found}, not a number"
                ))
                .hint("cast it in SQL, or name another column"));
            }
            RecordPart::Score(column)
        }
        (None, Some(value)) => RecordPart::Value(column_position(rows.columns(), value)?),
        (None, None) => RecordPart::Json,
    };
    Ok(vec![rows.key(&kv.key)?, stored])
}

/// What is stored under a key, as a JSON object.
pub(super) fn row(
    kv: &KvDestination,
    columns: &[Column],
    key: &str,
    stored: String,
) -> Result<String> {
    let Some(name) = kv.score.as_ref().or(kv.value.as_ref()) else { return Ok(stored) };
    let stored = match stored.parse::<f64>() {
        // Redis spells 0.1 with seventeen digits.
        Ok(score) if kv.score.is_some() => score.to_string(),
        _ => stored,
    };
    let member = |name: &str, text: &str| {
        let column = column_position(columns, name).map(|position| &columns[position]);
        let bare = column.is_ok_and(|column| !is_quoted(&column.column_type))
            && serde_json::from_str::<&RawValue>(text).is_ok();
        let value = if bare { text.into() } else { serde_json::to_string(text)? };
        Ok::<_, Error>(format!("{}:{value}", serde_json::to_string(name)?))
    };
    Ok(format!("{{{},{}}}", member(&kv.key.join(":"), key)?, member(name, &stored)?))
}

fn is_quoted(column_type: &ColumnType) -> bool {
    use ColumnType::{Binary, Date, String, Timestamp};
    matches!(column_type, String | Binary | Date | Timestamp)
}
