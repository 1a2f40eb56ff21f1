//! One request: who asks, about which path, and with which parameters.

use std::{ops::Range, str::FromStr, sync::Arc};

use axum::http::{HeaderName, request::Parts};
use howdah_common::{Caller, Error, FileStatus, Result, StorePath};
use howdah_store::{ByteStream, Gate, Store};
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

pub struct FileCall {
    pub store: Arc<dyn Store>,
    pub gate: Gate,
    pub caller: Caller,
    pub path: StorePath,
    pub head: Parts,
    pub query: Vec<(String, String)>,
}

impl FileCall {
    /// The path is what follows `route`. It is decoded once, and `+` in it is no space.
    pub fn new(
        store: Arc<dyn Store>,
        gate: Gate,
        caller: Caller,
        head: Parts,
        route: &str,
    ) -> Result<Self> {
        let escaped = head.uri.path().strip_prefix(route).unwrap_or_default();
        let path = percent_decode_str(escaped).decode_utf8().map_err(|_| {
            Error::invalid(format!("the path `{escaped}` is not UTF-8"))
                .hint("write a `%` in a name as `%25`")
        })?;
        let path = StorePath::root().join(&path)?;
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query = query.into_owned().collect();
        Ok(Self { store, gate, caller, path, head, query })
    }

    /// Names have no letter case, and clients send unused parameters empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        let named = self.query.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let message = || format!("the parameter `{name}` must be {expected}, not `{text}`");
        parse(text).map(Some).ok_or_else(|| Error::invalid(message()))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.parsed(name, "a whole number in its range", |text| text.parse().ok())
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.parsed(name, "`true` or `false`", |text| text.to_ascii_lowercase().parse().ok())
    }

    pub fn header(&self, name: impl Into<HeaderName>) -> Option<&str> {
        self.head.headers.get(name.into())?.to_str().ok()
    }

    pub async fn status(&self) -> Result<FileStatus> {
        self.store.status(&self.caller, &self.path).await
    }

    pub async fn find(&self, path: &StorePath) -> Result<Option<FileStatus>> {
        howdah_store::find(&*self.store, &self.caller, path).await
    }

    pub async fn read(&self, range: Range<u64>) -> Result<(FileStatus, ByteStream)> {
        self.store.read(&self.caller, &self.path, range).await
    }
}

pub fn missing_parameter(name: &str) -> Error {
    Error::invalid(format!("the parameter `{name}` is missing"))
}
