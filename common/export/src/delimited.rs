//! Rows as CSV or TSV, with RFC 4180's quoting. Text that looks like the spelling of NULL is quoted
//! too, which CSV libraries cannot be asked to do.

use std::io::Write;

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Schema},
};
use howdah_common::{
    Error, Kind, Result,
    export::{FileEncoding, Formulas},
};

use crate::{cells::CellPrinter, checksum::RowChecksum};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const SIGNS: [char; 4] = ['+', '-', '＋', '－'];
const FORMULA_STARTS: [char; 4] = ['=', '@', '＝', '＠'];

struct DelimitedWriter<'a> {
    encoding: &'a FileEncoding,
    separator: u8,
    has_one_column: bool,
    lines: Vec<u8>,
    checksum: RowChecksum,
}

/// Text that a spreadsheet would run, in a pipeline that has not said what to do about that.
struct RefusedFormula;

pub(crate) fn write(
    encoding: &FileEncoding,
    separator: u8,
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut dyn Write,
) -> Result<RowChecksum> {
    let mut writer = DelimitedWriter {
        encoding,
        separator,
        has_one_column: schema.fields().len() == 1,
        lines: Vec::new(),
        checksum: RowChecksum::default(),
    };
    writer.header(schema)?;
    let null = encoding.null_as.as_bytes();
    if encoding.formulas != Formulas::Keep && is_formula(null) {
        return Err(refusal("`null_as`", null));
    }
    for batch in batches {
        writer.rows(schema, &batch?)?;
        out.write_all(&writer.lines)?;
        writer.lines.clear();
    }
    out.write_all(&writer.lines)?;
    Ok(writer.checksum)
}

#[derive(Clone, Copy)]
enum Quotes {
    With,
    Without,
}

impl DelimitedWriter<'_> {
    fn header(&mut self, schema: &Schema) -> Result<()> {
        if self.encoding.formulas == Formulas::Escape {
            self.lines.extend_from_slice(BYTE_ORDER_MARK);
        }
        if self.encoding.header {
            for name in schema.fields().iter().map(|column| column.name().as_bytes()) {
                self.text(name).map_err(|RefusedFormula| refusal("a column's name", name))?;
            }
            self.end_line();
        }
        Ok(())
    }

    fn rows(&mut self, schema: &Schema, batch: &RecordBatch) -> Result<()> {
        let null = self.encoding.null_as.as_bytes();
        let mut cells = CellPrinter::all(batch)?;
        let mut value = Vec::new();
        for row in 0..batch.num_rows() {
            for (cells, column) in cells.iter_mut().zip(schema.fields()) {
                value.clear();
                cells.write(row, &mut value)?;
                if cells.is_null(row) {
                    self.field(null, Quotes::Without);
                } else if !is_text(column.data_type()) {
                    self.field(&value, self.quotes_for(&value));
                } else if let Err(RefusedFormula) = self.text(&value) {
                    let place = format!("`{}` in row {}", column.name(), self.checksum.rows + 1);
                    return Err(refusal(&place, &value));
                }
            }
            self.end_line();
            self.checksum.end_row();
        }
        Ok(())
    }

    fn text(&mut self, text: &[u8]) -> Result<(), RefusedFormula> {
        match self.encoding.formulas {
            Formulas::Refuse if is_formula(text) => return Err(RefusedFormula),
            Formulas::Escape if is_formula(text) => {
                self.field(&[b"'", text].concat(), Quotes::With)
            }
            Formulas::Escape => self.field(text, Quotes::With),
            Formulas::Refuse | Formulas::Keep => self.field(text, self.quotes_for(text)),
        }
        Ok(())
    }

    fn quotes_for(&self, value: &[u8]) -> Quotes {
        let is_special =
            |byte: &u8| matches!(byte, b'"' | b'\n' | b'\r') || *byte == self.separator;
        let needs_them = value == self.encoding.null_as.as_bytes()
            || value.is_empty() && self.has_one_column
            || value.starts_with(BYTE_ORDER_MARK)
            || value.iter().any(is_special);
        if needs_them { Quotes::With } else { Quotes::Without }
    }

    /// Appends a field and the separator after it.
    fn field(&mut self, value: &[u8], quotes: Quotes) {
        self.checksum.add_field(value);
        match quotes {
            Quotes::Without => self.lines.extend_from_slice(value),
            Quotes::With => {
                self.lines.push(b'"');
                for &byte in value {
                    self.lines.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
                }
                self.lines.push(b'"');
            }
        }
        self.lines.push(self.separator);
    }

    /// Turns the last field's separator into a line end.
    fn end_line(&mut self) {
        self.lines.pop();
        self.lines.push(b'\n');
    }
}

fn is_text(data_type: &DataType) -> bool {
    !(data_type.is_numeric() || data_type.is_temporal() || *data_type == DataType::Boolean)
}

/// A sign alone, or before a number in any country's spelling, is no formula.
fn is_formula(text: &[u8]) -> bool {
    if text.first().is_none_or(u8::is_ascii_alphanumeric) {
        return false;
    }
    let text = String::from_utf8_lossy(text);
    let text = text.trim();
    match text.strip_prefix(SIGNS) {
        Some("") => false,
        Some(rest) => {
            let digits = rest.trim_end_matches('%').replace([',', '.'], "");
            !(digits.starts_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok())
        }
        None => text.starts_with(FORMULA_STARTS),
    }
}

fn refusal(place: &str, text: &[u8]) -> Error {
    let start: String = String::from_utf8_lossy(text).chars().take(60).collect();
    let message = format!(
        "{place} is `{}`, which a spreadsheet would run as a formula: give the sink \
         `spreadsheet_safe: true` to put `'` before such text, or `spreadsheet_safe: false` to \
         write it as it is",
        start.escape_debug()
    );
    Error::new(Kind::JobFailed, message)
        .hint("say `false` only if no one opens it in a spreadsheet")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_is_no_formula_whatever_its_sign() {
        for text in ["=1", " \t@x", "-2+3", "+49 170", "-A1", "＝1", "-inf", "--1", "\r=1"] {
            assert!(super::is_formula(text.as_bytes()), "{text}");
        }
        for text in ["", "a=1", "-", "-2", "+2", "-1,234.50", "-1e-5", "-.5", "-5%", "'=1"] {
            assert!(!super::is_formula(text.as_bytes()), "{text}");
        }
    }
}
