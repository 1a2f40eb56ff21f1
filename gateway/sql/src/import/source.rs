//! Finds the format and the columns of the files at a path.

use std::{fmt, ops::Range, sync::Arc};

use futures::{StreamExt, stream};
use howdah_common::{
    Context, Dataset, Error, FileStatus, Format as FormatName, ImportOptions, Result, StorePath,
    signatures::Content,
};
use tokio_util::sync::CancellationToken;

use super::{
    Input, Spelling, folders,
    names::{check_declared, check_distinct, column_name, tidy_names},
};
use crate::{
    formats::{self, Format, MapperLines, Survey},
    limits::check_width,
    storage::{Batches, Emit, FileFormat, Files, Layout, Piece, Reader, blocking, decoding},
    types::{Columns, from_declared},
};

/// Files whose layout is known.
pub struct Source {
    /// Never `Auto`.
    pub format: FormatName,
    pub layout: Layout,
    pub files: Vec<FileStatus>,
    pub notes: Vec<String>,
    /// Whether Hadoop's readers find the same bytes in the files, and the same columns in each.
    pub is_plain: bool,
    pub has_folder_columns: bool,
}

/// How to read the files at `root`.
pub struct Surveyed {
    format: Box<dyn Format>,
    /// `None` where folders' names hold no columns.
    root: Option<StorePath>,
    pub options: ImportOptions,
    pub spelling: Spelling,
}

impl Source {
    /// A result, or what lies at a store path.
    pub async fn open(files: &Files, data: &Dataset) -> Result<Self> {
        let found = list(files, &data.path).await?;
        check_width(data.columns.len())?;
        let columns = from_declared(&data.columns);
        let (format, root): (Box<dyn Format>, _) = match data.format {
            FormatName::Tsv if !columns.is_empty() => (Box::new(MapperLines), None),
            FormatName::Jsonl | FormatName::Parquet | FormatName::Orc if !columns.is_empty() => {
                (formats::named(data.format), Some(data.path.clone()))
            }
            FormatName::Text | FormatName::Tsv => {
                let lines =
                    Dataset { format: FormatName::Text, columns: Vec::new(), ..data.clone() };
                return Self::survey(files, found, lines, ImportOptions::default()).await;
            }
            // As to Hive, a folder with nothing in it has no rows.
            FormatName::Auto if found.iter().all(|file| file.length == 0) => {
                let lines = Dataset { format: FormatName::Text, ..data.clone() };
                return Self::survey(files, found, lines, ImportOptions::default()).await;
            }
            _ => return Self::survey(files, found, data.clone(), ImportOptions::default()).await,
        };
        let surveyed =
            Surveyed { format, root, options: Default::default(), spelling: Default::default() };
        Ok(Self {
            format: data.format,
            layout: Layout::new(FileFormat::Surveyed(Arc::new(surveyed)), columns),
            is_plain: true,
            has_folder_columns: found
                .iter()
                .any(|file| file.path.as_str()[data.path.as_str().len()..].contains('=')),
            files: found,
            notes: Vec::new(),
        })
    }

    /// Users' files. The dataset's columns need only be some of theirs.
    pub async fn import(files: &Files, data: &Dataset, options: &ImportOptions) -> Result<Self> {
        let found = list(files, &data.path).await?;
        Self::survey(files, found, data.clone(), options.clone()).await
    }

    async fn survey(
        files: &Files,
        found: Vec<FileStatus>,
        data: Dataset,
        options: ImportOptions,
    ) -> Result<Self> {
        let files = files.clone();
        blocking(move |abandoned| decoding(|| survey(&files, found, &data, options, abandoned)))
            .await
    }

    /// Every row, in order.
    pub fn batches(&self, files: &Files) -> Batches {
        Self::batches_as(&self.layout, &self.files, files)
    }

    pub fn batches_as(layout: &Layout, found: &[FileStatus], files: &Files) -> Batches {
        let reader = layout.reader(files, (0..layout.columns.len()).collect());
        let pieces: Vec<_> =
            found.iter().filter(|file| file.length > 0).cloned().map(Piece::whole).collect();
        stream::iter(pieces).flat_map(move |piece| reader.clone().read(piece)).boxed()
    }

    /// The columns under names that SQL can use bare.
    pub fn tidy_columns(&self) -> Columns {
        let types = self.layout.columns.iter().map(|(_, ty)| ty.storable());
        tidy_names(&self.layout.columns).into_iter().zip(types).collect()
    }
}

async fn list(files: &Files, path: &StorePath) -> Result<Vec<FileStatus>> {
    let found = files.data_files(path).await?;
    if found.iter().all(|file| file.path != *path) {
        files.check_above(path).await?;
    }
    Ok(found)
}

