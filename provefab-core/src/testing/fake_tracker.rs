//! A tracker in memory, on which a test acts as people.

use std::{collections::BTreeMap, sync::Mutex};

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    faults::{Faults, lock},
    people::{Acts, maintainer},
};
use crate::{
    Fault,
    ids::{CommentKey, IssueId},
    ports::tracker::{Act, Issue, Label, Listed, Person, Reply, Tracker},
};

/// A stateful [`Tracker`]. Provefab shares the maintainer's login on it, as it often does in life.
///
/// Each act is dated a second after the last, from the Unix epoch or from [`at`](Self::at). The
/// methods for tests panic on an issue that does not exist.
///
/// ```
/// use provefab_core::testing::{FakeTracker, maintainer, stranger};
///
/// let tracker = FakeTracker::new();
/// let issue = tracker.open(&stranger(), "Sums are off by one", "See `total`.", &[]);
/// tracker.label(&maintainer(), &issue, "provefab");
/// assert_eq!(tracker.labels(&issue), ["provefab"]);
/// ```
#[derive(Debug, Default)]
pub struct FakeTracker {
    /// Faults for its coming calls.
    pub faults: Faults,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    acts: Acts,
    opened: u64,
    issues: Vec<Entry>,
    defined: Vec<Label>,
}

#[derive(Debug)]
struct Entry {
    issue: Issue,
    labels: BTreeMap<String, Act>,
}

impl FakeTracker {
    /// A tracker with no issues.
    pub fn new() -> Self {
        Self::default()
    }

    /// Dates the next act: `tracker.at(noon).label(...)`.
    pub fn at(&self, time: Timestamp) -> &Self {
        lock(&self.state).acts.next = time;
        self
    }

    /// Opens an issue. They are numbered from 1.
    pub fn open(&self, by: &Person, title: &str, body: &str, labels: &[&str]) -> IssueId {
        let mut state = lock(&self.state);
        let act = state.acts.by(Some(by));
        state.opened += 1;
        let id = IssueId::from(state.opened);
        let issue = Issue {
            id: id.clone(),
            key: id.to_string(),
            reference: Some(format!("#{id}")),
            url: Some(format!("https://tracker.invalid/issues/{id}")),
            revision: act.id.clone(),
            title: title.into(),
            body: body.into(),
            open: true,
            author: Some(by.clone()),
            labelled: None,
            edits: Vec::new(),
            replies: Vec::new(),
        };
        let labels = labels.iter().map(|&name| (name.to_owned(), act.clone())).collect();
        state.issues.push(Entry { issue, labels });
        id
    }

    /// Sets a label. On an issue that has it already, this is taking it off and setting it again.
    pub fn label(&self, by: &Person, id: &IssueId, label: &str) {
        self.act(Some(by), id, |entry, act| drop(entry.labels.insert(label.into(), act)));
    }

    /// Takes a label off.
    pub fn unlabel(&self, by: &Person, id: &IssueId, label: &str) {
        self.act(Some(by), id, |entry, _| drop(entry.labels.remove(label)));
    }

    /// Replaces the text. `None` is an editor whom the tracker cannot name.
    pub fn edit<'a>(&self, by: impl Into<Option<&'a Person>>, id: &IssueId, body: &str) {
        self.act(by.into(), id, |entry, act| {
            entry.issue.body = body.into();
            entry.issue.edits.push(act);
        });
    }

    /// Replaces the title.
    pub fn retitle(&self, by: &Person, id: &IssueId, title: &str) {
        self.act(Some(by), id, |entry, act| {
            entry.issue.title = title.into();
            entry.issue.edits.push(act);
        });
    }

    /// Posts a comment, and returns its id.
    pub fn comment(&self, by: &Person, id: &IssueId, body: &str) -> String {
        self.act(Some(by), id, |entry, posted| {
            let comment = posted.id.clone();
            let reply = Reply { posted, edited_at: None, body: body.into(), key: None };
            entry.issue.replies.push(reply);
            comment
        })
    }

    /// Replaces a comment's text.
    pub fn edit_comment(&self, id: &IssueId, comment: &str, body: &str) {
        self.act(None, id, |entry, act| {
            let reply = entry.issue.replies.iter_mut().find(|reply| reply.posted.id == comment);
            let reply = reply.expect("the comment exists");
            (reply.body, reply.edited_at) = (body.into(), Some(act.at));
        });
    }

    /// Closes an issue.
    pub fn close(&self, by: &Person, id: &IssueId) {
        self.act(Some(by), id, |entry, _| entry.issue.open = false);
    }

    /// Opens a closed issue again.
    pub fn reopen(&self, by: &Person, id: &IssueId) {
        self.act(Some(by), id, |entry, _| entry.issue.open = true);
    }

    /// Deletes an issue.
    pub fn delete(&self, id: &IssueId) {
        lock(&self.state).issues.retain(|entry| entry.issue.id != *id);
    }

    /// An issue's labels, sorted.
    pub fn labels(&self, id: &IssueId) -> Vec<String> {
        let mut state = lock(&self.state);
        state.entry(id).expect("the issue exists").labels.keys().cloned().collect()
    }

    /// The texts of Provefab's own comments on an issue, oldest first.
    pub fn comments(&self, id: &IssueId) -> Vec<String> {
        let mut state = lock(&self.state);
        let replies = state.entry(id).expect("the issue exists").issue.replies.iter();
        replies.filter(|reply| reply.key.is_some()).map(|reply| reply.body.raw().into()).collect()
    }

    /// The labels that have been defined.
    pub fn defined_labels(&self) -> Vec<Label> {
        lock(&self.state).defined.clone()
    }

    fn act<T>(
        &self,
        by: Option<&Person>,
        id: &IssueId,
        change: impl FnOnce(&mut Entry, Act) -> T,
    ) -> T {
        lock(&self.state).act(by, id, change).expect("the issue exists")
    }
}

