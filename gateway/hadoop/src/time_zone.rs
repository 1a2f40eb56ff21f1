//! The zone that the cluster's JVMs are set to. Hive 2 and Spark store Parquet timestamps shifted
//! from it to UTC, and name it neither in those files nor in the site's settings.

use howdah_common::{Error, Kind, Result};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::rest::{RestCall, RestClient, RestService, members};

const PROPERTIES: &str = "/jmx?get=java.lang:type=Runtime::SystemProperties";
const CURE: &str = "set `timezone` under `[hadoop]` to the cluster's zone, such as Asia/Shanghai";

pub struct ClusterTimeZone {
    name_node: RestService,
    known: OnceCell<String>,
}

impl ClusterTimeZone {
    pub fn new(web: &RestClient, name_nodes: Vec<String>) -> Self {
        // A standby answers this too.
        let name_node = RestService::new(web, "NameNode", name_nodes, |_| false);
        Self { name_node, known: OnceCell::new() }
    }

    /// Takes the settings' word, so that only `doctor` asks the NameNode.
    pub fn assume(&self, name: &str) -> Result<()> {
        let zone = TimeZone::get(name).ok();
        let Some(name) = zone.as_ref().and_then(TimeZone::iana_name) else {
            return Err(Error::invalid(format!("`{name}` is not a known time zone")).hint(CURE));
        };
        self.known.set(name.into()).map_err(Error::internal)
    }

    /// As Java spells it.
    pub async fn name(&self, user: &str) -> Result<&String> {
        self.known.get_or_try_init(|| self.ask(user)).await
    }

    /// The NameNode's own zone, if its clocks differ from those of the zone in use.
    pub async fn other_of_name_node(&self, user: &str) -> Option<String> {
        let theirs = self.ask(user).await.ok()?;
        let offset = |name: &str| Some(TimeZone::get(name).ok()?.to_offset(Timestamp::now()));
        (offset(self.known.get()?)? != offset(&theirs)?).then_some(theirs)
    }

    async fn ask(&self, user: &str) -> Result<String> {
        let unknown = |why: &str| {
            Error::unsupported(format!("cannot learn the cluster's time zone: {why}")).hint(CURE)
        };
        let answer = match self.name_node.json::<Value>(&RestCall::get(user, PROPERTIES)).await {
            Err(refusal) if refusal.kind == Kind::PermissionDenied => {
                return Err(unknown(&refusal.message));
            }
            answer => answer?.unwrap_or_default(),
        };
        let properties = members(&answer["beans"][0]["SystemProperties"]);
        let zone = properties.iter().find(|property| property["key"] == "user.timezone");
        match zone.and_then(|zone| zone["value"].as_str()) {
            Some(name) if !name.is_empty() => Ok(name.into()),
            _ => Err(unknown("the NameNode's /jmx does not show it")),
        }
    }
}
