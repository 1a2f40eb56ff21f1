//! Parquet, which results are written in too.

mod conventions;
mod encoder;
mod footer;
mod read;

use std::{ops::Range, sync::Arc};

use howdah_common::{Column, Result};

use super::row_format::{Opening, RowFormat};
use crate::{
    import::{FileDecoder, InputFile, Survey, Surveyed, columnar::Conversion, widen},
    storage::{
        CallerStore, Emit, FileEncoder, FileSplit, LateValues, PieceReader, Projection,
        StorageKind, TableStorage, without_properties,
    },
    types::ColumnList,
};

pub const STORAGE: StorageKind = StorageKind {
    key: "parquet",
    stored_as: &["parquet", "parquetfile", "mapredparquetinputformat"],
    serde: "parquethiveserde",
    serde_package: None,
    file_suffix: ".parquet",
    has_only_strings: false,
    keeps_field_case: true,
    late_values: LateValues::Refused,
    from_properties: |properties| without_properties(Parquet, properties),
    from_settings: |_| Ok(Arc::new(Parquet)),
};

pub struct Parquet;

impl RowFormat for Parquet {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        let declared = survey.declared;
        let columns = widen::survey(survey, |input| read::fields(input, declared))?;
        Ok(Surveyed { columns, decoder: Box::new(ParquetDecoder(Conversion::stated_in(survey))) })
    }

    fn opening(&self, columns: &[Column]) -> Opening {
        Opening::as_declared_or_surveyed(columns, ParquetDecoder(Conversion::exact()))
    }

    fn storage_kinds(&self) -> &'static [StorageKind] {
        &[STORAGE]
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        use arrow::array::{Int64Array, RecordBatch, StringArray};

        use super::sample::{IDS, NAMES, SampleFile};

        let rows = RecordBatch::try_from_iter([
            ("id", Arc::new(Int64Array::from(IDS.to_vec())) as _),
            ("name", Arc::new(StringArray::from(NAMES.to_vec())) as _),
        ])
        .unwrap();
        let mut writer =
            parquet::arrow::ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
        for row in 0..rows.num_rows() {
            writer.write(&rows.slice(row, 1)).unwrap();
            writer.flush().unwrap();
        }
        SampleFile::of_table(writer.into_inner().unwrap())
    }
}

struct ParquetDecoder(Conversion);

impl FileDecoder for ParquetDecoder {
    fn read(
        &self,
        projection: &Projection,
        input: &InputFile,
        range: &Range<u64>,
        emit: Emit,
    ) -> Result<()> {
        read::rows(input, range, projection, &self.0, emit)
    }

    fn splits(&self) -> bool {
        true
    }
}

impl PieceReader for Parquet {
    fn read(
        &self,
        files: &CallerStore,
        piece: &FileSplit,
        projection: &Projection,
        emit: Emit,
    ) -> Result<()> {
        let input = InputFile::as_stored(files, &piece.file);
        read::rows(&input, &piece.range, projection, &Conversion::AsHive, emit)
    }

    fn splits(&self) -> bool {
        true
    }
}

impl TableStorage for Parquet {
    fn clause(&self) -> String {
        "STORED AS PARQUET".into()
    }

    fn encoder(&self, columns: &ColumnList) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(encoder::ParquetEncoder::new(columns)?))
    }
}
