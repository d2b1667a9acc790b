//! Effects: what a task does to the outside. They are sent in order, and each is safe to repeat.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    ids::{CommentKey, CommitId},
    ports::{
        forge::{Proposal, Pull},
        tracker::Label,
        workspace::Pushed,
    },
};

/// One thing to send.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Post or edit the comment with this key.
    Comment(CommentKey, String),
    /// Leave the issue with this state label, and no other.
    Mark(Option<Mark>),
    /// Give the issue the labels of the first risk categories, and take those of the second off.
    Risks(Vec<String>, Vec<String>),
    /// Create this branch at this commit.
    Push(String, CommitId),
    /// Open the pull request.
    Propose(Proposal),
    /// Merge this pull request at this head, as the review policy asked.
    Merge(u64, CommitId),
    /// Close this pull request, which a later pass has replaced.
    Close(u64),
    /// Free the checkout.
    Release,
}

impl Effect {
    /// Whether it puts a change before the world, and so must not outlive the work that led to it.
    pub fn publishes(&self) -> bool {
        matches!(self, Self::Push(..) | Self::Propose(_) | Self::Merge(..))
    }

    fn replaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Comment(key, _), Self::Comment(other, _)) => key == other,
            (Self::Mark(_), Self::Mark(_)) | (Self::Release, Self::Release) => true,
            _ => false,
        }
    }
}

/// What sending an effect gave back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// It is done.
    Done,
    /// From [`Effect::Push`].
    Pushed(Pushed),
    /// From [`Effect::Propose`].
    Proposed(Box<Pull>),
}

/// The labels that show a task's state on its issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// A question waits for an answer.
    NeedsInfo,
    /// A pull request is open.
    InPr,
    /// It was merged.
    Merged,
    /// The work stopped short of a pull request.
    Failed,
}

impl Mark {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::NeedsInfo, Self::InPr, Self::Merged, Self::Failed];

    /// Its label in a repository whose trigger is `prefix`.
    pub fn label(self, prefix: &str) -> Label {
        let (name, colour, description) = match self {
            Self::NeedsInfo => ("needs-info", "fbca04", "Provefab asked a question"),
            Self::InPr => ("in-pr", "0e8a16", "Provefab opened a pull request"),
            Self::Merged => ("merged", "6f42c1", "Provefab's pull request was merged"),
            Self::Failed => ("failed", "d73a4a", "Provefab stopped short of a pull request"),
        };
        Label {
            name: format!("{prefix}:{name}"),
            colour: colour.into(),
            description: description.into(),
        }
    }
}

/// The label of a risk category in a repository whose trigger is `prefix`.
pub fn risk_label(prefix: &str, category: &str) -> Label {
    let description = format!("Provefab's change touches the risk category {category}");
    Label { name: format!("{prefix}:risk-{category}"), colour: "e99695".into(), description }
}

/// An effect with its number. A receipt with another number is stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queued {
    /// Its number within the task.
    pub number: u32,
    /// What to send.
    pub effect: Effect,
}

/// A wait after the first effect could not be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backoff {
    /// Why.
    pub reason: String,
    /// How many waits in a row this is.
    pub count: u32,
    /// When it ends.
    pub until: Timestamp,
    /// Whether the service itself named that time, so that trying sooner would be rude.
    pub strict: bool,
    /// Whether one try is allowed before then.
    pub try_now: bool,
}

/// A task's unsent effects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outbox {
    /// In the order of sending.
    pub effects: VecDeque<Queued>,
    /// The wait before the next try.
    pub backoff: Option<Backoff>,
    /// How many effects were ever queued.
    pub queued: u32,
    /// The state label last asked for.
    pub mark: Option<Mark>,
    /// The risk categories whose labels were last asked for.
    pub risks: Vec<String>,
}

impl Outbox {
    /// Queues `effect`, and drops an unsent one that it makes pointless.
    pub(crate) fn push(&mut self, effect: Effect) {
        self.effects.retain(|earlier| !effect.replaces(&earlier.effect));
        self.queued += 1;
        self.effects.push_back(Queued { number: self.queued, effect });
    }

    /// When the first effect may be sent.
    pub fn sends_at(&self) -> Option<Timestamp> {
        let wait = self.backoff.as_ref().filter(|backoff| !backoff.try_now);
        self.effects.front().map(|_| wait.map_or(Timestamp::UNIX_EPOCH, |backoff| backoff.until))
    }
}
