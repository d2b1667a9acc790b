//! Rates an issue before any agent is paid.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::gates::GateResult;
use crate::{Fault, answer::ChangeKind, text::Untrusted};

/// Rates issues. It advises and never approves, and the pipeline works without one.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Classifier: Send + Sync {
    /// Rates the issue with this title and text.
    async fn rate(&self, title: &Untrusted, text: &Untrusted) -> Result<Ratings, Fault>;

    /// The probability that `answer` settles `question` well enough to start on the issue in `text`.
    async fn suffices(
        &self,
        text: &Untrusted,
        question: &Untrusted,
        answer: &Untrusted,
    ) -> Result<f64, Fault>;

    /// The probability that an agent whose latest tool calls are these, oldest first, is in a loop.
    async fn stuck(&self, calls: &[Untrusted]) -> Result<f64, Fault>;

    /// Why these gates failed on a change that its author describes as `summary`.
    async fn triage(
        &self,
        summary: &Untrusted,
        failed: &[GateResult],
    ) -> Result<Rated<Blame>, Fault>;
}

/// The probabilities above which a classifier's advice is taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Above it, an issue gets a question instead of a change.
    pub underspecified: f64,
    /// Above it, an agent is stopped as stuck.
    pub looping: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { underspecified: 0.7, looping: 0.8 }
    }
}

/// What a failed gate is put down to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Blame {
    /// The change is wrong.
    Change,
    /// The machine or a tool is at fault.
    Environment,
    /// The gate is unsteady.
    Flaky,
}

/// A value with how sure the classifier is of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rated<T> {
    /// The rating.
    pub value: T,
    /// From 0 to 1.
    pub confidence: f64,
}

/// How much of a codebase a change reaches.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// A few lines in one place.
    Local,
    /// One module.
    Module,
    /// Several modules.
    CrossModule,
    /// The structure of the whole.
    Architectural,
}

/// A classifier's view of one issue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratings {
    /// What sort of change it asks for.
    pub kind: Rated<ChangeKind>,
    /// How much of the codebase that reaches.
    pub scope: Rated<Scope>,
    /// How hard it is to implement, from 0 to 4.
    pub difficulty: Rated<f64>,
    /// How much planning it needs, from 0 to 4.
    pub plan_depth: Rated<f64>,
    /// How much a missed defect would cost, from 0 to 4.
    pub review_risk: Rated<f64>,
    /// The probability that it says too little to start on.
    pub underspecified: f64,
}
