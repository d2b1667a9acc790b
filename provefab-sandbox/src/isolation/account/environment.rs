//! The allow-list of variables.

use std::collections::BTreeMap;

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

impl Account {
    pub(super) fn search_path(&self) -> &str {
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
        let fixed = [
            ("HOME", &*self.home.to_string_lossy()),
            ("PATH", self.search_path()),
            ("TMPDIR", "/tmp"),
            // The cache and the tree are different mounts, and uv warns at each failed hard link.
            ("UV_LINK_MODE", "copy"),
            // tar takes root for able to give files away, and fails when it is not.
            ("TAR_OPTIONS", "--no-same-owner"),
        ];
        env.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env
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
