//! The options that every command takes.

use std::path::PathBuf;

use clap::Args;

use crate::logging::LogFormat;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct GlobalOptions {
    /// The folder of howdah.toml and all embedded state [default: the platform's data folder]
    #[arg(long, global = true, env = "HOWDAH_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// The Thrift address of a gateway to use, with the token in HOWDAH_TOKEN
    #[arg(long, global = true, env = "HOWDAH_GATEWAY", value_name = "HOST:PORT")]
    pub gateway: Option<String>,
    /// The address of a scheduler to use, with the token in HOWDAH_TOKEN
    #[arg(long, global = true, env = "HOWDAH_SCHEDULER", value_name = "URL")]
    pub scheduler: Option<String>,
    /// How Howdah's own log is written to stderr; HOWDAH_LOG sets its level
    #[arg(
        long,
        global = true,
        env = "HOWDAH_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    pub log_format: LogFormat,
}
