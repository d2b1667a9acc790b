//! The user's own proxy, through which this one goes on.

use std::{collections::BTreeMap, net::IpAddr};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use url::Url;

use super::rules::Target;

/// The proxy variables of the user's environment.
#[derive(Default)]
pub struct Upstreams {
    secure: Option<String>,
    plain: Option<String>,
    exempt: String,
}

/// A proxy to connect to.
pub struct Upstream {
    pub at: Target,
    /// The header line that signs in to it, or nothing.
    pub login: String,
}

impl Upstreams {
    pub fn of(env: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            spellings
                .iter()
                .filter_map(|name| env.get(name))
                .find(|value| !value.is_empty())
                .cloned()
        };
        Self {
            secure: get("https_proxy").or(get("all_proxy")),
            plain: get("http_proxy").or(get("all_proxy")),
            exempt: get("no_proxy").unwrap_or_default(),
        }
    }

    /// The proxy for a tunnel or a plain request to `target`, if the user has one.
    pub fn towards(&self, target: &Target, tunnel: bool) -> Result<Option<Upstream>, String> {
        let direct = !target.loopback().is_empty()
            || self.exempt.split([',', ' ']).any(|entry| exempts(entry, target));
        let address = if tunnel { &self.secure } else { &self.plain };
        let Some(address) = address.as_ref().filter(|_| !direct) else { return Ok(None) };
        let scheme = if address.contains("://") { "" } else { "http://" };
        let url =
            Url::parse(&format!("{scheme}{address}")).ok().filter(|url| url.scheme() == "http");
        let (at, url) = url.as_ref().and_then(Target::of).zip(url).ok_or(
            "the proxy in Provefab's environment is not an http:// address: \
             set https_proxy and http_proxy to one",
        )?;
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
        let login = (pair != ":").then(|| format!("Proxy-Authorization: Basic {basic}\r\n"));
        Ok(Some(Upstream { at, login: login.unwrap_or_default() }))
    }
}

/// Whether an entry of `no_proxy` covers `target`.
fn exempts(entry: &str, target: &Target) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        let (Ok(network), Ok(bits)) = (network.parse(), bits.parse::<u32>()) else { return false };
        return match (network, target.address()) {
            (IpAddr::V4(a), Some(IpAddr::V4(b))) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits
            }
            (IpAddr::V6(a), Some(IpAddr::V6(b))) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits
            }
            _ => false,
        };
    }
    let domain = format!(".{}", entry.trim_start_matches(['*', '.']).to_lowercase());
    entry == "*"
        || [format!(".{}", target.host), format!(".{target}")]
            .iter()
            .any(|name| domain != "." && name.ends_with(&domain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        let cases = [
            ("*", "a.example:443", true),
            ("", "a.example.:443", false),
            (".example", "a.example:443", true),
            ("a.example", "ba.example:443", false),
            ("a.example:8080", "a.example:8080", true),
            ("a.example:8080", "a.example:443", false),
            ("192.0.2.0/25", "192.0.2.127:80", true),
            ("192.0.2.0/25", "192.0.2.128:80", false),
        ];
        for (entry, target, exempt) in cases {
            assert_eq!(
                exempts(entry, &Target::parse(target).unwrap()),
                exempt,
                "{entry} and {target}"
            );
        }
    }
}
