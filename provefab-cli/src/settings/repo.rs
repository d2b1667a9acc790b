//! One `[[repos]]` entry and its tables.

use std::{collections::BTreeMap, env, path::PathBuf};

use provefab_core::{
    ids::Slug,
    risk::RiskSettings,
    settings::{MergeSettings, Period},
};
use provefab_sandbox::{Service, isolation::SandboxSettings};
use serde::Deserialize;

use super::Forge;

/// A `[[repos]]` entry.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repo {
    /// The repository's `owner/name`.
    pub slug: Slug,
    /// A clone to reuse. Its working tree and branches stay untouched.
    pub local_path: Option<PathBuf>,
    /// The label that starts work, and the prefix of all other labels.
    pub label: Option<String>,
    /// The branch that changes are made against. By default the forge's default branch.
    pub base: Option<String>,
    /// The time between two looks at the tracker.
    pub poll_interval: Option<Period>,
    /// The commands that install dependencies. By default they are detected.
    pub setup: Option<Vec<String>>,
    /// Further hosts that set-up may reach when a change edits a manifest.
    #[serde(default)]
    pub setup_hosts: Vec<String>,
    /// The shell commands that every change must pass.
    pub gates: Vec<String>,
    /// Plain variables for set-up, gates and the agents' commands.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The secret variables that set-up and gates get.
    #[serde(default)]
    pub pass_env: PassEnv,
    /// The servers that its tests need.
    #[serde(default)]
    pub services: Vec<Service>,
    /// When set, only these logins are trusted.
    pub allowed_users: Option<Vec<String>>,
    /// Where its pull requests live.
    #[serde(default)]
    pub forge: Forge,
    /// Where its issues live.
    #[serde(default)]
    pub tracker: Tracker,
    /// What it adds to, or takes from, the sandbox.
    #[serde(default)]
    pub sandbox: SandboxSettings,
    /// How its changes are measured. By default as the base commit's `.provefab/evidence.toml` says.
    pub evidence: Option<provefab_core::evidence::EvidenceSettings>,
    /// When a program with a merging policy may merge.
    #[serde(default)]
    pub merge: MergeSettings,
    /// Which paths are risky, and what a change to them gets.
    #[serde(default)]
    pub risk: RiskSettings,
    /// Whether Pi may load the base commit's Pi settings.
    #[serde(default)]
    pub trust_pi_project: bool,
}

impl Repo {
    /// An entry with no gate, and every other key at its default.
    pub fn new(slug: Slug) -> Self {
        Self {
            slug,
            local_path: None,
            label: None,
            base: None,
            poll_interval: None,
            setup: None,
            setup_hosts: Vec::new(),
            gates: Vec::new(),
            env: BTreeMap::new(),
            pass_env: PassEnv::default(),
            services: Vec::new(),
            allowed_users: None,
            forge: Forge::default(),
            tracker: Tracker::default(),
            sandbox: SandboxSettings::default(),
            evidence: None,
            merge: MergeSettings::default(),
            risk: RiskSettings::default(),
            trust_pi_project: false,
        }
    }

    /// Whether `slug` names it. Forges ignore case.
    pub fn is_called(&self, slug: &Slug) -> bool {
        self.slug.as_str().eq_ignore_ascii_case(slug.as_str())
    }

    /// `local_path`, with a leading `~` as the user's home folder.
    pub fn clone_path(&self) -> Option<PathBuf> {
        let path = self.local_path.as_ref()?;
        let in_home = path.strip_prefix("~").ok().zip(env::home_dir());
        Some(in_home.map_or_else(|| path.clone(), |(rest, home)| home.join(rest)))
    }
}

/// Names of secret variables. Their values are redacted in output, and no agent gets them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PassEnv {
    /// For the base's set-up.
    pub setup: Vec<String>,
    /// For gates and checks.
    pub gates: Vec<String>,
}

/// The `[repos.tracker]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tracker {
    /// Which service it is. By default the forge's own issues.
    pub kind: Option<TrackerKind>,
}

/// A service that holds issues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrackerKind {
    /// The issues of the repository on GitHub.
    Github,
}
