//! Jobs: the long work that the machine asks for. One is counted before it starts, can be
//! cancelled, and after a crash starts anew from the last snapshot.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Fault,
    answer::Stage,
    evidence::{Expect, Report},
    ids::CommitId,
    money::Usd,
    ports::{
        classifier::{Blame, Rated, Ratings},
        forge::Pull,
        gates::{Baseline, GateResult},
        sandbox::Finished,
        tracker::Issue,
        worker::{StageEnd, Usage},
        workspace::{Base, Change, Refusal, Snapshot},
    },
    settings::Model,
    text::Untrusted,
};

/// A piece of work for the driver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// List the open pull requests, and rate the issue.
    Intake,
    /// Fetch the base and get its baseline.
    Baseline,
    /// Run an agent on a checkout of `snapshot`.
    Agent {
        /// Which stage.
        stage: Stage,
        /// Which model.
        model: Box<Model>,
        /// The code to start from.
        snapshot: Snapshot,
    },
    /// Run the plan's reproduction.
    Reproduce(Snapshot, Untrusted),
    /// Run the pass's gates.
    Gates(Snapshot),
    /// Measure the change's tests.
    Prove(Snapshot, Expect),
    /// Read the issue once more, and commit the snapshot.
    Seal(Snapshot),
}

/// What a job found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// From [`Job::Intake`].
    Intake {
        /// The open pull requests.
        pulls: Vec<Pull>,
        /// The classifier's answer, if there is a classifier.
        ratings: Option<Result<Ratings, Fault>>,
        /// The probability that the last question has been answered well enough, if it was judged.
        answered: Option<f64>,
    },
    /// From [`Job::Baseline`], with why the base's rules cannot be applied, if they cannot.
    Baseline(Base, Baseline, Option<Untrusted>),
    /// From [`Job::Agent`].
    Agent {
        /// How the run ended, or why the model could not be asked.
        end: Result<StageEnd, Fault>,
        /// What an implementer left, however its run ended.
        left: Option<Result<Change, Refusal>>,
        /// The numbers of the repository's rules that it was given.
        rules: Vec<u32>,
    },
    /// From [`Job::Reproduce`].
    Reproduced(Finished),
    /// From [`Job::Gates`], with the classifier's view of a repeated failure.
    Gates(Vec<GateResult>, Option<Rated<Blame>>),
    /// From [`Job::Prove`]; `None` where evidence is turned off.
    Proved(Option<Box<Report>>),
    /// From [`Job::Seal`].
    Sealed {
        /// The issue as it stands now.
        issue: Option<Box<Issue>>,
        /// The snapshot's commit.
        commit: CommitId,
        /// The change's diff, if it touches CI workflows.
        diff: Option<Untrusted>,
    },
}

/// A job that has been started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    /// Its number within the task. A result with another number is stale.
    pub number: u32,
    /// What it is.
    pub job: Job,
    /// When it was started.
    pub started_at: Timestamp,
    /// When its driver was last known to be alive.
    pub renewed_at: Timestamp,
    /// The tokens that it has reported.
    pub usage: Usage,
    /// What it holds of the day's budget.
    pub reserved: Usd,
    /// Whether it has reached a dollar cap, and must hand in what it has.
    pub capped: bool,
}

/// An agent run that has ended, in whatever way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageRun {
    /// The pass that it belongs to.
    pub pass: u32,
    /// Its stage.
    pub stage: Stage,
    /// The model's id.
    pub model: String,
    /// The model's family.
    pub family: String,
    /// The tokens that it reported.
    pub usage: Usage,
    /// What those cost at the model's price, if it has one. For a billed run that reported
    /// none, it is the estimate that was reserved.
    pub cost: Option<Usd>,
    /// Whether that cost is billed, rather than covered by a subscription.
    pub billed: bool,
    /// How long it took.
    pub duration: Duration,
}
