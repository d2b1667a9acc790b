//! Rates an issue before any agent is paid.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Fault, answer::ChangeKind, text::Untrusted};

/// Rates issues. It advises and never approves, and the pipeline works without one.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Classifier: Send + Sync {
    /// Rates the issue with this title and text.
    async fn rate(&self, title: &Untrusted, text: &Untrusted) -> Result<Ratings, Fault>;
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
