//! Where pull requests live. It is apart from the tracker, since some trackers have none.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::tracker::Reply;
use crate::{Fault, ids::CommitId, text::Untrusted};

/// One repository's pull requests. Every write is safe to repeat.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Forge: Send + Sync {
    /// Every open pull request, whoever opened it.
    async fn open_pulls(&self) -> Result<Vec<Pull>, Fault>;

    /// The pull request whose head is the proposal's branch in this repository: an open one brought
    /// up to date, one that was closed or merged at the proposal's commit as it is, or else a new one.
    /// Text past the service's limit is cut at its end.
    async fn ensure_pull(&self, proposal: &Proposal) -> Result<Pull, Fault>;

    /// One pull request as it stands. Reading an unchanged one again costs no quota.
    async fn pull(&self, number: u64) -> Result<Pull, Fault>;

    /// The comments in a pull request's conversation, oldest first. As cheap to repeat as `pull`.
    async fn replies(&self, number: u64) -> Result<Vec<Reply>, Fault>;

    /// Closes a pull request that is still open, and keeps its branch.
    async fn close(&self, number: u64) -> Result<(), Fault>;

    /// Merges a pull request if its head is still `head`. Otherwise the fault is permanent.
    async fn merge(&self, number: u64, head: &CommitId) -> Result<(), Fault>;
}

/// The pull request that Provefab wants to exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// The branch that holds the change. It is already pushed.
    pub branch: String,
    /// The commit at its tip.
    pub commit: CommitId,
    /// The branch to merge into.
    pub base: String,
    /// Its title.
    pub title: String,
    /// Its Markdown, with the verdict first.
    pub body: String,
    /// When set, the pull request is a draft. Where drafts are refused, this goes before the title.
    pub draft_warning: Option<String>,
}

/// Where a pull request stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    /// Waiting for a decision.
    Open,
    /// Closed without a merge.
    Closed,
    /// Merged, as this commit where the forge says.
    Merged(Option<CommitId>),
}

/// A pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    /// Its number on the forge.
    pub number: u64,
    /// Its page; `None` on a forge without pages.
    pub url: Option<String>,
    /// Where it stands.
    pub state: PullState,
    /// Its head branch, or `None` when that lies in another repository.
    pub branch: Option<String>,
    /// Its head commit.
    pub head: CommitId,
    /// Its title.
    pub title: Untrusted,
    /// Its Markdown.
    pub body: Untrusted,
}
