//! The user's package mirrors: their variables and files, without the tokens kept beside them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use url::Url;

use super::{Account, Links};
use crate::isolation::Network;

const VARIABLES: &[&str] = &[
    "COREPACK_NPM_REGISTRY",
    "GOPROXY",
    "GOSUMDB",
    "NPM_CONFIG_REGISTRY",
    "PIP_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS",
    "PIP_INDEX_URL",
    "RUSTUP_DIST_SERVER",
    "RUSTUP_UPDATE_ROOT",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_PYTHON_INSTALL_MIRROR",
    "YARN_NPM_REGISTRY_SERVER",
    "YARN_REGISTRY",
    "npm_config_registry",
];

/// Offline commands get these too: a cache is found by the name of the mirror that filled it.
const FILES: &[&str] = &[
    "$cargo/config",
    "$cargo/config.toml",
    "$config/go/env",
    "$config/mise/config.toml",
    "$config/pip/pip.conf",
    "$config/pnpm/rc",
    "$config/pypoetry/config.toml",
    "$config/uv/uv.toml",
    ".condarc",
    ".npmrc",
    ".pip/pip.conf",
    ".tool-versions",
    ".yarnrc",
    ".yarnrc.yml",
    "/etc/pip.conf",
    "/etc/uv/uv.toml",
];

/// A package manager's configuration file, without its tokens.
pub struct Config {
    /// Where commands find it.
    pub at: PathBuf,
    /// Where a home folder at another path has it, relative to that folder.
    pub usual: PathBuf,
    text: String,
}

impl Config {
    /// What commands read in it. Only set-up gets the login in a mirror's address.
    pub fn text(&self, network: Network) -> String {
        match network {
            Network::Offline => without_logins(&self.text),
            Network::Setup => self.text.clone(),
        }
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.at.fmt(f)
    }
}

impl Account {
    pub(super) fn find_configs(&mut self) {
        for file in FILES {
            let path = self.expand(file);
            let Ok(text) = fs::read_to_string(&path) else { continue };
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
            let real = Links::default().follow(&path);
            if !self.hidden.iter().any(|hidden| real.starts_with(hidden)) {
                let at = self.links.follow(folder).join(name);
                let usual = (file.replace("$cargo", ".cargo").replace("$config", ".config"))
                    .replace("/etc/pip.conf", ".config/pip/pip.conf")
                    .replace("/etc/", ".config/")
                    .into();
                self.configs.push(Config { at, usual, text: without_tokens(&text) });
            }
        }
    }

    /// The mirrors that are folders on this machine.
    pub(super) fn local_mirrors(&self) -> Vec<PathBuf> {
        let words = mirror_values(&self.host.env).flat_map(|value| value.split([' ', ',']));
        let paths = words.map(|word| Path::new(word.strip_prefix("file://").unwrap_or(word)));
        paths.filter(|path| path.is_absolute()).map(PathBuf::from).collect()
    }

    /// The addresses in the user's configuration and in the mirror variables among `env`.
    pub fn mirrors(&self, env: &BTreeMap<String, String>) -> Vec<Url> {
        let lines = self.configs.iter().flat_map(|config| config.text.lines());
        let settings = lines.filter(|line| !line.trim_start().starts_with(['#', ';']));
        mirror_values(env).chain(settings).flat_map(addresses).flat_map(Url::parse).collect()
    }
}

pub(super) fn is_mirror(name: &str) -> bool {
    VARIABLES.contains(&name) || name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX")
}

fn mirror_values(env: &BTreeMap<String, String>) -> impl Iterator<Item = &str> {
    env.iter().filter(|(name, _)| is_mirror(name)).map(|(_, value)| value.as_str())
}

/// The HTTP addresses in `text`, as they are written.
fn addresses(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"',|".contains(c))
        .filter_map(|word| word.find("http://").or(word.find("https://")).map(|at| &word[at..]))
}

/// `text` without the `user:password@` of its addresses.
pub(super) fn without_logins(text: &str) -> String {
    addresses(text).fold(text.to_owned(), |text, address| {
        let authority = address.split('/').nth(2).unwrap_or_default();
        match authority.rsplit_once('@') {
            Some((_, host)) => text.replace(&format!("//{authority}"), &format!("//{host}")),
            None => text,
        }
    })
}

/// `text` without the settings that hold a token. One that only names a variable stays.
fn without_tokens(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(mut table) = text.parse::<toml::Table>()
        && text.contains('[')
    {
        drop_tokens(&mut table);
        return table.to_string();
    }
    let keep = |line: &&str| {
        let (key, value) = line.trim().split_once(['=', ' ']).unwrap_or((line, ""));
        // npm puts the registry's address before the name of the setting.
        let name = key.trim_end_matches(':').rsplit(':').next().unwrap_or(key);
        let comment = line.trim_start().starts_with(['#', ';']);
        !comment && (!names_a_token(name) || value.contains("${"))
    };
    text.split_inclusive('\n').filter(keep).collect()
}

fn drop_tokens(table: &mut toml::Table) {
    table.retain(|key, value| value.is_table() || !names_a_token(key));
    for (_, value) in table.iter_mut() {
        match value {
            toml::Value::Table(inner) => drop_tokens(inner),
            toml::Value::Array(items) => {
                items.iter_mut().filter_map(toml::Value::as_table_mut).for_each(drop_tokens);
            }
            _ => {}
        }
    }
}

fn names_a_token(key: &str) -> bool {
    let key = key.trim().trim_matches('"').to_ascii_lowercase();
    ["token", "password", "secret", "authident"].iter().any(|word| key.contains(word))
        || ["_auth", "key"].iter().any(|end| key.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_go_and_mirrors_stay() {
        let files = [
            "registry=https://mirror.example/\r\n//mirror.example/:_authToken=CANARY\r\n",
            "registry=https://mirror.example/\n//mirror.example:8443/:_auth = CANARY==\n",
            "registry=https://mirror.example/\n; _authToken=CANARY\n",
            "npmRegistryServer: https://mirror.example/\nnpmAuthToken: CANARY==\n",
            "registry \"https://mirror.example/\"\n\"//mirror.example/:_authToken\" \"CANARY\"\n",
            "\u{feff}[registries]\na = { index = \"https://mirror.example/\", token = \"CANARY\" }\n",
            "[global]\nindex-url = https://maintainer:CANARY@mirror.example/\n",
        ];
        for file in files {
            let shown = without_logins(&without_tokens(file));
            assert!(
                shown.contains("https://mirror.example/") && !shown.contains("CANARY"),
                "{shown}"
            );
        }
    }

    #[test]
    fn a_token_that_names_a_variable_stays() {
        let line = "//mirror.example/:_authToken=${NPM_TOKEN}\n";
        assert_eq!(without_tokens(line), line);
    }
}
