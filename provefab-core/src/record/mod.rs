//! The record: an append-only log of each task, in which every entry says where it came from.

mod describe;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    answer::{Answer, Stage},
    evidence::Report,
    ids::{CommitId, TreeId},
    ports::{
        classifier::{Blame, Rated, Ratings},
        gates::GateResult,
        sandbox::Finished,
        workspace::ChangedFile,
    },
    settings::Tier,
    task::{StageRun, State},
    text::Untrusted,
};

/// Where an entry's content came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tag {
    /// Provefab measured or did it.
    Fact,
    /// A model said it.
    Claim,
    /// A person did it.
    Human,
    /// Provefab concluded it from other entries.
    Inferred,
}

/// One entry. Its `Display` is safe for a terminal: a headline, then indented details if any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When it was written.
    pub at: Timestamp,
    /// Where it came from.
    pub tag: Tag,
    /// The pass that it belongs to.
    pub pass: u32,
    /// The task's commit at that time: the published one, or else the base.
    pub commit: Option<CommitId>,
    /// The task's tree at that time.
    pub tree: Option<TreeId>,
    /// What it says.
    #[serde(flatten)]
    pub detail: Detail,
}

/// What an entry says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Detail {
    /// The task's state or reason changed.
    Transition {
        /// The new state.
        state: State,
        /// Why.
        reason: String,
    },
    /// A person labelled, answered or gave a command.
    Acted {
        /// Who.
        by: Untrusted,
        /// What they did.
        act: String,
    },
    /// The classifier rated the issue.
    Rated {
        /// Its ratings.
        ratings: Ratings,
    },
    /// The gates ran on the untouched base.
    Baseline {
        /// One for each gate, or the set-up command that failed.
        results: Vec<GateResult>,
    },
    /// A model was chosen for a stage.
    Routed {
        /// The stage.
        stage: Stage,
        /// The model's id.
        model: String,
        /// The model's tier.
        tier: Tier,
        /// Why this one.
        why: String,
    },
    /// An agent run ended.
    Ran {
        /// What it used.
        run: StageRun,
    },
    /// An agent answered.
    Answered {
        /// What it said.
        answer: Answer,
    },
    /// A snapshot was taken.
    Snapshot {
        /// How it differs from the base.
        files: Vec<ChangedFile>,
    },
    /// The gates ran on a snapshot.
    Gates {
        /// One for each gate.
        results: Vec<GateResult>,
    },
    /// The classifier triaged a failed gate.
    Triaged {
        /// What it puts the failure down to.
        blame: Rated<Blame>,
    },
    /// The change's tests were measured.
    Evidence {
        /// What they show.
        report: Box<Report>,
    },
    /// The plan's reproduction ran.
    Reproduced {
        /// How it went.
        run: Finished,
    },
    /// The change was pushed and proposed.
    Published {
        /// Its branch.
        branch: String,
        /// The pull request's page.
        url: Option<String>,
    },
    /// Something went wrong outside the change.
    Trouble {
        /// What.
        message: String,
    },
    /// A conclusion that decides what happens next.
    Decided {
        /// What, and why.
        message: String,
    },
}

impl Detail {
    pub(crate) fn tag(&self) -> Tag {
        match self {
            Self::Rated { .. } | Self::Triaged { .. } | Self::Answered { .. } => Tag::Claim,
            Self::Acted { .. } => Tag::Human,
            Self::Routed { .. } | Self::Decided { .. } => Tag::Inferred,
            _ => Tag::Fact,
        }
    }
}
