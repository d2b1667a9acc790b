//! The `[repos.sandbox]` table.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// What a repository adds to, or takes from, the sandbox of every stage and command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Whether commands have a loopback of their own, for test servers.
    pub allow_local_network: bool,
    /// Existing literal paths, in the tree or absolute, that nothing may change.
    #[serde(deserialize_with = "protected_paths")]
    pub protected_paths: Vec<PathBuf>,
    /// Absolute paths to hide.
    #[serde(deserialize_with = "absolute_paths")]
    pub deny_read: Vec<PathBuf>,
    /// Absolute paths to show read-only.
    #[serde(deserialize_with = "absolute_paths")]
    pub allow_read: Vec<PathBuf>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            allow_local_network: true,
            protected_paths: Vec::new(),
            deny_read: Vec::new(),
            allow_read: Vec::new(),
        }
    }
}

impl SandboxSettings {
    /// Refuses the paths that are wrong whatever the tree holds. Loading a table and opening a view
    /// both do this; opening also refuses protected paths that are missing or have an alias.
    pub fn check(&self) -> Result<(), String> {
        self.protected_paths.iter().try_for_each(|path| protectable(path))?;
        self.deny_read.iter().chain(&self.allow_read).try_for_each(|path| absolute(path))
    }
}

fn literal(path: &Path) -> Result<(), String> {
    if path.to_string_lossy().contains(['*', '?']) {
        Err(format!("{path:?} has a wildcard: name each file or folder in full"))
    } else if path.components().any(|part| part == Component::ParentDir) {
        Err(format!("{path:?} has `..` in it: write the path that it leads to"))
    } else if !path.components().any(|part| matches!(part, Component::Normal(_))) {
        Err(format!("{path:?} is the root itself: name a file or folder inside it"))
    } else {
        Ok(())
    }
}

fn protectable(path: &Path) -> Result<(), String> {
    literal(path).map_err(|why| format!("the protected path {why}"))
}

fn absolute(path: &Path) -> Result<(), String> {
    if path.is_absolute() {
        literal(path)
    } else {
        Err(format!("{path:?} is not an absolute path: write it in full, starting with `/`"))
    }
}

fn protected_paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    paths(from, protectable)
}

fn absolute_paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    paths(from, absolute)
}

fn paths<'de, D: Deserializer<'de>>(
    from: D,
    check: fn(&Path) -> Result<(), String>,
) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(from)?;
    paths.iter().try_for_each(|path| check(path)).map_err(D::Error::custom)?;
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_table_is_refused_with_its_cause() {
        let cases = [
            ("protected_paths = ['tests/*.rs']", "wildcard"),
            ("protected_paths = ['../tests']", "`..`"),
            ("protected_paths = ['']", "root"),
            ("deny_read = ['~/.aws']", "not an absolute path"),
            ("allow_read = ['/']", "root"),
            ("protect_paths = []", "protected_paths"),
        ];
        for (table, cause) in cases {
            let refusal = toml::from_str::<SandboxSettings>(table).unwrap_err();
            assert!(refusal.message().contains(cause), "{table}: {refusal}");
        }
        let good = toml::from_str::<SandboxSettings>("protected_paths = ['app/[id]', '/srv/a b']");
        assert!(good.unwrap().allow_local_network);
    }
}
