//! What a job asks for.

use std::collections::BTreeMap;

use howdah_common::{
    Dataset, Error, FileSource, ImportJob, ImportOptions, JarJob, JobFile, JobSpec, Result,
    ShellJob, SparkJob, SparkProgram, SqlJob, StreamingJob, Work,
};

use super::values::{all, try_all, try_some, unsigned};
use crate::idl;

impl From<JobSpec> for idl::JobSpec {
    fn from(job: JobSpec) -> Self {
        let timeout_ms = job.timeout_ms.map(|millis| millis.try_into().unwrap_or(i64::MAX));
        Self { name: job.name, work: job.work.into(), engine: Some(job.engine.into()), timeout_ms }
    }
}

impl TryFrom<idl::JobSpec> for JobSpec {
    type Error = Error;

    fn try_from(job: idl::JobSpec) -> Result<Self> {
        Ok(Self {
            name: job.name,
            engine: try_some(job.engine)?.unwrap_or_default(),
            timeout_ms: job.timeout_ms.map(|millis| unsigned(millis, "timeout_ms")).transpose()?,
            work: job.work.try_into()?,
        })
    }
}

impl From<Work> for idl::Work {
    /// Compiles only when every kind has its conversion below.
    fn from(work: Work) -> Self {
        work.convert()
    }
}

impl From<StreamingJob> for idl::Work {
    fn from(job: StreamingJob) -> Self {
        Self::Streaming(idl::StreamingJob {
            inputs: Some(job.inputs),
            tables: Some(all(job.tables)),
            output: job.output.map(Into::into),
            columns: Some(all(job.columns)),
            mapper: job.mapper,
            reducer: job.reducer,
            combiner: job.combiner,
            partitioner: job.partitioner,
            input_format: job.input_format,
            output_format: job.output_format,
            properties: Some(job.properties),
            env: Some(job.env),
            files: Some(all(job.files)),
            archives: Some(all(job.archives)),
            libjars: Some(all(job.libjars)),
        })
    }
}

impl From<JarJob> for idl::Work {
    fn from(job: JarJob) -> Self {
        Self::Jar(idl::JarJob::new(
            job.jar.into(),
            job.main_class,
            job.args,
            job.properties,
            job.env,
            all(job.files),
            all(job.archives),
            all(job.libjars),
            job.result.map(idl::Dataset::from),
        ))
    }
}

impl From<SqlJob> for idl::Work {
    fn from(job: SqlJob) -> Self {
        Self::Sql(idl::SqlJob {
            script: job.script,
            tables: Some(sent_tables(job.tables)),
            variables: Some(job.variables),
            output: job.output.map(Into::into),
        })
    }
}

impl From<ShellJob> for idl::Work {
    fn from(job: ShellJob) -> Self {
        Self::Shell(idl::ShellJob {
            script: job.script,
            env: Some(job.env),
            files: Some(all(job.files)),
            columns: Some(all(job.columns)),
            output: job.output.map(Into::into),
        })
    }
}

impl From<SparkJob> for idl::Work {
    fn from(job: SparkJob) -> Self {
        let shared = idl::SparkJob {
            conf: Some(job.conf),
            env: Some(job.env),
            jars: Some(all(job.jars)),
            py_files: Some(all(job.py_files)),
            files: Some(all(job.files)),
            archives: Some(all(job.archives)),
            deploy_mode: Some(job.deploy_mode.into()),
            ..Default::default()
        };
        Self::Spark(match job.program {
            SparkProgram::App { file, main_class, args } => idl::SparkJob {
                app: Some(file.into()),
                main_class,
                arguments: Some(args),
                ..shared
            },
            SparkProgram::Sql { script, tables, output } => idl::SparkJob {
                sql: Some(script),
                tables: Some(sent_tables(tables)),
                output: output.map(Into::into),
                ..shared
            },
        })
    }
}

impl TryFrom<idl::SparkJob> for SparkJob {
    type Error = Error;

    fn try_from(job: idl::SparkJob) -> Result<Self> {
        let args = job.arguments.unwrap_or_default();
        let tables = received_tables(job.tables)?;
        let program = match (job.app, job.sql) {
            (Some(app), None) if tables.is_empty() && job.output.is_none() => {
                SparkProgram::App { file: app.try_into()?, main_class: job.main_class, args }
            }
            (None, Some(script)) if args.is_empty() && job.main_class.is_none() => {
                SparkProgram::Sql { script, tables, output: try_some(job.output)? }
            }
            _ => {
                return Err(Error::invalid("a Spark job needs either `app` or `sql`").hint(
                    "`main_class` and `arguments` go with `app`; `tables` and `output` with `sql`",
                ));
            }
        };
        Ok(Self {
            program,
            conf: job.conf.unwrap_or_default(),
            env: job.env.unwrap_or_default(),
            jars: try_all(job.jars)?,
            py_files: try_all(job.py_files)?,
            files: try_all(job.files)?,
            archives: try_all(job.archives)?,
            deploy_mode: try_some(job.deploy_mode)?.unwrap_or_default(),
        })
    }
}

