//! Conditional requests, judged in the order of RFC 9110, section 13.2.2.

use std::{
    iter,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use axum::{
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use headers::{
    ETag, Header, HeaderMapExt, IfMatch, IfModifiedSince, IfNoneMatch, IfUnmodifiedSince,
    LastModified,
};
use howdah_common::{Error, FileStatus, Kind, StorePath};
use howdah_net::HttpError;

use crate::call::FileCall;

/// HTTP's dates end with the year 9999.
const LAST_SECOND: i64 = 253_402_300_799;

#[derive(Clone)]
pub struct Preconditions {
    one_of: Option<IfMatch>,
    none_of: Option<IfNoneMatch>,
    unmodified_since: Option<IfUnmodifiedSince>,
    modified_since: Option<IfModifiedSince>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ConditionOutcome {
    Proceed,
    /// The client has this very version. A change is refused for that, as for `Failed`.
    NotModified,
    Failed,
}

/// What tells one version of a file from another.
pub struct Validators {
    tag: ETag,
    modified: SystemTime,
}

impl Preconditions {
    pub fn of(call: &FileCall) -> Self {
        Self::in_headers(&call.head.headers, &call.head.method)
    }

    fn in_headers(headers: &HeaderMap, method: &Method) -> Self {
        Self {
            one_of: tag_list(headers),
            none_of: tag_list(headers),
            unmodified_since: first_line(headers),
            modified_since: first_line(headers).filter(|_| method.is_safe()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.one_of.is_none() && self.none_of.is_none() && self.unmodified_since.is_none()
    }

    pub fn allow_replacing(&self) -> bool {
        self.none_of != Some(IfNoneMatch::any())
    }

    pub fn judge(&self, file: Option<&FileStatus>) -> ConditionOutcome {
        let Some(file) = file else {
            return if self.one_of.is_some() {
                ConditionOutcome::Failed
            } else {
                ConditionOutcome::Proceed
            };
        };
        let Validators { tag, modified } = Validators::of(file);
        let is_expected = match &self.one_of {
            Some(tags) => tags.precondition_passes(&tag),
            None => self.unmodified_since.is_none_or(|since| since.precondition_passes(modified)),
        };
        let is_known = match &self.none_of {
            Some(tags) => !tags.precondition_passes(&tag),
            None => self.modified_since.is_some_and(|since| !since.is_modified(modified)),
        };
        if !is_expected {
            ConditionOutcome::Failed
        } else if is_known {
            ConditionOutcome::NotModified
        } else {
            ConditionOutcome::Proceed
        }
    }

    pub fn refusal(&self, path: &StorePath) -> Response {
        let error = if self.allow_replacing() {
            Error::new(Kind::Conflict, format!("`{path}` is not the version that was asked for"))
                .hint("it has changed: fetch it again")
        } else {
            Error::new(Kind::AlreadyExists, format!("`{path}` already exists"))
        };
        (StatusCode::PRECONDITION_FAILED, HttpError(error)).into_response()
    }
}

impl Validators {
    pub fn of(file: &FileStatus) -> Self {
        let tag =
            format!("\"{:x}-{:x}-{:x}\"", file.id, file.modified.as_nanosecond(), file.length);
        let seconds = file.modified.as_second().clamp(0, LAST_SECOND).cast_unsigned();
        Self {
            tag: tag.parse().expect("hexadecimal digits in quotes are an entity tag"),
            modified: UNIX_EPOCH + Duration::from_secs(seconds),
        }
    }

    /// Whether a range may be sent: the client holds no part, or by its `If-Range` one of this
    /// version. The library's own `IfRange` would take any later date too.
    pub fn allow_range(&self, request: &HeaderMap) -> bool {
        let Some(held) = request.get(header::IF_RANGE) else { return true };
        let date = LastModified::decode(&mut iter::once(held));
        self.to_headers().get(header::ETAG) == Some(held)
            || date.is_ok_and(|date| date == LastModified::from(self.modified))
    }

    pub fn to_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.typed_insert(self.tag.clone());
        headers.typed_insert(LastModified::from(self.modified));
        headers
    }
}

/// The library would ignore a repeated date, and with it the condition.
fn first_line<H: Header>(headers: &HeaderMap) -> Option<H> {
    H::decode(&mut headers.get(H::name()).into_iter()).ok()
}

/// A `*` anywhere stands for every tag. A malformed tag matches nothing, and is left out, since a
/// debug build of the library panics at a space in one.
fn tag_list<H: Header>(headers: &HeaderMap) -> Option<H> {
    if !headers.contains_key(H::name()) {
        return None;
    }
    let lines = headers.get_all(H::name()).iter().filter_map(|line| line.to_str().ok());
    let mut tags: Vec<_> = lines.flat_map(|line| line.split(',')).map(str::trim).collect();
    tags.retain(|tag| !tag.contains(char::is_whitespace));
    let list = if tags.contains(&"*") { "*".into() } else { tags.join(",") };
    H::decode(&mut HeaderValue::try_from(list).iter()).ok()
}

#[cfg(test)]
mod tests {
    use howdah_common::FileKind;
    use jiff::Timestamp;

    use super::*;

    const TAG: &str = "\"1-0-3\"";
    const ITS_DATE: &str = "Thu, 01 Jan 1970 00:00:00 GMT";
    const LATER: &str = "Sun, 06 Nov 1994 08:49:37 GMT";

    fn file() -> FileStatus {
        FileStatus {
            path: StorePath::root(),
            kind: FileKind::File,
            length: 3,
            modified: Timestamp::UNIX_EPOCH,
            accessed: Timestamp::UNIX_EPOCH,
            owner: "ann".into(),
            group: "ann".into(),
            permission: 0o644,
            replication: 1,
            block_size: 512,
            id: 1,
        }
    }

    fn header(name: &'static str, value: &str) -> HeaderMap {
        HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())])
    }

    #[test]
    fn tags_and_dates_are_judged_and_a_malformed_tag_matches_nothing() {
        for (name, value, verdict) in [
            ("if-match", TAG, ConditionOutcome::Proceed),
            ("if-match", "\"x\", *", ConditionOutcome::Proceed),
            ("if-match", "W/\"1-0-3\"", ConditionOutcome::Failed),
            ("if-match", "1-0-3", ConditionOutcome::Failed),
            ("if-match", "\"a b\"", ConditionOutcome::Failed),
            ("if-match", "", ConditionOutcome::Failed),
            ("if-none-match", "\"x\", W/\"1-0-3\"", ConditionOutcome::NotModified),
            ("if-none-match", "*", ConditionOutcome::NotModified),
            ("if-none-match", "\"x\"", ConditionOutcome::Proceed),
            ("if-modified-since", ITS_DATE, ConditionOutcome::NotModified),
            ("if-modified-since", "yesterday", ConditionOutcome::Proceed),
            ("if-unmodified-since", ITS_DATE, ConditionOutcome::Proceed),
        ] {
            let conditions = Preconditions::in_headers(&header(name, value), &Method::GET);
            assert_eq!(conditions.judge(Some(&file())), verdict, "{name}: {value}");
        }
    }

    #[test]
    fn a_range_is_sent_only_of_the_very_version_that_is_held() {
        let validators = Validators::of(&file());
        assert!(validators.allow_range(&HeaderMap::new()));
        for (held, is_allowed) in [
            (TAG, true),
            (ITS_DATE, true),
            (LATER, false),
            ("W/\"1-0-3\"", false),
            ("\"a b\"", false),
            ("nonsense", false),
        ] {
            assert_eq!(validators.allow_range(&header("if-range", held)), is_allowed, "{held}");
        }
    }
}
