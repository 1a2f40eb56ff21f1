//! A streaming job's options, checked and given their meaning.

use std::time::Duration;

use howdah_common::{Error, Kind, Result, StreamingJob};

use super::{
    java::{self, built_in, is_class_name},
    properties::JobProperties,
};
use crate::{
    codec::FileCodec,
    keys::{KeyFields, KeyOrder, Partitioner},
    lines::KeyCut,
    needs_java::needs_java,
};

const MAX_REDUCERS: u32 = 100_000;
const MAX_COUNTERS: usize = 10_000;

#[derive(Clone, Debug)]
pub struct StreamingConfig {
    pub mapper: StreamingProgram,
    pub combiner: Option<StreamingProgram>,
    pub reducer: Reducer,
    /// 0 for a map-only job.
    pub reducers: u32,
    pub partitioner: Partitioner,
    pub order: KeyOrder,
    pub map_cut: KeyCut,
    pub reduce_cut: KeyCut,
    pub reduce_input_separator: Vec<u8>,
    pub input: InputOptions,
    pub output: OutputOptions,
    pub rules: TaskRules,
    pub properties: JobProperties,
}

#[derive(Clone, Debug)]
pub struct StreamingProgram {
    /// `mapper`, `combiner` or `reducer`.
    pub role: &'static str,
    pub command: String,
    pub name: String,
    pub args: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Reducer {
    Identity,
    Aggregate,
    Program(StreamingProgram),
}

#[derive(Clone, Debug)]
pub struct InputOptions {
    pub wanted_maps: u64,
    pub min_split_bytes: u64,
    pub recursive: bool,
    pub skip_folders: bool,
}

#[derive(Clone, Debug)]
pub struct OutputOptions {
    pub separator: Vec<u8>,
    pub codec: Option<FileCodec>,
    /// A task with no output leaves no file.
    pub lazy: bool,
    pub mark_success: bool,
}

#[derive(Clone, Debug)]
pub struct TaskRules {
    pub map_attempts: u32,
    pub reduce_attempts: u32,
    pub timeout: Option<Duration>,
    pub exit_status_counts: bool,
    /// A program that has written this many lines may leave its input unread.
    pub lines_to_stop_early: u64,
    pub sort_bytes: Option<usize>,
    pub reporter_prefix: String,
    pub max_counters: usize,
}

impl StreamingConfig {
    pub fn new(job: &StreamingJob) -> Result<Self> {
        let properties = JobProperties::new(&job.properties);
        java::refuse_cluster_options(job, &properties)?;
        if job.inputs.is_empty() && job.tables.is_empty() {
            return Err(Error::invalid("the job has no input").hint("give `-input PATH`"));
        }
        let mapper = job.mapper.as_deref().ok_or_else(|| {
            Error::invalid("the job has no mapper").hint("`-mapper cat` passes lines on unchanged")
        })?;
        let (reducer, reducers) = reducer(job, &properties)?;
        let aggregate = matches!(reducer, Reducer::Aggregate);
        let combiner =
            job.combiner.as_deref().filter(|command| !aggregate && !is_identity(command));
        let cut = |stage: &str| {
            let fields = properties.number(&format!("stream.num.{stage}.output.key.fields"))?;
            let separator =
                properties.separator(&format!("stream.{stage}.output.field.separator"))?;
            Result::<_>::Ok(KeyCut { separator, fields: fields.unwrap_or(1) })
        };
        Ok(Self {
            mapper: StreamingProgram::new("mapper", mapper, job)?,
            combiner: combiner
                .map(|command| StreamingProgram::new("combiner", command, job))
                .transpose()?,
            reducer,
            reducers,
            partitioner: partitioner(job, &properties)?,
            order: KeyOrder { fields: comparator(&properties)?, aggregate },
            map_cut: cut("map")?,
            reduce_cut: cut("reduce")?,
            reduce_input_separator: properties.joiner("stream.reduce.input.field.separator"),
            input: InputOptions::new(&properties)?,
            output: OutputOptions::new(job, &properties)?,
            rules: TaskRules::new(&properties)?,
            properties,
        })
    }
}

fn is_identity(command: &str) -> bool {
    command.contains('.') && built_in(command) == Some("IdentityReducer")
}

fn reducer(job: &StreamingJob, properties: &JobProperties) -> Result<(Reducer, u32)> {
    let count = properties.number("mapreduce.job.reduces")?.unwrap_or(1);
    if count > MAX_REDUCERS {
        let message = format!("the job asks for {count} reducers, and the most is {MAX_REDUCERS}");
        return Err(Error::new(Kind::LimitExceeded, message));
    }
    Ok(match job.reducer.as_deref() {
        Some("NONE") => (Reducer::Identity, 0),
        Some(command) if count == 0 || is_identity(command) => (Reducer::Identity, count),
        Some(command) if command.eq_ignore_ascii_case("aggregate") => (Reducer::Aggregate, count),
        Some(command) => (Reducer::Program(StreamingProgram::new("reducer", command, job)?), count),
        None => (Reducer::Identity, count),
    })
}

fn partitioner(job: &StreamingJob, properties: &JobProperties) -> Result<Partitioner> {
    let Some(class) = job.partitioner.as_deref().or(properties.text("mapred.partitioner.class"))
    else {
        return Ok(Partitioner::Hash);
    };
    match built_in(class) {
        Some("HashPartitioner") => Ok(Partitioner::Hash),
        Some("KeyFieldBasedPartitioner") => {
            const OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
            let options = match properties.number::<u32>("num.key.fields.for.partition")? {
                Some(0) => String::new(),
                Some(fields) => format!("-k1,{fields}"),
                None => properties.text(OPTIONS).unwrap_or_default().to_owned(),
            };
            Ok(Partitioner::KeyField(key_fields(OPTIONS, &options, properties)?))
        }
        _ => Err(needs_java(format!("`-partitioner {class}`"))),
    }
}

fn comparator(properties: &JobProperties) -> Result<Option<KeyFields>> {
    const CLASS: &str = "mapreduce.job.output.key.comparator.class";
    const OPTIONS: &str = "mapreduce.partition.keycomparator.options";
    let Some(class) = properties.text(CLASS) else { return Ok(None) };
    match built_in(class) {
        Some("KeyFieldBasedComparator") => {
            key_fields(OPTIONS, properties.text(OPTIONS).unwrap_or_default(), properties)
        }
        Some("Text$Comparator") => Ok(None),
        _ => Err(needs_java(format!("`-D {CLASS}={class}`"))),
    }
}

fn key_fields(name: &str, options: &str, properties: &JobProperties) -> Result<Option<KeyFields>> {
    let separator = properties.separator("mapreduce.map.output.key.field.separator")?;
    KeyFields::parse(options, &separator)
        .map_err(|reason| Error::invalid(format!("in `{name}`, {reason}")))
}

impl StreamingProgram {
    fn new(role: &'static str, command: &str, job: &StreamingJob) -> Result<Self> {
        if is_class_name(command) && !job.files.iter().any(|file| file.name == command) {
            return Err(needs_java(format!("`-{role} {command}`")));
        }
        let mut words = split_command(command).into_iter();
        let name = words.next().ok_or_else(|| Error::invalid(format!("the {role} is empty")))?;
        Ok(Self { role, command: command.to_owned(), name, args: words.collect() })
    }
}

/// Splits as Hadoop does: at spaces and at quotes, with no escapes, and dropping empty words.
fn split_command(command: &str) -> Vec<String> {
    let mut open_quote = None;
    let ends_word = |c: char| match open_quote {
        Some(quote) if c == quote => {
            open_quote = None;
            true
        }
        Some(_) => false,
        None if c == '\'' || c == '"' => {
            open_quote = Some(c);
            true
        }
        None => c == ' ',
    };
    command.split(ends_word).filter(|word| !word.is_empty()).map(String::from).collect()
}

impl InputOptions {
    fn new(properties: &JobProperties) -> Result<Self> {
        let name = |rest: &str| format!("mapreduce.input.fileinputformat.{rest}");
        Ok(Self {
            wanted_maps: properties.number("mapreduce.job.maps")?.unwrap_or(2),
            min_split_bytes: properties.number(&name("split.minsize"))?.unwrap_or(1),
            recursive: properties.flag(&name("input.dir.recursive"), false)?,
            skip_folders: properties.flag(&name("input.dir.nonrecursive.ignore.subdirs"), false)?,
        })
    }
}

impl OutputOptions {
    fn new(job: &StreamingJob, properties: &JobProperties) -> Result<Self> {
        const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
        let codec = if properties.flag("mapreduce.output.fileoutputformat.compress", false)? {
            let class = properties.text(CODEC).unwrap_or("DefaultCodec");
            let codec = built_in(class).and_then(FileCodec::of_class);
            Some(codec.ok_or_else(|| needs_java(format!("`-D {CODEC}={class}`")))?)
        } else {
            None
        };
        let lazy = job.output_format.as_deref().and_then(built_in) == Some("LazyOutputFormat");
        if let Some(class) = properties.text("mapreduce.output.lazyoutputformat.outputformat")
            && built_in(class) != Some("TextOutputFormat")
        {
            return Err(needs_java(format!("`-outputformat {class}`")));
        }
        Ok(Self {
            separator: properties.joiner("mapreduce.output.textoutputformat.separator"),
            codec,
            lazy,
            mark_success: properties
                .flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?,
        })
    }
}

impl TaskRules {
    fn new(properties: &JobProperties) -> Result<Self> {
        let timeout_ms = properties.number("mapreduce.task.timeout")?.unwrap_or(600_000);
        let sort_mib: Option<usize> = properties.number("mapreduce.task.io.sort.mb")?;
        let early = properties.number("stream.minRecWrittenToEnableSkip_")?;
        let prefix = properties.text("stream.stderr.reporter.prefix").unwrap_or("reporter:");
        Ok(Self {
            map_attempts: properties.number("mapreduce.map.maxattempts")?.unwrap_or(4),
            reduce_attempts: properties.number("mapreduce.reduce.maxattempts")?.unwrap_or(4),
            timeout: (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms)),
            exit_status_counts: properties.flag("stream.non.zero.exit.is.failure", true)?,
            lines_to_stop_early: early.unwrap_or(u64::MAX),
            sort_bytes: sort_mib.map(|mib| mib.max(1).saturating_mul(1 << 20)),
            reporter_prefix: prefix.to_owned(),
            max_counters: properties
                .number("mapreduce.job.counters.max")?
                .unwrap_or(120)
                .min(MAX_COUNTERS),
        })
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::{FileSource, JobFile};

