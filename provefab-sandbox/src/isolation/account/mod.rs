//! What a sandbox takes from the user's account: toolchains, caches, mirrors and a few variables.

mod environment;
mod links;
mod mirrors;
mod toolchains;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

pub(super) use links::Links;
pub(super) use toolchains::SYSTEM;

use super::Host;

/// The home of an account that has none.
const SPARE_HOME: &str = "/home/sandbox";

/// Files with keys or password hashes that the system's folders show to root.
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/krb5.keytab",
    "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
];

/// Logins in the home folder, for when that folder is itself the tree or is shown on request.
const HOME_SECRETS: &[&str] = &[
    ".aws",
    ".claude",
    ".codex",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".pypirc",
    ".ssh",
];

/// Files in a toolchain's folder that hold tokens.
const TOOLCHAIN_SECRETS: &[&str] =
    &["credentials", "credentials.toml", ".netrc", ".npmrc", "etc/npmrc", "pip.conf", ".pypirc"];

/// A [`Host`] that is searched when a view first needs it.
#[derive(Debug)]
pub(super) struct LazyAccount {
    pub host: Host,
    found: OnceLock<Account>,
}

impl LazyAccount {
    pub fn new(host: Host) -> Self {
        Self { host, found: OnceLock::new() }
    }

    pub fn get(&self) -> &Account {
        self.found.get_or_init(|| Account::discover(self.host.clone()))
    }
}

/// A [`Host`], searched once. Every path in it is free of symbolic links.
#[derive(Debug)]
pub(super) struct Account {
    pub host: Host,
    pub home: PathBuf,
    /// The paths that the caller hides.
    pub hidden: Vec<PathBuf>,
    /// Folders and files to show read-only. None lies in another.
    pub toolchains: Vec<PathBuf>,
    /// Folders to show copy-on-write, whether or not they exist yet.
    pub caches: Vec<PathBuf>,
    /// The package managers' configuration files.
    pub configs: Vec<mirrors::Config>,
    /// The symbolic links by which the environment names all of these.
    pub links: Links,
    /// The folders in which a toolchain may keep a token.
    prefixes: Vec<PathBuf>,
}

impl Account {
    fn discover(host: Host) -> Self {
        let mut links = Links::default();
        let named =
            host.home.as_deref().filter(|home| home.is_absolute() && !toolchains::is_shared(home));
        let home = links.follow(named.unwrap_or(Path::new(SPARE_HOME)));
        let hidden = host.hidden.iter().map(|path| Links::default().follow(path)).collect();
        let mut account = Self {
            host,
            home,
            hidden,
            toolchains: Vec::new(),
            caches: Vec::new(),
            configs: Vec::new(),
            links,
            prefixes: Vec::new(),
        };
        account.find_toolchains();
        account.find_configs();
        account
    }

    /// The credential files that exist now, in places that a sandbox may show.
    pub fn secrets(&self) -> Vec<PathBuf> {
        let folders = self.prefixes.iter().chain(&self.caches).filter(|folder| folder.is_dir());
        let in_toolchains =
            folders.flat_map(|folder| TOOLCHAIN_SECRETS.iter().map(|name| folder.join(name)));
        (SYSTEM_SECRETS.iter().map(PathBuf::from))
            .chain(HOME_SECRETS.iter().map(|name| self.home.join(name)))
            .chain(in_toolchains)
            .filter(|path| path.exists())
            .filter_map(|path| path.canonicalize().ok())
            .collect()
    }

    /// The value of the variable `name`, if it is an absolute path.
    pub fn path_in(&self, name: &str) -> Option<PathBuf> {
        self.host.env.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The folder that an XDG variable names, if commands get that variable: they can write only
    /// below their home.
    fn xdg(&self, name: &str) -> Option<PathBuf> {
        self.path_in(name).filter(|path| self.host.home.iter().any(|home| path.starts_with(home)))
    }

    /// `place`, which is relative to the home folder or starts with a variable, as a full path.
    fn expand(&self, place: &str) -> PathBuf {
        let (first, rest) = place.split_once('/').unwrap_or((place, ""));
        let base = match first {
            "$cache" => self.xdg("XDG_CACHE_HOME").unwrap_or(self.home.join(".cache")),
            "$config" => self.xdg("XDG_CONFIG_HOME").unwrap_or(self.home.join(".config")),
            "$data" => self.xdg("XDG_DATA_HOME").unwrap_or(self.home.join(".local/share")),
            "$cargo" => self.path_in("CARGO_HOME").unwrap_or(self.home.join(".cargo")),
            _ => return self.home.join(place),
        };
        base.join(rest)
    }
}
