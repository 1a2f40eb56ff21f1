//! Passes values on unchanged, and refuses the query at one for which Hive has no sound answer.

use super::{
    scalar::{apply, function},
    typed::Typed,
};
use crate::{error::unsupported, value::Value};

/// The key of a `RANGE` whose frames Hive gets wrong once a key is NULL.
pub fn refusing_null_keys(key: Typed) -> Typed {
    let known = function("range_key", |row| match &row.values[0] {
        Value::Null => {
            Err(unsupported("a NULL key in this RANGE, where Hive takes rows out of range")
                .hint("leave out the rows with NULL keys, or run it on the cluster engine"))
        }
        key => Ok(key.clone()),
    });
    let ty = key.ty.clone();
    known.seeing_nulls().apply(vec![key], ty)
}

/// A Parquet column that its partition lacks. Hive reads its values only when it is vectorised.
pub fn refusing_late_values(column: Typed) -> Typed {
    let ty = column.ty.clone();
    apply("late_column", vec![column], ty, |_| {
        Err(unsupported("values in a Parquet partition that is older than their column").hint(
            "give it the column with ALTER TABLE … PARTITION (…) ADD COLUMNS (…), and next time \
             add columns with CASCADE. On the cluster engine, only some queries see these values",
        ))
    })
}
