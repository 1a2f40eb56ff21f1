//! Reads the lines that one split owns.

use std::io::{self, BufRead, Read};

use memchr::{memchr, memchr_iter, memchr2};

use super::pipe::CHUNK_BYTES;
use crate::{lines::Newlines, splits::Split};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Gives chunks of text in which every line ends with LF. A line of any length streams through.
pub struct SplitLines<'a> {
    source: Box<dyn Read + 'a>,
    newlines: Newlines,
    at_file_start: bool,
    /// The line under a split's start belongs to the split before.
    in_foreign_line: bool,
    in_open_line: bool,
    pub count: u64,
}

impl<'a> SplitLines<'a> {
    /// `file` starts at the split's start.
    pub fn new(split: &Split, file: impl BufRead + 'a) -> io::Result<Self> {
        let source: Box<dyn Read> = match split.codec {
            // Of a bzip2 file's splits, the first reads it all.
            Some(_) if split.start > 0 => Box::new(io::empty()),
            Some(codec) => codec.decoder(file)?,
            None if split.length == 0 => Box::new(io::empty()),
            None => Box::new(ThroughLineEnd { file, own_bytes: split.length, ended: false }),
        };
        Ok(Self {
            source,
            newlines: Newlines::default(),
            at_file_start: split.start == 0,
            in_foreign_line: split.start > 0,
            in_open_line: false,
            count: 0,
        })
    }

    /// Fills the empty `out`, or leaves it empty at the end.
    pub fn fill(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        while out.is_empty() {
            out.reserve(CHUNK_BYTES);
            if (&mut self.source).take(CHUNK_BYTES as u64).read_to_end(out)? == 0 {
                out.extend(self.in_open_line.then_some(b'\n'));
                break;
            }
            let length = self.newlines.normalise(out);
            out.truncate(length);
            if std::mem::take(&mut self.at_file_start) && out.starts_with(BYTE_ORDER_MARK) {
                out.drain(..BYTE_ORDER_MARK.len());
            }
            if self.in_foreign_line {
                let end = memchr(b'\n', out);
                self.in_foreign_line = end.is_none();
                out.drain(..end.map_or(length, |end| end + 1));
            }
        }
        self.in_open_line = out.last().is_some_and(|&last| last != b'\n');
        self.count += memchr_iter(b'\n', out).count() as u64;
        Ok(())
    }
}

/// Reads `own_bytes`, and then on through the next CR or LF.
struct ThroughLineEnd<R> {
    file: R,
    own_bytes: u64,
    ended: bool,
}

impl<R: Read> Read for ThroughLineEnd<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let mut length = self.file.read(out)?;
        let own = self.own_bytes.min(length as u64) as usize;
        self.own_bytes -= own as u64;
        if let Some(end) = memchr2(b'\r', b'\n', &out[own..length]) {
            length = own + end + 1;
            self.ended = true;
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{lines_of, seeded, text};

    fn read(file: &[u8], start: usize, length: usize) -> Vec<u8> {
        let start = start as u64;
        let length = length as u64;
        let split = Split { path: "/f".parse().unwrap(), start, length, codec: None, file_id: 0 };
        let mut lines = SplitLines::new(&split, &file[start as usize..]).unwrap();
        let mut all = Vec::new();
        loop {
            let mut chunk = Vec::new();
            lines.fill(&mut chunk).unwrap();
            if chunk.is_empty() {
                assert_eq!(lines.count, memchr_iter(b'\n', &all).count() as u64);
                return all;
            }
            all.extend(chunk);
        }
    }

    #[test]
    fn a_line_that_starts_at_a_splits_end_is_its_own() {
        assert_eq!(read(b"ab\ncd\nef", 0, 3), b"ab\ncd\n");
        assert_eq!(read(b"ab\ncd\nef", 3, 5), b"ef\n");
    }

    #[test]
    fn a_line_longer_than_a_chunk_is_read_once() {
        let file = [vec![b'x'; 3 * CHUNK_BYTES], b"\r\nend".to_vec()].concat();
        assert_eq!(read(&file, 0, 5).len(), 3 * CHUNK_BYTES + 1);
        assert_eq!(read(&file, 5, file.len() - 5), b"end\n");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_splits_of_a_file_hold_each_line_once(
            text in text(b"ab\r\n", 30),
            marked: bool,
            size in 1usize..12,
        ) {
            let file = [if marked { BYTE_ORDER_MARK } else { b"" }, &text].concat();
            let starts = (0..file.len()).step_by(size);
            let all = starts.flat_map(|start| read(&file, start, size.min(file.len() - start)));
            let lines = lines_of(&text).into_iter();
            let expected = lines.flat_map(|line| [line, vec![b'\n']]).flatten();
            prop_assert_eq!(all.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }
}
