//! A task: everything that is known about the work on one issue. It is stored as one document, so
//! its state, its job and its unsent effects always change together.

mod brief;
mod effect;
mod halt;
mod job;
mod pass;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use brief::{Authority, Brief, Objection, Said};
pub use effect::{Backoff, Effect, Mark, Outbox, Queued, Receipt, risk_label};
pub use halt::{Cause, Halt, State};
pub use job::{Job, Outcome, Running, StageRun};
pub use pass::{Approval, Finding, Gated, Pass, Proved, Setback, Step};

use crate::{
    ids::{CommentKey, Slug},
    money::Usd,
    ports::{classifier::Ratings, forge::PullState, tracker::Issue},
    text::Untrusted,
};

/// The work on one issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The repository.
    pub repo: Slug,
    /// The issue, as far as trusted people stand behind it.
    pub brief: Brief,
    /// What the classifier made of it.
    pub ratings: Option<Ratings>,
    /// The present attempt from the base.
    pub pass: Pass,
    /// Why it is not moving, if it is not.
    pub halt: Option<Halt>,
    /// The job that has been started and has not ended.
    pub job: Option<Running>,
    /// What is still to be sent.
    pub outbox: Outbox,
    /// Its pull request, once there is one.
    pub pull: Option<OpenedPull>,
    /// Every review finding so far. The first is F1.
    pub findings: Vec<Finding>,
    /// Every agent run that has ended.
    pub runs: Vec<StageRun>,
    /// What its limits are checked against.
    pub counts: Counts,
    /// The sign-ins that failed since it last waited for one.
    pub dead_sign_ins: Vec<String>,
    /// The key of its progress comment.
    pub progress: Option<CommentKey>,
    /// Whether it holds one of its repository's places for an open pull request.
    pub holds_pull_place: bool,
}

/// How much a task has used of what is limited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Jobs ever started. Each takes its number from this.
    pub jobs: u32,
    /// Jobs started since a person last acted.
    pub steps: u32,
    /// Passes begun on its own since a person last restarted it.
    pub extra_passes: u32,
    /// Transient faults in a row.
    pub faults: u32,
    /// API-key spend since a person last restarted it.
    pub spent: Usd,
}

/// A pull request that the task opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenedPull {
    /// Its number on the forge.
    pub number: u64,
    /// Its page.
    pub url: Option<String>,
    /// Where it stood when last seen.
    pub state: PullState,
    /// The text that it was given.
    pub body: String,
}

impl Task {
    /// A task that nobody has authorized yet. Its first event does that.
    pub fn new(repo: Slug, issue: &Issue) -> Self {
        Self {
            repo,
            brief: Brief::new(issue),
            ratings: None,
            pass: Pass::new(1),
            halt: None,
            job: None,
            outbox: Outbox::default(),
            pull: None,
            findings: Vec::new(),
            runs: Vec::new(),
            counts: Counts::default(),
            dead_sign_ins: Vec::new(),
            progress: None,
            holds_pull_place: false,
        }
    }

    /// Its state and the reason for it, both computed from the facts above.
    pub fn status(&self) -> (State, String) {
        match (&self.halt, &self.outbox.backoff, self.pass.step) {
            (Some(halt), ..) => (halt.cause.state(), halt.reason.clone()),
            (None, Some(backoff), Step::Push) => (State::Waiting, backoff.reason.clone()),
            _ => self.pass.status(),
        }
    }

    /// Its state.
    pub fn state(&self) -> State {
        self.status().0
    }

    /// Why it stopped or waits, if it does.
    pub fn cause(&self) -> Option<Cause> {
        self.halt.as_ref().map(|halt| halt.cause)
    }

    /// Its pull request while that is open.
    pub fn open_pull(&self) -> Option<&OpenedPull> {
        self.pull.as_ref().filter(|pull| pull.state == PullState::Open)
    }

    /// When its next job may start; `None` while one runs or a person must act first.
    pub fn starts_at(&self) -> Option<Timestamp> {
        match &self.halt {
            _ if self.job.is_some() => None,
            Some(halt) => halt.until,
            None => self.pass.step.is_job().then_some(Timestamp::UNIX_EPOCH),
        }
    }

    /// When the driver should next look at it.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let running = self.job.as_ref().map(|running| running.renewed_at);
        [self.starts_at(), self.outbox.sends_at(), running].into_iter().flatten().min()
    }

    /// Whether the tracker or the forge may still have news for it, or it for them.
    pub fn is_live(&self) -> bool {
        !self.outbox.effects.is_empty()
            || match self.state() {
                State::Merged => false,
                State::Cancelled => self.open_pull().is_some(),
                State::Failed | State::NoChange => self.brief.wanted || self.open_pull().is_some(),
                _ => true,
            }
    }

    /// The blocking findings so far, each with its number.
    pub fn blocking_findings(&self) -> Vec<&Finding> {
        self.findings.iter().filter(|finding| finding.blocks()).collect()
    }

    /// The runs of the present pass that may have written code, oldest first.
    pub fn implementers(&self) -> impl Iterator<Item = &StageRun> {
        self.runs.iter().filter(|run| run.pass == self.pass.number && run.stage.writes())
    }
}

/// Makes `text` fit to be a reason: one bounded line without control sequences.
pub(crate) fn reason(text: impl Into<String>) -> String {
    crate::text::head(&Untrusted::from(text.into()).one_line(), 1_000)
}
