//! Turns HiveServer2's column descriptions and columnar batches into Arrow.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    },
    compute::{CastOptions, cast_with_options},
    datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit},
    error::ArrowError,
};
use howdah_common::{Error, Result};

use super::{
    answer::text,
    idl::{ColumnValues, FetchReply, MetadataReply, TypeDescription, TypeId},
};

/// Parquet needs distinct names, so a repeated one gets a number.
pub fn schema(reply: MetadataReply) -> SchemaRef {
    let mut fields: Vec<Field> = Vec::new();
    for column in reply.schema.and_then(|schema| schema.columns).unwrap_or_default() {
        let own = text(column.name.as_deref()).to_lowercase();
        let mut name = own.clone();
        let mut repeats = 0;
        while fields.iter().any(|field| *field.name() == name) {
            repeats += 1;
            name = format!("{own}_{repeats}");
        }
        let data_type = column.column_type.as_ref().and_then(data_type);
        fields.push(Field::new(name, data_type.unwrap_or(DataType::Utf8), true));
    }
    Arc::new(Schema::new(fields))
}

/// `None` for text. The server describes nested types no further, and sends them as it prints them.
fn data_type(description: &TypeDescription) -> Option<DataType> {
    let declared = description.entries.as_ref()?.first()?.primitive.as_ref()?;
    let qualifier =
        |name: &str| declared.qualifiers.as_ref()?.by_name.as_ref()?.get(name.as_bytes())?.number;
    Some(match declared.id? {
        TypeId::BOOLEAN => DataType::Boolean,
        TypeId::TINYINT => DataType::Int8,
        TypeId::SMALLINT => DataType::Int16,
        TypeId::INT => DataType::Int32,
        TypeId::BIGINT => DataType::Int64,
        TypeId::FLOAT => DataType::Float32,
        TypeId::DOUBLE => DataType::Float64,
        TypeId::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
        TypeId::BINARY => DataType::Binary,
        TypeId::DECIMAL => DataType::Decimal128(
            qualifier("precision")?.try_into().ok()?,
            qualifier("scale")?.try_into().ok()?,
        ),
        TypeId::DATE => DataType::Date32,
        _ => return None,
    })
}

/// `None` when the reply has no rows.
pub fn batch(reply: FetchReply, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
    let unreadable =
        |cause: ArrowError| Error::internal(cause).context("cannot read HiveServer2's rows");
    let sent: Vec<_> = columns(reply).into_iter().map(array).collect();
    if sent.iter().all(|column| column.is_empty()) {
        return Ok(None);
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let typed = sent.iter().zip(schema.fields());
    let typed = typed.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
    let columns = typed.collect::<Result<_, _>>().map_err(unreadable)?;
    RecordBatch::try_new(schema.clone(), columns).map(Some).map_err(unreadable)
}

/// A log is one column of strings.
pub fn lines(reply: FetchReply) -> Vec<String> {
    let mut lines = Vec::new();
    for column in columns(reply) {
        if let ColumnValues::Texts(column) = column {
            lines.extend(column.values.iter().flatten().map(|line| text(Some(line))));
        }
    }
    lines
}

fn columns(reply: FetchReply) -> Vec<ColumnValues> {
    reply.rows.and_then(|rows| rows.columns).unwrap_or_default()
}

fn array(column: ColumnValues) -> ArrayRef {
    match column {
        ColumnValues::Booleans(sent) => {
            Arc::new(BooleanArray::from_iter(cells(sent.values, sent.nulls)))
        }
        ColumnValues::Tinyints(sent) => integers(cells(sent.values, sent.nulls)),
        ColumnValues::Smallints(sent) => integers(cells(sent.values, sent.nulls)),
        ColumnValues::Ints(sent) => integers(cells(sent.values, sent.nulls)),
        ColumnValues::Bigints(sent) => integers(cells(sent.values, sent.nulls)),
        ColumnValues::Doubles(sent) => {
            let numbers = cells(sent.values, sent.nulls).map(|cell| Some(cell?.into_inner()));
            Arc::new(Float64Array::from_iter(numbers))
        }
        ColumnValues::Texts(sent) => {
            let texts = cells(sent.values, sent.nulls).map(|cell| Some(text(Some(&cell?))));
            Arc::new(StringArray::from_iter(texts))
        }
        ColumnValues::Binaries(sent) => {
            Arc::new(BinaryArray::from_iter(cells(sent.values, sent.nulls)))
        }
    }
}

fn integers<T: Into<i64>>(cells: impl Iterator<Item = Option<T>>) -> ArrayRef {
    Arc::new(cells.map(|cell| cell.map(T::into)).collect::<Int64Array>())
}

/// `nulls` has a bit for each row, and may stop short.
fn cells<T>(values: Option<Vec<T>>, nulls: Option<Vec<u8>>) -> impl Iterator<Item = Option<T>> {
    let nulls = nulls.unwrap_or_default();
    let is_null =
        move |row: usize| nulls.get(row / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 1);
    let values = values.unwrap_or_default().into_iter().enumerate();
    values.map(move |(row, value)| (!is_null(row)).then_some(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::idl::{BytesColumn, Int32Column, RowSet};

    #[test]
    fn rows_past_a_short_bitmap_are_not_null() {
        let columns = vec![
            ColumnValues::Texts(BytesColumn::new(vec![vec![]; 20], vec![0xff, 0xff, 0x0f])),
            ColumnValues::Ints(Int32Column::new(vec![7; 20], vec![1])),
            ColumnValues::Ints(Int32Column::new(vec![7; 20], vec![])),
        ];
        let reply = FetchReply::new(None, RowSet::new(columns));
        let fields = [DataType::Utf8, DataType::Int32, DataType::Int32];
        let schema = Schema::new(fields.map(|data_type| Field::new("c", data_type, true)).to_vec());
        let batch = batch(reply, &Arc::new(schema)).unwrap().unwrap();
        let nulls: Vec<_> = batch.columns().iter().map(|column| column.null_count()).collect();
        assert_eq!((batch.num_rows(), nulls), (20, vec![20, 1, 0]));
        assert!(batch.column(1).is_null(0));
    }
}
