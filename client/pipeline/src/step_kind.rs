//! What a kind of step answers for.
//!
//! Invariant: nothing outside its own file can tell one [`JobStep`] from another.

use std::{
    any::Any,
    collections::BTreeMap,
    fmt::Debug,
    ops::{Deref, DerefMut},
};

use howdah_common::{Dataset, JobFile, Result, StorePath, Work};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Field, FileEntry, FileList, KeyProblem, Literal, Scope};

/// The keys of one kind of step.
pub trait StepKind: Any + Debug + Send + Sync {
    fn about() -> KindFacts
    where
        Self: Sized;

    /// Every value that may hold a template. Checking, ordering and rendering all start here.
    fn fields(&mut self) -> Vec<Field<'_>>;

    /// Asked twice: as written, and again with the templates filled in.
    fn problems(&self) -> Vec<KeyProblem>;

    fn task(&self) -> Task<'_>;

    /// For a kind whose keys decide it, in place of [`KindFacts::leaves_result`].
    fn result_by_keys(&self) -> Option<bool> {
        None
    }

    /// The names of its result's columns, and maybe more, where the file alone tells them.
    fn column_names(&self) -> Option<Vec<String>> {
        None
    }

    fn output_names(&self) -> OutputNames {
        OutputNames::None
    }

    fn has_counters(&self) -> bool {
        false
    }

    /// Gives up the `output` and `env` that were written inside the kind, and not beside it.
    fn take_step_keys(&mut self) -> InnerStepKeys {
        InnerStepKeys::default()
    }

    /// The local file, under the key `file`, whose text is part of the step.
    fn script_file(&self) -> Option<&str> {
        None
    }

    /// Takes the text of [`Self::script_file`] from `read`.
    fn load_script(&mut self, _read: &dyn Fn(&str) -> Result<String>) -> Result<(), KeyProblem> {
        Ok(())
    }

    /// Does what is left of rendering, once the fields are filled in.
    fn finish_rendering(&mut self, _scope: &Scope) -> Result<(), KeyProblem> {
        Ok(())
    }
}

/// What holds for every step of a kind. The console reads it from the JSON Schema.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct KindFacts {
    /// What it does, in a few words.
    pub summary: &'static str,
    /// Whether later steps can read its rows, and `output` can get them.
    pub leaves_result: bool,
    /// The key that names an earlier step's result, which the console fills in for a new step.
    pub data_key: Option<&'static str>,
}

/// What a step's program may write to `$HOWDAH_OUTPUTS`.
pub enum OutputNames {
    None,
    Any,
    /// These are seen, but a program that it runs could write others.
    Seen(Vec<String>),
    Only(Vec<String>),
}

#[derive(Default)]
pub struct InnerStepKeys {
    pub output: Option<String>,
    pub env: IndexMap<String, Literal>,
}

/// How the scheduler runs a step. Most kinds are a job. The others are work that it does itself,
/// with the keys that [`AnyStepKind::keys`] gives.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    Job(&'a dyn JobStep),
    Upload,
    Fs,
    Wait,
    Verify,
    Publish,
    Call,
    Notify,
}

/// A step that is one job of the gateway. The scheduler gathers what it reads, and runs it once.
pub trait JobStep: Sync {
    /// Whether it runs users' programs. Only those get [`JobInputs::env`], which holds every
    /// parameter, so any parameter's change makes them run again.
    fn runs_programs(&self) -> bool;

    /// Whether its program may, on purpose, change files of the store that no key names. Say
    /// `false` if in doubt: after such a step, a `publish` no longer insists that an earlier step's
    /// `output` is still this run's copy.
    fn may_change_any_file(&self) -> bool;

    /// The job as far as it is known before a run, for the gateway to say which roles it takes.
    fn outline(&self) -> Work;

    fn work(&self, inputs: JobInputs) -> Result<Work>;

    /// Names the job in the attempt's journal, so it must never change.
    fn label(&self) -> &'static str {
        "job"
    }

    /// The entries that become [`JobInputs::files`].
    fn files(&self) -> Vec<FileList<'_>> {
        Vec::new()
    }

    /// The steps' names and store patterns that become [`JobInputs::data`].
    fn data(&self) -> &[String] {
        &[]
    }

    /// The script whose tables become [`JobInputs::tables`].
    fn script(&self) -> Option<Script<'_>> {
        None
    }

    /// What runs as it is written, so that a template in it is a mistake.
    fn commands(&self) -> Vec<ProgramCommand<'_>> {
        Vec::new()
    }

    /// For a job that reports no result itself: how to read what it may have left at `output`.
    fn unreported_result(&self, _output: &StorePath) -> Result<Option<Dataset>> {
        Ok(None)
    }

    /// Refuses such a result, by the name of one of its files, if a later step would misread it.
    fn check_readable(&self, _file_name: &str) -> Result<()> {
        Ok(())
    }
}

