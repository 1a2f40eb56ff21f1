//! The `[hive]` table of `howdah.toml`, and the servers that it names.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use howdah_common::{Context, Error, Result};
use howdah_hiveql::quote_name;
use howdah_kerberos::Login;
use howdah_net::{Trust, tls_client};
use serde::{Deserialize, Serialize};

use crate::{
    instance::{Authentication, HiveInstance, Protection, ServerTraits, Transport},
    jdbc_url::JdbcUrl,
    setbacks::Setbacks,
    trust_store,
};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HiveSettings {
    /// As JDBC has it: `hive2://HOST:PORT/DATABASE;OPTION=VALUE?PROPERTY=VALUE;…#VARIABLE=VALUE;…`.
    pub url: String,
    /// The account that logs in and then acts for each caller. Without it, callers log in as
    /// themselves, which suits a server that checks no passwords.
    pub user: Option<String>,
    pub password_file: Option<PathBuf>,
    pub password_env: Option<String>,
    /// Whom Hive reaches files as, where `doAs` is off. Without it, the server is asked.
    pub account: Option<String>,
    /// PEM certificates to trust for TLS, in place of the URL's trust store or the machine's.
    pub ca_file: Option<PathBuf>,
    /// As in `hive.metastore.uris`, for Spark. The default is what the site's `hive-site.xml` says.
    pub metastore: Option<String>,
}

impl fmt::Debug for HiveSettings {
    /// The URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HiveSettings").field("user", &self.user).finish_non_exhaustive()
    }
}

/// Checked settings. It holds a password, so it has no `Debug`.
pub struct HiveServer {
    /// With the user and the password of the other keys filled in.
    pub url: JdbcUrl,
    pub setbacks: Setbacks,
    login: Option<Login>,
    /// As PEM.
    pub authorities: Option<Vec<u8>>,
}

impl HiveSettings {
    /// The same settings, with a relative `ca_file` starting at `home`.
    #[must_use]
    pub fn at_home(mut self, home: &Path) -> Self {
        self.ca_file = self.ca_file.map(|file| home.join(file));
        self
    }

    pub(crate) fn server(&self, login: Option<&Login>) -> Result<HiveServer> {
        let mut url = JdbcUrl::parse(&self.url).context(|| "`[hive] url`".into())?;
        url.user = only_one("a user", url.user, self.user.clone())?;
        url.password = only_one("a password", url.password, self.password()?)?;
        if url.password.is_some() && url.user.is_none() {
            return Err(Error::invalid("`[hive]` has a password but no `user`")
                .hint("name the account that the password belongs to"));
        }
        let authorities = self.authorities(&url)?;
        let server =
            HiveServer { url, setbacks: Setbacks::default(), login: login.cloned(), authorities };
        if server.url.namespace.is_none() {
            server.listed().iter().try_for_each(|instance| server.require_fit(instance))?;
        }
        Ok(server)
    }

    fn password(&self) -> Result<Option<String>> {
        match (&self.password_file, &self.password_env) {
            (None, None) => Ok(None),
            (Some(path), None) => fs::read_to_string(path)
                .map(|text| Some(text.trim_end_matches(['\r', '\n']).into()))
                .context(|| format!("cannot read `[hive] password_file` {}", path.display())),
            (None, Some(name)) => std::env::var(name).map(Some).map_err(|_| {
                Error::invalid(format!("`[hive] password_env` names {name}, which is not set"))
            }),
            (Some(_), Some(_)) => {
                Err(Error::invalid("`[hive]` takes `password_file` or `password_env`, not both"))
            }
        }
    }

    fn authorities(&self, url: &JdbcUrl) -> Result<Option<Vec<u8>>> {
        let pem = match (&self.ca_file, &url.trust_store) {
            (Some(file), _) => fs::read(file)
                .context(|| format!("cannot read `[hive] ca_file` {}", file.display()))?,
            (None, Some(store)) => trust_store::read(store, url.trust_store_password.as_deref())
                .context(|| "`[hive] url`".into())?,
            (None, None) => return Ok(None),
        };
        tls_client(Trust::Only(&pem)).context(|| "`[hive]`".into())?;
        Ok(Some(pem))
    }
}

