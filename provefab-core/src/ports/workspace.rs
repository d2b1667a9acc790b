//! A repository's code: fetched, checked out, snapshotted, committed and pushed.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{gates::GateResult, sandbox::Sandbox};
use crate::{
    Fault,
    ids::{CommitId, TaskId, TreeId},
    text::Untrusted,
};

/// One repository. Every call is safe to repeat after a crash.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Workspace: Send + Sync {
    /// Fetches the base branch and returns its tip.
    async fn base(&self) -> Result<Base, Fault>;

    /// The text of the file at `path` in `commit`, if there is one. A link is followed within it.
    async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<Untrusted>, Fault>;

    /// A checkout of `snapshot` for `task`, with its dependencies installed. It replaces whatever
    /// an earlier checkout of the task left.
    async fn checkout(&self, task: TaskId, snapshot: &Snapshot)
    -> Result<Box<dyn Checkout>, Fault>;

    /// The unified diff from the snapshot's base to its tree.
    async fn diff(&self, snapshot: &Snapshot) -> Result<Untrusted, Fault>;

    /// Commits the snapshot's tree on top of its base, dated `at`, and keeps that commit.
    async fn commit(
        &self,
        snapshot: &Snapshot,
        message: &str,
        at: Timestamp,
    ) -> Result<CommitId, Fault>;

    /// Creates the remote `branch` at `commit`. It never moves a branch that exists.
    async fn push(&self, branch: &str, commit: &CommitId) -> Result<Pushed, Fault>;

    /// Frees the task's checkout. Its snapshots stay readable.
    async fn release(&self, task: TaskId) -> Result<(), Fault>;
}

/// A tree that an agent works in. Dropping it discards what was not snapshotted.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Checkout: Send + Sync {
    /// Where commands run on this tree.
    fn sandbox(&self) -> Arc<dyn Sandbox>;

    /// Ends the checkout and stores what it holds, with the base's `.provefab/` and without
    /// untracked ignored files. The output of any command that this takes goes into `log_dir`.
    async fn snapshot(self: Box<Self>, log_dir: &Path) -> Result<Result<Change, Refusal>, Fault>;
}

/// The tip of the branch that changes are made against.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    /// The branch's name.
    pub branch: String,
    /// Its commit.
    pub commit: CommitId,
    /// That commit's tree.
    pub tree: TreeId,
}

impl Base {
    /// The base with no change.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot { base: self.commit.clone(), tree: self.tree.clone() }
    }
}

/// The whole content of a tree, and the commit that it started from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Where it started.
    pub base: CommitId,
    /// What it holds.
    pub tree: TreeId,
}

/// A snapshot with how it differs from its base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// What was stored.
    pub snapshot: Snapshot,
    /// Each path that differs, a rename under both names. Empty when nothing changed.
    pub files: Vec<ChangedFile>,
}

/// One path in a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    /// Its path from the root.
    pub path: Untrusted,
    /// Lines added.
    pub added: u32,
    /// Lines removed.
    pub removed: u32,
}

/// Why a tree was not accepted as a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// It changes these protected paths.
    Protected(Vec<Untrusted>),
    /// These paths hold one of Provefab's own secrets.
    Secret(Vec<Untrusted>),
    /// It is past the limit on files or bytes.
    TooLarge {
        /// How many files differ.
        files: usize,
        /// How many bytes they hold.
        bytes: u64,
        /// The largest paths, largest first.
        largest: Vec<Untrusted>,
    },
    /// It edits a manifest, and set-up fails on it. The change is stored all the same.
    SetupFailed(Box<Change>, GateResult),
    /// It edits a manifest, and set-up could not be run on it. The change is stored all the same.
    SetupFault(Box<Change>, Fault),
}

/// What became of a push.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pushed {
    /// The branch is at the commit, by this call or an earlier one.
    Done,
    /// The branch exists with another commit, and is untouched.
    Taken,
}
