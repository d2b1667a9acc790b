//! The allow-list of variables.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    Account,
    mirrors::{is_mirror, without_logins},
    toolchains::{CACHES, INSTALLS, ROOTS},
};
use crate::isolation::Network;

/// Variables that name a file or folder of certificate authorities.
pub(super) const CERTIFICATES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "npm_config_cafile",
];

/// Variables that describe the user's locale, or choose and tune a toolchain.
const PLAIN: &[&str] = &[
    "COREPACK_ENABLE_AUTO_PIN",
    "COREPACK_INTEGRITY_KEYS",
    "GOFLAGS",
    "GONOPROXY",
    "GONOSUMDB",
    "GOPATH",
    "GOPRIVATE",
    "GOTOOLCHAIN",
    "HOMEBREW_CELLAR",
    "HOMEBREW_PREFIX",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "PIP_DEFAULT_TIMEOUT",
    "PIP_DISABLE_PIP_VERSION_CHECK",
    "PIP_TRUSTED_HOST",
    "PKG_CONFIG_PATH",
    "PYENV_VERSION",
    "TERM",
    "TZ",
    "USER",
    "UV_NATIVE_TLS",
];

const FIXED: &[(&str, &str)] = &[
    ("TMPDIR", "/tmp"),
    // The cache and the tree are different mounts, and uv warns at each failed hard link.
    ("UV_LINK_MODE", "copy"),
    // tar takes root for able to give files away, and fails when it is not.
    ("TAR_OPTIONS", "--no-same-owner"),
];

/// The caches in which a version manager also keeps its programs.
const HOLD_PROGRAMS: &[&str] =
    &["MISE_DATA_DIR", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR", "VOLTA_HOME"];

impl Account {
    pub fn search_path(&self) -> &str {
        self.host.env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str)
    }

    /// The variables that every command starts from.
    pub fn environment(&self, network: Network) -> BTreeMap<String, String> {
        let mut env = BTreeMap::new();
        for (name, value) in &self.host.env {
            if is_mirror(name) && network == Network::Offline {
                env.insert(name.clone(), without_logins(value));
            } else if is_mirror(name) || self.allows(name) {
                env.insert(name.clone(), value.clone());
            }
        }
        let own = [("HOME", &*self.home.to_string_lossy()), ("PATH", self.search_path())];
        env.extend(own.iter().chain(FIXED).map(|&(name, value)| (name.into(), value.into())));
        env
    }

    /// The variables of a command whose home is not at the account's path. The toolchains stay
    /// where the host has them, and the caches move to that home.
    pub fn environment_away_from_home(&self, network: Network) -> BTreeMap<String, String> {
        let mut env = self.environment(network);
        env.retain(|name, _| !name.starts_with("XDG_") && name != "GOPATH");
        for place @ (variable, _) in CACHES.iter().chain(INSTALLS) {
            let (Some(name), folder) = (variable, self.place(place)) else { continue };
            if (INSTALLS.contains(place) || HOLD_PROGRAMS.contains(name)) && folder.exists() {
                env.insert(name.to_string(), folder.to_string_lossy().into());
            } else {
                env.remove(*name);
            }
        }
        env
    }

    /// The variables that still mean something among an image's toolchains.
    pub fn environment_in_an_image(&self, network: Network) -> BTreeMap<String, String> {
        let mut env = self.environment(network);
        let carried = ["GONOPROXY", "GONOSUMDB", "GOPRIVATE", "PIP_TRUSTED_HOST", "TZ"];
        env.retain(|name, _| {
            let fixed = FIXED.iter().any(|(fixed, _)| fixed == name);
            fixed || is_mirror(name) || CERTIFICATES.iter().chain(&carried).any(|it| it == name)
        });
        env
    }

    /// The paths that those variables name.
    pub fn certificates_and_local_mirrors(&self) -> Vec<PathBuf> {
        let certificates = CERTIFICATES.iter().filter_map(|name| self.path_in(name));
        certificates.chain(self.local_mirrors()).filter(|path| path.exists()).collect()
    }

    fn allows(&self, name: &str) -> bool {
        let moves_a_folder = CACHES.iter().chain(INSTALLS).any(|place| place.0 == Some(name));
        let xdg = ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].contains(&name);
        [PLAIN, CERTIFICATES, ROOTS].iter().any(|list| list.contains(&name))
            || name.starts_with("LC_")
            || moves_a_folder && self.path_in(name).is_some()
            || xdg && self.xdg(name).is_some()
    }
}
