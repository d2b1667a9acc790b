//! The facts about the user's account that a runtime works from.

use std::{collections::BTreeMap, ffi::OsString, fmt, path::PathBuf};

use secrecy::SecretString;

/// The user's account, as the caller captured it. A runtime reads no variable by itself.
///
/// ```
/// use provefab_sandbox::isolation::Host;
///
/// let host = Host::new([("HOME", "/home/maintainer"), ("PATH", "/usr/bin:/bin")])
///     .hiding("/srv/provefab");
/// assert_eq!(host.home, Some("/home/maintainer".into()));
/// ```
#[derive(Clone, Default)]
pub struct Host {
    /// The home folder. Commands find an empty one at the same path, with the toolchains in it.
    pub home: Option<PathBuf>,
    /// The whole environment, `PATH` included. Commands get an allow-listed part of it.
    pub env: BTreeMap<String, String>,
    /// Paths that no command sees, such as Provefab's home, except for the parts of them that a
    /// policy or a command names.
    pub hidden: Vec<PathBuf>,
    /// The caller's own secrets, which are redacted in all output.
    pub secrets: Vec<SecretString>,
}

impl Host {
    /// The account that has these variables, usually `std::env::vars_os()`. Those that are not
    /// Unicode are left out.
    pub fn new(vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        let text = |value: OsString| value.into_string().ok();
        let env: BTreeMap<_, _> = vars
            .into_iter()
            .filter_map(|(name, value)| text(name.into()).zip(text(value.into())))
            .collect();
        Self { home: env.get("HOME").map(PathBuf::from), env, ..Self::default() }
    }

    /// The same account, with `path` out of sight.
    #[must_use]
    pub fn hiding(mut self, path: impl Into<PathBuf>) -> Self {
        self.hidden.push(path.into());
        self
    }
}

/// Leaves out the variables' values, among which are the user's secrets.
impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("home", &self.home)
            .field("hidden", &self.hidden)
            .finish_non_exhaustive()
    }
}