fn sent_tables(tables: BTreeMap<String, Dataset>) -> BTreeMap<String, idl::Dataset> {
    tables.into_iter().map(|(name, data)| (name, data.into())).collect()
}

fn received_tables(
    tables: Option<BTreeMap<String, idl::Dataset>>,
) -> Result<BTreeMap<String, Dataset>> {
    tables.into_iter().flatten().map(|(name, data)| Ok((name, data.try_into()?))).collect()
}

impl From<ImportJob> for idl::Work {
    fn from(job: ImportJob) -> Self {
        Self::ImportFiles(idl::ImportJob {
            source: job.source.into(),
            format: job.format.into(),
            columns: Some(all(job.columns)),
            output: job.output.map(Into::into),
            delimiter: job.options.delimiter,
            header: job.options.header,
            skip_lines: job.options.skip_lines.map(u32::cast_signed),
            nulls: job.options.nulls,
            date_format: job.options.date_format,
            decimal: job.options.decimal,
            encoding: job.options.encoding,
            quote: job.options.quote,
            escape: job.options.escape,
            blank_rows: job.options.blank_rows.map(Into::into),
            sheet: job.options.sheet,
            timezone: job.options.timezone,
        })
    }
}

impl TryFrom<idl::Work> for Work {
    type Error = Error;

    fn try_from(work: idl::Work) -> Result<Self> {
        Ok(match work {
            idl::Work::Streaming(job) => Self::Streaming(StreamingJob {
                inputs: job.inputs.unwrap_or_default(),
                tables: try_all(job.tables)?,
                mapper: job.mapper,
                reducer: job.reducer,
                combiner: job.combiner,
                output: try_some(job.output)?,
                columns: try_all(job.columns)?,
                partitioner: job.partitioner,
                input_format: job.input_format,
                output_format: job.output_format,
                properties: job.properties.unwrap_or_default(),
                env: job.env.unwrap_or_default(),
                files: try_all(job.files)?,
                archives: try_all(job.archives)?,
                libjars: try_all(job.libjars)?,
            }),
            idl::Work::Jar(job) => Self::Jar(JarJob {
                jar: job.jar.try_into()?,
                files: try_all(job.files)?,
                archives: try_all(job.archives)?,
                libjars: try_all(job.libjars)?,
                main_class: job.main_class,
                args: job.arguments.unwrap_or_default(),
                properties: job.properties.unwrap_or_default(),
                env: job.env.unwrap_or_default(),
                result: try_some(job.result)?,
            }),
            idl::Work::Sql(job) => Self::Sql(SqlJob {
                script: job.script,
                tables: received_tables(job.tables)?,
                variables: job.variables.unwrap_or_default(),
                output: try_some(job.output)?,
            }),
            idl::Work::Shell(job) => Self::Shell(ShellJob {
                script: job.script,
                env: job.env.unwrap_or_default(),
                files: try_all(job.files)?,
                columns: try_all(job.columns)?,
                output: try_some(job.output)?,
            }),
            idl::Work::Spark(job) => Self::Spark(job.try_into()?),
            idl::Work::ImportFiles(job) => Self::Import(ImportJob {
                source: job.source.parse()?,
                format: job.format.try_into()?,
                columns: try_all(job.columns)?,
                output: try_some(job.output)?,
                options: ImportOptions {
                    delimiter: job.delimiter,
                    header: job.header,
                    skip_lines: job.skip_lines.map(|n| unsigned(n, "skip_lines")).transpose()?,
                    nulls: job.nulls,
                    date_format: job.date_format,
                    decimal: job.decimal,
                    encoding: job.encoding,
                    quote: job.quote,
                    escape: job.escape,
                    blank_rows: try_some(job.blank_rows)?,
                    sheet: job.sheet,
                    timezone: job.timezone,
                },
            }),
        })
    }
}

impl From<JobFile> for idl::JobFile {
    fn from(file: JobFile) -> Self {
        match file.source {
            FileSource::Inline(content) => Self::new(file.name, content, None),
            FileSource::Store(path) => Self::new(file.name, None, String::from(path)),
        }
    }
}

impl TryFrom<idl::JobFile> for JobFile {
    type Error = Error;

    fn try_from(idl::JobFile { name, content, path }: idl::JobFile) -> Result<Self> {
        if matches!(name.as_str(), "" | "." | "..") || name.contains(['/', '\0']) {
            return Err(Error::invalid(format!(
                "`{}` cannot name a job's file",
                name.escape_debug()
            ))
            .hint("use a plain file name, with no folder"));
        }
        let source = match (content, path) {
            (Some(content), None) => FileSource::Inline(content),
            (None, Some(path)) => FileSource::Store(path.parse()?),
            _ => {
                return Err(Error::invalid(format!(
                    "the file `{name}` needs either `content` or `path`"
                )));
            }
        };
        Ok(Self { name, source })
    }
}
