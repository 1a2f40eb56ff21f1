//! Users' CSV files, and Hive's tables of quoted text.

mod dialect;
mod records;
mod table;

use howdah_common::Result;

use super::row_format::RowFormat;
use crate::{
    import::{Survey, Surveyed, grid},
    storage::StorageKind,
};

pub struct Csv;

impl RowFormat for Csv {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        survey_delimited(survey, b',')
    }

    fn storage_kinds(&self) -> &'static [StorageKind] {
        &[table::STORAGE]
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        super::sample::SampleFile::of_table("id,name\n1,ant\n2,\n3,čáp\n")
    }
}

/// Each file's own separator is found from its lines. `usual` serves where they show none.
pub fn survey_delimited(survey: &mut Survey, usual: u8) -> Result<Surveyed> {
    grid::survey(survey, |input, options| {
        Ok(Box::new(dialect::CsvDialect::find(input, usual, options)?))
    })
}
