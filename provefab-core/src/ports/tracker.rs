//! Where issues live. A tracker reports facts; who is trusted is decided in core.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Fault,
    ids::{CommentKey, IssueId},
    text::Untrusted,
};

/// One repository's issues. Every write is safe to repeat.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Tracker: Send + Sync {
    /// Names this tracker among all others, such as `github.com/owner/name`. Tasks are keyed by it.
    fn name(&self) -> String;

    /// Every open issue that carries `label`, oldest first. With nothing changed it costs no quota.
    async fn labelled(&self, label: &str) -> Result<Vec<Listed>, Fault>;

    /// One issue in full, with who last set `label`; `None` once it is deleted or moved away.
    /// Reading an unchanged issue again costs no quota.
    async fn issue(&self, id: &IssueId, label: &str) -> Result<Option<Issue>, Fault>;

    /// Leaves exactly one comment of ours with `key` on the issue, holding the Markdown `body`:
    /// posts it, edits it or deletes its doubles. A body past the service's limit is cut at its end.
    async fn ensure_comment(&self, id: &IssueId, key: &CommentKey, body: &str)
    -> Result<(), Fault>;

    /// Leaves the issue with every label in `add` and none in `remove`.
    async fn ensure_labels(
        &self,
        id: &IssueId,
        add: &[String],
        remove: &[String],
    ) -> Result<(), Fault>;

    /// Creates those of `labels` that do not exist yet.
    async fn define_labels(&self, labels: &[Label]) -> Result<(), Fault>;
}

/// A label's definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// Its name.
    pub name: String,
    /// Six hexadecimal digits.
    pub colour: String,
    /// What it means.
    pub description: String,
}

/// An issue in a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// Which issue.
    pub id: IssueId,
    /// Equal to [`Issue::revision`] for as long as the issue is unchanged.
    pub revision: String,
}

/// What a person may do in the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rights {
    /// No more than read and comment.
    Read,
    /// Manage issues.
    Triage,
    /// Push.
    Write,
}

/// An account, with its present rights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    /// The account's name.
    pub login: String,
    /// What it may do.
    pub rights: Rights,
}

/// Something that somebody did to an issue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Act {
    /// Tells this act from every other on the issue.
    pub id: String,
    /// Who did it, where the tracker knows.
    pub by: Option<Person>,
    /// When.
    pub at: Timestamp,
}

/// A comment on an issue or a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// Its id, author and time.
    pub posted: Act,
    /// When its text last changed, if it ever did.
    pub edited_at: Option<Timestamp>,
    /// Its Markdown.
    pub body: Untrusted,
    /// The key that it carries, if our own account wrote it.
    pub key: Option<CommentKey>,
}

/// An issue with its history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    /// Its lasting id.
    pub id: IssueId,
    /// What people call it, such as `12` or `ENG-12`. It goes into the branch's name.
    pub key: String,
    /// How a pull request refers to it, such as `#12`; `None` where there is nothing to refer to.
    pub reference: Option<String>,
    /// Its page.
    pub url: Option<String>,
    /// Changes whenever its text, labels, state or comments do. Where the tracker's clock is
    /// coarse, it may change once more a moment later.
    pub revision: String,
    /// Its title.
    pub title: Untrusted,
    /// Its Markdown.
    pub body: Untrusted,
    /// Whether it is open.
    pub open: bool,
    /// Who opened it, where the tracker knows.
    pub author: Option<Person>,
    /// The act that last set the label, or `None` while it is not set. A label given at creation
    /// is the author's act.
    pub labelled: Option<Act>,
    /// Every change to the title or the text after creation.
    pub edits: Vec<Act>,
    /// Its comments, oldest first.
    pub replies: Vec<Reply>,
}
