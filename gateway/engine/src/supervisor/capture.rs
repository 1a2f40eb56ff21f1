//! Keeps what a program hands on where it cannot change it, and durably before its exit is recorded.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use howdah_common::durable;
use rustix::fs::{Mode, OFlags, open, openat};
use tokio::{io::AsyncReadExt, net::unix::pipe};

use crate::outputs;

const MAX_STDOUT_BYTES: u64 = 1 << 30;

/// An error closes the pipe, which ends a program that goes on printing.
pub async fn keep_stdout(stdout: pipe::Receiver, path: PathBuf) -> io::Result<()> {
    let mut file = tokio::fs::File::create(path).await?;
    let copied = tokio::io::copy(&mut stdout.take(MAX_STDOUT_BYTES + 1), &mut file).await?;
    if copied > MAX_STDOUT_BYTES {
        return Err(io::Error::other("it printed over 1 GiB; put such rows in the store instead"));
    }
    file.sync_all().await
}

pub fn keep_outputs(temporary: &Path, job: &Path) -> io::Result<()> {
    for name in outputs::FILES {
        let file = match open_own(temporary, name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            opened => opened?,
        };
        let mut content = Vec::new();
        file.take(outputs::MAX_BYTES + 1).read_to_end(&mut content)?;
        if content.len() as u64 > outputs::MAX_BYTES {
            let most = outputs::MAX_BYTES >> 10;
            let fault =
                format!("it wrote over {most} KiB of outputs; hand on a file's path instead");
            return Err(io::Error::other(fault));
        }
        durable::write(&job.join(name), &content).map_err(io::Error::other)?;
    }
    Ok(())
}

/// The program owns both the folder and the file, and could link either to what it may not read.
fn open_own(folder: &Path, name: &str) -> io::Result<File> {
    let no_link = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let not_plain = || io::Error::other(format!("${} is not a plain file", outputs::VARIABLE));
    let opened = open(folder, no_link | OFlags::DIRECTORY, Mode::empty())
        .and_then(|folder| openat(folder, name, no_link, Mode::empty()));
    let file = match opened {
        Err(rustix::io::Errno::LOOP) => return Err(not_plain()),
        opened => File::from(opened?),
    };
    let found = file.metadata()?;
    if found.is_file() && found.nlink() == 1 { Ok(file) } else { Err(not_plain()) }
}
