//! The `[hive]` table of `howdah.toml`, and the server that it names.

use std::{fs, path::PathBuf};

use howdah_common::{Context, Error, Result};
use howdah_hiveql::quote_name;
use howdah_kerberos::Login;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HiveSettings {
    /// As JDBC has it: `hive2://HOST:PORT/DATABASE;auth=noSasl?PROPERTY=VALUE;…#VARIABLE=VALUE;…`.
    pub url: String,
    /// The account that logs in and then acts for each caller. Without it, callers log in as
    /// themselves, which suits a server that checks no passwords.
    pub user: Option<String>,
    pub password_file: Option<PathBuf>,
    pub password_env: Option<String>,
}

/// Checked settings. It holds a password, so it has no `Debug`.
pub struct HiveServer {
    /// `HOST:PORT`.
    pub address: String,
    pub database: Option<String>,
    pub sasl: bool,
    /// Hive's properties and variables for every session, keyed as it takes them.
    pub session: Vec<(String, String)>,
    pub user: Option<String>,
    pub password: String,
    pub kerberos: Option<Kerberos>,
}

pub struct Kerberos {
    pub login: Login,
    /// The server's own.
    pub principal: String,
    /// The least that is accepted.
    pub protection: Protection,
}

/// SASL's qualities of protection, with their bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    LoginOnly = 1,
    Signed = 2,
    Encrypted = 4,
}

impl HiveServer {
    pub fn use_database(&self) -> Option<String> {
        self.database.as_deref().map(|name| format!("USE {}", quote_name(name)))
    }
}

impl HiveSettings {
    pub(crate) fn server(&self, login: Option<&Login>) -> Result<HiveServer> {
        let mut server = parse_url(&self.url, login).context(|| "`[hive] url`".into())?;
        if server.kerberos.is_some() && self.user.is_some() {
            return Err(Error::invalid("`[hive]` has both a `user` and a Kerberos `principal`")
                .hint("remove `user`: the gateway logs in from its keytab"));
        }
        server.user.clone_from(&self.user);
        if let Some(password) = self.password()? {
            if self.user.is_none() {
                return Err(Error::invalid("`[hive]` has a password but no `user`")
                    .hint("name the account that the password belongs to"));
            }
            server.password = password;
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
}

/// No error repeats the URL, since one copied from a JDBC client may hold a password.
fn parse_url(text: &str, login: Option<&Login>) -> Result<HiveServer> {
    let malformed = || {
        Error::invalid("it is not the address of one HiveServer2")
            .hint("write it as hive2://HOST:10000/DATABASE")
    };
    let text = text.trim();
    let (text, variables) = text.split_once('#').unwrap_or((text, ""));
    let (text, properties) = text.split_once('?').unwrap_or((text, ""));
    let (text, options) = text.split_once(';').unwrap_or((text, ""));

    let mut sasl = true;
    let mut principal = None;
    let mut protection = Protection::LoginOnly;
    for (name, value) in pairs(options)? {
        match (name.to_lowercase().as_str(), value.to_lowercase().as_str()) {
            ("auth", "nosasl") => sasl = false,
            ("principal", _) => principal = Some(value),
            ("saslqop", "auth-int") => protection = Protection::Signed,
            ("saslqop", "auth-conf") => protection = Protection::Encrypted,
            ("auth", "none" | "plain" | "ldap" | "kerberos")
            | ("saslqop", "auth")
            | ("ssl", "false")
            | ("transportmode", "binary") => {}
            ("user" | "password", _) => return Err(login_in_url()),
            _ => return Err(unsupported_option(name)),
        }
    }

    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).map_err(|_| malformed())?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(login_in_url());
    }
    let host = url.host_str().filter(|host| url.scheme() == "hive2" && !host.contains(','));
    let host = host.ok_or_else(malformed)?;
    let address = format!("{host}:{}", url.port().unwrap_or(10000));
    let kerberos = match (principal.filter(|_| sasl), login) {
        (Some(principal), Some(login)) => {
            let principal = principal.replace("_HOST", &host.to_lowercase());
            Some(Kerberos { login: login.clone(), principal, protection })
        }
        (Some(_), None) => {
            return Err(Error::invalid("it names a `principal`, and the gateway has no keytab")
                .hint("set `principal` and `keytab` under `[kerberos]` in howdah.toml"));
        }
        (None, _) if protection > Protection::LoginOnly => {
            return Err(Error::invalid("its `saslQop` needs Kerberos")
                .hint("add `;principal=hive/_HOST@REALM`"));
        }
        (None, _) => None,
    };
    let database = Some(url.path().trim_matches('/').to_owned()).filter(|name| !name.is_empty());

    let mut session = Vec::new();
    for (space, list) in [("hiveconf", properties), ("hivevar", variables)] {
        let keyed = |(name, value): (&str, &str)| (format!("set:{space}:{name}"), value.into());
        session.extend(pairs(list)?.into_iter().map(keyed));
    }
    // SASL PLAIN refuses an empty password, even where nothing checks it.
    Ok(HiveServer {
        address,
        database,
        sasl,
        session,
        user: None,
        password: "none".into(),
        kerberos,
    })
}

fn pairs(list: &str) -> Result<Vec<(&str, &str)>> {
    let pairs = list.split(';').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    pairs
        .collect::<Option<_>>()
        .ok_or_else(|| Error::invalid("what follows `;`, `?` or `#` must be NAME=VALUE"))
}

fn unsupported_option(name: &str) -> Error {
    let hint = "Howdah reaches one server over plain TCP, with SASL PLAIN, `;principal=…` or \
                `;auth=noSasl`";
    Error::unsupported(format!("its option `{name}` is not supported")).hint(hint)
}

fn login_in_url() -> Error {
    Error::invalid("it holds a user or a password")
        .hint("give them as `user` and `password_file` in `[hive]`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jdbc_url_is_taken_as_it_is() {
        let server = parse_url(
            "jdbc:hive2://hs2.example.com/sales;AUTH=noSasl?tez.queue.name=etl#a=1;b=x=y",
            None,
        )
        .unwrap();
        assert_eq!(server.address, "hs2.example.com:10000");
        assert_eq!((server.database.as_deref(), server.sasl), (Some("sales"), false));
        let session: Vec<_> = server.session.iter().map(|(k, v)| format!("{k} {v}")).collect();
        assert_eq!(
            session,
            ["set:hiveconf:tez.queue.name etl", "set:hivevar:a 1", "set:hivevar:b x=y"]
        );
        assert_eq!(parse_url("hive2://[::1]:5/", None).unwrap().address, "[::1]:5");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_without_showing_a_password() {
        for (url, cause) in [
            ("hs2:10000", "not the address"),
            ("http://hs2/", "not the address"),
            ("hive2://a:1,b:2/", "not the address"),
            ("hive2://hs2/;ssl=true", "`ssl`"),
            ("hive2://a:1,b:2/;serviceDiscoveryMode=zooKeeper", "`serviceDiscoveryMode`"),
            ("hive2://hs2/;principal=hive/_HOST@X", "`principal`"),
            ("hive2://hs2/;saslQop=auth-conf", "needs Kerberos"),
            ("hive2://hs2/;password=s3cret", "a password"),
            ("hive2://me:s3cret@hs2/", "a password"),
            ("hive2://hs2/;s3cret", "NAME=VALUE"),
        ] {
            let message = parse_url(url, None).err().unwrap().message;
            assert!(message.contains(cause) && !message.contains("s3cret"), "{url}: {message}");
        }
    }
}
