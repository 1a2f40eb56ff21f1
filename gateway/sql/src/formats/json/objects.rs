//! Cuts a file into its JSON objects, so that a file that is one array is never held whole.

use std::{fmt, io::BufRead};

use howdah_common::{Context, Error, Kind, Result};

use crate::import::{
    InputFile, bounds::MAX_ROW_BYTES, json_value::RawObject, lines::not_utf_8, shortened,
};

pub fn parse_object(text: &str) -> Result<RawObject<'_>> {
    serde_json::from_str(text).map_err(|cause| {
        let error = not_an_object(text, &cause).caused_by(cause);
        if ["NaN", "Infinity"].iter().any(|word| text.contains(word)) {
            return error
                .hint("JSON has no NaN or Infinity: have them written as null, or in quotes");
        }
        error
    })
}

fn not_an_object(text: &str, cause: impl fmt::Display) -> Error {
    Error::invalid(format!("`{}` is not a JSON object ({cause})", shortened(text)))
        .hint("the file must hold objects: one after another, or all in one array")
}

pub fn for_each_object(
    input: &InputFile,
    encoding: Option<&str>,
    take: &mut dyn FnMut(RawObject) -> Result<()>,
) -> Result<()> {
    input.with_text(encoding, |content| {
        let mut splitter =
            ObjectSplitter { content, line: 1, state: ArrayState::Outside, object: Vec::new() };
        while let Some(line) =
            splitter.find_start().context(|| format!("line {}", splitter.line))?
        {
            let taken = splitter.cut().and_then(|text| take(parse_object(text)?));
            taken.context(|| format!("line {line}"))?;
        }
        Ok(())
    })
}

struct ObjectSplitter<'a> {
    content: &'a mut dyn BufRead,
    line: u64,
    state: ArrayState,
    object: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum ArrayState {
    Outside,
    BeforeItem,
    AfterItem,
}

impl ObjectSplitter<'_> {
    /// The line on which the next object starts, if there is one.
    fn find_start(&mut self) -> Result<Option<u64>> {
        loop {
            let buffer = self.content.fill_buf()?;
            self.state = match (buffer.first(), self.state) {
                (None, ArrayState::Outside) => return Ok(None),
                (None, _) => return Err(cut_short()),
                (Some(b'{'), ArrayState::Outside) => return Ok(Some(self.line)),
                (Some(b'{'), ArrayState::BeforeItem) => {
                    self.state = ArrayState::AfterItem;
                    return Ok(Some(self.line));
                }
                (Some(b'['), ArrayState::Outside) | (Some(b','), ArrayState::AfterItem) => {
                    ArrayState::BeforeItem
                }
                (Some(b']'), ArrayState::BeforeItem | ArrayState::AfterItem) => ArrayState::Outside,
                (Some(byte), state) if byte.is_ascii_whitespace() => {
                    self.line += u64::from(*byte == b'\n');
                    state
                }
                _ => {
                    let text = String::from_utf8_lossy(&buffer[..buffer.len().min(200)]);
                    return Err(not_an_object(
                        text.lines().next().unwrap_or_default(),
                        "it is out of place",
                    ));
                }
            };
            self.content.consume(1);
        }
    }

    fn cut(&mut self) -> Result<&str> {
        self.object.clear();
        let mut depth = 0usize;
        let mut in_text = false;
        let mut escaped = false;
        loop {
            let buffer = self.content.fill_buf()?;
            if buffer.is_empty() {
                return Err(cut_short());
            }
            let end = buffer.iter().position(|byte| {
                match byte {
                    _ if escaped => escaped = false,
                    b'\\' => escaped = true,
                    b'"' => in_text = !in_text,
                    b'{' if !in_text => depth += 1,
                    b'}' if !in_text => depth -= 1,
                    _ => {}
                }
                depth == 0
            });
            let length = end.map_or(buffer.len(), |end| end + 1);
            self.object.extend_from_slice(&buffer[..length]);
            self.content.consume(length);
            if end.is_some() {
                self.line += memchr::memchr_iter(b'\n', &self.object).count() as u64;
                return str::from_utf8(&self.object)
                    .map_err(|it| not_utf_8(&self.object[it.valid_up_to()..]));
            }
            if self.object.len() > MAX_ROW_BYTES {
                let message = format!("an object is over {} MiB long", MAX_ROW_BYTES >> 20);
                return Err(Error::new(Kind::LimitExceeded, message)
                    .hint("look for a bracket that is never closed; each object is one row"));
            }
        }
    }
}

fn cut_short() -> Error {
    Error::invalid("the JSON that starts here is never closed")
        .hint("mend it, or fetch the file again")
}
