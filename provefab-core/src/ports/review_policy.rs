//! Decides which approvals a change needs, and what follows once its pull request is open.

use super::workspace::ChangedFile;
use crate::{
    answer::ChangeKind,
    evidence::Report,
    ids::Slug,
    risk::Risk,
    settings::{MergeSettings, Tier},
};

/// A pure function of a change's facts. Gates apply whatever it says.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait ReviewPolicy: Send + Sync {
    /// One entry for each approval that the change needs: the lowest tier that may give it.
    /// Each comes from another model where the catalogue has one.
    fn approvals(&self, change: &ChangeFacts) -> Vec<Tier>;

    /// What to do once the pull request is open. It is not asked about a draft.
    fn after_open(&self, change: &ChangeFacts) -> AfterOpen;
}

/// What a policy knows about a change.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChangeFacts {
    /// The repository.
    pub repo: Slug,
    /// What sort of change the planner says it is.
    pub kind: ChangeKind,
    /// The paths that it touches.
    pub files: Vec<ChangedFile>,
    /// The risk categories that it falls into.
    pub risks: Vec<Risk>,
    /// What its tests were measured to show.
    pub evidence: Option<Report>,
    /// What the repository asks of a policy that merges.
    pub merge: MergeSettings,
}

/// What follows the opening of a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterOpen {
    /// A person decides.
    Leave,
    /// Merge it, provided that its head is still the commit that passed.
    Merge,
}

/// The default policy: one review, and never a merge.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenPrOnly;

impl ReviewPolicy for OpenPrOnly {
    fn approvals(&self, _: &ChangeFacts) -> Vec<Tier> {
        vec![Tier::Fast]
    }

    fn after_open(&self, _: &ChangeFacts) -> AfterOpen {
        AfterOpen::Leave
    }
}
