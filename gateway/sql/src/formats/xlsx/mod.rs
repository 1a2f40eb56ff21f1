//! Excel workbooks.

mod sheet;
#[cfg(test)]
pub mod workbook;

use howdah_common::Result;

use self::sheet::Worksheet;
use super::row_format::RowFormat;
use crate::import::{Survey, Surveyed, grid};

pub struct Xlsx;

impl RowFormat for Xlsx {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        grid::survey(survey, |input, options| Ok(Box::new(Worksheet::find(input, options)?)))
    }

    fn has_sheets(&self) -> bool {
        true
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        let rows: &[&[&str]] = &[&["'id", "'name"], &["1", "'ant"], &["2"], &["3", "'čáp"]];
        super::sample::SampleFile::of_table(workbook::workbook(&[("Sheet", rows)]))
    }
}
