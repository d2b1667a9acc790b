//! The issue as a task holds it: only what trusted people stand behind, and only what they could see.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{ids::IssueId, ports::tracker::Issue, settings::RepoSettings, text::Untrusted};

/// The authorized text of an issue, with what is needed to judge later changes to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    /// The issue's lasting id.
    pub id: IssueId,
    /// What people call it.
    pub key: String,
    /// How a pull request refers to it.
    pub reference: Option<String>,
    /// Its page.
    pub url: Option<String>,
    /// Its title.
    pub title: Untrusted,
    /// Its text.
    pub body: Untrusted,
    /// The comments that count, oldest first.
    pub conversation: Vec<Said>,
    /// The questions that were put to its people, oldest first.
    pub questions: Vec<Said>,
    /// The comments that counted when the last question was asked.
    pub heard: BTreeSet<String>,
    /// What trusted people wrote after `/provefab retry`.
    pub feedback: Vec<Untrusted>,
    /// Who asked for the work.
    pub authority: Authority,
    /// Why no job may start on it as it stands.
    pub objection: Option<Objection>,
    /// Whether it is open and, unless it was added without one, still has its label.
    pub wanted: bool,
    /// Its revision when last seen.
    pub revision: String,
    /// A digest of its title and text when last seen.
    pub digest: String,
    /// The edits seen so far.
    pub edits: BTreeSet<String>,
    /// The comments whose commands have been dealt with.
    pub obeyed: BTreeSet<String>,
}

/// What the work rests on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authority {
    /// The last act by which a trusted person set the label, while it stays set.
    pub label: Option<String>,
    /// Whether the operator added the issue, which also overrides a rival pull request.
    pub added: bool,
}

/// Why an issue cannot be worked on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objection {
    /// It was edited after it was authorized, and no trusted person is known to have done it.
    Edited,
    /// With its answers it has this many bytes, which is past the limit.
    TooLarge(usize),
}

/// One contribution to an issue's conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Said {
    /// The comment's id.
    pub id: String,
    /// Its author.
    pub by: Untrusted,
    /// When it was posted.
    pub at: Timestamp,
    /// Its text.
    pub text: Untrusted,
    /// Whether it counts because a trusted person accepted it, and so stays as it then stood.
    pub accepted: bool,
}

impl Brief {
    /// The text with every question, comment and piece of feedback after it.
    pub fn whole_text(&self) -> Untrusted {
        let said = self.questions.iter().chain(&self.conversation).map(|said| &said.text);
        let parts = [&self.body].into_iter().chain(said).chain(&self.feedback);
        parts.map(Untrusted::raw).collect::<Vec<_>>().join("\n\n").into()
    }

    /// The last question with what has been said since, if anything has.
    pub fn last_exchange(&self) -> Option<(&Untrusted, Untrusted)> {
        let question = self.questions.last()?;
        let since = self.conversation.iter().filter(|said| !self.heard.contains(&said.id));
        let answer = since.map(|said| said.text.raw()).collect::<Vec<_>>().join("\n\n");
        (!answer.is_empty()).then(|| (&question.text, answer.into()))
    }

    /// Whether a question was asked, and no comment that counts has come since.
    pub fn awaits_answer(&self) -> bool {
        !self.questions.is_empty() && self.last_exchange().is_none()
    }

    /// Whether an open pull request for the issue stops the work. In the foreground every issue
    /// is added, so there that is no decision to go on all the same.
    pub(crate) fn yields_to_rivals(&self, repo: &RepoSettings) -> bool {
        if repo.foreground { self.reference.is_some() } else { !self.authority.added }
    }

    pub(super) fn new(issue: &Issue) -> Self {
        Self {
            id: issue.id.clone(),
            key: issue.key.clone(),
            reference: issue.reference.clone(),
            url: issue.url.clone(),
            title: issue.title.excerpt(1_000).visible_title(),
            body: Untrusted::default(),
            conversation: Vec::new(),
            questions: Vec::new(),
            heard: BTreeSet::new(),
            feedback: Vec::new(),
            authority: Authority::default(),
            objection: None,
            wanted: true,
            revision: String::new(),
            digest: String::new(),
            edits: BTreeSet::new(),
            obeyed: BTreeSet::new(),
        }
    }
}
