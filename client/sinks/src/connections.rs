//! `[connections]` of `howdah.toml`: the addresses and secrets that pipeline files leave out.
//!
//! Invariant: no error or `Debug` output holds a URL or a password.

use std::{
    collections::BTreeMap,
    env, fmt, fs,
    path::{Path, PathBuf},
};

use howdah_common::{Context, Error, Kind, Result, root_cause};
use howdah_net::{HttpWay, Mismatch};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use url::Url;

/// Stands for the built-in sink wherever a connection is named. For `file` and `hive` that is the
/// gateway's store, which on a cluster is HDFS.
pub const EMBEDDED: &str = "embedded";

/// One `[connections.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ConnectionSettings {
    url: Option<Secret>,
    url_file: Option<PathBuf>,
    url_env: Option<String>,
    password_file: Option<PathBuf>,
    password_env: Option<String>,
    /// PEM certificates to trust for TLS.
    ca_file: Option<PathBuf>,
    /// Put before every key, index or relation.
    prefix: String,
    /// If given, only these users' pipelines may use the connection.
    users: Option<Vec<String>>,
    format: Option<WebhookFormat>,
    signing_secret_file: Option<PathBuf>,
    signing_secret_env: Option<String>,
}

/// What a webhook takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    Json,
    Slack,
    Teams,
    DingTalk,
    Feishu,
    WeCom,
}

#[derive(Clone, Deserialize)]
#[serde(transparent)]
struct Secret(String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// A connection with its secrets read. They are read at each use, so they can be rotated.
pub struct SinkConnection {
    pub name: String,
    /// With its password. Never show it.
    pub url: Url,
    pub prefix: String,
    pub ca: Option<Vec<u8>>,
    pub format: Option<WebhookFormat>,
    pub signing_secret: Option<String>,
}

impl SinkConnection {
    /// With no `user`, it is for whoever runs this installation.
    pub(crate) fn read(
        all: &BTreeMap<String, ConnectionSettings>,
        name: &str,
        user: Option<&str>,
    ) -> Result<Self> {
        let settings = ConnectionSettings::find(all, name, user)?;
        settings
            .read(name)
            .map_err(|error| error.with_kind(Kind::InvalidArgument))
            .context(|| format!("connection `{name}`"))
    }

    /// A failure of the service behind this connection.
    pub fn error(&self, kind: Kind, cause: impl fmt::Display) -> Error {
        let error = Error::new(kind, format!("connection `{}`: {cause}", self.name));
        match kind {
            Kind::Unavailable => error.hint(format!("check the service, and {}", self.place())),
            Kind::PermissionDenied => error.lasting(format!(
                "check the user, its password and its rights, in the service and in {}",
                self.place()
            )),
            _ => error,
        }
    }

    /// A library's refusal of the connection's settings.
    pub fn invalid(&self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        self.error(Kind::InvalidArgument, &cause).caused_by(cause)
    }

    /// Says which connection an error is about.
    pub fn about(&self, error: Error) -> Error {
        error.context(format!("connection `{}`", self.name))
    }

    /// A failure that lasts until `setting` is put right.
    pub fn misconfigured(&self, kind: Kind, cause: impl fmt::Display, setting: &str) -> Error {
        self.error(kind, cause).lasting(format!("check {setting} under {}", self.place()))
    }

    /// A failure to talk to `service` at all. With no `mismatch`, it is an outage.
    pub fn unreachable(
        &self,
        service: &str,
        mismatch: Option<Mismatch>,
        cause: impl fmt::Display,
    ) -> Error {
        let Some(mismatch) = mismatch else { return self.error(Kind::Unavailable, cause) };
        let (kind, setting) = match mismatch {
            Mismatch::Certificate => (
                Kind::PermissionDenied,
                "the certificate's dates and names, and `ca_file` under [network] or",
            ),
            Mismatch::Tls => {
                (Kind::Unsupported, "that the port takes TLS, and the URL and `ca_file`")
            }
            Mismatch::Protocol => (Kind::Unsupported, "the URL's scheme, host and port"),
        };
        self.misconfigured(kind, format!("{} ({cause})", mismatch.describe(service)), setting)
    }

    /// An HTTP request that got no whole answer.
    pub fn no_answer(&self, service: &str, way: &HttpWay, error: reqwest::Error) -> Error {
        // The URL may hold a secret.
        let error = error.without_url();
        let cause = root_cause(&error);
        self.unreachable(service, Mismatch::behind(&error), cause + &way.note()).caused_by(error)
    }

    fn place(&self) -> String {
        format!("[connections.{}] in howdah.toml", self.name)
    }
}

impl ConnectionSettings {
    /// The same settings, with relative paths starting at `home`.
    #[must_use]
    pub fn at_home(mut self, home: &Path) -> Self {
        let files = [
            &mut self.url_file,
            &mut self.password_file,
            &mut self.ca_file,
            &mut self.signing_secret_file,
        ];
        files.into_iter().flatten().for_each(|file| *file = home.join(&file));
        self
    }

    pub fn secret_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.url_file.iter().chain(&self.password_file).chain(&self.signing_secret_file)
    }

    pub(crate) fn find<'a>(
        all: &'a BTreeMap<String, Self>,
        name: &str,
        user: Option<&str>,
    ) -> Result<&'a Self> {
        if name.contains("://") {
            return Err(Error::invalid("a URL stands where a connection's name belongs")
                .hint("put it in `url` under [connections.NAME] in howdah.toml, and give NAME"));
        }
        let settings = all.get(name).ok_or_else(|| {
            let known: Vec<_> = all.keys().map(String::as_str).chain([EMBEDDED]).collect();
            Error::invalid(format!("there is no connection named `{name}`")).hint(format!(
                "add [connections.{name}] to howdah.toml, or choose from: {}",
                known.join(", ")
            ))
        })?;
        if let (Some(users), Some(user)) = (&settings.users, user)
            && !users.iter().any(|one| one == user)
        {
            let message = format!("`{user}` may not use the connection `{name}`");
            return Err(Error::new(Kind::PermissionDenied, message)
                .hint(format!("an admin can add them to `users` in [connections.{name}]")));
        }
        Ok(settings)
    }

    fn read(&self, name: &str) -> Result<SinkConnection> {
        let url = self.url()?;
        let read_ca =
            |path: &PathBuf| fs::read(path).context(|| format!("cannot read {}", path.display()));
        let ca = self.ca_file.as_ref().map(read_ca).transpose()?;
        let signing_secret =
            secret("signing_secret", &self.signing_secret_file, &self.signing_secret_env)?;
        Ok(SinkConnection {
            name: name.into(),
            url,
            prefix: self.prefix.clone(),
            ca,
            format: self.format,
            signing_secret,
        })
    }

    fn url(&self) -> Result<Url> {
        let inline = self.url.as_ref().map(|url| url.0.clone());
        let text = match (inline, secret("url", &self.url_file, &self.url_env)?) {
            (Some(text), None) | (None, Some(text)) => text,
            _ => return Err(Error::invalid("give exactly one of `url`, `url_file` and `url_env`")),
        };
        let mut url = Url::parse(text.trim()).map_err(|error| {
            let hint = match error {
                url::ParseError::RelativeUrlWithoutBase => {
                    "start it with its scheme, such as https://"
                }
                _ => "a password with punctuation is easiest given in `password_file`",
            };
            Error::invalid(format!("its URL cannot be read: {error}")).hint(hint)
        })?;
        if let Some(password) = secret("password", &self.password_file, &self.password_env)? {
            let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC).to_string();
            url.set_password(Some(&escaped))
                .map_err(|()| Error::invalid("its URL takes no password"))?;
        }
        Ok(url)
    }
}

