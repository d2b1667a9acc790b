//! One call to Jev: paced, given a few seconds, and retried as the vendor's SDKs do.

use std::{sync::OnceLock, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use provefab_core::{
    Fault,
    settings::Period,
    text::{self, Redactor, Untrusted},
    web::{self, Pace},
};
use reqwest::{header::HeaderMap, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use crate::http::{self, Answer};

/// Jev usually answers within half a second.
const ONE_TRY: Duration = Duration::from_secs(3);
/// No retry starts later than this after the first try.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_WAIT: Duration = Duration::from_millis(250);
const SIGN_IN: &str = "run `provefab login jev`, or set TYPESAFE_API_KEY";
const REASON_BYTES: usize = 200;

pub(super) struct Client {
    http: reqwest::Client,
    url: Url,
    key: SecretString,
    requests: Pace,
    tokens: Pace,
}

impl Client {
    pub fn new(base_url: &str, key: SecretString) -> Result<Self, Fault> {
        let base = web::service_url(base_url)
            .map_err(|why| Fault::Permanent(format!("Jev's address cannot be used: {why}")))?;
        web::check_token(&key, "Jev", SIGN_IN)?;
        let builder = reqwest::Client::builder().redirect(redirect::Policy::none());
        // Jev allows 80 requests and 100,000 tokens a second. A burst and a second's turns add up
        // to less than either.
        Ok(Self {
            http: http::client(builder.timeout(ONE_TRY), &base)?,
            url: web::under(&base, &["v1", "systemone"]),
            key,
            requests: Pace::new(8, Duration::from_secs(1) / 64),
            tokens: Pace::new(32_000, Duration::from_secs(1) / 64_000),
        })
    }

    /// The body of Jev's answer to `request`.
    pub async fn post(&self, request: String) -> Result<Vec<u8>, Fault> {
        let (first_sent, tokens) = (OnceLock::new(), tokens_in(&request));
        let attempt = || async {
            {
                let _first_in_line = self.tokens.turns(tokens).await;
                drop(self.requests.turn().await);
            }
            first_sent.get_or_init(Instant::now);
            let post = self.http.post(self.url.clone()).bearer_auth(self.key.expose_secret());
            let post = post.header("content-type", "application/json").body(request.clone());
            self.judge(http::send(post, "Jev").await?)
        };
        let waits = ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(2);
        attempt
            .retry(waits.with_jitter())
            .when(|fault| matches!(fault, Fault::Transient(_) | Fault::RateLimited { .. }))
            .adjust(|fault, planned| {
                let wait = match (fault, planned?) {
                    (Fault::RateLimited { until: Some(until), .. }, _) => {
                        until.duration_since(Timestamp::now()).try_into().unwrap_or_default()
                    }
                    (_, planned) => planned,
                };
                (wait < PATIENCE.saturating_sub(first_sent.get()?.elapsed())).then_some(wait)
            })
            .await
    }

    fn judge(&self, Answer { status, headers, body }: Answer) -> Result<Vec<u8>, Fault> {
        if status.is_success() {
            return Ok(body);
        }
        let reason = Redactor::new([self.key.clone()]).redact(&reason(&body)).into_owned();
        let reason = text::head(&Untrusted::from(reason).one_line(), REASON_BYTES);
        let message = format!("Jev answered {} {reason}", status.as_u16()).trim_end().to_owned();
        Err(match (status.as_u16(), retry_at(&headers)) {
            (401, _) => Fault::SignIn(format!("{message}; {SIGN_IN}")),
            (429, until) | (408 | 500.., until @ Some(_)) => Fault::RateLimited { until, message },
            (408 | 500.., None) => Fault::Transient(message),
            _ => Fault::Permanent(message),
        })
    }
}

/// A high guess: three English letters to a token, and a token for any other byte.
fn tokens_in(request: &str) -> u32 {
    let plain = request.bytes().filter(|byte| byte.is_ascii_alphabetic() || *byte == b' ').count();
    (plain / 3 + request.len() - plain) as u32
}

/// The words of a refusal, whose `detail` is text, an object or a list of objects.
fn reason(body: &[u8]) -> String {
    let refusal: Value = serde_json::from_slice(body).unwrap_or_default();
    let detail = &refusal["detail"];
    let words = [detail, &detail["error_type"], &detail["message"], &detail[0]["msg"]];
    Vec::from_iter(words.into_iter().filter_map(Value::as_str)).join(": ")
}

fn retry_at(headers: &HeaderMap) -> Option<Timestamp> {
    let header = |name| headers.get(name)?.to_str().ok();
    let wait = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    match wait("retry-after-ms", 1000.0).or_else(|| wait("retry-after", 1.0)) {
        Some(wait) => Some(Period(wait).after(Timestamp::now())),
        None => DateTimeParser::new().parse_timestamp(header("retry-after")?).ok(),
    }
}
