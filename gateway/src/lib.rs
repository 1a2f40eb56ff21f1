//! The gateway: files and jobs over Thrift and HTTP, behind tokens.
//!
//! Several gateways may share one home at once: a daemon, and those inside one-shot commands.

mod assemble;
mod edge;
mod exec;
mod jobs;
mod metrics;
mod programs;
mod registry;
mod server;
mod settings;
mod tokens;

pub use assemble::serve_sql_worker;
pub use programs::Confinement;
pub use server::GatewayServer;
pub use settings::{Auth, ExecSettings, GatewayConfig, GatewaySettings};