    use super::*;

    fn config(change: impl FnOnce(&mut StreamingJob)) -> Result<StreamingConfig> {
        let mut job = StreamingJob {
            inputs: vec!["/in".into()],
            mapper: Some("cat".into()),
            ..StreamingJob::default()
        };
        change(&mut job);
        StreamingConfig::new(&job)
    }

    fn with_property(name: &str, value: &str) -> Result<StreamingConfig> {
        config(|job| job.properties = [(name.into(), value.into())].into())
    }

    #[test]
    fn commands_split_as_in_hadoop() {
        assert_eq!(
            split_command(r#"awk  '{ print "a b" }' x"#),
            ["awk", r#"{ print "a b" }"#, "x"]
        );
        assert_eq!(split_command(r#"cut -d"'" '' a\ b"#), ["cut", "-d", "'", "a\\", "b"]);
    }

    #[test]
    fn old_property_names_work() {
        assert_eq!(with_property("mapred.reduce.tasks", " 7 ").unwrap().reducers, 7);
    }

    #[test]
    fn what_needs_java_is_refused_by_name() {
        let jar = JobFile { name: "x.jar".into(), source: FileSource::Inline(vec![]) };
        let class = || Some("com.example.Mine".to_owned());
        for (refused, named) in [
            (config(|job| job.mapper = class()), "-mapper com.example.Mine"),
            (config(|job| job.reducer = class()), "-reducer com.example.Mine"),
            (config(|job| job.combiner = class()), "-combiner com.example.Mine"),
            (config(|job| job.partitioner = class()), "-partitioner com.example.Mine"),
            (config(|job| job.input_format = class()), "-inputformat com.example.Mine"),
            (config(|job| job.output_format = class()), "-outputformat com.example.Mine"),
            (config(|job| job.libjars = vec![jar]), "-libjars x.jar"),
            (with_property("stream.map.input", "typedbytes"), "-io typedbytes"),
            (with_property("mapred.output.key.comparator.class", "a.B"), "comparator.class=a.B"),
            (with_property("textinputformat.record.delimiter", "\n\n"), r"delimiter=\n\n"),
        ] {
            let error = refused.unwrap_err();
            assert_eq!(error.kind, Kind::Unsupported);
            assert!(error.message.contains(named), "{error}");
            assert!(error.hint.unwrap().contains("cluster engine"));
        }
    }

    #[test]
    fn scripts_are_not_taken_for_classes() {
        for script in ["map.py", "my.word.count.R", "python3.11 Map.PY", "./a.b.Map"] {
            assert_eq!(
                config(|job| job.mapper = Some(script.into())).unwrap().mapper.command,
                script
            );
        }
    }

    #[test]
    fn bad_values_name_their_property() {
        for (name, value) in [
            ("mapreduce.job.reduces", "-1"),
            ("mapreduce.output.fileoutputformat.compress", "yes"),
            ("stream.map.output.field.separator", ""),
        ] {
            assert!(with_property(name, value).unwrap_err().message.contains(name));
        }
        let too_many = with_property("mapreduce.job.reduces", "100001").unwrap_err();
        assert_eq!(too_many.kind, Kind::LimitExceeded);
    }
}
