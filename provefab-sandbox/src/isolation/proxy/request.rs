//! Reads the head of a request to the proxy.

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use url::{Position, Url};

use super::rules::Target;

const HEAD_BYTES: u64 = 64 * 1024;
const MOST_HEADERS: usize = 128;

/// Headers that are about the way to the proxy, or that it writes itself.
const REPLACED: &[&str] =
    &["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

/// What a command asks of the proxy.
pub struct Request {
    pub target: Target,
    /// The request to pass on, unless this one asks for a tunnel.
    pub plain: Option<Plain>,
}

/// A request for an `http://` address.
pub struct Plain {
    method: String,
    url: Url,
    headers: Vec<u8>,
    /// The length of its body, unless that comes in chunks.
    pub length: Option<u64>,
}

impl Plain {
    /// Its head for the server, or for a further proxy with that proxy's `login`.
    pub fn head(&self, login: Option<&str>) -> Vec<u8> {
        let host = &self.url[Position::BeforeHost..Position::AfterPort];
        let path = &self.url[Position::BeforePath..Position::AfterQuery];
        let origin = login.map(|_| format!("http://{host}")).unwrap_or_default();
        let (method, login) = (&self.method, login.unwrap_or_default());
        // One request a connection, so that each is checked.
        let start = format!(
            "{method} {origin}{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{login}"
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

/// Reads up to and with the first empty line.
pub async fn read_head(from: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut from = from.take(HEAD_BYTES);
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        from.read_until(b'\n', &mut head).await.ok().filter(|&read| read > 0)?;
    }
    Some(head)
}

impl Request {
    pub fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, path) = (request.method?, request.path?);
        if method == "CONNECT" {
            return Some(Self { target: Target::parse(path)?, plain: None });
        }
        let url = Url::parse(path).ok().filter(|url| url.scheme() == "http")?;
        let (mut kept, mut length, mut chunked) = (Vec::new(), None, false);
        for header in request.headers.iter() {
            let name = header.name.to_ascii_lowercase();
            chunked |= name == "transfer-encoding";
            if name == "content-length" {
                let stated = str::from_utf8(header.value).ok()?.parse().ok()?;
                // With two lengths, the next server might see a second request in the body.
                if length.replace(stated).is_some() {
                    return None;
                }
            }
            if !REPLACED.contains(&name.as_str()) {
                kept.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        let length = (!chunked).then_some(length.unwrap_or(0));
        let target = Target::of(&url)?;
        Some(Self {
            target,
            plain: Some(Plain { method: method.into(), url, headers: kept, length }),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_request_passed_on_names_the_host_that_was_checked(
            address in "http://[a-c@:.0-9\\\\#]{1,9}(/[a-c@/?#.]{0,6})?",
        ) {
            let head = format!("GET {address} HTTP/1.1\r\nHost: other.example\r\n\r\n");
            if let Some(request) = Request::parse(head.as_bytes()) {
                let passed = request.plain.unwrap().head(Some(""));
                prop_assert_eq!(Request::parse(&passed).unwrap().target, request.target);
                prop_assert!(!String::from_utf8_lossy(&passed).contains("other.example"));
            }
        }
    }
}
