//! Plain text: each line is a row, whose one column is `line`.

mod table;

use std::ops::Range;

use howdah_common::{Column, Result};
pub use table::{Delimiters, STORAGE};

use super::row_format::{Opening, RowFormat};
use crate::{
    import::{FileDecoder, InputFile, Survey, Surveyed, lines::for_each_line},
    storage::{Emit, FileEncoder, Projection, StorageKind, line_encoder},
    types::Type,
    value::Value,
};

pub struct Text;

impl RowFormat for Text {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        let decoder = Box::new(TextDecoder { encoding: survey.options.encoding.clone() });
        Ok(Surveyed { columns: vec![("line".into(), Type::String)], decoder })
    }

    fn opening(&self, _: &[Column]) -> Opening {
        Opening::AsLines
    }

    fn storage_kinds(&self) -> &'static [StorageKind] {
        &[STORAGE]
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        let content = "ant\nbee\tfly\nčáp\n".into();
        super::sample::SampleFile {
            content,
            columns: &["line string"],
            rows: &["ant", "bee\tfly", "čáp"],
        }
    }
}

/// Writes the first value of each row as a line.
pub fn encoder() -> Box<dyn FileEncoder> {
    line_encoder(|values, out| {
        out.extend(values.first().and_then(Value::borrowed_text));
        Ok(())
    })
}

struct TextDecoder {
    encoding: Option<String>,
}

impl FileDecoder for TextDecoder {
    fn read(
        &self,
        projection: &Projection,
        input: &InputFile,
        range: &Range<u64>,
        emit: Emit,
    ) -> Result<()> {
        let encoding = self.encoding.as_deref();
        input.format(encoding)?;
        input.check_is_text()?;
        let mut rows = projection.rows(emit);
        for_each_line(input, encoding, range, &mut |line| {
            for ((at, ..), builder) in projection.columns().zip(&mut rows.builders) {
                builder.push(&if at == 0 { line.into() } else { Value::Null });
            }
            rows.end_row(line.len())
        })?;
        rows.flush()
    }

    fn splits(&self) -> bool {
        true
    }
}
