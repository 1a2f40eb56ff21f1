//! Files with one row a line. As in Hadoop, LF, CRLF and a lone CR all end a line.

use std::{
    io::{BufRead, Read},
    ops::Range,
};

use howdah_common::{Error, Kind, Result};

use super::input::InputFile;
use crate::{
    error::unsupported,
    storage::{CallerStore, Emit, FileSplit, Projection, RowBuffer},
};

const BLOCK_BYTES: u64 = 512 << 10;
const MAX_LINE_BYTES: usize = 256 << 20;

/// A table's text, as Hive reads it. `take` makes a row of a line.
pub fn read_table(
    files: &CallerStore,
    FileSplit { file, range }: &FileSplit,
    projection: &Projection,
    emit: Emit,
    mut take: impl FnMut(&str, &mut RowBuffer) -> Result<()>,
) -> Result<()> {
    for input in InputFile::all_in(files, file)? {
        input.check_is_text()?;
        if !input.is_same_to_hadoop() {
            return Err(unsupported("a table's text that Hive would not unpack or decode")
                .hint("use UTF-8, as it is or in a .gz, .bz2 or .zst; or an `upload` step"));
        }
        let mut to_skip = if range.start == 0 { projection.header_lines } else { 0 };
        let mut rows = projection.rows(emit);
        for_each_block(&input, None, range, &mut |block| {
            // The strict check is much the quicker.
            let text = match str::from_utf8(block) {
                Ok(text) => text.into(),
                Err(_) => String::from_utf8_lossy(block),
            };
            for line in lines(&text) {
                if to_skip > 0 {
                    to_skip -= 1;
                } else {
                    take(line, &mut rows)?;
                }
            }
            Ok(())
        })?;
        rows.flush()?;
    }
    Ok(())
}

/// Refuses bytes that are not UTF-8, and puts its line's number in front of any fault.
pub fn for_each_line(
    input: &InputFile,
    encoding: Option<&str>,
    range: &Range<u64>,
    take: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    let mut taken = 0;
    let mut is_in_line = false;
    let outcome = for_each_block(input, encoding, range, &mut |block| {
        is_in_line = true;
        let text = str::from_utf8(block).map_err(|error| {
            taken += count_ends(&block[..error.valid_up_to()]);
            not_utf_8(&block[error.valid_up_to()..])
        })?;
        for line in lines(text) {
            take(line)?;
            taken += 1;
        }
        is_in_line = false;
        Ok(())
    });
    let Err(error) = outcome else { return Ok(()) };
    if !is_in_line || error.kind != Kind::InvalidArgument {
        return Err(error);
    }
    if range.start > 0 {
        for_each_block(input, encoding, &(0..range.start), &mut |block| {
            taken += count_ends(block);
            Ok(())
        })?;
    }
    Err(error.context(format!("line {}", taken + 1)))
}

pub fn not_utf_8(bytes: &[u8]) -> Error {
    let start = bytes.iter().take(40).copied().take_while(|byte| !b"\r\n".contains(byte));
    let start: Vec<u8> = start.collect();
    Error::invalid(format!("`{}` is not UTF-8 text", String::from_utf8_lossy(&start)))
        .hint("name the file's encoding in its upload, as in `encoding: windows-1252`")
}

fn count_ends(bytes: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .filter(|at| !bytes[*at..].starts_with(b"\r\n"))
        .count()
}

fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (line, rest) =
            text.split_at(memchr::memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len()));
        let ending = if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) };
        text = &rest[ending..];
        (line.len() + ending > 0).then_some(line)
    })
}

type TakeBlock<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

fn for_each_block(
    input: &InputFile,
    encoding: Option<&str>,
    range: &Range<u64>,
    take: TakeBlock,
) -> Result<()> {
    if input.is_as_stored() && encoding.is_none() {
        return cut_blocks(&mut input.stored_bytes(range.start)?, range, take);
    }
    // It can only be read from its start, so its first piece stands for all.
    if range.start > 0 {
        return Ok(());
    }
    input.with_text(encoding, |text| cut_blocks(text, &(0..u64::MAX - 1), take))
}

/// Hands over the range in blocks of whole lines. Both of its edges move on to just past an LF.
fn cut_blocks(content: &mut dyn BufRead, range: &Range<u64>, take: TakeBlock) -> Result<()> {
    let mut position = range.start;
    let end = range.end;
    if position > 0 {
        position += content.skip_until(b'\n')? as u64;
    }
    let mut block = Vec::with_capacity(2 * BLOCK_BYTES as usize);
    let mut first = position == 0;
    let mut finished = position > end;
    while !finished {
        // What is left of the block before has no line end, but perhaps as its last byte.
        let unseen = block.len().saturating_sub(1);
        let room = (end + 1).saturating_sub(position).min(BLOCK_BYTES);
        let mut read = (&mut *content).take(room).read_to_end(&mut block)?;
        if !block.ends_with(b"\n") {
            read += (&mut *content).take(BLOCK_BYTES).read_until(b'\n', &mut block)?;
        }
        position += read as u64;
        finished = read == 0 || position > end && block.ends_with(b"\n");
        // A CR at the very end may be half of a CRLF.
        let whole = if finished || block.ends_with(b"\n") {
            block.len()
        } else {
            let last_end = memchr::memrchr2(b'\n', b'\r', &block[unseen..block.len() - 1]);
            last_end.map_or(0, |at| unseen + at + 1)
        };
        if block.len() - whole > MAX_LINE_BYTES {
            return Err(Error::new(
                Kind::LimitExceeded,
                format!("a line is over {} MiB long", MAX_LINE_BYTES >> 20),
            )
            .hint("see that the file is text, with a row on each line"));
        }
        let mark = if first && block[..whole].starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        first &= whole == 0;
        take(&block[mark..whole])?;
        block.drain(..whole);
    }
    Ok(())
}