/// The value of `KEY_file` or `KEY_env`.
pub fn secret(
    key: &str,
    file: &Option<PathBuf>,
    variable: &Option<String>,
) -> Result<Option<String>> {
    match (file, variable) {
        (None, None) => Ok(None),
        (Some(path), None) => fs::read_to_string(path)
            .map(|text| Some(text.trim_end_matches(['\r', '\n']).into()))
            // The path is left out, in case it is the secret itself.
            .context(|| format!("cannot read the file that `{key}_file` names")),
        (None, Some(name)) => env::var(name).map(Some).map_err(|_| {
            Error::invalid(format!("the variable that `{key}_env` names is not set"))
                .hint("set it in the environment of the scheduler")
        }),
        (Some(_), Some(_)) => {
            Err(Error::invalid(format!("give `{key}_file` or `{key}_env`, not both")))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(settings: serde_json::Value, user: &str) -> Result<SinkConnection> {
        let all = serde_json::from_value(json!({ "cache": settings })).unwrap();
        assert!(!format!("{all:?}").contains("s3cr"));
        SinkConnection::read(&all, "cache", Some(user))
    }

    #[test]
    fn a_password_from_a_file_keeps_its_punctuation() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "a%41@/ b\r\n").unwrap();
        let settings = json!({ "url": "redis://me@localhost", "password_file": file.path() });
        let url = read(settings, "ann").unwrap().url;
        assert_eq!(url.as_str(), "redis://me:a%2541%40%2F%20b@localhost");
    }

    #[test]
    fn faults_are_named_and_secrets_are_not() {
        for (settings, cause) in [
            (json!({ "url": "redis://:s3cr/et@localhost" }), "URL cannot be read"),
            (json!({}), "exactly one"),
            (json!({ "url": "redis://:s3cret@x", "password_file": "/no/such" }), "cannot read"),
            (json!({ "url": "redis://:s3cret@x", "password_env": "HOWDAH_UNSET" }), "not set"),
            (json!({ "url": "redis://:s3cret@x", "users": ["bob"] }), "`ann` may not use"),
        ] {
            let error = format!("{:?}", read(settings, "ann").err().unwrap());
            assert!(error.contains(cause) && !error.contains("s3cr"), "{error}");
        }
    }
}