impl State {
    fn entry(&mut self, id: &IssueId) -> Result<&mut Entry, Fault> {
        let entry = self.issues.iter_mut().find(|entry| entry.issue.id == *id);
        entry.ok_or_else(|| Fault::Permanent(format!("there is no issue {id}")))
    }

    fn act<T>(
        &mut self,
        by: Option<&Person>,
        id: &IssueId,
        change: impl FnOnce(&mut Entry, Act) -> T,
    ) -> Result<T, Fault> {
        let act = self.acts.by(by);
        let entry = self.entry(id)?;
        let (before, revision) = ((entry.issue.clone(), entry.labels.clone()), act.id.clone());
        let result = change(entry, act);
        if (&entry.issue, &entry.labels) != (&before.0, &before.1) {
            entry.issue.revision = revision;
        }
        Ok(result)
    }
}

#[async_trait]
impl Tracker for FakeTracker {
    fn name(&self) -> String {
        "tracker.invalid".into()
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Listed>, Fault> {
        self.faults.run("labelled", || {
            let state = lock(&self.state);
            let issues = state.issues.iter().filter(|entry| entry.labels.contains_key(label));
            let open = issues.map(|entry| &entry.issue).filter(|issue| issue.open);
            Ok(open.map(|i| Listed { id: i.id.clone(), revision: i.revision.clone() }).collect())
        })
    }

    async fn issue(&self, id: &IssueId, label: &str) -> Result<Option<Issue>, Fault> {
        self.faults.run("issue", || {
            Ok(lock(&self.state).entry(id).ok().map(|entry| Issue {
                labelled: entry.labels.get(label).cloned(),
                ..entry.issue.clone()
            }))
        })
    }

    async fn ensure_comment(
        &self,
        id: &IssueId,
        key: &CommentKey,
        body: &str,
    ) -> Result<(), Fault> {
        let ensure = |entry: &mut Entry, act: Act| {
            let (replies, key) = (&mut entry.issue.replies, Some(key.clone()));
            match replies.iter_mut().find(|reply| reply.key == key) {
                Some(reply) if reply.body.raw() == body => {}
                Some(reply) => (reply.body, reply.edited_at) = (body.into(), Some(act.at)),
                None => {
                    replies.push(Reply { posted: act, edited_at: None, body: body.into(), key })
                }
            }
        };
        self.faults.run("ensure_comment", || lock(&self.state).act(Some(&maintainer()), id, ensure))
    }

    async fn ensure_labels(
        &self,
        id: &IssueId,
        add: &[String],
        remove: &[String],
    ) -> Result<(), Fault> {
        let ensure = |entry: &mut Entry, act: Act| {
            entry.labels.retain(|name, _| !remove.contains(name));
            for name in add {
                entry.labels.entry(name.clone()).or_insert_with(|| act.clone());
            }
        };
        self.faults.run("ensure_labels", || lock(&self.state).act(Some(&maintainer()), id, ensure))
    }

    async fn define_labels(&self, labels: &[Label]) -> Result<(), Fault> {
        self.faults.run("define_labels", || {
            let defined = &mut lock(&self.state).defined;
            for label in labels {
                if defined.iter().all(|known| known.name != label.name) {
                    defined.push(label.clone());
                }
            }
            Ok(())
        })
    }
}
