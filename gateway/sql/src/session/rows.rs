//! The rows that a statement gives.

use futures::{StreamExt, stream};
use howdah_common::Result;

use crate::{
    storage::{BatchStream, batch},
    types::{ColumnList, Type, schema_of},
    value::Builder,
};

pub struct StatementRows {
    pub columns: ColumnList,
    pub batches: BatchStream,
}

impl StatementRows {
    pub fn lines(column: &str, lines: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        Self::of_text([column], lines.into_iter().map(|line| [Some(line.into())]).collect())
    }

    pub fn of_text<const N: usize>(
        names: [&str; N],
        rows: Vec<[Option<String>; N]>,
    ) -> Result<Self> {
        let columns: ColumnList =
            names.iter().map(|name| (name.to_string(), Type::String)).collect();
        let array = |at: usize| {
            let mut builder = Builder::new(&Type::String, rows.len());
            rows.iter().for_each(|row| builder.push(&row[at].as_deref().into()));
            builder.finish(&Type::String)
        };
        let arrays = (0..N).map(array).collect::<Result<_>>()?;
        let rows = batch(&schema_of(&columns, Type::arrow), arrays, rows.len());
        Ok(Self { columns, batches: stream::iter([rows]).boxed() })
    }
}
