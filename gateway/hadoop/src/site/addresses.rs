//! Where the site says that its daemons are.

use howdah_common::{Error, Result};
use url::Url;

use super::properties::HadoopSite;

/// The default file system.
#[derive(Debug, PartialEq, Eq)]
pub struct NameService {
    /// Such as `hdfs://main` or `hdfs://host:8020`.
    pub uri: String,
    pub ha: Option<HaService>,
    /// Each NameNode's RPC address.
    pub rpc: Vec<String>,
    /// Each NameNode's web address, as a URL.
    pub web: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct HaService {
    pub name: String,
    pub name_node_ids: Vec<String>,
}

#[derive(Clone, Copy)]
struct AddressKey {
    name: &'static str,
    default_port: u16,
}

/// How one kind of daemon names its web address.
struct WebAddressKeys {
    policy: &'static str,
    plain: AddressKey,
    tls: AddressKey,
}

const NAME_NODE: WebAddressKeys = WebAddressKeys {
    policy: "dfs.http.policy",
    plain: AddressKey { name: "dfs.namenode.http-address", default_port: 9870 },
    tls: AddressKey { name: "dfs.namenode.https-address", default_port: 9871 },
};
const RESOURCE_MANAGER: WebAddressKeys = WebAddressKeys {
    policy: "yarn.http.policy",
    plain: AddressKey { name: "yarn.resourcemanager.webapp.address", default_port: 8088 },
    tls: AddressKey { name: "yarn.resourcemanager.webapp.https.address", default_port: 8090 },
};
const HISTORY_SERVER: WebAddressKeys = WebAddressKeys {
    policy: "mapreduce.jobhistory.http.policy",
    plain: AddressKey { name: "mapreduce.jobhistory.webapp.address", default_port: 19888 },
    tls: AddressKey { name: "mapreduce.jobhistory.webapp.https.address", default_port: 19890 },
};
const NAME_NODE_RPC_PORT: u16 = 8020;

impl HadoopSite {
    pub fn name_service(&self) -> Result<NameService> {
        let default = self.get("fs.defaultFS").unwrap_or_else(|| "file:///".into());
        let url = Url::parse(&default).ok().filter(|url| url.scheme() == "hdfs");
        let Some((host, port)) = url.as_ref().and_then(|url| Some((url.host_str()?, url.port())))
        else {
            let folder = self.folder().display();
            return Err(Error::invalid(format!("`fs.defaultFS` in {folder} is `{default}`"))
                .hint("Howdah needs an hdfs:// address there: use an HDFS client's `conf_dir`"));
        };
        let ids = self.list(&format!("dfs.ha.namenodes.{host}"));
        if ids.is_empty() {
            let rpc = format!("{host}:{}", port.unwrap_or(NAME_NODE_RPC_PORT));
            // Under federation, the keys of a NameNode end in the name of its service.
            let services = self.list("dfs.nameservices");
            let mut suffixes = services.iter().map(|name| format!(".{name}"));
            let suffix = suffixes.find(|suffix| self.rpc_address(suffix).as_ref() == Ok(&rpc));
            let web = self.web_url(&NAME_NODE, &suffix.unwrap_or_default(), Some(host));
            let uri = format!("hdfs://{rpc}");
            let web = Vec::from_iter(web);
            return Ok(NameService { uri, ha: None, rpc: vec![rpc], web });
        }
        let mut rpc = Vec::new();
        let mut web = Vec::new();
        for suffix in ids.iter().map(|id| format!(".{host}.{id}")) {
            let address = self.rpc_address(&suffix)?;
            web.extend(self.web_url(&NAME_NODE, &suffix, Some(host_of(&address))));
            rpc.push(address);
        }
        let ha = Some(HaService { name: host.into(), name_node_ids: ids });
        Ok(NameService { uri: format!("hdfs://{host}"), ha, rpc, web })
    }

    fn rpc_address(&self, suffix: &str) -> Result<String> {
        let key = format!("dfs.namenode.rpc-address{suffix}");
        self.get(&key).ok_or_else(|| {
            Error::invalid(format!("`{key}` is not set in {}", self.folder().display()))
                .hint("copy the cluster's whole hdfs-site.xml there")
        })
    }

