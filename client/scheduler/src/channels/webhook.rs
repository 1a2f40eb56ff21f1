//! Posts to a webhook, and judges the answer.

use std::{cmp::Reverse, fmt, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::{Kind, Result};
use howdah_net::{HttpWay, Route};
use howdah_sinks::{ServiceReport, SinkConnection};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use reqwest::{
    Client, RequestBuilder, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
    redirect::Policy,
};

use super::{
    formats::{self, HookFormat, HookRefusal, HookRequest},
    message::OutgoingMessage,
    plain_text::{fit, one_line},
};

const SERVICE: &str = "a web server";
const ANSWER_BYTES: usize = 64 << 10;
const EXCERPT_BYTES: usize = 300;
/// A shorter part of a URL is no token.
const SHORTEST_SECRET: usize = 6;

pub(crate) struct Webhook {
    connection: SinkConnection,
    format: &'static dyn HookFormat,
}

/// The cause of a refusal by a rate limit.
#[derive(Debug)]
pub(crate) struct RetryAfter(pub Duration);

impl fmt::Display for RetryAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its rate limit lasts {} s", self.0.as_secs())
    }
}

impl std::error::Error for RetryAfter {}

impl Webhook {
    /// It contacts nothing.
    pub fn new(connection: SinkConnection) -> Result<Self> {
        if !matches!(connection.url.scheme(), "http" | "https") {
            let cause = "a webhook's URL starts http:// or https://";
            return Err(connection.misconfigured(Kind::InvalidArgument, cause, "`url`"));
        }
        let format = formats::choose(connection.format, &connection.url);
        if connection.signing_secret.is_some() && format.signer().is_none() {
            let cause = format!("a `{}` webhook takes no signing secret", format.name());
            return Err(connection.misconfigured(Kind::InvalidArgument, cause, "`format`"));
        }
        if connection.signing_secret.as_ref().is_some_and(|secret| secret.trim().is_empty()) {
            let cause = "its signing secret is empty";
            return Err(connection.misconfigured(
                Kind::InvalidArgument,
                cause,
                "`signing_secret_file`",
            ));
        }
        Ok(Self { connection, format })
    }

    pub async fn send(&self, message: &OutgoingMessage) -> Result<()> {
        let url = self.connection.url.clone();
        let mut request = HookRequest { url, body: self.format.body(message) };
        if let Some((sign, secret)) =
            self.format.signer().zip(self.connection.signing_secret.as_ref())
        {
            sign(&mut request, secret.trim(), Timestamp::now());
        }
        let (way, response) = self
            .ask(|client| {
                client.post(request.url).header("idempotency-key", &message.id).json(&request.body)
            })
            .await?;
        let status = response.status();
        let asked_wait = retry_after(&response);
        let content_type = response.headers().get(CONTENT_TYPE);
        let says_html = content_type.is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
        let answer = start_of(response).await;
        let answer = answer.map_err(|error| self.connection.no_answer(SERVICE, &way, error))?;
        let refusal = match self.format.refusal(&answer) {
            _ if status.is_success() && way.may_proxy_answer() && is_page(&answer, says_html) => {
                HookRefusal::cured_by(
                    "the page may be the proxy's own: list the host in `no_proxy` under [network], \
                     or use https://",
                )
            }
            None if status.is_success() => return Ok(()),
            Some(refusal) if status.is_success() || refusal != HookRefusal::FOREIGN => refusal,
            _ if status.is_redirection() => {
                HookRefusal::cured_by("check the URL: no redirect is followed")
            }
            _ => HookRefusal::default(),
        };
        let words = self.excerpt(&answer);
        let cause = format!("the webhook refused the message ({status}{}){words}", way.note());
        let mut error = self.connection.error(Kind::Unavailable, cause);
        if let Some(cure) = refusal.cure {
            error = error.hint(cure);
        }
        Err(match asked_wait.or(refusal.wait) {
            Some(wait) => error.hint(RetryAfter(wait).to_string()).caused_by(RetryAfter(wait)),
            None => error,
        })
    }

    /// Whether its `format` or its host says that it is a webhook.
    pub fn is_certain(&self) -> bool {
        self.connection.format.is_some() || self.format.owns(&self.connection.url)
    }

    /// Tries the way to its server, at another path, so that nothing is posted.
    pub async fn probe(&self) -> Result<ServiceReport> {
        let origin = self.connection.url.origin().ascii_serialization();
        let (way, response) =
            self.ask(|client| client.head(format!("{origin}/howdah-probe"))).await?;
        let status = response.status();
        if matches!(status.as_u16(), 502..=504) {
            return Err(self
                .connection
                .error(Kind::Unavailable, format!("{status}{}", way.note())));
        }
        let mut report = ServiceReport::of(format!(
            "the server of this `{}` webhook answers{}; `--alert {}` posts to it",
            self.format.name(),
            way.note(),
            self.connection.name
        ));
        if way.may_proxy_answer() && matches!(status.as_u16(), 401 | 403 | 500) {
            let doubt = format!("the answer was {status}, which may be the proxy's own refusal");
            report.warn(doubt, "send a real message, with `--alert`");
        }
        Ok(report)
    }

    async fn ask(
        &self,
        request: impl FnOnce(Client) -> RequestBuilder,
    ) -> Result<(HttpWay, Response)> {
        let connection = &self.connection;
        let about = |error| connection.about(error);
        let way = HttpWay::to(Route::ByProxy, &connection.url).map_err(about)?;
        // A redirect would turn the POST into a GET, whose 200 would pass for a delivery.
        let builder =
            way.builder(connection.ca.as_deref()).map_err(about)?.redirect(Policy::none());
        let client = builder.build().map_err(|error| connection.invalid(error.without_url()))?;
        let sent = request(client).send().await;
        way.blame_proxy(&sent).map_err(about)?;
        let response = sent.map_err(|error| connection.no_answer(SERVICE, &way, error))?;
        Ok((way, response))
    }

    /// An error page may repeat the URL, which is often the secret.
    fn excerpt(&self, answer: &str) -> String {
        let url = &self.connection.url;
        let mut secrets = vec![url.path().to_owned()];
        let written =
            [url.path(), url.query().unwrap_or_default(), url.password().unwrap_or_default()];
        secrets
            .extend(written.iter().flat_map(|part| part.split(['/', '&', '='])).map(String::from));
        secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decoded(url.username());
        let password = decoded(url.password().unwrap_or_default());
        let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
        secrets.extend([url.username().to_owned(), user, password, basic]);
        // One may be a part of another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        let mut words = one_line(answer);
        for secret in secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET) {
            words = words.replace(secret, "<hidden>");
        }
        if words.is_empty() {
            words
        } else {
            format!(": {}", fit(&words, EXCERPT_BYTES, char::len_utf8))
        }
    }
}

/// The type alone does not tell, since web frameworks give it to a bare `ok`.
fn is_page(answer: &str, says_html: bool) -> bool {
    answer.trim_start_matches('\u{feff}').starts_with('<')
        && (says_html || answer.to_ascii_lowercase().contains("<html"))
}

fn retry_after(response: &Response) -> Option<Duration> {
    let busy = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE];
    let seconds =
        response.headers().get(RETRY_AFTER).filter(|_| busy.contains(&response.status()))?;
    Some(Duration::from_secs(seconds.to_str().ok()?.trim().parse().ok()?))
}

async fn start_of(mut response: Response) -> reqwest::Result<String> {
    let mut bytes = Vec::new();
    while bytes.len() < ANSWER_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend(chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}
