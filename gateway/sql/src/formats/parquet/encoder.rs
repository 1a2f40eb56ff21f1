//! Writes Parquet that Hive reads rightly.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use howdah_common::{
    Error, Result,
    hive_parquet::{GREGORIAN_KEY, use_older_float_order},
};
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    file::{metadata::KeyValue, properties::WriterProperties},
};

use crate::{
    storage::{FileEncoder, recast},
    types::{ColumnList, Type, schema_of},
};

const ROW_GROUP_BYTES: usize = 64 << 20;
/// The writer sets about 100 KB aside for each column's dictionary.
const MAX_DICTIONARIES: usize = 500;

pub struct ParquetEncoder {
    writer: ArrowWriter<Vec<u8>>,
    schema: SchemaRef,
}

impl ParquetEncoder {
    pub fn new(columns: &ColumnList) -> Result<Self> {
        let schema = schema_of(columns, |ty: &Type| ty.storable().arrow());
        let calendar = KeyValue::new(GREGORIAN_KEY.into(), "true".to_owned());
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(schema.flattened_fields().len() <= MAX_DICTIONARIES)
            // Gives lists and maps the inner names that the standard, and so Hive, expects.
            .set_coerce_types(true)
            .set_key_value_metadata(Some(vec![calendar]))
            .build();
        let options =
            ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options);
        Ok(Self { writer: writer.map_err(Error::internal)?, schema })
    }
}

impl FileEncoder for ParquetEncoder {
    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        self.writer.write(&recast(batch, &self.schema)?).map_err(Error::internal)?;
        if self.writer.memory_size() > ROW_GROUP_BYTES {
            self.writer.flush().map_err(Error::internal)?;
        }
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        let mut tail = self.writer.into_inner().map_err(Error::internal)?;
        use_older_float_order(&mut tail);
        Ok(tail)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::new_null_array;
    use bytes::Bytes;
    use parquet::{basic::ColumnOrder, file::metadata::ParquetMetaDataReader};

    use super::*;

    fn encoder_with_a_row(columns: &ColumnList) -> ParquetEncoder {
        let mut encoder = ParquetEncoder::new(columns).unwrap();
        let arrays = columns.iter().map(|(_, ty)| new_null_array(&ty.arrow(), 1)).collect();
        let row = RecordBatch::try_new(schema_of(columns, Type::arrow), arrays).unwrap();
        assert!(encoder.encode(&row).unwrap().is_empty());
        encoder
    }

    fn orders_in(file: Vec<u8>) -> Vec<ColumnOrder> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(file)).unwrap();
        footer.file_metadata().column_orders().unwrap().clone()
    }

    #[test]
    fn every_column_has_the_sort_order_that_hive_knows() {
        let types = [Type::Double, Type::String, Type::array(Type::Float), Type::Timestamp];
        // From 15 on, a list's length is written another way.
        for width in [1, 2, 4, 14, 15, 300] {
            let columns: ColumnList =
                (0..width).map(|at| (format!("c{at}"), types[at % types.len()].clone())).collect();
            let orders = orders_in(Box::new(encoder_with_a_row(&columns)).finish().unwrap());
            assert_eq!(orders.len(), width);
            for order in orders {
                assert!(matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)), "{order:?}");
            }
        }
    }

    /// Once this fails, `use_older_float_order` can go.
    #[test]
    fn the_library_still_gives_floats_the_newer_order() {
        let encoder = encoder_with_a_row(&vec![("v".into(), Type::Double)]);
        let unpatched = encoder.writer.into_inner().unwrap();
        assert_eq!(orders_in(unpatched), [ColumnOrder::IEEE_754_TOTAL_ORDER]);
    }
}
