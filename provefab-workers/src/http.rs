//! The connection under Jev and the price lists. Every call on it is safe to repeat.

use provefab_core::{Fault, web};
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, header::HeaderMap};
use url::Url;

/// An answer, read in full.
pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Finishes `builder` as a client for `url`.
pub(crate) fn client(builder: ClientBuilder, url: &Url) -> Result<Client, Fault> {
    #[allow(deprecated, reason = "the provider that the trackers install, unless one is chosen")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let builder = if web::is_loopback(url) { builder.no_proxy() } else { builder };
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    builder.user_agent(web::USER_AGENT).build().map_err(|error| {
        Fault::Permanent(format!(
            "cannot set up HTTPS for {}: {}",
            url.authority(),
            web::cause(&error)
        ))
    })
}

/// Sends `request` to the service that messages call `name`.
pub(crate) async fn send(request: RequestBuilder, name: &str) -> Result<Answer, Fault> {
    let silent = |error: reqwest::Error| match error.is_timeout() {
        true => Fault::Transient(format!("{name} did not answer in time")),
        false => Fault::Transient(format!("{name} gave no answer: {}", web::cause(&error))),
    };
    let mut response = request.header("accept", "application/json").send().await.map_err(silent)?;
    let (announced, mut body) = (response.content_length().unwrap_or(0), Vec::new());
    let call = format!("a call to {name}");
    while let Some(chunk) = response.chunk().await.map_err(silent)? {
        web::receive(&mut body, &chunk, announced, &call)?;
    }
    Ok(Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}
