//! `howdah sql`.

use std::{
    io::{IsTerminal, stdin, stdout},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{ArgGroup, Args};
use console::{Alignment, measure_text_width, pad_str, style};
use futures::TryStreamExt;
use howdah_client::Rows;
use howdah_common::{Error, JobState, JobStatus, Result, SqlJob, StorePath, Work};
use howdah_export::JsonRows;

use super::{
    jar::name_and_value,
    submit::{JobLog, SubmitOptions, report},
};
use crate::{
    context::CommandContext,
    output::{self, plain, time_between},
};

/// Of the script's start, which names the job.
const NAME_CHARS: usize = 60;
const JSON_HELP: &str = "Print each row as a JSON object, on a line of its own";

#[derive(Args)]
#[command(group(ArgGroup::new("script").required(true).args(["text", "file"])))]
#[command(mut_arg("json", |json| json.help(JSON_HELP)))]
pub struct SqlCommand {
    /// The statements to run
    #[arg(short = 'e', long = "execute", value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// A file of statements, or - for stdin
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// A value for ${hivevar:NAME}
    #[arg(short = 'd', long = "hivevar", alias = "define", value_name = "NAME=VALUE")]
    #[arg(value_parser = name_and_value)]
    variables: Vec<(String, String)>,
    /// A property to SET before the script, and a value for ${hiveconf:NAME}
    #[arg(long = "hiveconf", value_name = "NAME=VALUE", value_parser = name_and_value)]
    properties: Vec<(String, String)>,
    /// The database to USE before the script
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Leave the rows in this new store folder, as Parquet, instead of printing them
    #[arg(long, value_name = "PATH")]
    output: Option<StorePath>,
    /// Print the columns' names first when the output is piped
    #[arg(long, conflicts_with = "json")]
    header: bool,
    /// Do not show the job's log
    #[arg(short = 'S', long)]
    silent: bool,
    #[command(flatten)]
    options: SubmitOptions,
}

impl SqlCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let script = match &self.file {
            Some(file) => read_script(file)?,
            None => self.text.clone().unwrap_or_default(),
        };
        let name = match &self.file {
            Some(file) => file.display().to_string(),
            None => script.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let name: String = name.chars().filter(|c| !c.is_control()).take(NAME_CHARS).collect();
        let work = Work::Sql(SqlJob {
            script: self.preamble()? + script.trim_start_matches('\u{feff}'),
            variables: self.variables.iter().cloned().collect(),
            output: self.output.clone(),
            ..SqlJob::default()
        });
        if self.options.detach {
            return self.options.run(context, &name, work).await;
        }
        let log = if self.silent { JobLog::Hidden } else { JobLog::Shown };
        let job = self.options.submit_and_follow(context, &name, work, log).await?;
        if job.state != JobState::Succeeded {
            return report(&job, false);
        }
        let Some(data) = job.result.data.as_ref().filter(|_| self.output.is_none()) else {
            let is_quiet = self.silent && !self.options.json;
            return if is_quiet { Ok(ExitCode::SUCCESS) } else { report(&job, false) };
        };
        let rows = context.gateway().await?.read_rows(data).await?;
        if self.options.json {
            print_json_lines(rows).await?;
        } else {
            print_rows(&job, rows, self.header).await?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// It holds no line break, so that errors name the script's own lines.
    fn preamble(&self) -> Result<String> {
        let mut preamble = String::new();
        for (name, value) in &self.properties {
            let setting = format!("{name}={value}");
            if setting.contains([';', '\'', '"', '`', '\\', '\n', '\r']) || setting.contains(" --")
            {
                return Err(Error::invalid(format!(
                    "`--hiveconf {name}` holds a quote, a backslash, a comment, `;` or a line break"
                ))
                .hint("write a `SET` statement in the script instead"));
            }
            preamble += &format!("SET {setting}; ");
        }
        if let Some(database) = &self.database {
            preamble += &format!("USE {}; ", howdah_common::quote_name(database));
        }
        Ok(preamble)
    }
}

/// As a table on a terminal, and else between tabs.
pub async fn print_rows(job: &JobStatus, rows: Rows, has_header: bool) -> Result<()> {
    if !stdout().is_terminal() {
        return print_tab_separated(rows, has_header).await;
    }
    let count = print_aligned(rows).await?;
    if let Some((start, end)) = job.started_at.zip(job.finished_at) {
        let noun = if count == 1 { "row" } else { "rows" };
        errln!("{count} {noun} in {}", time_between(start, end));
    }
    Ok(())
}

fn read_script(file: &Path) -> Result<String> {
    let read = if file == Path::new("-") {
        std::io::read_to_string(stdin())
    } else {
        std::fs::read_to_string(file)
    };
    read.map_err(|error| {
        Error::invalid(format!("cannot read {}: {error}", file.display()))
            .hint("`-f` takes a local file of UTF-8 text")
            .caused_by(error)
    })
}

fn column_names(rows: &Rows) -> Vec<String> {
    rows.schema.fields().iter().map(|field| field.name().clone()).collect()
}

async fn next_texts(rows: &mut Rows) -> Result<Option<Vec<Vec<String>>>> {
    let Some(batch) = rows.batches.try_next().await? else { return Ok(None) };
    let spell = |row: Vec<Option<String>>| {
        row.into_iter().map(|value| value.unwrap_or_else(|| "NULL".into())).collect()
    };
    Ok(Some(howdah_sql::to_text(&batch)?.into_iter().map(spell).collect()))
}

async fn print_tab_separated(mut rows: Rows, header: bool) -> Result<()> {
    if header {
        outln!("{}", column_names(&rows).join("\t"));
    }
    while let Some(texts) = next_texts(&mut rows).await? {
        let lines: String = texts.iter().map(|row| row.join("\t") + "\n").collect();
        output::write(lines.as_bytes());
    }
    Ok(())
}

async fn print_json_lines(mut rows: Rows) -> Result<()> {
    while let Some(batch) = rows.batches.try_next().await? {
        let mut json = JsonRows::new(&batch)?;
        let mut lines = Vec::new();
        for row in 0..batch.num_rows() {
            json.write(row, &mut lines);
            lines.push(b'\n');
        }
        output::write(&lines);
    }
    Ok(())
}

/// Columns widen as batches come, so that no more than one is held. Returns the count of rows.
async fn print_aligned(mut rows: Rows) -> Result<usize> {
    let show = |text: &String| plain(text).replace('\n', "\\n").replace('\t', "\\t");
    let header =
        column_names(&rows).iter().map(|name| style(show(name)).bold().to_string()).collect();
    let mut lines: Vec<Vec<String>> = vec![header];
    let mut widths = vec![0; lines[0].len()];
    let mut count = 0;
    loop {
        let texts = next_texts(&mut rows).await?;
        count += texts.as_ref().map_or(0, Vec::len);
        lines.extend(texts.iter().flatten().map(|row| row.iter().map(show).collect()));
        for line in &lines {
            for (width, cell) in widths.iter_mut().zip(line) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        for line in lines.drain(..) {
            let cells = line.iter().zip(&widths);
            let cells = cells.map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
            outln!("{}", cells.collect::<Vec<_>>().join("  ").trim_end());
        }
        if texts.is_none() {
            return Ok(count);
        }
    }
}
