//! The fields that we read from GitHub's REST answers. Whatever can be done without is optional.

use jiff::Timestamp;
use provefab_core::{
    ids::CommitId,
    ports::tracker::{Act, Person, Rights},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct User {
    pub login: String,
    #[serde(rename = "type", alias = "__typename")]
    pub kind: Option<String>,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot") || self.login.ends_with("[bot]")
    }
}

/// The person behind an account, with the least rights until theirs are looked up.
pub(super) fn person(user: Option<&User>) -> Option<Person> {
    // GitHub shows every deleted account as `ghost`.
    let user = user.filter(|user| user.login != "ghost")?;
    // GraphQL leaves the suffix off, which would let an app pass for the person of that name.
    let suffix = if user.is_bot() && !user.login.ends_with("[bot]") { "[bot]" } else { "" };
    Some(Person { login: format!("{}{suffix}", user.login), rights: Rights::Read })
}

pub(super) fn act(id: String, user: Option<&User>, at: Timestamp) -> Act {
    Act { id, by: person(user), at }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Label {
    Named { name: String },
    Bare(String),
}

impl Label {
    pub fn name(&self) -> &str {
        let (Self::Named { name } | Self::Bare(name)) = self;
        name
    }

    pub fn is(&self, name: &str) -> bool {
        self.name().to_lowercase() == name.to_lowercase()
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Repo {
    pub full_name: Option<String>,
    pub default_branch: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Present {}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    pub user: Option<User>,
    #[serde(default)]
    pub labels: Vec<Label>,
    pub comments: Option<u64>,
    pub html_url: Option<String>,
    #[serde(default)]
    pub created_at: Timestamp,
    #[serde(default)]
    pub updated_at: Timestamp,
    pub pull_request: Option<Present>,
}

impl Issue {
    pub fn label(&self, name: &str) -> Option<&Label> {
        self.labels.iter().find(|label| label.is(name))
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Event {
    pub id: Option<u64>,
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub created_at: Timestamp,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Comment {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Option<Timestamp>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Permission {
    pub permission: Option<String>,
    pub role_name: Option<String>,
    pub user: Option<Collaborator>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Collaborator {
    pub permissions: Option<Abilities>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Abilities {
    #[serde(default)]
    pub triage: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pull {
    pub number: u64,
    pub html_url: Option<String>,
    pub state: String,
    #[serde(default)]
    pub title: String,
    pub body: Option<String>,
    pub draft: Option<bool>,
    pub merged: Option<bool>,
    pub merged_at: Option<Timestamp>,
    pub merge_commit_sha: Option<String>,
    pub head: Head,
    pub base: Option<Base>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: CommitId,
    /// Null for a deleted fork, which is not the same as left out.
    #[serde(default = "unnamed")]
    pub repo: Option<Repo>,
}

fn unnamed() -> Option<Repo> {
    Some(Repo::default())
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Base {
    pub repo: Option<Repo>,
}

/// Whether GitHub's copy of a text is that text. It may trim one and change its line ends.
pub(super) fn same_text(theirs: Option<&str>, ours: &str) -> bool {
    theirs.unwrap_or_default().trim().lines().eq(ours.trim().lines())
}
