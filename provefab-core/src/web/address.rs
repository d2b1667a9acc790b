//! Which addresses a token may be sent to, and how paths are put under them.

use url::{Host, Url};

/// An address that cannot be used. The message leaves the address out, as it may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidUrl {
    /// It is not an `http` or `https` URL.
    #[error("this is not a web address; write it like https://github.example.com")]
    Malformed,
    /// It would send the token over a network in the clear.
    #[error("plain http:// is accepted for loopback addresses only; use https://")]
    Unencrypted,
    /// It holds a user name or a password.
    #[error("an address must not hold a name or a token; run `provefab login` instead")]
    Credentials,
    /// It is not the page of an issue.
    #[error("this is not an issue's address, such as https://github.com/owner/name/issues/12")]
    NotAnIssue,
}

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// `text` as the base of a service, without query, fragment or closing slash.
pub fn service_url(text: &str) -> Result<Url, InvalidUrl> {
    let mut url = Url::parse(text).map_err(|_| InvalidUrl::Malformed)?;
    match url.scheme() {
        "https" => {}
        "http" if is_loopback(&url) => {}
        "http" => return Err(InvalidUrl::Unencrypted),
        _ => return Err(InvalidUrl::Malformed),
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(InvalidUrl::Credentials);
    }
    url.set_query(None);
    url.set_fragment(None);
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    Ok(url)
}

/// `base` with `segments` added, each escaped so that it stays one segment.
pub fn under(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
