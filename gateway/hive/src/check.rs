//! Tests a HiveServer2 for `howdah doctor`.

use std::collections::BTreeMap;

use howdah_common::{Caller, Error, Result};
use howdah_kerberos::Login;

use crate::{
    access::{HiveAccount, SESSION_FOLDER},
    client::{HiveSession, ServerKind, ServerVersion},
    setting::{ACTS_AS_CALLER, value_in},
    settings::HiveSettings,
};

/// What a server says of itself.
pub struct ServerFacts {
    pub address: String,
    pub version: ServerVersion,
    /// Whether statements reach files as their caller.
    pub acts_as_caller: bool,
    /// Whom they reach files as, if that is known and is not the caller.
    pub account: Option<String>,
    /// The account that the server names, where the settings name another.
    pub overruled_account: Option<String>,
}

impl ServerFacts {
    /// Each with its cure. `shares_store` says that the gateway's store is an HDFS.
    pub fn warnings(&self, shares_store: bool) -> Vec<(String, &'static str)> {
        let mut warnings = Vec::new();
        if !shares_store {
            warnings.push((
                "Hive cannot read earlier steps' results, and all its rows pass through the gateway"
                    .into(),
                "set `conf_dir` under `[hadoop]` to the cluster that Hive uses",
            ));
        }
        if !self.acts_as_caller {
            let name = self.account.as_ref().map(|it| format!(", `{it}`")).unwrap_or_default();
            warnings.push((
                format!(
                    "Hive reaches files as itself{name}, so any user's SQL can reach those that \
                     another's jobs show to it"
                ),
                if self.version.kind == ServerKind::Spark {
                    "name Spark's account as `account` under `[hive]`, and limit who may run SQL"
                } else {
                    "limit the paths that SQL may name, as with Ranger, or turn on \
                     `hive.server2.enable.doAs`"
                },
            ));
        }
        if let Some(named) = &self.overruled_account {
            warnings.push((
                format!("the server's own account is `{named}`, which Howdah does not let in"),
                "correct or remove `account` under `[hive]`",
            ));
        }
        if self.version.is_hive_before(4, 0) {
            warnings.push((
                format!(
                    "{} fails on timestamps in the Parquet of a step's `output`, a `file` sink \
                     or an embedded table",
                    self.version
                ),
                "give Hive tables with timestamps through the `hive` sink, or through SQL on Hive",
            ));
        }
        warnings
    }
}

/// Opens a session as `caller`, and changes nothing.
pub async fn check(
    settings: &HiveSettings,
    login: Option<&Login>,
    caller: &Caller,
) -> Result<ServerFacts> {
    let server = settings.server(login)?;
    let session = HiveSession::open(&server, &caller.user, &BTreeMap::new()).await?;
    if let Some(statement) = server.use_database() {
        let used = session.first_text(&statement).await;
        used.map_err(|error| error.context("cannot use the database in `[hive] url`"))?;
    }
    let setting = async |name: &str| {
        let row = session.first_row(&format!("SET {name}")).await?;
        Ok::<_, Error>(value_in(&[row], name))
    };
    let folder = setting(SESSION_FOLDER).await.unwrap_or_default();
    let [account, named] = [settings.account.as_deref(), None]
        .map(|setting| HiveAccount::choose(setting, folder.as_deref(), caller).map(|it| it.0));
    // Spark's tasks act as Spark, whatever it is set to.
    let acts_as_itself = session.version().kind == ServerKind::Spark
        || setting(ACTS_AS_CALLER).await?.is_some_and(|it| it.eq_ignore_ascii_case("false"));
    let facts = ServerFacts {
        overruled_account: named.filter(|named| account.as_ref().is_some_and(|it| it != named)),
        account,
        version: session.version().clone(),
        acts_as_caller: !acts_as_itself,
        address: session.instance().address.to_string(),
    };
    session.close().await?;
    Ok(facts)
}