    /// Empty when the site has no YARN.
    pub fn resource_managers(&self) -> Vec<String> {
        let suffixes = if self.is("yarn.resourcemanager.ha.enabled", "true") {
            self.list("yarn.resourcemanager.ha.rm-ids").iter().map(|id| format!(".{id}")).collect()
        } else {
            vec![String::new()]
        };
        let url = |suffix: &String| {
            let address = (self.get(&format!("yarn.resourcemanager.hostname{suffix}")))
                .or_else(|| self.get(&format!("yarn.resourcemanager.address{suffix}")));
            // A one-machine cluster names no host at all.
            let here = self.is("mapreduce.framework.name", "yarn").then_some("localhost");
            self.web_url(&RESOURCE_MANAGER, suffix, address.as_deref().map(host_of).or(here))
        };
        suffixes.iter().filter_map(url).collect()
    }

    pub fn history_server(&self) -> Option<String> {
        let address = self.get("mapreduce.jobhistory.address");
        self.web_url(&HISTORY_SERVER, "", address.as_deref().map(host_of))
    }

    /// A NodeManager's URL, from the `host:port` that YARN reports.
    pub fn node_url(&self, address: &str) -> String {
        let scheme = if self.uses_tls(&RESOURCE_MANAGER) { "https" } else { "http" };
        format!("{scheme}://{address}")
    }

    pub fn has_tls(&self) -> bool {
        [NAME_NODE, RESOURCE_MANAGER, HISTORY_SERVER].iter().any(|web| self.uses_tls(web))
    }

    fn uses_tls(&self, web: &WebAddressKeys) -> bool {
        self.is(web.policy, "HTTPS_ONLY")
    }

    /// `host` stands in where the address is unset, or is the wildcard that a daemon binds to.
    fn web_url(&self, web: &WebAddressKeys, suffix: &str, host: Option<&str>) -> Option<String> {
        let uses_tls = self.uses_tls(web);
        let scheme = if uses_tls { "https" } else { "http" };
        let AddressKey { name: key, default_port: port } =
            if uses_tls { web.tls } else { web.plain };
        let address = (self.get(&format!("{key}{suffix}")))
            .or_else(|| host.map(|host| format!("{host}:{port}")))?;
        let port = address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(port);
        let host = [Some(host_of(&address)), host].into_iter().flatten().find(|h| *h != "0.0.0.0");
        Some(format!("{scheme}://{}:{port}", host.unwrap_or("localhost")))
    }
}

fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_site_gets_hadoops_default_ports() {
        let site = HadoopSite::of(&[
            ("fs.defaultFS", "hdfs://nn/"),
            ("dfs.namenode.http-address", "0.0.0.0:50070"),
            ("yarn.resourcemanager.hostname", "rm"),
            ("mapreduce.jobhistory.address", "jhs:10020"),
        ]);
        let service = site.name_service().unwrap();
        assert_eq!((&*service.uri, &*service.web[0]), ("hdfs://nn:8020", "http://nn:50070"));
        assert_eq!(site.resource_managers(), ["http://rm:8088"]);
        assert_eq!(site.history_server().unwrap(), "http://jhs:19888");
    }

    #[test]
    fn an_ha_site_with_tls_lists_every_daemon() {
        let site = HadoopSite::of(&[
            ("fs.defaultFS", "hdfs://Main"),
            ("dfs.http.policy", "HTTPS_ONLY"),
            ("dfs.ha.namenodes.Main", "a, b"),
            ("dfs.namenode.rpc-address.Main.a", "one:8020"),
            ("dfs.namenode.rpc-address.Main.b", "two:8020"),
            ("dfs.namenode.https-address.Main.b", "web:443"),
            ("yarn.resourcemanager.ha.enabled", "TRUE"),
            ("yarn.resourcemanager.ha.rm-ids", "x,y"),
            ("yarn.resourcemanager.hostname.x", "one"),
            ("yarn.resourcemanager.webapp.address.y", "two:80"),
        ]);
        let service = site.name_service().unwrap();
        assert_eq!(service.uri, "hdfs://Main");
        assert_eq!(service.rpc, ["one:8020", "two:8020"]);
        assert_eq!(service.web, ["https://one:9871", "https://web:443"]);
        assert_eq!(site.resource_managers(), ["http://one:8088", "http://two:80"]);
    }

    #[test]
    fn a_site_without_hdfs_is_refused_and_one_without_yarn_has_none() {
        let site = HadoopSite::of(&[("fs.defaultFS", "viewfs://x")]);
        assert!(site.name_service().unwrap_err().message.contains("viewfs://x"));
        assert_eq!((site.resource_managers(), site.history_server()), (vec![], None));
    }
}
