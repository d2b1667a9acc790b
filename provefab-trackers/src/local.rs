//! The tracker and the forge for work that never leaves this machine.

use std::{collections::BTreeMap, sync::Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use provefab_core::{
    Fault,
    ids::{CommentKey, CommitId, IssueId},
    ports::{
        forge::{Forge, Proposal, Pull, PullState},
        tracker::{Act, Issue, Label, Listed, Person, Reply, Rights, Tracker},
    },
    text,
};
use sha2::{Digest, Sha256};

use crate::lock;

const TITLE_BYTES: usize = 120;

/// A tracker with one issue, which the person at the keyboard wrote and labelled. The same
/// arguments give the same issue in every process. Comments and labels are dropped.
///
/// ```
/// use provefab_trackers::LocalTracker;
///
/// let tracker = LocalTracker::new("local/shop", "1".parse()?, "# Totals are off\n\nBy one cent.");
/// assert_eq!(tracker.only_issue().title.raw(), "Totals are off");
/// # Ok::<(), provefab_core::ids::InvalidId>(())
/// ```
#[derive(Debug)]
pub struct LocalTracker {
    name: String,
    issue: Issue,
}

impl LocalTracker {
    /// The first line of `text` is the title. `name` and `id` together key the task, so a caller
    /// resumes one by repeating them, and `id` goes into the branch's name.
    pub fn new(name: impl Into<String>, id: IssueId, text: &str) -> Self {
        let text =
            text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n").replace('\r', "\n");
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let heading = first.trim_start_matches('#').strip_prefix(' ').unwrap_or(first).trim();
        let title = text::head(heading, TITLE_BYTES);
        let body = if title == heading { rest.trim_start_matches('\n') } else { &text };
        let person = Some(Person { login: "local".into(), rights: Rights::Write });
        let issue = Issue {
            key: id.to_string(),
            id,
            reference: None,
            url: None,
            revision: hex::encode(Sha256::digest(&text)),
            title: title.into(),
            body: body.into(),
            open: true,
            author: person.clone(),
            labelled: Some(Act { id: "opened".into(), by: person, at: Timestamp::UNIX_EPOCH }),
            edits: Vec::new(),
            replies: Vec::new(),
        };
        Self { name: name.into(), issue }
    }

    /// A tracker with a copy of another tracker's issue, so that the original is left alone.
    pub fn with_copy(name: impl Into<String>, issue: Issue) -> Self {
        Self { name: name.into(), issue }
    }

    /// Its issue.
    pub fn only_issue(&self) -> &Issue {
        &self.issue
    }
}

#[async_trait]
impl Tracker for LocalTracker {
    fn name(&self) -> String {
        self.name.clone()
    }

    async fn labelled(&self, _label: &str) -> Result<Vec<Listed>, Fault> {
        Ok(vec![Listed { id: self.issue.id.clone(), revision: self.issue.revision.clone() }])
    }

    async fn issue(&self, id: &IssueId, _label: &str) -> Result<Option<Issue>, Fault> {
        Ok((*id == self.issue.id).then(|| self.issue.clone()))
    }

    async fn ensure_comment(&self, _: &IssueId, _: &CommentKey, _: &str) -> Result<(), Fault> {
        Ok(())
    }

    async fn ensure_labels(&self, _: &IssueId, _: &[String], _: &[String]) -> Result<(), Fault> {
        Ok(())
    }

    async fn define_labels(&self, _: &[Label]) -> Result<(), Fault> {
        Ok(())
    }
}

/// A forge on which a pull request is no more than its branch: it has no page and no comments,
/// and merging it is left to the person. Its number follows from the branch's name.
#[derive(Debug, Default)]
pub struct LocalForge {
    pulls: Mutex<BTreeMap<u64, Pull>>,
}

impl LocalForge {
    /// A forge that has seen no branch.
    pub fn new() -> Self {
        Self::default()
    }
}

#[async_trait]
impl Forge for LocalForge {
    async fn open_pulls(&self) -> Result<Vec<Pull>, Fault> {
        let pulls = lock(&self.pulls);
        Ok(pulls.values().filter(|pull| pull.state == PullState::Open).cloned().collect())
    }

    async fn ensure_pull(&self, proposal: &Proposal) -> Result<Pull, Fault> {
        let digest = Sha256::digest(&proposal.branch);
        let pull = Pull {
            number: u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]).into(),
            url: None,
            state: PullState::Open,
            branch: Some(proposal.branch.clone()),
            head: proposal.commit.clone(),
            title: proposal.title.as_str().into(),
            body: proposal.body.as_str().into(),
        };
        let mut pulls = lock(&self.pulls);
        let known = pulls.entry(pull.number).or_insert_with(|| pull.clone());
        if known.state == PullState::Open || known.head != pull.head {
            *known = pull;
        }
        Ok(known.clone())
    }

    async fn pull(&self, number: u64) -> Result<Pull, Fault> {
        lock(&self.pulls).get(&number).cloned().ok_or_else(|| {
            Fault::Permanent("an earlier run left only a branch; see `git branch`".into())
        })
    }

    async fn replies(&self, _number: u64) -> Result<Vec<Reply>, Fault> {
        Ok(Vec::new())
    }

    async fn close(&self, number: u64) -> Result<(), Fault> {
        lock(&self.pulls).entry(number).and_modify(|pull| pull.state = PullState::Closed);
        Ok(())
    }

    async fn merge(&self, _number: u64, head: &CommitId) -> Result<(), Fault> {
        Err(Fault::Permanent(format!("a local branch is yours to merge: run `git merge {head}`")))
    }
}
