//! What each command of a view starts from, in any runtime: variables, network and redaction.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
};

use provefab_core::{Fault, ports::sandbox::Command};
use secrecy::{ExposeSecret, SecretString};

use super::{
    Network, Policy,
    account::Account,
    output::Redactor,
    proxy::{self, HostsUsed, Proxy, Rules, Upstreams},
};

pub struct Start {
    env: BTreeMap<String, String>,
    rules: Rules,
    /// The caller's secrets, and the passwords in the addresses of the user's mirrors.
    secrets: Vec<SecretString>,
    upstreams: Arc<Upstreams>,
    used: Arc<HostsUsed>,
}

impl Start {
    /// `env` is what commands get of the account's variables.
    pub fn new(account: &Account, policy: &Policy, mut env: BTreeMap<String, String>) -> Self {
        env.extend(policy.env.clone());
        env.insert("CI".into(), "true".into());
        let mirrors = (policy.network == Network::Setup).then(|| account.mirrors(&env));
        let logins = mirrors.iter().flatten().map(|url| url.password().unwrap_or(url.username()));
        Self {
            env,
            secrets: logins.map(Into::into).chain(account.host.secrets.clone()).collect(),
            rules: mirrors.as_deref().map(Rules::open).unwrap_or_default(),
            upstreams: Arc::new(Upstreams::of(&account.host.env)),
            used: Arc::default(),
        }
    }

    pub fn proxy(&self, command: &Command) -> Result<Proxy, Fault> {
        let mut rules = self.rules.clone();
        command.hosts.iter().try_for_each(|host| rules.allow(host))?;
        Ok(Proxy { rules, upstreams: self.upstreams.clone(), used: self.used.clone() })
    }

    /// The variables of `command`, which finds its proxy, if it has one, at `proxy`.
    pub fn env(&self, command: &Command, proxy: Option<SocketAddr>) -> BTreeMap<String, String> {
        let mut env = self.env.clone();
        env.extend(proxy.into_iter().flat_map(proxy::variables));
        env.extend(command.env.clone());
        let secrets = command.secret_env.iter();
        env.extend(secrets.map(|(name, value)| (name.clone(), value.expose_secret().into())));
        env
    }

    pub fn redactor(&self, command: &Command) -> Result<Redactor, Fault> {
        let secrets = command.secret_env.values().chain(&self.secrets);
        Redactor::new(secrets.map(ExposeSecret::expose_secret))
    }

    pub fn hosts_used(&self) -> BTreeSet<String> {
        self.used.list()
    }
}
