//! The files that formats give to the suite that they all pass.

use std::io::{Cursor, Write};

pub const IDS: [i64; 3] = [1, 2, 3];
pub const NAMES: [Option<&str>; 3] = [Some("ant"), None, Some("čáp")];

pub struct SampleFile {
    pub content: Vec<u8>,
    /// Each as `name type`.
    pub columns: &'static [&'static str],
    /// With `|` between values, and `∅` for NULL.
    pub rows: &'static [&'static str],
}

impl SampleFile {
    /// `content` holds [`IDS`] as `id`, and [`NAMES`] as `name`.
    pub fn of_table(content: impl Into<Vec<u8>>) -> Self {
        Self {
            content: content.into(),
            columns: &["id bigint", "name string"],
            rows: &["1|ant", "2|∅", "3|čáp"],
        }
    }
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
