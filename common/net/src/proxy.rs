//! Which proxy serves a URL.
//!
//! Invariant: no error or `Display` holds a proxy's user or password.

use std::fmt;

use howdah_common::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Host, Url};

use crate::no_proxy::Exemptions;

const FOR_HTTP: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
const FOR_HTTPS: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const FOR_EXEMPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// The variables that name a proxy.
pub fn proxy_variables() -> impl Iterator<Item = &'static str> {
    FOR_HTTP.into_iter().chain(FOR_HTTPS)
}

#[derive(Clone)]
pub(crate) struct Proxy(Url);

impl Proxy {
    /// `source` is the key or the variable that gave `text`.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let text = text.trim();
        let url =
            Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") });
        // A password with a bare `/`, `?` or `#` ends the host early, and would be shown as it.
        let is_plain = |url: &Url| url.path() == "/" && url.query().or(url.fragment()).is_none();
        match url {
            Ok(url) if matches!(url.scheme(), "http" | "https") && is_plain(&url) => Ok(Self(url)),
            _ => Err(Error::invalid(format!("{source} is not the URL of an HTTP proxy")).hint(
                "set `proxy = \"http://HOST:PORT\"` under [network] in howdah.toml, or \"\" for \
                 none; give a password with punctuation in `proxy_password_file`; SOCKS is not \
                 supported",
            )),
        }
    }

    pub fn set_password(&mut self, password: &str) -> Result<()> {
        let escaped = utf8_percent_encode(password, NON_ALPHANUMERIC).to_string();
        if self.0.username().is_empty() || self.0.set_password(Some(&escaped)).is_err() {
            return Err(Error::invalid("`proxy` names no user for the password")
                .hint("write http://USER@HOST:PORT"));
        }
        Ok(())
    }

    pub fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Never show it.
    pub fn url_with_password(&self) -> Url {
        self.0.clone()
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.0.port_or_known_default().unwrap_or_default();
        write!(f, "the proxy {}:{port}", self.0.host_str().unwrap_or_default())
    }
}

/// A proxy that cannot be used is an error only for those who need it.
pub(crate) struct Proxies {
    for_http: Result<Option<Proxy>>,
    for_https: Result<Option<Proxy>>,
    pub exemptions: Exemptions,
}

impl Proxies {
    /// The first of each list that is not empty counts.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first = |names: &[&'static str]| {
            let value = |name| variable(name).filter(|value| !value.trim().is_empty());
            names.iter().find_map(|&name| Some((name, value(name)?)))
        };
        let proxy = |names| first(names).map(|(name, url)| Proxy::parse(&url, name)).transpose();
        let exempt = first(&FOR_EXEMPTIONS).map(|(_, list)| list).unwrap_or_default();
        Self {
            for_http: proxy(&FOR_HTTP),
            for_https: proxy(&FOR_HTTPS),
            exemptions: Exemptions::from_variable(&exempt),
        }
    }

    pub fn replace(&mut self, proxy: Result<Option<Proxy>>) {
        self.for_http = proxy.clone();
        self.for_https = proxy;
    }

    pub fn choose(&self, url: &Url) -> Result<Option<Proxy>> {
        if url.host().is_some_and(|host| self.exemptions.covers(&host)) {
            return Ok(None);
        }
        let proxy = if url.scheme() == "https" { &self.for_https } else { &self.for_http };
        if is_on_loopback(url) {
            // A proxy elsewhere would be given the password, and try its own loopback.
            return Ok(proxy.clone().ok().flatten().filter(|proxy| is_on_loopback(&proxy.0)));
        }
        proxy.clone()
    }

    pub fn all(&self) -> Result<Vec<Proxy>> {
        Ok(self.for_https.clone()?.into_iter().chain(self.for_http.clone()?).collect())
    }
}

fn is_on_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)], url: &str) -> Result<String> {
        let variable = |name: &str| Some(variables.iter().find(|(key, _)| *key == name)?.1.into());
        let proxy = Proxies::from_variables(variable).choose(&url.parse().unwrap())?;
        Ok(proxy.map(|proxy| proxy.to_string()).unwrap_or_default())
    }

    #[test]
    fn a_scheme_takes_its_own_variable_in_lower_case_first_and_then_the_general_one() {
        let variables = [
            ("https_proxy", "http://me:s3cret@lower:1"),
            ("HTTPS_PROXY", "upper:2"),
            ("http_proxy", ""),
            ("ALL_PROXY", "https://general"),
        ];
        assert_eq!(chosen(&variables, "https://a.test").unwrap(), "the proxy lower:1");
        assert_eq!(chosen(&variables, "http://a.test").unwrap(), "the proxy general:443");
        assert_eq!(chosen(&variables[..2], "http://a.test").unwrap(), "");
    }

    #[test]
    fn loopback_goes_only_by_a_proxy_on_loopback() {
        for url in ["http://me:word@localhost:9200", "https://127.0.0.2", "http://[::1]"] {
            let by = |proxy: &str| chosen(&[("all_proxy", proxy)], url).unwrap();
            assert_eq!(by("far.test:1"), "");
            assert_eq!(by("socks5://localhost:1"), "");
            assert_eq!(by("localhost:1"), "the proxy localhost:1");
        }
    }

    #[test]
    fn a_variable_that_cannot_be_used_stops_only_what_needs_it() {
        let variables = [("ALL_PROXY", "socks5://me:s3cret@socks"), ("no_proxy", "a.test")];
        assert_eq!(chosen(&variables, "http://a.test").unwrap(), "");
        let error = chosen(&variables, "http://b.test").unwrap_err();
        assert_eq!(error.message, "ALL_PROXY is not the URL of an HTTP proxy");
        assert!(Proxy::parse("http://me:123/s3cret@host", "it").is_err());
    }
}
