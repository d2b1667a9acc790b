//! Where tasks, the record and shared claims are kept. A store holds no pipeline rule.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Fault, ids::TaskId};

/// Durable state that several processes may share. Times are kept to the millisecond at least.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Store: Send + Sync {
    /// Stores a task at version 1 under the unique `key`, with the first entries of its record.
    /// If the key is taken, it writes nothing and returns the task that has it.
    async fn create(
        &self,
        key: &str,
        project: &str,
        content: Content,
        entries: Vec<String>,
    ) -> Result<Stored, Fault>;

    /// Writes all of `commit` durably, or none of it.
    async fn commit(&self, commit: Commit) -> Result<Committed, Fault>;

    /// The tasks that `filter` selects, by rising id.
    async fn tasks(&self, filter: Filter) -> Result<Vec<Stored>, Fault>;

    /// A task's record in the order written, without its first `skip` entries.
    async fn record(&self, task: TaskId, skip: usize) -> Result<Vec<String>, Fault>;

    /// What is held under each name at `now`. A name with no unexpired claim is left out.
    async fn held(&self, now: Timestamp) -> Result<BTreeMap<String, Held>, Fault>;
}

/// The part of a stored task that each commit replaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    /// The task with its job and unsent effects, as JSON that only core reads.
    pub document: String,
    /// Whether the tracker or the forge may still have news for it.
    pub live: bool,
    /// When the driver should next look at it.
    pub wake_at: Option<Timestamp>,
}

/// A task as the store holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// Its number, which is never used again.
    pub id: TaskId,
    /// Its unique key.
    pub key: String,
    /// The project whose driver advances it.
    pub project: String,
    /// Rises by one with each commit.
    pub version: u64,
    /// What the last commit left.
    pub content: Content,
}

/// A selection of tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Every task.
    All,
    /// The task with this id.
    Id(TaskId),
    /// The task with this key.
    Key(String),
    /// The live tasks of this project.
    Live(String),
    /// The tasks whose wake-up time is no later than this.
    Due(Timestamp),
}

/// One step of one task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// Which task.
    pub task: TaskId,
    /// The version that the step was computed from.
    pub expected_version: u64,
    /// The time at which claims are judged.
    pub now: Timestamp,
    /// The task after the step.
    pub content: Content,
    /// Entries to append to its record, each as JSON.
    pub entries: Vec<String>,
    /// Claims of this task to give up. They are applied first; one that is not held is no error.
    pub releases: Vec<ClaimId>,
    /// Claims to take, in order. One with the id of a claim that this task holds replaces it.
    pub claims: Vec<Claim>,
}

/// What became of a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Committed {
    /// It is written, and the task's version is one higher.
    Done,
    /// Nothing is written, because the task is not at the expected version.
    Conflict,
    /// Nothing is written, because the claim with this name would pass its limit.
    Refused(String),
}

/// Tells one task's claims apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClaimId {
    /// The counter or lease, shared by all tasks.
    pub name: String,
    /// Lets a task hold several claims under one name.
    pub tag: u32,
}

/// A share of something that spans tasks: a model's slot, a day's runs, a pause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// What is claimed.
    pub id: ClaimId,
    /// How much of it.
    pub amount: u64,
    /// The most that all unexpired claims under the name, this one included, may add up to.
    pub limit: Option<u64>,
    /// The moment from which it no longer counts. `None` holds until it is released.
    pub until: Option<Timestamp>,
}

/// The unexpired claims under one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    /// Their sum.
    pub amount: u64,
    /// When the first of them expires.
    pub frees_at: Option<Timestamp>,
}

impl Held {
    /// Adds one unexpired claim.
    pub fn count(&mut self, amount: u64, until: Option<Timestamp>) {
        self.amount = self.amount.saturating_add(amount);
        self.frees_at = self.frees_at.into_iter().chain(until).min();
    }
}
