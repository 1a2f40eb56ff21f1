//! The Rust client of Howdah's gateway: files, jobs and their results.
//!
//! ```no_run
//! use howdah_client::Client;
//! use howdah_client::common::{JobSpec, SqlJob, Work};
//!
//! # async fn example() -> howdah_client::common::Result<()> {
//! let gateway = Client::new("127.0.0.1:9090", "the token")?;
//! gateway.write_file(&"/data/hello.txt".parse()?, b"hello\n".to_vec(), true).await?;
//!
//! let script = "SELECT count(*) FROM flights".to_owned();
//! let spec = JobSpec::new("count", Work::Sql(SqlJob { script, ..Default::default() }));
//! // Submitting this key again, say after a crash, returns the same job.
//! let job = gateway.submit("count-2026-01-31", &spec, None).await?;
//! let job = gateway.wait_until_finished(&job.id).await?;
//! if let Some(data) = &job.result.data {
//!     println!("{:?}", gateway.fetch_rows(data, 0, 10).await?.rows);
//! }
//! # Ok(())
//! # }
//! ```

mod client;
mod exports;
mod files;
mod gate;
mod http;
mod jobs;
mod rows;
mod tokens;
mod transfer;

pub use client::{Client, Info};
pub use howdah_common as common;
pub use http::{checked, http_client, http_error};
pub use jobs::JobQuery;
pub use rows::{RowPage, Rows};
pub use tokens::Token;
pub use transfer::{Download, ResumableUpload};
