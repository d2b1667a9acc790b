//! The `[repos.sandbox]` table.

use std::{
    num::NonZeroU32,
    path::{Component, Path, PathBuf},
};

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// With less, a shell does not start. So small a number was meant in another unit.
const LEAST_MEMORY: ByteSize = ByteSize::mb(16);
const USUAL_PROCESSES: u32 = 8192;
const LOOPBACK: &str = "allow_local_network";

/// Which runtime carries out a repository's policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "PathBuf", into = "PathBuf")]
pub enum RuntimeChoice {
    /// The built-in one.
    Native,
    /// Anthropic's sandbox runtime: this executable, or else the `srt` on `PATH`.
    Srt(Option<PathBuf>),
    /// Podman or Docker.
    Container,
}

impl Default for RuntimeChoice {
    fn default() -> Self {
        if cfg!(target_os = "linux") { Self::Native } else { Self::Srt(None) }
    }
}

impl TryFrom<PathBuf> for RuntimeChoice {
    type Error = String;

    fn try_from(name: PathBuf) -> Result<Self, String> {
        match name.to_str() {
            Some("native") => Ok(Self::Native),
            Some("srt") => Ok(Self::Srt(None)),
            Some("container") => Ok(Self::Container),
            _ if name.is_absolute() => Ok(Self::Srt(Some(name))),
            _ => Err(format!(
                "{name:?} is no runtime: write `native`, `srt`, `container`, or the absolute path \
                 of an SRT executable"
            )),
        }
    }
}

impl From<RuntimeChoice> for PathBuf {
    fn from(choice: RuntimeChoice) -> Self {
        match choice {
            RuntimeChoice::Native => "native".into(),
            RuntimeChoice::Srt(path) => path.unwrap_or("srt".into()),
            RuntimeChoice::Container => "container".into(),
        }
    }
}

/// What a repository adds to, or takes from, the sandbox of every stage and command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// `native`, `srt`, `container`, or the path of an SRT executable. By default `native` on
    /// Linux, and `srt` elsewhere.
    #[schemars(with = "String")]
    pub runtime: RuntimeChoice,
    /// The image that the `container` runtime runs commands in.
    pub image: Option<String>,
    /// Whether commands have a loopback of their own, for test servers. By default they have one
    /// wherever it is private.
    pub allow_local_network: Option<bool>,
    /// Existing literal paths, in the tree or absolute, that nothing may change.
    #[serde(deserialize_with = "protected_paths")]
    pub protected_paths: Vec<PathBuf>,
    /// Absolute paths to hide.
    #[serde(deserialize_with = "absolute_paths")]
    pub deny_read: Vec<PathBuf>,
    /// Absolute paths to show read-only.
    #[serde(deserialize_with = "absolute_paths")]
    pub allow_read: Vec<PathBuf>,
    /// The memory that one command may use with all its processes, like `8GB`. By default three
    /// quarters of the machine's.
    #[schemars(with = "Option<String>")]
    pub max_memory: Option<ByteSize>,
    /// The processes and threads that one command may have at once. By default 8192.
    pub max_processes: Option<NonZeroU32>,
}

impl SandboxSettings {
    /// Refuses the settings that are wrong whatever the tree holds. Opening a view
    /// does this too, and also refuses protected paths that are missing or have an alias.
    pub fn check(&self) -> Result<(), String> {
        self.protected_paths.iter().try_for_each(|path| protectable(path))?;
        self.deny_read.iter().chain(&self.allow_read).try_for_each(|path| absolute(path))?;
        self.conflict().map_or(Ok(()), |(_, why)| Err(why))
    }

