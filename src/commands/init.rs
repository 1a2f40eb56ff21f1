//! `init`: writes out the example pipeline.

use std::{fs, path::PathBuf, process::ExitCode};

use clap::Args;
use howdah_common::{Context, Error, Kind, Result};
use howdah_scheduler::{Bundle, FileContent};

macro_rules! example {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../../examples/top-words/", $path)))),*]
    };
}

/// The example's files, by their paths below its folder.
const EXAMPLE: [(&str, &str); 5] = example!(
    "pipeline.yaml",
    "map.awk",
    "sum.awk",
    "books/the-crossing.txt",
    "books/the-lighthouse.txt"
);

/// The example as the console stores it.
pub fn example_bundle() -> Bundle {
    let [(_, source), files @ ..] = EXAMPLE;
    let files = files.map(|(path, text)| (path.into(), FileContent(text.into())));
    Bundle { source: source.into(), origin: None, files: files.into() }
}

#[derive(Args)]
pub struct InitCommand {
    /// The folder to write it to
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
}

impl InitCommand {
    pub fn run(self) -> Result<ExitCode> {
        let files = EXAMPLE.map(|(path, text)| (self.folder.join(path), text));
        let would_lose = |(path, text): &&(PathBuf, &str)| {
            path.symlink_metadata().is_ok()
                && !fs::read(path).is_ok_and(|old| old == text.as_bytes())
        };
        if let Some((path, _)) = files.iter().find(would_lose) {
            return Err(Error::new(
                Kind::AlreadyExists,
                format!("{} already exists", path.display()),
            )
            .hint("name a new folder, as in `howdah init demo`"));
        }
        for (path, text) in &files {
            let write = || {
                fs::create_dir_all(path.parent().unwrap_or(path))
                    .and_then(|()| fs::write(path, text))
            };
            write().context(|| format!("cannot write {}", path.display()))?;
        }
        let file = files[0].0.to_string_lossy();
        let file = shlex::try_quote(&file).map_err(Error::internal)?;
        errln!("Wrote the example pipeline. Run it with:\n  howdah run {file}");
        Ok(ExitCode::SUCCESS)
    }
}