fn only_one(what: &str, in_url: Option<String>, own: Option<String>) -> Result<Option<String>> {
    if in_url.is_some() && own.is_some() && in_url != own {
        return Err(Error::invalid(format!("`[hive]` has {what} in `url`, and another beside it"))
            .hint("remove the one in `url`"));
    }
    Ok(own.or(in_url))
}

impl HiveServer {
    pub fn use_database(&self) -> Option<String> {
        self.url.database.as_deref().map(|name| format!("USE {}", quote_name(name)))
    }

    /// The URL's hosts, taken as HiveServer2s.
    pub fn listed(&self) -> Vec<HiveInstance> {
        let instance = |host| HiveInstance::new(host, &self.url.traits, ServerTraits::default());
        self.url.hosts.iter().cloned().map(instance).collect()
    }

    /// SASL PLAIN refuses an empty password, even where nothing checks it.
    pub fn password(&self) -> &str {
        self.url.password.as_deref().unwrap_or("none")
    }

    pub fn trust(&self) -> Trust<'_> {
        self.authorities.as_deref().map_or(Trust::Machine, Trust::Only)
    }

    pub fn kerberos_login(&self) -> Result<&Login> {
        self.login.as_ref().ok_or_else(|| {
            Error::invalid("Hive has a Kerberos `principal`, and the gateway has no keytab")
                .hint("set `principal` and `keytab` under `[kerberos]` in howdah.toml")
        })
    }

    /// Refuses a server that would get less protection than the settings expect.
    pub fn require_fit(&self, instance: &HiveInstance) -> Result<()> {
        if let Authentication::Kerberos { .. } = instance.authentication {
            self.kerberos_login()?;
            if self.url.user.is_some() {
                return Err(Error::invalid(
                    "`[hive]` has both a `user` and a Kerberos `principal`",
                )
                .hint("remove `user`: the gateway logs in from its keytab"));
            }
        }
        if self.authorities.is_some() && !instance.uses_tls && self.url.traits.uses_tls.is_none() {
            return Err(Error::invalid("`[hive]` names certificates to trust, and TLS is not on")
                .hint("add `;ssl=true` to `url`, or remove `ca_file` and `sslTrustStore`"));
        }
        if self.url.protection > Protection::LoginOnly {
            if !instance.uses_kerberos() {
                return Err(Error::invalid("`saslQop` in `[hive] url` needs Kerberos")
                    .hint("add `;principal=hive/_HOST@REALM`"));
            }
            if instance.transport == Transport::Http && !instance.uses_tls {
                return Err(Error::invalid("`saslQop` in `[hive] url` cannot protect plain HTTP")
                    .hint("add `;ssl=true`, or remove `saslQop`"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(options: &str, user: Option<&str>) -> HiveSettings {
        let url = format!("hive2://hs2/;{options}");
        HiveSettings { url, user: user.map(Into::into), ..Default::default() }
    }

    #[test]
    fn settings_that_disagree_are_refused_without_showing_a_password() {
        for (options, user, cause) in [
            ("principal=hive/_HOST@X", None, "no keytab"),
            ("saslQop=auth-conf", None, "needs Kerberos"),
            ("password=s3cret", None, "no `user`"),
            ("user=ann;password=s3cret", Some("bob"), "a user in `url`"),
            ("sslTrustStore=/nowhere;trustStorePassword=s3cret", None, "/nowhere"),
        ] {
            let settings = settings(options, user);
            let shown = format!("{:?} {settings:?}", settings.server(None).err().unwrap());
            assert!(shown.contains(cause) && !shown.contains("s3cret"), "{options}: {shown}");
        }
    }

    #[test]
    fn a_login_may_stand_in_the_url() {
        let server = settings("user=ann;password=s3cret", None).server(None).unwrap();
        assert_eq!((server.url.user.as_deref(), server.password()), (Some("ann"), "s3cret"));
    }
}
