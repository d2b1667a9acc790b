//! Which hosts a command may reach.

use std::{
    collections::BTreeSet,
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use provefab_core::Fault;
use url::{Host, Url};

/// One port of one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default()? })
    }

    /// Reads `host:port`.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let port = port.parse().ok().filter(|&port| port != 0)?;
        Some(Self { host: parse_host(host)?, port })
    }

    /// The addresses that it stands for, if it is on the loopback.
    pub fn loopback(&self) -> Vec<IpAddr> {
        match &self.host {
            Host::Domain(name) if name == "localhost" => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => self.address().into_iter().filter(IpAddr::is_loopback).collect(),
        }
    }

    /// Its address, if it is written as one.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// The entry of an allow-list that lets it through.
    pub fn entry(&self) -> String {
        if is_web(self.port) { self.host.to_string() } else { self.to_string() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn parse_host(text: &str) -> Option<Host> {
    Host::parse(text).ok().filter(|_| !text.contains('*'))
}

fn is_web(port: u16) -> bool {
    port == 80 || port == 443
}

/// Whether `address` leads to this machine or to its link, where cloud metadata services answer.
pub fn is_local(address: IpAddr) -> bool {
    /// The one such service that has an IPv6 address outside the link-local range.
    const EC2_METADATA: [u16; 2] = [0xfd00, 0xec2];
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0,
        IpAddr::V6(v6) => {
            v6.is_loopback()
                || v6.is_unspecified()
                || v6.is_unicast_link_local()
                || v6.segments().starts_with(&EC2_METADATA)
        }
    }
}

/// How far a target is let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    /// It is named, so it may have any address.
    Named,
    /// It is only matched, so it may not have a local address.
    Remote,
}

/// An allow-list. An empty one allows nothing.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    any_remote: bool,
    named: BTreeSet<Target>,
    suffixes: Vec<String>,
}

impl Rules {
    /// Any remote host, and the `mirrors` wherever they are.
    pub fn open(mirrors: &[Url]) -> Self {
        let named = mirrors.iter().filter_map(Target::of).collect();
        Self { any_remote: true, named, suffixes: Vec::new() }
    }

    /// Adds `host`, `*.domain` or `host:port`.
    pub fn allow(&mut self, entry: &str) -> Result<(), Fault> {
        if let Some(Host::Domain(domain)) = entry.strip_prefix("*.").and_then(parse_host) {
            self.suffixes.push(format!(".{domain}"));
        } else if let Some(host) = parse_host(entry) {
            self.named.extend([80, 443].map(|port| Target { host: host.clone(), port }));
        } else {
            self.named.insert(Target::parse(entry).ok_or_else(|| {
                Fault::Permanent(format!(
                    "{entry:?} is not a host to allow: write `host`, `*.domain` or `host:port`"
                ))
            })?);
        }
        Ok(())
    }

    pub fn leave(&self, target: &Target) -> Option<Leave> {
        let name = target.host.to_string();
        let matched = is_web(target.port) && self.suffixes.iter().any(|end| name.ends_with(end));
        if self.named.contains(target) {
            Some(Leave::Named)
        } else {
            (self.any_remote || matched).then_some(Leave::Remote)
        }
    }

    /// The host's loopback ports that are forwarded.
    pub fn forwards(&self) -> impl Iterator<Item = &Target> {
        self.named.iter().filter(|target| !target.loopback().is_empty())
    }

    /// Whether anything is allowed besides those.
    pub fn needs_proxy(&self) -> bool {
        self.any_remote || !self.suffixes.is_empty() || self.forwards().count() < self.named.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn an_entry_allows_what_it_says_and_no_more() {
        let cases = [
            ("api.example", "API.example:443", Some(Leave::Named)),
            ("api.example", "api.example:22", None),
            ("api.example", "x.api.example:443", None),
            ("api.example:8443", "api.example:8443", Some(Leave::Named)),
            ("api.example:8443", "api.example:443", None),
            ("*.api.example", "x.y.api.example:80", Some(Leave::Remote)),
            ("*.api.example", "api.example:443", None),
            ("*.api.example", "xapi.example:443", None),
            ("[::1]:8080", "[0::1]:8080", Some(Leave::Named)),
        ];
        for (entry, target, leave) in cases {
            let mut rules = Rules::default();
            let target = Target::parse(target).unwrap();
            assert_eq!(rules.leave(&target), None);
            rules.allow(entry).unwrap();
            assert_eq!(rules.leave(&target), leave, "{entry} and {target}");
        }
    }

    #[test]
    fn malformed_entries_are_refused() {
        for entry in ["", "*", "*.", "a.*.example", "https://a.example", "a.example:0", "a b"] {
            assert!(Rules::default().allow(entry).is_err(), "{entry}");
        }
    }

    #[test]
    fn local_addresses_are_known_in_every_spelling() {
        let local =
            |host: &str| is_local(Target::parse(&format!("{host}:80")).unwrap().address().unwrap());
        for host in
            ["127.9.0.1", "2130706433", "0.0.0.0", "169.254.0.7", "[::ffff:127.0.0.1]", "[fe80::7]"]
        {
            assert!(local(host), "{host}");
        }
        assert!(!local("192.0.2.1") && !local("10.0.0.7") && !local("[2001:db8::1]"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_reported_host_allows_itself(text in "[a-cA-C0-9.:\\[\\]é-]{1,9}:(80|443|[0-9]{1,5})") {
            if let Some(target) = Target::parse(&text) {
                let mut rules = Rules::default();
                rules.allow(&target.entry()).unwrap();
                prop_assert_eq!(rules.leave(&target), Some(Leave::Named));
            }
        }
    }
}
