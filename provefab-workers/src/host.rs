//! What the workers may know of the machine that they run on.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use secrecy::{ExposeSecret, SecretString};

/// Provefab's home folder and the caller's environment.
#[derive(Clone, Debug)]
pub struct Host {
    home: PathBuf,
    env: Arc<BTreeMap<String, SecretString>>,
}

impl Host {
    /// `home` is absolute, and holds the agents' profiles. `env` gives `PATH`, API keys and the
    /// values of `pass_env`; no agent inherits it.
    pub fn new(
        home: impl Into<PathBuf>,
        env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into().into()));
        Self { home: home.into(), env: Arc::new(env.collect()) }
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    pub(crate) fn vars(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|(name, value)| (name.as_str(), value.expose_secret()))
    }

    /// A variable that is set and not empty.
    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(ExposeSecret::expose_secret).filter(|value| !value.is_empty())
    }

    /// The folders of `PATH`. A relative one would let a repository supply the program.
    pub(crate) fn path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.var("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute())
    }
}
