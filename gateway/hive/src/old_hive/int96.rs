//! Writes a copy whose timestamps have 96 bits, the only kind that an old Hive reads.
//!
//! The library writes none. But on disk they are the same as 12 plain bytes, so those are written,
//! and the footer then names the other type.

use std::sync::Arc;

use arrow::{
    array::{Array, AsArray, Date32Array, FixedSizeBinaryBuilder, RecordBatch},
    datatypes::{DataType, Date32Type, SchemaRef, TimeUnit, TimestampMicrosecondType},
};
use howdah_common::{
    Error, Result,
    hive_parquet::{JULIAN_DAY_OF_1970, ZONE_KEY},
};
use howdah_export::{ParquetWriter, replace_leaves};
use parquet::{
    basic::{Compression, Type as Physical},
    errors::ParquetError,
    file::{
        FOOTER_SIZE,
        metadata::{
            ColumnChunkMetaData, FileMetaData, FooterTail, KeyValue, ParquetMetaData,
            ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
        },
        properties::{EnabledStatistics, WriterProperties},
    },
    schema::types::{SchemaDescPtr, Type, TypePtr},
};

use super::{clock::OldClock, leaves::map_columns};

const INT96_BYTES: i32 = 12;

pub struct Int96Copy {
    writer: ParquetWriter,
    clock: OldClock,
}

impl Int96Copy {
    pub fn new(schema: SchemaRef, clock: OldClock) -> Result<Self> {
        let schema = for_old_hive(&RecordBatch::new_empty(schema), &clock)?.schema();
        // None of these survives the change of the footer.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        Ok(Self { writer: ParquetWriter::new(schema, properties)?, clock })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        self.writer.write(&for_old_hive(batch, &self.clock)?)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        with_int96_footer(self.writer.finish()?).map_err(Error::internal)
    }
}

fn for_old_hive(batch: &RecordBatch, clock: &OldClock) -> Result<RecordBatch> {
    map_columns(batch, &mut |leaf| match leaf.data_type() {
        DataType::Date32 => {
            let days = leaf.as_primitive::<Date32Type>().iter();
            let days = days.map(|day| day.map(|day| clock.day(day)).transpose());
            Ok(Arc::new(days.collect::<Result<Date32Array>>()?))
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let mut times = FixedSizeBinaryBuilder::with_capacity(leaf.len(), INT96_BYTES);
            for micros in leaf.as_primitive::<TimestampMicrosecondType>() {
                match micros {
                    Some(micros) => {
                        times.append_value(int96(clock.time(micros)?)).map_err(Error::internal)?;
                    }
                    None => times.append_null(),
                }
            }
            Ok(Arc::new(times.finish()))
        }
        _ => Ok(leaf.clone()),
    })
}

fn int96((day, micros): (i32, i64)) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&(micros * 1000).to_le_bytes());
    bytes[8..].copy_from_slice(&(day + JULIAN_DAY_OF_1970).to_le_bytes());
    bytes
}

fn with_int96_footer(mut tail: Vec<u8>) -> Result<Vec<u8>, ParquetError> {
    let end = tail.len() - FOOTER_SIZE;
    let start = end - FooterTail::try_from(&tail[end..])?.metadata_length();
    let footer = ParquetMetaDataReader::decode_metadata(&tail[start..end])?;
    let file = footer.file_metadata();
    let schema = Arc::new(replace_leaves(file.schema_descr(), &as_int96)?);
    let groups = footer.row_groups().iter().map(|group| in_schema(group, &schema));
    let groups = groups.collect::<Result<_, _>>()?;
    let mut notes = file.key_value_metadata().cloned().unwrap_or_default();
    // Hive 3.1 shifts times from this zone's clock to its own, if it is set to shift any.
    notes.push(KeyValue::new(ZONE_KEY.into(), "UTC".to_owned()));
    let writer = file.created_by().map(Into::into);
    let file =
        FileMetaData::new(file.version(), file.num_rows(), writer, Some(notes), schema, None);
    tail.truncate(start);
    ParquetMetaDataWriter::new(&mut tail, &ParquetMetaData::new(file, groups)).finish()?;
    Ok(tail)
}

/// No type of Hive's but a decimal is stored as bytes of a fixed length.
fn as_int96(leaf: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = leaf.get_basic_info();
    if leaf.get_physical_type() != Physical::FIXED_LEN_BYTE_ARRAY
        || info.logical_type_ref().is_some()
    {
        return Ok(leaf.clone());
    }
    let int96 = Type::primitive_type_builder(leaf.name(), Physical::INT96);
    int96.with_repetition(info.repetition()).build().map(Arc::new)
}

fn in_schema(
    group: &RowGroupMetaData,
    schema: &SchemaDescPtr,
) -> Result<RowGroupMetaData, ParquetError> {
    let chunks = group.columns().iter().zip(schema.columns()).map(|(chunk, column)| {
        ColumnChunkMetaData::builder(column.clone())
            .set_encodings_mask(*chunk.encodings_mask())
            .set_compression(chunk.compression())
            .set_num_values(chunk.num_values())
            .set_total_compressed_size(chunk.compressed_size())
            .set_total_uncompressed_size(chunk.uncompressed_size())
            .set_data_page_offset(chunk.data_page_offset())
            .set_dictionary_page_offset(chunk.dictionary_page_offset())
            .build()
    });
    RowGroupMetaData::builder(schema.clone())
        .set_column_metadata(chunks.collect::<Result<_, _>>()?)
        .set_num_rows(group.num_rows())
        .set_total_byte_size(group.total_byte_size())
        .build()
}

#[cfg(test)]
mod tests {
    use arrow::{
        array::{ArrayRef, ListArray, TimestampMicrosecondArray},
        buffer::OffsetBuffer,
        datatypes::Field,
    };
    use bytes::Bytes;
    use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

    use super::*;

    #[test]
    fn timestamps_at_any_depth_get_96_bits_and_read_back() {
        let times =
            vec![Some(-1), None, Some(-62_135_596_800_000_000), Some(1_704_164_645_123_456)];
        let flat: ArrayRef = Arc::new(TimestampMicrosecondArray::from(times));
        let item = Field::new("element", flat.data_type().clone(), true);
        let lengths = OffsetBuffer::from_lengths([2, 0, 1, 1]);
        let nested = Arc::new(ListArray::new(item.into(), lengths, flat.clone(), None));
        let batch = RecordBatch::try_from_iter([("flat", flat), ("nested", nested)]).unwrap();

        let mut copy = Int96Copy::new(batch.schema(), OldClock::Gregorian).unwrap();
        let file = Bytes::from([copy.write(&batch).unwrap(), copy.finish().unwrap()].concat());
        let options = ArrowReaderOptions::new().with_schema(batch.schema());
        let file = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
        for chunk in file.metadata().row_group(0).columns() {
            assert_eq!(chunk.column_type(), Physical::INT96);
        }
        assert_eq!(file.build().unwrap().next().unwrap().unwrap(), batch);
    }
}
