//! A forge in memory, on which a test acts as people.

use std::sync::Mutex;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    faults::{Faults, lock},
    people::Acts,
};
use crate::{
    Fault,
    ids::CommitId,
    ports::{
        forge::{Forge, Proposal, Pull, PullState},
        tracker::{Person, Reply},
    },
};

/// Far from the fake tracker's numbers, so that a test notices one used for the other.
const FIRST_NUMBER: u64 = 101;

/// A stateful [`Forge`], whose pull requests are numbered from 101. The methods for tests panic on
/// one that does not exist.
#[derive(Debug, Default)]
pub struct FakeForge {
    /// Faults for its coming calls.
    pub faults: Faults,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    acts: Acts,
    pulls: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    pull: Pull,
    proposal: Option<Proposal>,
    replies: Vec<Reply>,
}

impl FakeForge {
    /// A forge with no pull requests.
    pub fn new() -> Self {
        Self::default()
    }

    /// Dates the next comment, as [`FakeTracker::at`](super::FakeTracker::at) does.
    pub fn at(&self, time: Timestamp) -> &Self {
        lock(&self.state).acts.next = time;
        self
    }

    /// Somebody opens a pull request from a fork.
    pub fn open_rival(&self, title: &str, body: &str) -> u64 {
        let head = "f".repeat(40).parse().expect("forty digits are a commit id");
        let mut state = lock(&self.state);
        let pull = &mut state.open(None, head).pull;
        (pull.title, pull.body) = (title.into(), body.into());
        pull.number
    }

    /// Somebody comments on a pull request.
    pub fn comment(&self, by: &Person, number: u64, body: &str) {
        let posted = lock(&self.state).acts.by(Some(by));
        let reply = Reply { posted, edited_at: None, body: body.into(), key: None };
        self.change(number, |entry| entry.replies.push(reply));
    }

    /// Somebody pushes to a pull request's branch.
    pub fn push_by_hand(&self, number: u64, head: &CommitId) {
        self.change(number, |entry| entry.pull.head = head.clone());
    }

    /// Somebody merges a pull request.
    pub fn merge_by_hand(&self, number: u64) {
        self.change(number, Entry::merge);
    }

    /// Somebody closes a pull request.
    pub fn close_by_hand(&self, number: u64) {
        self.change(number, |entry| entry.pull.state = PullState::Closed);
    }

    /// Every pull request, rivals included, oldest first.
    pub fn pulls(&self) -> Vec<Pull> {
        lock(&self.state).pulls.iter().map(|entry| entry.pull.clone()).collect()
    }

    /// For each of Provefab's own pull requests, the proposal that it now shows.
    pub fn proposals(&self) -> Vec<Proposal> {
        lock(&self.state).pulls.iter().filter_map(|entry| entry.proposal.clone()).collect()
    }

    fn change(&self, number: u64, change: impl FnOnce(&mut Entry)) {
        change(lock(&self.state).entry(number).expect("the pull request exists"));
    }
}

impl Entry {
    fn merge(&mut self) {
        self.pull.state = PullState::Merged(Some(self.pull.head.clone()));
    }

    fn show(&mut self, proposal: &Proposal) -> Pull {
        if self.pull.state == PullState::Open {
            self.pull.head = proposal.commit.clone();
            self.pull.title = proposal.title.as_str().into();
            self.pull.body = proposal.body.as_str().into();
            self.proposal = Some(proposal.clone());
        }
        self.pull.clone()
    }
}

impl State {
    fn entry(&mut self, number: u64) -> Result<&mut Entry, Fault> {
        let entry = self.pulls.iter_mut().find(|entry| entry.pull.number == number);
        entry.ok_or_else(|| Fault::Permanent(format!("there is no pull request {number}")))
    }

    fn open(&mut self, branch: Option<String>, head: CommitId) -> &mut Entry {
        let number = FIRST_NUMBER + self.pulls.len() as u64;
        let url = Some(format!("https://forge.invalid/pull/{number}"));
        let (title, body) = Default::default();
        let pull = Pull { number, url, state: PullState::Open, branch, head, title, body };
        self.pulls.push_mut(Entry { pull, proposal: None, replies: Vec::new() })
    }
}

#[async_trait]
impl Forge for FakeForge {
    async fn open_pulls(&self) -> Result<Vec<Pull>, Fault> {
        let is_open = |pull: &Pull| pull.state == PullState::Open;
        self.faults.run("open_pulls", || Ok(self.pulls().into_iter().filter(is_open).collect()))
    }

    async fn ensure_pull(&self, proposal: &Proposal) -> Result<Pull, Fault> {
        self.faults.run("ensure_pull", || {
            let mut state = lock(&self.state);
            let found = state.pulls.iter_mut().rfind(|Entry { pull, .. }| {
                pull.branch.as_ref() == Some(&proposal.branch)
                    && (pull.state == PullState::Open || pull.head == proposal.commit)
            });
            let entry = match found {
                Some(entry) => entry,
                None => state.open(Some(proposal.branch.clone()), proposal.commit.clone()),
            };
            Ok(entry.show(proposal))
        })
    }

    async fn pull(&self, number: u64) -> Result<Pull, Fault> {
        self.faults.run("pull", || Ok(lock(&self.state).entry(number)?.pull.clone()))
    }

    async fn replies(&self, number: u64) -> Result<Vec<Reply>, Fault> {
        self.faults.run("replies", || Ok(lock(&self.state).entry(number)?.replies.clone()))
    }

    async fn close(&self, number: u64) -> Result<(), Fault> {
        self.faults.run("close", || {
            let mut state = lock(&self.state);
            let pull = &mut state.entry(number)?.pull;
            if pull.state == PullState::Open {
                pull.state = PullState::Closed;
            }
            Ok(())
        })
    }

    async fn merge(&self, number: u64, head: &CommitId) -> Result<(), Fault> {
        self.faults.run("merge", || {
            let mut state = lock(&self.state);
            let entry = state.entry(number)?;
            if entry.pull.head != *head || entry.pull.state == PullState::Closed {
                let reason = format!("pull request {number} is not open at {}", head.short());
                return Err(Fault::Permanent(reason));
            }
            entry.merge();
            Ok(())
        })
    }
}
