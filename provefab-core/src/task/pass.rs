//! One attempt at an issue, from a base commit to a pull request.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cause, State};
use crate::{
    answer::{Plan, ReviewFinding, ReviewSeverity},
    evidence::{self, Report},
    ids::{CommitId, TreeId},
    ports::{
        classifier::Blame,
        gates::GateResult,
        sandbox::Finished,
        workspace::{Base, Change, Snapshot},
    },
    risk::Risk,
    text::Untrusted,
};

/// What a pass does next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Look for a rival pull request, and rate the issue.
    #[default]
    Intake,
    /// Fetch the base, set it up and run its gates.
    Baseline,
    /// Run the planner.
    Plan,
    /// Run the plan's reproduction on the base.
    ReproduceBefore,
    /// Run the implementer and take a snapshot.
    Implement,
    /// Run the gates on the snapshot.
    Gates,
    /// Run the plan's reproduction on the snapshot.
    ReproduceAfter,
    /// Measure the change's tests.
    Prove,
    /// Run a reviewer.
    Review,
    /// Read the issue once more, and commit.
    Seal,
    /// Send the push and the pull request.
    Push,
    /// Watch the pull request.
    Tend,
}

impl Step {
    /// Whether the step is a job, rather than a wait for effects or for people.
    pub fn is_job(self) -> bool {
        !matches!(self, Self::Push | Self::Tend)
    }
}

/// One attempt from the base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pass {
    /// Counted from 1.
    pub number: u32,
    /// What it does next.
    pub step: Step,
    /// Whether the classifier could not be asked.
    pub unrated: bool,
    /// Where it starts from.
    pub base: Option<Base>,
    /// The gates that the change must pass.
    pub gates: Vec<String>,
    /// The optional gates that the base fails.
    pub left_out: Vec<String>,
    /// The other gates that the base fails.
    pub red: Vec<GateResult>,
    /// Since when it has waited for a green base.
    pub red_since: Option<Timestamp>,
    /// Whether a person asked for this pass, so that a red base is worth another run.
    pub recheck_red: bool,
    /// Why the base's rules are not applied, if they are not.
    pub invalid_rules: Option<Untrusted>,
    /// What the pass before this one failed on.
    pub earlier: Option<Setback>,
    /// The planner's answer.
    pub plan: Option<Plan>,
    /// The reproduction's run on the base.
    pub reproduced_before: Option<Finished>,
    /// The reproduction's run on the change.
    pub reproduced_after: Option<Finished>,
    /// The last snapshot.
    pub change: Option<Change>,
    /// The model families that wrote it, the latest last.
    pub authors: Vec<String>,
    /// The implementer's account of it.
    pub summary: Untrusted,
    /// Why the implementer left the change as it was, when it was last sent back.
    pub rebuttal: Option<Untrusted>,
    /// The risk categories that the change falls into.
    pub risks: Vec<Risk>,
    /// Why the last attempt came back to the implementer.
    pub setback: Option<Setback>,
    /// How many attempts came back before review.
    pub failures: u32,
    /// Whether a retry has failed too, so that the pass runs a tier up.
    pub escalated: bool,
    /// What the classifier put the last failed gate down to.
    pub blame: Option<Blame>,
    /// Whether it has waited once for an environment that was blamed.
    pub waited_for_environment: bool,
    /// The trees that came back, each with why.
    pub failed_trees: Vec<(TreeId, Setback)>,
    /// What went wrong with the present stage's last run, which gets one more.
    pub mishap: Option<Untrusted>,
    /// The gates' last run.
    pub gated: Option<Gated>,
    /// The evidence step's last result.
    pub proved: Option<Proved>,
    /// Whether an unproven fix has gone back.
    pub sent_unproven: bool,
    /// Whether surviving mutants have gone back.
    pub sent_survivors: bool,
    /// Whether the implementer is now asked for better tests.
    pub strengthening: bool,
    /// How many reviews asked for changes.
    pub rounds: u32,
    /// The approvals given.
    pub approvals: Vec<Approval>,
    /// The tree whose workflow changes a person has let through.
    pub push_allowed: Option<TreeId>,
    /// The commit of the tree that passed.
    pub commit: Option<CommitId>,
    /// How many branch names were found taken.
    pub taken_branches: u32,
    /// The branch, once it is pushed.
    pub branch: Option<String>,
    /// What it was stopped for when its label came off, which it must before it can be set again.
    pub withdrawn_from: Option<Cause>,
}