fn survey(
    files: &Files,
    found: Vec<FileStatus>,
    data: &Dataset,
    options: ImportOptions,
    abandoned: &CancellationToken,
) -> Result<Source> {
    check_width(data.columns.len())?;
    let spelling = Spelling::stated_in(&options)?;
    let mut inputs = Vec::new();
    for file in found.iter().take_while(|_| !abandoned.is_cancelled()) {
        inputs.extend(Input::all_in(files, file).context(|| format!("cannot read {}", file.path))?);
    }
    let name = common_format(data, &found, &inputs, options.encoding.as_deref())?;
    if inputs.is_empty() && name != FormatName::Text {
        let place = found.first().map_or(&data.path, |file| &file.path);
        return Err(
            Error::invalid(format!("{place} is empty")).hint("a file needs at least its header")
        );
    }
    let declared: Columns = from_declared(&data.columns)
        .into_iter()
        .map(|(name, ty)| (column_name(&name), ty))
        .collect();
    check_distinct(declared.iter().map(|(name, _)| name.as_str()))?;
    check_options_apply(name, &declared, &options)?;
    let in_folders = folders::columns(&data.path, &inputs, &declared)?;
    let folder_keys: Vec<_> = in_folders.iter().map(|(key, _)| column_name(key)).collect();
    let mut survey = Survey {
        inputs: &inputs,
        declared: &declared,
        folder_keys: &folder_keys,
        options: &options,
        spelling: &spelling,
        abandoned,
        notes: Vec::new(),
        has_widened: false,
    };
    let mut format = formats::named(name);
    let mut columns = format.survey(&mut survey)?;
    survey.check_wanted()?;
    let Survey { notes, has_widened, .. } = survey;
    check_width(columns.len())?;
    let own_names: Vec<_> = columns.iter().map(|(name, _)| column_name(name)).collect();
    columns
        .extend(in_folders.into_iter().filter(|(key, _)| !own_names.contains(&column_name(key))));
    check_declared(&declared, &tidy_names(&columns))?;
    let is_plain = |input: &Input| {
        if name.is_binary() { input.is_as_stored() } else { input.is_same_to_hadoop() }
    };
    let zone = spelling.zone;
    let surveyed = Surveyed { format, root: Some(data.path.clone()), options, spelling };
    Ok(Source {
        format: name,
        layout: Layout { zone, ..Layout::new(FileFormat::Surveyed(Arc::new(surveyed)), columns) },
        files: found,
        notes,
        is_plain: !has_widened && inputs.iter().all(is_plain),
        has_folder_columns: !folder_keys.is_empty(),
    })
}

/// A stated format overrides what suffixes say of text, but never what a file's bytes show.
fn common_format(
    data: &Dataset,
    found: &[FileStatus],
    inputs: &[Input],
    encoding: Option<&str>,
) -> Result<FormatName> {
    let mut first: Option<(&Input, FormatName)> = None;
    for input in inputs {
        // A cluster that packed a job's lines so can read them too. Any other reader refuses them.
        let is_for_cluster = data.format == FormatName::Text && input.has_cluster_codec();
        let own = if is_for_cluster { Ok(None) } else { input.format(encoding) };
        let own = own.context(|| format!("cannot read {}", input.name()))?;
        let own = match (own, data.format) {
            (own, FormatName::Auto) => own.unwrap_or(FormatName::Text),
            (Some(own), stated) if own.is_binary() && own != stated => {
                return Err(Error::invalid(format!(
                    "{} is in the format {own}, and not {stated}",
                    input.name()
                ))
                .hint("leave `format` out, or correct it"));
            }
            (_, stated) => stated,
        };
        let (earlier, format) = *first.get_or_insert((input, own));
        if format != own {
            let (earlier, other) = (earlier.name(), input.name());
            return Err(Error::invalid(format!("`{earlier}` and `{other}` are not of one format"))
                .hint("narrow `from` with a pattern such as data/*.csv, or give `format`"));
        }
    }
    let of_empty_file = |file: &FileStatus| match Content::of(file.path.name(), &[]) {
        Some(Content::Rows(format)) if data.format == FormatName::Auto => Some(format),
        _ => None,
    };
    let format = first.map(|(_, format)| format).or_else(|| found.iter().find_map(of_empty_file));
    Ok(format
        .or(Some(data.format).filter(|it| *it != FormatName::Auto))
        .unwrap_or(FormatName::Text))
}

/// An option that changed nothing would leave its user believing that it had.
fn check_options_apply(
    format: FormatName,
    declared: &Columns,
    options: &ImportOptions,
) -> Result<()> {
    if options.sheet.is_some() && format != FormatName::Xlsx {
        return Err(
            Error::invalid(format!("the format {format} has no `sheet`")).hint("leave it out")
        );
    }
    let for_tables =
        ImportOptions { encoding: None, ..options.clone() } != ImportOptions::default();
    if format == FormatName::Text && (for_tables || !declared.is_empty()) {
        return Err(Error::invalid("plain text has no `columns`, and no option but `encoding`")
            .hint("say `format: csv` or `format: tsv`"));
    }
    Ok(())
}

impl Surveyed {
    pub fn splits(&self) -> bool {
        self.format.splits()
    }

    /// Blocks.
    pub fn read(
        &self,
        reader: &Reader,
        file: &FileStatus,
        range: &Range<u64>,
        emit: Emit,
    ) -> Result<()> {
        for input in Input::all_in(reader.files(), file)? {
            // What is packed can only be read from its start, so its first piece stands for all.
            let range = match input.is_as_stored() {
                true => range.clone(),
                false if range.start == 0 => 0..u64::MAX,
                false => continue,
            };
            let levels =
                self.root.as_ref().map(|root| folders::levels(root, &input)).transpose()?;
            let levels = levels.unwrap_or_default();
            let mut emit = |rows| emit(folders::fill(rows, &levels, reader, &self.spelling)?);
            self.format
                .read(reader, &input, &range, &mut emit)
                .map_err(|error| input.member_path().into_iter().fold(error, Error::context))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Surveyed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Surveyed({:?})", self.root)
    }
}

impl PartialEq for Surveyed {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