    /// The key that [`check`](Self::check) refuses in a table that could be read, and why.
    pub fn conflict(&self) -> Option<(&'static str, String)> {
        if self.max_memory.is_some_and(|limit| limit < LEAST_MEMORY) {
            let why = "`max_memory` is below 16MB: write it with its unit, like \"8GB\"";
            return Some(("max_memory", why.into()));
        }
        match (&self.runtime, &self.image) {
            (RuntimeChoice::Container, None) => {
                let why = "the `container` runtime needs an `image` that has the project's tools";
                Some(("runtime", why.into()))
            }
            (RuntimeChoice::Container, Some(image))
                if !image.starts_with(|c: char| c.is_ascii_alphanumeric()) =>
            {
                Some(("image", format!("{image:?} is not the name of an image")))
            }
            (RuntimeChoice::Native | RuntimeChoice::Srt(_), Some(_)) => {
                let why = "`image` is used by containers alone: add `runtime = \"container\"`";
                Some(("image", why.into()))
            }
            (RuntimeChoice::Srt(_), None) => self.conflict_with_srt(cfg!(target_os = "macos")),
            (RuntimeChoice::Container, _) => {
                self.check_for_containers().err().map(|why| (LOOPBACK, why))
            }
            (RuntimeChoice::Native, None) => None,
        }
    }

    /// Refuses what SRT cannot keep.
    pub(super) fn check_for_srt(&self, on_macos: bool) -> Result<(), String> {
        self.conflict_with_srt(on_macos).map_or(Ok(()), |(_, why)| Err(why))
    }

    fn conflict_with_srt(&self, on_macos: bool) -> Option<(&'static str, String)> {
        let other = if on_macos { "container" } else { "native" };
        let (key, why) = match self.allow_local_network {
            Some(true) if on_macos => (
                LOOPBACK,
                "SRT on macOS has no private loopback, so `allow_local_network = true` would open \
                 this machine's own ports",
            ),
            Some(false) if !on_macos => (
                LOOPBACK,
                "SRT on Linux cannot turn the loopback off, as `allow_local_network = false` asks",
            ),
            _ if self.max_memory.is_some() => ("max_memory", "SRT cannot keep `max_memory`"),
            _ if self.max_processes.is_some() => {
                ("max_processes", "SRT cannot keep `max_processes`")
            }
            _ => return None,
        };
        Some((key, format!("{why}: remove that key, or set `runtime = \"{other}\"`")))
    }

    /// Refuses what no container can keep.
    pub(super) fn check_for_containers(&self) -> Result<(), String> {
        if self.allow_local_network == Some(false) {
            return Err("a container always has a loopback of its own: remove \
                        `allow_local_network = false`, or set `runtime = \"native\"`"
                .into());
        }
        Ok(())
    }

    /// The limit on memory in bytes, on a machine that has `installed` bytes.
    pub(super) fn memory_limit(&self, installed: u64) -> u64 {
        self.max_memory.map_or(installed / 4 * 3, |limit| limit.as_u64())
    }

    pub(super) fn process_limit(&self) -> u32 {
        self.max_processes.map_or(USUAL_PROCESSES, NonZeroU32::get)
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
            ("runtime = 'docker'", "`container`"),
            ("runtime = 'bin/srt'", "absolute path"),
            ("runtime = 'container'", "needs an `image`"),
            ("runtime = 'container'\nimage = '--privileged'", "not the name"),
            ("runtime = 'container'\nimage = 'a'\nallow_local_network = false", "loopback"),
            ("image = 'debian'", "containers alone"),
            ("runtime = 'srt'\nmax_memory = '1GB'", "cannot keep `max_memory`"),
            ("max_memory = 512", "with its unit"),
            ("max_processes = 0", "nonzero"),
        ];
        for (table, cause) in cases {
            let read =
                toml::from_str::<SandboxSettings>(table).map_err(|it| it.message().to_owned());
            let refusal = read.and_then(|settings| settings.check()).unwrap_err();
            assert!(refusal.contains(cause), "{table}: {refusal}");
        }
        let good = toml::from_str::<SandboxSettings>("protected_paths = ['app/[id]', '/srv/a b']");
        assert_eq!(good.unwrap().check(), Ok(()));
    }

    #[test]
    fn srt_on_macos_refuses_a_loopback_and_points_to_containers() {
        let with =
            |allow_local_network| SandboxSettings { allow_local_network, ..Default::default() };
        assert!(with(Some(true)).check_for_srt(true).unwrap_err().contains("\"container\""));
        assert_eq!(
            with(None).check_for_srt(true).and(with(Some(false)).check_for_srt(true)),
            Ok(())
        );
        assert_eq!(with(Some(true)).check_for_srt(false), Ok(()));
    }
}
