//! The states that people see, and the causes for which a task stops or waits.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Mark;

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// Authorized, and not yet looked at.
    Queued,
    /// Past intake; the base is being set up and checked.
    Classified,
    /// A planner is reading the code.
    Planning,
    /// An implementer is changing it.
    Implementing,
    /// The gates are running on the change.
    Gating,
    /// The change's tests are being measured.
    Proving,
    /// A reviewer is reading the change.
    Reviewing,
    /// The change is being committed, pushed and proposed.
    Publishing,
    /// Its pull request is open.
    PrOpen,
    /// Its pull request was merged.
    Merged,
    /// A question waits for an answer.
    NeedsInfo,
    /// It will resume by itself.
    Waiting,
    /// A person must act.
    NeedsYou,
    /// There was nothing to change.
    NoChange,
    /// It gave up.
    Failed,
    /// A person stopped it.
    Cancelled,
}

impl State {
    /// Whether the work is over, unless a person restarts it.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Merged | Self::NoChange | Self::Failed | Self::Cancelled)
    }
}

/// Why a task is not moving.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    /// The kind of cause.
    pub cause: Cause,
    /// The cause, in one line.
    pub reason: String,
    /// More on it, as Markdown in which outside text is inert.
    pub details: String,
    /// When a waiting task goes on.
    pub until: Option<Timestamp>,
}

/// The kinds of cause. Each decides the state, the label and what a restart does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A fault is being waited out.
    Backoff,
    /// A model, a budget or a place for a pull request is not free.
    Busy,
    /// A login is dead.
    SignIn,
    /// The base fails its gates for another reason than this issue.
    RedBase,
    /// A question was asked.
    Question,
    /// An open pull request already says that it fixes the issue.
    Rival,
    /// The issue was edited by somebody who is not trusted.
    Edited,
    /// The change touches CI workflows.
    WorkflowHold,
    /// A limit is spent or a fault will not pass. The work so far can be resumed.
    Stuck,
    /// This pass cannot go on, and a person must decide on another.
    DeadEnd,
    /// Every attempt failed, or an agent said that it cannot be done.
    GaveUp,
    /// There is nothing to change.
    NoChange,
    /// A person stopped it.
    Cancelled,
    /// Its pull request was merged.
    Merged,
}

impl Cause {
    /// The state that people see.
    pub fn state(self) -> State {
        match self {
            Self::Backoff | Self::Busy | Self::SignIn | Self::RedBase => State::Waiting,
            Self::Question => State::NeedsInfo,
            Self::Rival | Self::Edited | Self::WorkflowHold | Self::Stuck | Self::DeadEnd => {
                State::NeedsYou
            }
            Self::GaveUp => State::Failed,
            Self::NoChange => State::NoChange,
            Self::Cancelled => State::Cancelled,
            Self::Merged => State::Merged,
        }
    }

    /// Whether the wait may be over before its time, so that looking early is worth it.
    pub fn may_end_early(self) -> bool {
        matches!(self, Self::Busy | Self::SignIn | Self::RedBase)
    }

    /// Whether setting the label again carries on with the pass, rather than starting another.
    pub(crate) fn awaits_label(self) -> bool {
        matches!(self, Self::Stuck | Self::Question | Self::Edited)
    }

    pub(crate) fn mark(self) -> Option<Mark> {
        match self {
            Self::Question => Some(Mark::NeedsInfo),
            Self::Stuck | Self::DeadEnd | Self::GaveUp => Some(Mark::Failed),
            Self::Merged => Some(Mark::Merged),
            _ => None,
        }
    }
}
