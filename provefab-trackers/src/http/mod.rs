//! The HTTP layer under every tracker and forge: one origin, its token, and each way that a call
//! can go wrong classed as a [`Fault`].

mod answer;
mod cache;
mod pages;

use std::{sync::Mutex, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use provefab_core::{
    Fault,
    web::{self, cause, is_loopback},
};
use reqwest::{Method, StatusCode, header, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

pub(crate) use self::{answer::Answer, pages::Page};
use crate::lock;
pub use provefab_core::web::{InvalidUrl, service_url};
pub(crate) use provefab_core::web::{Pace, under};

const REDIRECTS: usize = 5;

/// What sets one service apart from the others.
pub(crate) struct Service {
    /// What messages call it.
    pub name: &'static str,
    /// The only origin that is ever called.
    pub origin: Url,
    /// The word before the token in `Authorization`, with its space.
    pub scheme: &'static str,
    pub token: SecretString,
    /// Sent with every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// What to do about a refused token.
    pub sign_in: &'static str,
    /// When the limit resets, if the answer says that one is spent.
    pub rate_limit: fn(&Answer) -> Option<Timestamp>,
    pub pace: Pace,
    /// For one request with its answer.
    pub timeout: Duration,
}

/// A connection to one service.
pub(crate) struct Api {
    service: Service,
    client: reqwest::Client,
    pub cache: cache::Cache,
    limited_until: Mutex<Timestamp>,
}

struct Request<'a> {
    method: Method,
    url: &'a Url,
    body: Option<&'a Value>,
    etag: Option<&'a str>,
    writes: bool,
}

impl Api {
    pub fn new(service: Service) -> Result<Self, Fault> {
        // An embedder may have chosen a provider already, and then theirs stays.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        web::check_token(&service.token, service.name, service.sign_in)?;
        let mut builder = reqwest::Client::builder()
            .user_agent(web::USER_AGENT)
            .redirect(redirect::Policy::none())
            .connect_timeout(service.timeout / 3)
            .timeout(service.timeout);
        if is_loopback(&service.origin) {
            builder = builder.no_proxy();
        }
        if service.origin.scheme() == "http" {
            // Saves reading the system's roots, which a bare container does not even have.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| {
            Fault::Permanent(format!("cannot set up HTTPS for {}: {}", service.name, cause(&error)))
        })?;
        let limited_until = Mutex::new(Timestamp::MIN);
        Ok(Self { service, client, cache: cache::Cache::default(), limited_until })
    }

    /// A `POST` that changes nothing, and so is repeated like a `GET`.
    pub async fn query(&self, url: &Url, body: &Value) -> Result<Answer, Fault> {
        let body = Some(body);
        self.send(Request { method: Method::POST, url, body, etag: None, writes: false }).await
    }

    /// A request that changes something. It waits its turn, and is repeated only if it never left.
    pub async fn write(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Answer, Fault> {
        let _turn = self.service.pace.turn().await;
        self.send(Request { method, url, body, etag: None, writes: true }).await
    }

    /// Gives back every answer that is the caller's to judge: success, and refusals other than a
    /// bad token or a spent limit.
    async fn send(&self, request: Request<'_>) -> Result<Answer, Fault> {
        let until = *lock(&self.limited_until);
        if until > Timestamp::now() {
            return Err(self.limited(until));
        }
        let started = tokio::time::Instant::now();
        let waits = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
        (|| self.follow(&request))
            .retry(waits.with_factor(4.0).with_max_times(2).with_jitter())
            .when(|fault| fault.is_transient() && started.elapsed() < self.service.timeout)
            .await
    }

    async fn follow(&self, request: &Request<'_>) -> Result<Answer, Fault> {
        let mut url = request.url.clone();
        for hop in 0..=REDIRECTS {
            let mut answer = self.exchange(request, &url).await?;
            answer.redirected = hop > 0;
            let moved = matches!(answer.status.as_u16(), 301 | 302 | 307 | 308);
            match answer.header("location").filter(|_| moved).and_then(|to| url.join(to).ok()) {
                Some(next) => url = next,
                None => return self.judge(request, answer),
            }
        }
        Err(Fault::Permanent(format!("{} redirects without end", self.describe(request))))
    }

    async fn exchange(&self, request: &Request<'_>, url: &Url) -> Result<Answer, Fault> {
        let Service { origin, scheme, token, headers, .. } = &self.service;
        let call = self.describe(request);
        if url.origin() != origin.origin() {
            return Err(Fault::Permanent(format!(
                "{call} leads to {}, and the token is for {} alone; check `api_url`",
                url.origin().ascii_serialization(),
                origin.origin().ascii_serialization()
            )));
        }
        let mut builder = self.client.request(request.method.clone(), url.clone());
        if let Ok(mut value) =
            header::HeaderValue::try_from(format!("{scheme}{}", token.expose_secret()))
        {
            value.set_sensitive(true);
            builder = builder.header(header::AUTHORIZATION, value);
        }
        for (name, value) in
            headers.iter().copied().chain(request.etag.map(|e| ("if-none-match", e)))
        {
            builder = builder.header(name, value);
        }
        if let Some(body) = request.body {
            builder = builder.json(body);
        }
        let broken = |error: reqwest::Error| {
            let unsure = request.writes && !error.is_connect();
            let message = format!("{call} got no answer: {}", cause(&error));
            if unsure { Fault::Unknown(message) } else { Fault::Transient(message) }
        };
        let mut response = builder.send().await.map_err(broken)?;
        let announced = response.content_length().unwrap_or(0);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            web::receive(&mut body, &chunk, announced, &call)?;
        }
        let status = response.status();
        tracing::debug!(%call, status = status.as_u16());
        if !status.is_success() {
            // Refusals are quoted in messages, and some gateways echo the request.
            body = String::from_utf8_lossy(&body).replace(token.expose_secret(), "***").into();
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Answer { call, status, headers, body, wrote: request.writes, redirected: false })
    }

    fn judge(&self, request: &Request<'_>, answer: Answer) -> Result<Answer, Fault> {
        if let Some(until) = (self.service.rate_limit)(&answer) {
            // Calling on while limited can get an account banned. Queries are counted apart.
            if request.writes || request.method == Method::GET {
                *lock(&self.limited_until) = until;
            }
            return Err(self.limited(until));
        }
        match answer.status {
            StatusCode::UNAUTHORIZED => {
                Err(Fault::SignIn(format!("{}; {}", answer.complaint(), self.service.sign_in)))
            }
            StatusCode::REQUEST_TIMEOUT => Err(Fault::Transient(answer.complaint())),
            StatusCode::NOT_IMPLEMENTED => Ok(answer),
            status if status.is_server_error() => Err(answer.unsure(answer.complaint())),
            _ => Ok(answer),
        }
    }

    fn limited(&self, until: Timestamp) -> Fault {
        let message = format!("{}'s rate limit is spent until {until:.0}", self.service.name);
        Fault::RateLimited { until: Some(until), message }
    }

    fn describe(&self, Request { method, url, .. }: &Request<'_>) -> String {
        format!("{method} {} on {} ({})", url.path(), self.service.name, url.authority())
    }
}
