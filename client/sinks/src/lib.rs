//! Where results are published. A sink stages a version, switches to it and discards it; which
//! version is live is decided by the scheduler.
//!
//! To add a sink, implement [`Sink`] in a file of its own and add a line to `connect`.

mod connections;
mod embedded;
pub mod encode;
mod file;
mod files;
mod hive;
mod index;
mod kv;
mod rows;
mod sink;
mod stall;
mod table;

use std::{collections::BTreeMap, path::PathBuf};

pub use connections::{ConnectionSettings, DefaultConnections, EMBEDDED, secret};
use howdah_client::Client;
use howdah_common::{Error, Result};
use howdah_pipeline::Destination;
pub use index::phrases;
pub use rows::{Rows, is_numeric, position};
use serde_json::json;
pub use sink::{InStore, Pointer, Sink, State, Switch, Target, Trial};
pub use stall::stall;

use crate::connections::Connection;

/// A result that is only ever asked for, and never made.
const PROBE: &str = "howdah-probe";

/// Every sink that this installation can reach.
#[derive(Clone, Debug, Default)]
pub struct Sinks {
    /// The folder of the embedded sinks.
    pub results: PathBuf,
    pub connections: BTreeMap<String, ConnectionSettings>,
    pub defaults: DefaultConnections,
}

impl Sinks {
    /// Nothing is contacted yet. `gateway` acts for `owner`, whose result this is.
    pub fn open(&self, target: &Target, owner: &str, gateway: &Client) -> Result<Box<dyn Sink>> {
        if target.connection != EMBEDDED {
            return connect(
                target,
                Connection::read(&self.connections, &target.connection, Some(owner))?,
            );
        }
        match &target.destination {
            Destination::Kv(kv) => kv::embedded::open(kv, target, &self.results),
            Destination::Index(index) => index::embedded::open(index, target, &self.results),
            Destination::File(file) => file::in_store(file, gateway),
            Destination::Hive(hive) => hive::open(hive, target, gateway),
            Destination::Table(_) => Err(unfit(target)),
        }
    }

    /// Whether `owner` may use the connection that `destination` asks for. No secret is read.
    pub fn check(&self, destination: &Destination, owner: &str) -> Result<()> {
        match self.connection_for(destination, false)?.as_str() {
            EMBEDDED => Ok(()),
            name => ConnectionSettings::find(&self.connections, name, Some(owner)).map(drop),
        }
    }

    /// Whether `destination` would be kept in this home, where no other scheduler sees it.
    pub fn is_in_home(&self, destination: &Destination) -> bool {
        let connection = self.connection_for(destination, false);
        connection.is_ok_and(|connection| sink::is_in_home(destination, &connection))
    }

    /// Whether each entry of `[sinks]` names a connection.
    pub fn check_defaults(&self) -> Result<()> {
        let named =
            ["kv", "index", "file", "table"].into_iter().filter_map(|kind| self.defaults.of(kind));
        named
            .filter(|name| *name != EMBEDDED)
            .try_for_each(|name| ConnectionSettings::find(&self.connections, name, None).map(drop))
    }

    /// A connection's URL, with its password, if `user` may use it. Never show it.
    pub fn url(&self, connection: &str, user: &str) -> Result<url::Url> {
        Ok(Connection::read(&self.connections, connection, Some(user))?.url)
    }

    /// Signs in to a connection's service, and says what answered.
    pub async fn probe(&self, name: &str) -> Result<String> {
        let connection = Connection::read(&self.connections, name, None)?;
        let at_root = connection.url.path() == "/";
        let destination = match connection.url.scheme() {
            "redis" | "rediss" => json!({ "kv": { "name": PROBE, "key": [] } }),
            "postgres" | "postgresql" => json!({ "table": { "name": PROBE } }),
            // An address with a path may be a webhook, which any request could set off.
            "http" | "https" if at_root => json!({ "index": { "name": PROBE } }),
            "file" => json!({ "file": { "name": PROBE, "path": format!("/{PROBE}") } }),
            _ => return Ok("its settings can be read; it is no sink, and was not tried".into()),
        };
        let target = Target {
            destination: serde_json::from_value(destination)?,
            partition: String::new(),
            connection: name.into(),
            columns: Vec::new(),
        };
        connect(&target, connection)?.state().await?;
        Ok(format!("it can serve `{}` sinks", target.destination.kind()))
    }

    /// The connection that serves `destination`. Where work is `shared` between machines, the
    /// embedded sinks must be asked for, so that a forgotten setting cannot leave a service stale.
    pub fn connection_for(&self, destination: &Destination, shared: bool) -> Result<String> {
        let (kind, name) = (destination.kind(), destination.name());
        if let Some(connection) = destination.connection().or(self.defaults.of(kind)) {
            return Ok(connection.into());
        }
        let unchosen =
            Error::invalid(format!("no connection is chosen for the {kind} sink `{name}`"));
        match destination {
            Destination::Table(_) => Err(unchosen.hint(
                "add [connections.NAME] with a postgres:// `url` to howdah.toml, and `table = \"NAME\"` under [sinks]",
            )),
            Destination::Kv(_) | Destination::Index(_) if shared => Err(unchosen.hint(format!(
                "with a cluster or a shared database, set `{kind} = \"NAME\"` or `{kind} = \"{EMBEDDED}\"` under [sinks] in howdah.toml"
            ))),
            _ => Ok(EMBEDDED.into()),
        }
    }
}

fn connect(target: &Target, connection: Connection) -> Result<Box<dyn Sink>> {
    use Destination::{File, Index, Kv, Table};
    howdah_net::use_ring();
    match (&target.destination, connection.url.scheme()) {
        (Kv(kv), "redis" | "rediss") => kv::redis::open(kv, target, connection),
        (Index(index), "http" | "https") => index::opensearch::open(index, target, connection),
        (File(file), "file") => file::in_folder(file, &connection),
        (Table(table), "postgres" | "postgresql") => table::open(table, target, connection),
        _ => Err(unfit(target)),
    }
}

fn unfit(target: &Target) -> Error {
    let (kind, name) = (target.destination.kind(), &target.connection);
    Error::invalid(format!("the connection `{name}` cannot serve a `{kind}` sink"))
        .hint("`kv` takes redis://, `index` http(s)://, `file` file:// and `table` postgres://")
}