/// Why an attempt went back to the implementer before any review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setback {
    /// These commands failed.
    Gates(Vec<GateResult>),
    /// It changed these protected paths, and was discarded.
    Protected(Vec<Untrusted>),
    /// Its evidence has these blocking findings.
    Evidence(Vec<evidence::Finding>),
}

/// The evidence on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proved {
    /// What was measured.
    pub tree: TreeId,
    /// The report; `None` where evidence is turned off.
    pub report: Option<Box<Report>>,
}

/// The gates' results on one tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gated {
    /// What they ran on.
    pub tree: TreeId,
    /// One result for each gate.
    pub results: Vec<GateResult>,
}

/// A valid answer that approves one tree and has no blocking finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// What was read.
    pub tree: TreeId,
    /// The reviewer's id.
    pub model: String,
    /// The reviewer's family.
    pub family: String,
    /// The reviewer's words.
    pub summary: Untrusted,
}

/// A review finding with its place in the task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The n of Fn.
    pub number: usize,
    /// The tree that it was raised on.
    pub tree: TreeId,
    /// What the reviewer wrote.
    pub said: ReviewFinding,
}

impl Finding {
    /// Whether it stops a change.
    pub fn blocks(&self) -> bool {
        self.said.severity == ReviewSeverity::Blocking
    }

    /// Its `path:line`, as far as the reviewer gave them.
    pub fn place(&self) -> Option<Untrusted> {
        let path = self.said.path.as_ref()?;
        Some(crate::render::place(path.raw(), self.said.line).into())
    }
}

impl Pass {
    pub(crate) fn new(number: u32) -> Self {
        Self { number, ..Self::default() }
    }

    /// The code as it stands: the last snapshot, or else the base.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let changed = self.change.as_ref().map(|change| change.snapshot.clone());
        changed.or_else(|| self.base.as_ref().map(Base::snapshot))
    }

    /// The gates, and then the checks of the change's risk categories, each once.
    pub fn checks(&self) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        let all = self.gates.iter().chain(self.risks.iter().flat_map(|risk| &risk.checks));
        all.filter(|command| seen.insert(command.trim())).cloned().collect()
    }

    /// The evidence report on the change as it stands.
    pub fn report(&self) -> Option<&Report> {
        self.proved.as_ref()?.report.as_deref()
    }

    /// The plan's reproduction command.
    pub fn reproduction(&self) -> Option<&Untrusted> {
        self.plan.as_ref()?.reproduction.as_ref().filter(|command| !command.is_blank())
    }

    pub(crate) fn red_base_reason(&self) -> String {
        let red = crate::render::commands(&self.red);
        super::reason(format!(
            "the base already fails {red}, which is not what this issue is about"
        ))
    }

    pub(super) fn status(&self) -> (State, String) {
        let (state, reason) = match self.step {
            Step::Intake => (State::Queued, "waiting for its turn"),
            Step::Baseline if self.red_since.is_some() => {
                return (State::Waiting, self.red_base_reason());
            }
            Step::Baseline => (State::Classified, "setting up the base and running its gates"),
            Step::Plan => (State::Planning, "reading the code"),
            Step::ReproduceBefore => (State::Planning, "running the reproduction on the base"),
            Step::Implement if self.setback.is_some() => {
                (State::Implementing, "correcting an attempt that failed its checks")
            }
            Step::Implement if self.strengthening => {
                (State::Implementing, "strengthening the tests, as the evidence asks")
            }
            Step::Implement if self.rounds > 0 => {
                (State::Implementing, "addressing the review's findings")
            }
            Step::Implement => (State::Implementing, "making the change"),
            Step::Gates => (State::Gating, "running the gates on a clean copy"),
            Step::ReproduceAfter => (State::Gating, "running the reproduction on the change"),
            Step::Prove => (State::Proving, "measuring what the tests really show"),
            Step::Review => (State::Reviewing, "reviewing the change"),
            Step::Seal | Step::Push => (State::Publishing, "publishing the tree that passed"),
            Step::Tend => (State::PrOpen, "ready for a maintainer"),
        };
        (state, reason.into())
    }
}
