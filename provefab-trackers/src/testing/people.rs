//! What people do on the stand-in. A person has the rights that they first act with, until
//! [`FakeGitHub::set_role`] changes them.

use std::sync::MutexGuard;

use async_trait::async_trait;
use provefab_core::{
    ids::{CommitId, IssueId},
    ports::tracker::{Person, Rights},
    testing::conformance::{Deed, ForgePeople, TrackerPeople},
};

use super::{
    FakeGitHub,
    world::{Event, Issue, Pull, Stamp, World},
};

fn number(id: &IssueId) -> u64 {
    id.as_str().parse().unwrap()
}

impl FakeGitHub {
    /// Gives somebody a role that `inherits` one of `read`, `triage`, `write`, `maintain` and
    /// `admin`. For a built-in role, the two names are the same.
    pub fn set_role(&self, login: &str, name: &str, inherits: &str) {
        self.world().roles.insert(login.into(), (name.into(), inherits.into()));
    }

    /// Opens an issue. Any labels are set as by a template.
    pub fn open(&self, by: &Person, title: &str, body: &str, labels: &[&str]) -> IssueId {
        let mut world = self.acting(by);
        let number = world.open(&by.login, title, body, None);
        labels.iter().for_each(|label| world.label(&by.login, number, label));
        number.into()
    }

    /// Sets a label, unless it is set.
    pub fn label(&self, by: &Person, id: &IssueId, label: &str) {
        self.acting(by).label(&by.login, number(id), label);
    }

    /// Takes a label off.
    pub fn unlabel(&self, by: &Person, id: &IssueId, label: &str) {
        self.acting(by).unlabel(&by.login, number(id), label).expect("the label is set");
    }

    /// Replaces the text.
    pub fn edit(&self, by: &Person, id: &IssueId, body: &str) {
        self.change(by, id, |issue, stamp| {
            issue.body = body.into();
            issue.edits.push(stamp);
        });
    }

    /// Replaces the title.
    pub fn retitle(&self, by: &Person, id: &IssueId, title: &str) {
        self.change(by, id, |issue, stamp| {
            let from = std::mem::replace(&mut issue.title, title.into());
            issue.events.push((stamp, Event::Renamed { from, to: title.into() }));
        });
    }

    /// Comments on an issue, or on a pull request by its `number.into()`. Returns the comment's id.
    pub fn comment(&self, by: &Person, id: &IssueId, body: &str) -> u64 {
        self.acting(by).comment(&by.login, number(id), body).id
    }

    /// Replaces a comment's text, or with `None` deletes the comment.
    pub fn edit_comment(&self, comment: u64, body: Option<&str>) {
        self.world().change_comment(comment, body).expect("the comment exists");
    }

    /// Closes an issue or a pull request.
    pub fn close(&self, by: &Person, id: &IssueId) {
        self.world().follow_branches();
        self.change(by, id, |issue, _| issue.open = false);
    }

    /// Opens a closed issue or pull request again.
    pub fn reopen(&self, by: &Person, id: &IssueId) {
        self.change(by, id, |issue, _| issue.open = true);
    }

    /// Deletes an issue.
    pub fn delete(&self, id: &IssueId) {
        self.world().at(id).deleted = true;
    }

    /// Opens a pull request from `branch` in somebody's fork.
    pub fn open_rival(&self, by: &Person, branch: &str, title: &str, body: &str) -> u64 {
        let mut world = self.acting(by);
        let (branch, base, head) = (branch.into(), world.default_branch.clone(), "f".repeat(40));
        let pull = Pull { fork: true, branch, base, head, ..Pull::default() };
        world.open(&by.login, title, body, Some(pull))
    }

    /// Marks a pull request as ready and merges it into its base, which closes the issue that it `Fixes`.
    pub fn merge(&self, by: &Person, number: u64) -> CommitId {
        let mut world = self.acting(by);
        world.follow_branches();
        world.issue(number).pull.iter_mut().for_each(|pull| pull.draft = false);
        let commit = world.merge(&by.login, number).expect("it is open and free of conflicts");
        commit.parse().unwrap()
    }

    fn change(&self, by: &Person, id: &IssueId, change: impl FnOnce(&mut Issue, Stamp)) {
        let mut world = self.acting(by);
        let (issue, stamp) = world.touch(&by.login, number(id));
        change(issue, stamp);
    }

    fn acting(&self, person: &Person) -> MutexGuard<'_, World> {
        let role = match person.rights {
            Rights::Read => "read",
            Rights::Triage => "triage",
            Rights::Write => "write",
        };
        let mut world = self.world();
        world.roles.entry(person.login.clone()).or_insert((role.into(), role.into()));
        world
    }
}

#[async_trait]
impl TrackerPeople for FakeGitHub {
    async fn open(&self, by: &Person, title: &str, body: &str, labels: &[&str]) -> IssueId {
        self.open(by, title, body, labels)
    }
    async fn act(&self, by: &Person, id: &IssueId, deed: Deed<'_>) {
        match deed {
            Deed::Label(name) => self.label(by, id, name),
            Deed::Unlabel(name) => self.unlabel(by, id, name),
            Deed::Edit(body) => self.edit(by, id, body),
            Deed::Retitle(title) => self.retitle(by, id, title),
            Deed::Comment(body) => _ = self.comment(by, id, body),
            Deed::Close => self.close(by, id),
            Deed::Delete => self.delete(id),
        }
    }
}

#[async_trait]
impl ForgePeople for FakeGitHub {
    async fn push(&self, branch: &str) -> CommitId {
        self.commit(branch, &[(branch, &self.git(&["for-each-ref"]))])
    }
    async fn open_from_fork(&self, branch: &str, body: &str) -> u64 {
        self.open_rival(&provefab_core::testing::stranger(), branch, "From a fork", body)
    }
    async fn comment(&self, by: &Person, number: u64, body: &str) {
        self.comment(by, &number.into(), body);
    }
}
