//! ORC, which is read and not written.

mod file;
mod read;

use std::{ops::Range, sync::Arc};

use howdah_common::{Column, Error, Result};

use super::row_format::{Opening, RowFormat};
use crate::{
    error::unsupported,
    import::{FileDecoder, InputFile, Survey, Surveyed, columnar::Conversion, widen},
    storage::{
        CallerStore, Emit, FileEncoder, FileSplit, LateValues, PieceReader, Projection,
        StorageKind, TableStorage, without_properties,
    },
    types::ColumnList,
};

const STORAGE: StorageKind = StorageKind {
    key: "orc",
    stored_as: &["orc", "orcfile", "orcinputformat"],
    serde: "orcserde",
    serde_package: None,
    file_suffix: "",
    has_only_strings: false,
    keeps_field_case: true,
    late_values: LateValues::Read,
    from_properties: |properties| without_properties(Orc, properties),
    from_settings: |_| Ok(Arc::new(Orc)),
};

pub struct Orc;

impl RowFormat for Orc {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        let columns = widen::survey(survey, read::fields)?;
        Ok(Surveyed { columns, decoder: Box::new(OrcDecoder(Conversion::stated_in(survey))) })
    }

    fn opening(&self, columns: &[Column]) -> Opening {
        Opening::as_declared_or_surveyed(columns, OrcDecoder(Conversion::exact()))
    }

    fn storage_kinds(&self) -> &'static [StorageKind] {
        &[STORAGE]
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        use orc_arrow::array::{Int64Array, RecordBatch, StringArray};

        use super::sample::{IDS, NAMES, SampleFile};

        let rows = RecordBatch::try_from_iter([
            ("id", Arc::new(Int64Array::from(IDS.to_vec())) as _),
            ("name", Arc::new(StringArray::from(NAMES.to_vec())) as _),
        ])
        .unwrap();
        let mut content = Vec::new();
        let mut writer =
            orc_rust::ArrowWriterBuilder::new(&mut content, rows.schema()).try_build().unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
        SampleFile::of_table(content)
    }
}

struct OrcDecoder(Conversion);

impl FileDecoder for OrcDecoder {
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

impl PieceReader for Orc {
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

impl TableStorage for Orc {
    fn clause(&self) -> String {
        "STORED AS ORC".into()
    }

    fn check_writable(&self) -> Result<()> {
        Err(not_written())
    }

    fn encoder(&self, _: &ColumnList) -> Result<Box<dyn FileEncoder>> {
        Err(not_written())
    }
}

fn not_written() -> Error {
    unsupported("writing ORC")
}
