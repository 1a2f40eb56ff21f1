//! Finds the format and the columns of the files at a path.

use std::sync::Arc;

use futures::{StreamExt, stream};
use howdah_common::{
    Context, Dataset, Error, FileStatus, Format, ImportOptions, Result, StorePath,
    signatures::ContentKind,
};
use tokio_util::sync::CancellationToken;

use super::{
    dataset_reader::DatasetReader,
    exact::Spelling,
    folders,
    input::InputFile,
    names::{check_declared, check_distinct, column_name, tidy_names},
    survey::{Survey, Surveyed},
    survey_cache::{Findings, SurveyKey},
};
use crate::{
    formats::{Opening, row_format},
    limits::check_width,
    storage::{BatchStream, CallerStore, FileSplit, StoredLayout, blocking, decoding},
    types::{ColumnList, from_declared},
};

/// Files whose layout is known.
pub struct OpenedDataset {
    /// Never `Auto`.
    pub format: Format,
    pub layout: StoredLayout,
    pub files: Vec<FileStatus>,
    pub notes: Vec<String>,
    /// Whether Hadoop's readers find the same bytes in the files, and the same columns in each.
    pub is_plain: bool,
    pub has_folder_columns: bool,
}

impl OpenedDataset {
    /// A result, or what lies at a store path.
    pub async fn open(files: &CallerStore, data: &Dataset) -> Result<Self> {
        let found = list(files, &data.path).await?;
        check_width(data.columns.len())?;
        let no_options = ImportOptions::default();
        let opening = match data.format {
            // As to Hive, a folder with nothing in it has no rows.
            Format::Auto if found.iter().all(|file| file.length == 0) => {
                let lines = Dataset { format: Format::Text, ..data.clone() };
                let findings = survey_on_thread(files, &found, &lines, &no_options).await?;
                return Ok(Self::new(findings, found));
            }
            Format::Auto => Opening::Surveyed,
            stated => row_format(stated).opening(&data.columns),
        };
        let findings = match opening {
            Opening::Surveyed => survey_once(files, &found, data).await?,
            Opening::AsLines => {
                let path = data.path.clone();
                let lines = Dataset { path, format: Format::Text, columns: Vec::new() };
                survey_on_thread(files, &found, &lines, &no_options).await?
            }
            Opening::AsDeclared { decoder, takes_folder_values } => {
                let root = takes_folder_values.then(|| data.path.clone());
                let reader = DatasetReader { decoder, root, spelling: Spelling::default() };
                as_declared(reader, &found, data)
            }
        };
        Ok(Self::new(findings, found))
    }

    /// Users' files. The dataset's columns need only be some of theirs.
    pub async fn import(
        files: &CallerStore,
        data: &Dataset,
        options: &ImportOptions,
    ) -> Result<Self> {
        let found = list(files, &data.path).await?;
        let findings = survey_on_thread(files, &found, data, options).await?;
        Ok(Self::new(findings, found))
    }

    fn new(findings: Findings, files: Vec<FileStatus>) -> Self {
        let Findings { format, layout, notes, is_plain, has_folder_columns } = findings;
        Self { format, layout, files, notes, is_plain, has_folder_columns }
    }

    /// Every row, in order.
    pub fn batches(&self, files: &CallerStore) -> BatchStream {
        Self::batches_as(&self.layout, &self.files, files)
    }

    pub fn batches_as(
        layout: &StoredLayout,
        found: &[FileStatus],
        files: &CallerStore,
    ) -> BatchStream {
        let reader = layout.reader(files, (0..layout.columns.len()).collect());
        let pieces: Vec<_> =
            found.iter().filter(|file| file.length > 0).cloned().map(FileSplit::whole).collect();
        stream::iter(pieces).flat_map(move |piece| reader.clone().read(piece)).boxed()
    }

    /// The columns under names that SQL can use bare.
    pub fn tidy_columns(&self) -> ColumnList {
        let types = self.layout.columns.iter().map(|(_, ty)| ty.storable());
        tidy_names(&self.layout.columns).into_iter().zip(types).collect()
    }
}

async fn list(files: &CallerStore, path: &StorePath) -> Result<Vec<FileStatus>> {
    let found = files.data_files(path).await?;
    if found.iter().all(|file| file.path != *path) {
        files.check_above(path).await?;
    }
    Ok(found)
}

fn as_declared(reader: DatasetReader, found: &[FileStatus], data: &Dataset) -> Findings {
    let root_length = data.path.as_str().len();
    Findings {
        format: data.format,
        layout: StoredLayout::of_dataset(Arc::new(reader), from_declared(&data.columns), None),
        notes: Vec::new(),
        is_plain: true,
        has_folder_columns: found
            .iter()
            .any(|file| file.path.as_str()[root_length..].contains('=')),
    }
}

/// With no options. Files that have not changed since the last time are not surveyed again.
async fn survey_once(
    files: &CallerStore,
    found: &[FileStatus],
    data: &Dataset,
) -> Result<Findings> {
    let key = SurveyKey::of(files, data, found).await;
    if let Some(findings) = key.as_ref().and_then(SurveyKey::find) {
        return Ok(findings);
    }
    let findings = survey_on_thread(files, found, data, &ImportOptions::default()).await?;
    if let Some(key) = key {
        key.keep(findings.clone());
    }
    Ok(findings)
}