/// HiveQL, with the values of its `${hivevar:NAME}`.
pub struct Script<'a> {
    pub text: &'a str,
    pub variables: &'a IndexMap<String, Literal>,
}

pub struct ProgramCommand<'a> {
    /// Below the kind.
    pub key: &'static str,
    pub text: &'a str,
    pub is_for_a_shell: bool,
}

/// What one attempt of a [`JobStep`] is given.
#[derive(Debug)]
pub struct JobInputs {
    /// The attempt's own folder, which does not exist yet.
    pub output: StorePath,
    pub env: BTreeMap<String, String>,
    pub files: Vec<BroughtFile>,
    pub data: Vec<InputData>,
    /// The earlier results that the script reads, by their names in it.
    pub tables: BTreeMap<String, Dataset>,
}

#[derive(Debug)]
pub struct BroughtFile {
    /// As in [`FileList::key`].
    pub key: &'static str,
    pub file: JobFile,
}

#[derive(Debug)]
pub enum InputData {
    Pattern(String),
    Result(Dataset),
}

impl JobInputs {
    pub fn files_under(&self, key: &str) -> Vec<JobFile> {
        let listed = self.files.iter().filter(|brought| brought.key == key);
        listed.map(|brought| brought.file.clone()).collect()
    }
}

/// The keys of a step's kind, whichever it is.
#[derive(Debug)]
pub struct AnyStepKind {
    name: &'static str,
    about: KindFacts,
    keys: Box<dyn Erased>,
}

/// What derives give each kind, in a form that works through `dyn`.
trait Erased: StepKind {
    fn boxed_clone(&self) -> Box<dyn Erased>;
    fn to_json(&self) -> Value;
}

impl<K: StepKind + Clone + Serialize> Erased for K {
    fn boxed_clone(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }

    fn to_json(&self) -> Value {
        json!(self)
    }
}

impl AnyStepKind {
    pub(crate) fn new<K: StepKind + Clone + Serialize>(name: &'static str, keys: K) -> Self {
        Self { name, about: K::about(), keys: Box::new(keys) }
    }

    /// Its key in a step, such as `sql`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn leaves_result(&self) -> bool {
        self.result_by_keys().unwrap_or(self.about.leaves_result)
    }

    /// Its keys, if it is a `K`.
    pub fn keys<K: StepKind>(&self) -> Option<&K> {
        (&*self.keys as &dyn Any).downcast_ref()
    }

    pub(crate) fn keys_mut<K: StepKind>(&mut self) -> Option<&mut K> {
        (&mut *self.keys as &mut dyn Any).downcast_mut()
    }

    pub fn job(&self) -> Option<&dyn JobStep> {
        match self.task() {
            Task::Job(job) => Some(job),
            Task::Upload
            | Task::Fs
            | Task::Wait
            | Task::Verify
            | Task::Publish
            | Task::Call
            | Task::Notify => None,
        }
    }

    pub fn runs_programs(&self) -> bool {
        self.job().is_some_and(JobStep::runs_programs)
    }

    pub fn script(&self) -> Option<Script<'_>> {
        self.job()?.script()
    }

    /// Every file that the step names, by its key below the kind.
    pub fn files(&self) -> Vec<(String, FileEntry<'_>)> {
        let mut files = Vec::new();
        for list in self.job().map(JobStep::files).unwrap_or_default() {
            let entries = list.parsed().enumerate();
            files.extend(entries.map(|(at, entry)| (format!("{}.{at}", list.key), entry)));
        }
        files.extend(self.script_file().map(|file| ("file.0".into(), FileEntry::parse(file))));
        files
    }

    pub(crate) fn keys_as_json(&self) -> Value {
        self.keys.to_json()
    }
}

impl Clone for AnyStepKind {
    fn clone(&self) -> Self {
        Self { name: self.name, about: self.about, keys: self.keys.boxed_clone() }
    }
}

impl Deref for AnyStepKind {
    type Target = dyn StepKind;

    fn deref(&self) -> &Self::Target {
        &*self.keys
    }
}

impl DerefMut for AnyStepKind {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.keys
    }
}

/// As `{ NAME: KEYS }`. Stored fingerprints are digests of this.
impl Serialize for AnyStepKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.name, self.keys_as_json())])
    }
}
