//! What the pipeline knows about one repository.

use serde::{Deserialize, Serialize};

use super::{MergeSettings, Period};
use crate::{ids::Slug, risk::RiskSettings};

/// A shell command that every change must pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    /// The command, as `sh -c` reads it.
    pub command: String,
    /// Whether it is reported and left out when the base already fails it, as a detected lint gate is.
    pub optional: bool,
}

impl Gate {
    /// A gate that is never left out.
    pub fn required(command: impl Into<String>) -> Self {
        Self { command: command.into(), optional: false }
    }
}

/// The part of a `[[repos]]` entry that decisions depend on.
#[derive(Clone, Debug, PartialEq)]
pub struct RepoSettings {
    /// The repository's `owner/name`.
    pub slug: Slug,
    /// The label that starts work, and the prefix of all other labels.
    pub label: String,
    /// The commands that must all pass.
    pub gates: Vec<Gate>,
    /// The time between two looks at the tracker.
    pub poll_interval: Period,
    /// When set, only these logins are trusted, and only with the rights that they have anyway.
    pub allowed_users: Option<Vec<String>>,
    /// Whether a change to CI workflow files waits for `/provefab push`. Turn it off only where a
    /// push runs nothing, as with a branch in the user's own clone.
    pub hold_workflow_changes: bool,
    /// Whether its tasks run once in the foreground. Nothing then watches their pull requests, so
    /// those do not count towards `max_open_prs`.
    pub foreground: bool,
    /// Whether Pi may load the base commit's Pi settings.
    pub trust_pi_project: bool,
    /// Which paths are risky, and what a change to them gets.
    pub risk: RiskSettings,
    /// What a review policy that merges should go by.
    pub merge: MergeSettings,
}

impl RepoSettings {
    /// The settings for `slug` with everything else at its default.
    pub fn new(slug: Slug, gates: Vec<Gate>) -> Self {
        Self {
            slug,
            label: "provefab".into(),
            gates,
            poll_interval: Period::seconds(20),
            allowed_users: None,
            hold_workflow_changes: true,
            foreground: false,
            trust_pi_project: false,
            risk: RiskSettings::default(),
            merge: MergeSettings::default(),
        }
    }
}
