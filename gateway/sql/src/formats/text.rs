//! Plain text: each line is a row, whose one column is `line`.

use std::ops::Range;

use howdah_common::Result;

use super::{Format, Survey};
use crate::{
    import::Input,
    storage::{Emit, Reader, lines::for_each_line},
    types::{Columns, Type},
    value::Value,
};

pub struct Text;

impl Format for Text {
    fn survey(&mut self, _: &mut Survey) -> Result<Columns> {
        Ok(vec![("line".into(), Type::String)])
    }

    fn read(&self, reader: &Reader, input: &Input, range: &Range<u64>, emit: Emit) -> Result<()> {
        input.format(reader.encoding())?;
        input.check_is_text()?;
        let mut rows = reader.rows(emit);
        for_each_line(reader, input, range, &mut |line| {
            for ((at, ..), builder) in reader.columns().zip(&mut rows.builders) {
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
