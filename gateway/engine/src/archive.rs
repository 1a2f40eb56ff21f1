//! Unpacks a job's archive: only inside its folder, and only up to a size.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use bytesize::ByteSize;
use flate2::bufread::MultiGzDecoder;
use howdah_common::{Error, Kind, Result};

/// What even an empty entry takes on disk.
const ENTRY_BYTES: u64 = 4096;

/// It is measured first, so an archive that is too large writes nothing.
pub fn unpack(archive: &Path, folder: &Path, limit: ByteSize) -> Result<()> {
    let unreadable = |error: io::Error| {
        Error::invalid(error.to_string())
            .hint("an archive is a zip, jar, tar or gzipped tar file")
            .caused_by(error)
    };
    if !Archive::open(archive).and_then(|it| it.fits_within(limit.as_u64())).map_err(unreadable)? {
        return Err(Error::new(Kind::LimitExceeded, format!("it holds over {limit}"))
            .hint("send less, or raise `max_archive` under `[mapreduce]`"));
    }
    match Archive::open(archive)? {
        Archive::Zip(mut zip) => zip.extract(folder).map_err(io::Error::from),
        Archive::Tar(mut tar) => tar.unpack(folder),
    }
    .map_err(unreadable)
}

/// YARN unpacks by suffix, and an archive's name here is that of the folder it becomes.
pub fn archive_suffix(bytes: &[u8]) -> &'static str {
    match bytes {
        [b'P', b'K', ..] => ".zip",
        [0x1f, 0x8b, ..] => ".tgz",
        _ => ".tar",
    }
}

enum Archive {
    Zip(zip::ZipArchive<BufReader<File>>),
    Tar(tar::Archive<Box<dyn Read>>),
}

impl Archive {
    /// Goes by the content, since `lib.zip#lib` has lost its suffix.
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        Ok(match file.fill_buf()? {
            [b'P', b'K', 3 | 5, ..] => Self::Zip(zip::ZipArchive::new(file)?),
            [0x1f, 0x8b, ..] => Self::Tar(tar::Archive::new(Box::new(MultiGzDecoder::new(file)))),
            _ => Self::Tar(tar::Archive::new(Box::new(file))),
        })
    }

    fn fits_within(self, mut room: u64) -> io::Result<bool> {
        let less = |room: u64, bytes: u64| room.checked_sub(bytes)?.checked_sub(ENTRY_BYTES);
        match self {
            Self::Zip(mut zip) => {
                for index in 0..zip.len() {
                    // The size that a zip states need not be true.
                    let bytes = io::copy(&mut zip.by_index(index)?.take(room), &mut io::sink())?;
                    let Some(left) = less(room, bytes) else { return Ok(false) };
                    room = left;
                }
            }
            Self::Tar(mut tar) => {
                for entry in tar.entries()? {
                    let Some(left) = less(room, entry?.size()) else { return Ok(false) };
                    room = left;
                }
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn zip_of(name: &str, content: &[u8]) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
        zip.finish().unwrap().into_inner()
    }

    fn tar_of(name: &str, content: &[u8]) -> Vec<u8> {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        let mut tar = tar::Builder::new(Vec::new());
        tar.append(&header, content).unwrap();
        tar.into_inner().unwrap()
    }

    #[test]
    fn an_archive_stays_within_its_folder_and_its_limit() {
        for pack in [zip_of, tar_of] {
            let top = tempfile::tempdir().unwrap();
            let file = top.path().join("archive");
            let folder = top.path().join("in/side");
            let unpack_one = |name, length| {
                std::fs::write(&file, pack(name, &vec![0; length])).unwrap();
                unpack(&file, &folder, ByteSize::mib(1))
            };
            assert_eq!(unpack_one("large", 2 << 20).unwrap_err().kind, Kind::LimitExceeded);
            assert!(!folder.exists());

            let _ = unpack_one("../outside", 1);
            assert!(!top.path().join("in/outside").exists());

            unpack_one("small", 1 << 19).unwrap();
            assert_eq!(folder.join("small").metadata().unwrap().len(), 1 << 19);
        }
    }
}
