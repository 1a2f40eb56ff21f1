//! Pipelines and the scheduler, through the commands.

/// Makes each of a module's cases a test on SQLite, and another on PostgreSQL.
macro_rules! on_both_databases {
    ($($case:ident),* $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $case() {
                super::$case(super::Database::Sqlite);
            })*
        }
        mod needs_postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $case() {
                super::$case(super::Database::Postgres);
            })*
        }
    };
}

mod alerts;
mod api;
mod calls;
mod checking;
mod example;
mod failover;
mod isolation;
pub mod periods;
mod redo;
mod runs;
mod schedules;
mod steps;
mod values;

use serde_json::Value;
use sqlx::AssertSqlSafe;

use crate::harness::{Sandbox, required, wait_for};

#[derive(Clone, Copy)]
enum Database {
    Sqlite,
    Postgres,
}

impl Database {
    fn sandbox(self, settings: &str) -> Sandbox {
        match self {
            Self::Sqlite => Sandbox::with_settings(settings),
            Self::Postgres => {
                let database = new_database(&required("HOWDAH_TEST_POSTGRES_URL"));
                Sandbox::with_settings(&format!("{settings}\n{database}"))
            }
        }
    }
}

/// Makes an empty database on `server`, and gives the settings that name it.
pub fn new_database(server: &str) -> String {
    let name = format!("howdah_{}", uuid::Uuid::new_v4().simple());
    block_on(async {
        let mut connection = crate::sinks::postgres::connect(server).await;
        let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
        create.execute(&mut connection).await.unwrap();
    });
    format!("[database]\nurl = '{}/{name}'", server.rsplit_once('/').unwrap().0)
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

impl Sandbox {
    /// Writes `NAME.yaml`, in which `@/` stands for the working folder.
    fn pipeline(&self, name: &str, rest: &str) {
        let rest = rest.replace("@/", &self.path("").to_string_lossy());
        self.write(&format!("{name}.yaml"), format!("name: {name}\n{rest}"));
    }

    fn store(&self, name: &str, rest: &str) {
        self.pipeline(name, rest);
        self.ok(&["pipeline", "apply", &format!("{name}.yaml")]);
    }

    fn status(&self, run: &str) -> Value {
        self.json(&["status", run, "--json"])
    }

    /// Each step as `name:state` and its count of attempts.
    fn steps(&self, run: &str) -> String {
        let show = |step: &Value| {
            format!("{}:{}{}", text(&step["name"]), text(&step["state"]), step["attempts"])
        };
        self.status(run)["steps"].as_array().unwrap().iter().map(show).collect::<Vec<_>>().join(" ")
    }

    /// Oldest slot first.
    fn runs(&self, pipeline: &str) -> Vec<Value> {
        let runs = self.json(&["status", "--pipeline", pipeline, "--json"]);
        let mut runs = runs.as_array().unwrap().clone();
        runs.sort_by_key(|run| text(&run["slot"]).to_owned());
        runs
    }

    #[track_caller]
    fn wait_until(&self, run: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            std::thread::sleep(std::time::Duration::from_millis(80));
            serde_json::from_str(&self.run(&["status", run, "--json"]).stdout).ok().filter(&holds)
        })
    }

    #[track_caller]
    fn wait_for_state(&self, run: &str, state: &str) -> Value {
        self.wait_until(run, &format!("{run} to be {state}"), |run| run["state"] == state)
    }

    #[track_caller]
    fn wait_for_file(&self, file: &str) -> String {
        wait_for(file, || self.read_if_there(file).filter(|text| text.ends_with('\n')))
    }

    /// A file of the local store.
    fn stored(&self, path: &str) -> String {
        self.read(&format!("home/files{path}"))
    }

    /// The lines of all the part files in a folder of the local store, sorted.
    fn stored_lines(&self, folder: &str) -> Vec<String> {
        let files = std::fs::read_dir(self.path(&format!("home/files{folder}"))).unwrap();
        let texts: Vec<_> =
            files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        let mut lines: Vec<_> =
            texts.iter().flat_map(|text| text.lines()).map(String::from).collect();
        lines.sort();
        lines
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    let Some(text) = value.as_str() else { panic!("{value} is not a text") };
    text
}

/// For a value that may be null, such as the `reason` of a step that is being watched.
fn text_or_empty(value: &Value) -> &str {
    if value.is_null() { "" } else { text(value) }
}