async fn survey_on_thread(
    files: &CallerStore,
    found: &[FileStatus],
    data: &Dataset,
    options: &ImportOptions,
) -> Result<Findings> {
    let files = files.clone();
    let found = found.to_vec();
    let data = data.clone();
    let options = options.clone();
    blocking(move |abandoned| decoding(|| survey(&files, &found, &data, &options, abandoned))).await
}

fn survey(
    files: &CallerStore,
    found: &[FileStatus],
    data: &Dataset,
    options: &ImportOptions,
    abandoned: &CancellationToken,
) -> Result<Findings> {
    check_width(data.columns.len())?;
    let spelling = Spelling::stated_in(options)?;
    let mut inputs = Vec::new();
    for file in found.iter().take_while(|_| !abandoned.is_cancelled()) {
        inputs.extend(
            InputFile::all_in(files, file).context(|| format!("cannot read {}", file.path))?,
        );
    }
    let format = common_format(data, found, &inputs, options.encoding.as_deref())?;
    if inputs.is_empty() && format != Format::Text {
        let place = found.first().map_or(&data.path, |file| &file.path);
        return Err(
            Error::invalid(format!("{place} is empty")).hint("a file needs at least its header")
        );
    }
    let declared: ColumnList = from_declared(&data.columns)
        .into_iter()
        .map(|(name, ty)| (column_name(&name), ty))
        .collect();
    check_distinct(declared.iter().map(|(name, _)| name.as_str()))?;
    check_options_apply(format, &declared, options)?;
    let in_folders = folders::columns(&data.path, &inputs, &declared)?;
    let folder_keys: Vec<_> = in_folders.iter().map(|(key, _)| column_name(key)).collect();
    let mut survey = Survey {
        inputs: &inputs,
        declared: &declared,
        folder_keys: &folder_keys,
        options,
        spelling: &spelling,
        abandoned,
        notes: Vec::new(),
        has_widened: false,
    };
    let Surveyed { mut columns, decoder } = row_format(format).survey(&mut survey)?;
    survey.check_wanted()?;
    let Survey { notes, has_widened, .. } = survey;
    check_width(columns.len())?;
    let own_names: Vec<_> = columns.iter().map(|(name, _)| column_name(name)).collect();
    columns
        .extend(in_folders.into_iter().filter(|(key, _)| !own_names.contains(&column_name(key))));
    check_declared(&declared, &tidy_names(&columns))?;
    let is_plain = |input: &InputFile| {
        if format.is_binary() { input.is_as_stored() } else { input.is_same_to_hadoop() }
    };
    let zone = spelling.zone;
    let reader = DatasetReader { decoder, root: Some(data.path.clone()), spelling };
    Ok(Findings {
        format,
        layout: StoredLayout::of_dataset(Arc::new(reader), columns, zone),
        notes,
        is_plain: !has_widened && inputs.iter().all(is_plain),
        has_folder_columns: !folder_keys.is_empty(),
    })
}

/// A stated format overrides what suffixes say of text, but never what a file's bytes show.
fn common_format(
    data: &Dataset,
    found: &[FileStatus],
    inputs: &[InputFile],
    encoding: Option<&str>,
) -> Result<Format> {
    let mut first: Option<(&InputFile, Format)> = None;
    for input in inputs {
        // A cluster that packed a job's lines so can read them too. Any other reader refuses them.
        let is_for_cluster = data.format == Format::Text && input.has_cluster_codec();
        let own = if is_for_cluster { Ok(None) } else { input.format(encoding) };
        let own = own.context(|| format!("cannot read {}", input.name()))?;
        let own = match (own, data.format) {
            (own, Format::Auto) => own.unwrap_or(Format::Text),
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
            let earlier = earlier.name();
            let other = input.name();
            return Err(Error::invalid(format!("`{earlier}` and `{other}` are not of one format"))
                .hint("narrow `from` with a pattern such as data/*.csv, or give `format`"));
        }
    }
    let of_empty_file = |file: &FileStatus| match ContentKind::of(file.path.name(), &[]) {
        Some(ContentKind::Rows(format)) if data.format == Format::Auto => Some(format),
        _ => None,
    };
    let format = first.map(|(_, format)| format).or_else(|| found.iter().find_map(of_empty_file));
    Ok(format.or(Some(data.format).filter(|it| *it != Format::Auto)).unwrap_or(Format::Text))
}

/// An option that changed nothing would leave its user believing that it had.
fn check_options_apply(
    format: Format,
    declared: &ColumnList,
    options: &ImportOptions,
) -> Result<()> {
    if options.sheet.is_some() && !row_format(format).has_sheets() {
        return Err(
            Error::invalid(format!("the format {format} has no `sheet`")).hint("leave it out")
        );
    }
    let for_tables =
        ImportOptions { encoding: None, ..options.clone() } != ImportOptions::default();
    if format == Format::Text && (for_tables || !declared.is_empty()) {
        return Err(Error::invalid("plain text has no `columns`, and no option but `encoding`")
            .hint("say `format: csv` or `format: tsv`"));
    }
    Ok(())
}
