//! Everything that the stand-in knows, and the changes that both people and the API make to it.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use provefab_core::ids::{IssueId, Slug};

use super::{Exchange, git::Bare, mishap::Planned};

/// How a [`FakeGitHub`](super::FakeGitHub) behaves.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whose the token is; `provefab` at first. A name that ends in `[bot]` is an app's
    /// installation, to which `GET /user` is refused.
    pub account: String,
    /// Whether the token has been revoked.
    pub revoked: bool,
    /// Whether the repository's plan has draft pull requests.
    pub drafts: bool,
    /// Whether there is a GraphQL API.
    pub graphql: bool,
    /// The most items on a page, whatever is asked for.
    pub page_size: usize,
    /// The primary limit, on [`quota_used`](super::FakeGitHub::quota_used).
    pub quota: u64,
}

pub(super) struct World {
    pub url: String,
    pub slug: Slug,
    pub default_branch: String,
    pub bare: Bare,
    pub options: Options,
    pub frozen: Option<Timestamp>,
    pub ahead: SignedDuration,
    pub quota_used: u64,
    pub log: Vec<Exchange>,
    pub planned: Vec<Planned>,
    /// By login: the role's name, and the built-in role that it inherits.
    pub roles: HashMap<String, (String, String)>,
    pub labels: Vec<String>,
    pub issues: BTreeMap<u64, Issue>,
    last_id: u64,
}

/// Who did something, and when. The id is unique among all events and comments.
#[derive(Clone, Default)]
pub(super) struct Stamp {
    pub id: u64,
    pub by: String,
    pub at: Timestamp,
}

#[derive(Clone, Default)]
pub(super) struct Issue {
    pub number: u64,
    pub opened: Stamp,
    pub updated_at: Timestamp,
    pub title: String,
    pub body: String,
    pub open: bool,
    pub deleted: bool,
    pub labels: Vec<String>,
    pub events: Vec<(Stamp, Event)>,
    pub edits: Vec<Stamp>,
    pub comments: Vec<Comment>,
    pub pull: Option<Pull>,
}

#[derive(Clone)]
pub(super) enum Event {
    Labeled(String),
    Unlabeled(String),
    Renamed { from: String, to: String },
}

#[derive(Clone)]
pub(super) struct Comment {
    pub id: u64,
    pub by: String,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Default)]
pub(super) struct Pull {
    pub fork: bool,
    pub branch: String,
    pub base: String,
    pub head: String,
    pub draft: bool,
    pub merged: Option<(String, Timestamp)>,
}

pub(super) fn same_label(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

impl World {
    pub fn new(url: String, slug: Slug, default_branch: &str, bare: Bare) -> Self {
        Self {
            url,
            slug,
            default_branch: default_branch.into(),
            bare,
            options: Options {
                account: "provefab".into(),
                revoked: false,
                drafts: true,
                graphql: true,
                page_size: 100,
                quota: 5_000,
            },
            frozen: None,
            ahead: SignedDuration::ZERO,
            quota_used: 0,
            log: Vec::new(),
            planned: Vec::new(),
            roles: HashMap::from([("provefab".into(), ("write".into(), "write".into()))]),
            labels: Vec::new(),
            issues: BTreeMap::new(),
            last_id: 1_000,
        }
    }

    pub fn now(&self) -> Timestamp {
        let now = self.frozen.unwrap_or_else(Timestamp::now) + self.ahead;
        Timestamp::from_second(now.as_second()).unwrap()
    }

    pub fn page(&self) -> String {
        format!("{}/{}", self.url, self.slug)
    }

    pub fn at(&mut self, id: &IssueId) -> &mut Issue {
        self.issue(id.as_str().parse().unwrap())
    }

    pub fn issue(&mut self, number: u64) -> &mut Issue {
        self.issues.get_mut(&number).expect("the issue or pull request exists")
    }

    /// The issue, marked as changed now by `by`.
    pub fn touch(&mut self, by: &str, number: u64) -> (&mut Issue, Stamp) {
        self.last_id += 1;
        let stamp = Stamp { id: self.last_id, by: by.into(), at: self.now() };
        let issue = self.issue(number);
        issue.updated_at = stamp.at;
        (issue, stamp)
    }

    pub fn open(&mut self, by: &str, title: &str, body: &str, pull: Option<Pull>) -> u64 {
        let (number, title, body) = (self.issues.len() as u64 + 1, title.into(), body.into());
        let issue = Issue { number, title, body, open: true, pull, ..Issue::default() };
        self.issues.insert(number, issue);
        let (issue, stamp) = self.touch(by, number);
        issue.opened = stamp;
        number
    }

    pub fn label(&mut self, by: &str, number: u64, name: &str) {
        let defined = self.labels.iter().find(|label| same_label(label, name)).cloned();
        let name = defined.unwrap_or_else(|| self.labels.push_mut(name.into()).clone());
        if !self.issue(number).labels.contains(&name) {
            let (issue, stamp) = self.touch(by, number);
            issue.labels.push(name.clone());
            issue.events.push((stamp, Event::Labeled(name)));
        }
    }

    pub fn unlabel(&mut self, by: &str, number: u64, name: &str) -> Option<()> {
        let index = self.issue(number).labels.iter().position(|label| same_label(label, name))?;
        let (issue, stamp) = self.touch(by, number);
        issue.events.push((stamp, Event::Unlabeled(issue.labels.remove(index))));
        Some(())
    }

    pub fn comment(&mut self, by: &str, number: u64, body: &str) -> Comment {
        let (issue, Stamp { id, by, at }) = self.touch(by, number);
        let comment = Comment { id, by, body: body.into(), created_at: at, updated_at: at };
        issue.comments.push_mut(comment).clone()
    }

    /// Replaces a comment's text, or with `None` deletes it. Returns its issue too.
    pub fn change_comment(&mut self, id: u64, body: Option<&str>) -> Option<(u64, Comment)> {
        let (number, index) = self.issues.values().find_map(|issue| {
            Some((issue.number, issue.comments.iter().position(|comment| comment.id == id)?))
        })?;
        let (issue, stamp) = self.touch("", number);
        let Some(body) = body else { return Some((number, issue.comments.remove(index))) };
        let comment = &mut issue.comments[index];
        (comment.body, comment.updated_at) = (body.into(), stamp.at);
        Some((number, comment.clone()))
    }

    /// An open pull request's head is wherever its branch is now.
    pub fn follow_branches(&mut self) {
        let open = self.issues.values_mut().filter(|issue| issue.open);
        for pull in open.filter_map(|issue| issue.pull.as_mut()).filter(|pull| !pull.fork) {
            pull.head = self.bare.tip(&pull.branch).unwrap_or_else(|| pull.head.clone());
        }
    }

    /// Makes the merge commit, and closes the issues that the text says it fixes.
    pub fn merge(&mut self, by: &str, number: u64) -> Option<String> {
        let issue = Some(self.issue(number).clone()).filter(|issue| issue.open)?;
        let pull = issue.pull.filter(|pull| !pull.draft)?;
        let commit = self.bare.merge(&pull.head, &pull.base)?;
        let (merged, stamp) = self.touch(by, number);
        merged.open = false;
        merged.pull = Some(Pull { merged: Some((commit.clone(), stamp.at)), ..pull });
        for after in issue.body.split("Fixes #").skip(1) {
            let digits: String = after.chars().take_while(char::is_ascii_digit).collect();
            if let Some(fixed) = digits.parse().ok().filter(|n| self.issues.contains_key(n)) {
                self.touch(by, fixed).0.open = false;
            }
        }
        Some(commit)
    }
}
