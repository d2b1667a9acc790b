//! A stand-in for GitHub: its REST and GraphQL APIs and git's smart HTTP on a loopback port, with
//! one real bare repository behind them.
//!
//! ```
//! use provefab_core::{ports::tracker::Tracker, testing::maintainer};
//! use provefab_trackers::testing::FakeGitHub;
//!
//! # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
//! let github = FakeGitHub::start("shop/cart", "main");
//! github.commit("main", &[("total.sh", "echo 41\n")]);
//! let issue = github.open(&maintainer(), "The total is off", "It should be 42.", &["provefab"]);
//! assert_eq!(github.client().labelled("provefab").await.unwrap()[0].id, issue);
//! # });
//! ```
#![allow(clippy::unwrap_used, reason = "a stand-in that cannot work should fail its test")]

mod git;
mod graphql;
mod mishap;
mod people;
mod rest;
mod server;
mod shapes;
mod world;

use std::{
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread::{self, JoinHandle},
};

use jiff::{SignedDuration, Timestamp};
use provefab_core::ids::{CommitId, IssueId};
use serde_json::Value;
use tokio::sync::oneshot;

use self::world::World;
pub use self::{
    mishap::{Mishap, Stall},
    world::Options,
};
use crate::{
    github::{GitHub, Repository, Site},
    lock,
};

/// A running stand-in. It serves from a thread of its own, so blocking tests can use it, and it
/// stops when dropped. Its methods panic on misuse. It needs `git` on `PATH`.
pub struct FakeGitHub {
    world: Arc<Mutex<World>>,
    bare: git::Bare,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    _folder: tempfile::TempDir,
}

/// One request with its answer.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The request's method.
    pub method: String,
    /// Its path, without `/api/v3`.
    pub path: String,
    /// Its query.
    pub query: Vec<(String, String)>,
    /// Its JSON body, or null.
    pub request: Value,
    /// The answer's status.
    pub status: u16,
    /// The answer's JSON body, or null.
    pub answer: Value,
}

/// What a test checks about a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    /// Its number, from the same series as the issues'.
    pub number: u64,
    /// Its title.
    pub title: String,
    /// Its text.
    pub body: String,
    /// Its head branch.
    pub branch: String,
    /// The branch that it goes into.
    pub base: String,
    /// Its head commit.
    pub head: CommitId,
    /// Whether it is a draft.
    pub draft: bool,
    /// Whether it is open.
    pub open: bool,
    /// Whether it was merged.
    pub merged: bool,
}

impl FakeGitHub {
    /// The only token that the API and git accept. Git takes it as any user's password.
    pub const TOKEN: &str = "ghp_standInTokenThatOpensNothingReal0001";

    /// Serves the repository `slug`, which has no commit until [`commit`](Self::commit) or a push.
    pub fn start(slug: &str, default_branch: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let bare = git::Bare::init(folder.path(), slug, default_branch);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let world = World::new(url, slug.parse().unwrap(), default_branch, bare.clone());
        let world = Arc::new(Mutex::new(world));
        let (stop, stopped) = oneshot::channel();
        let served = world.clone();
        let thread = thread::spawn(move || server::serve(listener, served, stopped));
        Self { world, bare, server: Some((stop, thread)), _folder: folder }
    }

    /// The value for `[repos.forge] url`. The API answers both here and under `/api/v3`.
    pub fn url(&self) -> String {
        self.world().url.clone()
    }

    /// Its addresses.
    pub fn site(&self) -> Site {
        Site::new(Some(&self.url()), None).unwrap()
    }

    /// Where git fetches and pushes.
    pub fn remote(&self) -> String {
        format!("{}.git", self.world().page())
    }

    /// An issue's page.
    pub fn issue_url(&self, id: &IssueId) -> String {
        format!("{}/issues/{id}", self.world().page())
    }

    /// A new client for the repository, with an empty cache.
    pub fn client(&self) -> Repository {
        let github = GitHub::new(self.site(), Self::TOKEN.into()).unwrap();
        github.repository(self.world().slug.clone())
    }

    /// The bare repository's folder.
    pub fn git_dir(&self) -> &Path {
        self.bare.path()
    }

    /// Runs git in the bare repository, and returns what it printed, trimmed.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.bare.run(arguments, "").unwrap()
    }

    /// Commits these paths and contents to `branch`. A new branch starts from the default one.
    pub fn commit(&self, branch: &str, files: &[(&str, &str)]) -> CommitId {
        let base = self.world().default_branch.clone();
        self.bare.commit(branch, &base, files).parse().unwrap()
    }

    /// Changes how it behaves.
    pub fn configure(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.world().options);
    }

    /// Stops its clock, which otherwise follows the real one in whole seconds, as GitHub's does.
    pub fn freeze(&self) {
        self.world().frozen = Some(Timestamp::now());
    }

    /// Moves its clock on, so that the next act is clearly later than the last.
    pub fn advance(&self, seconds: i64) {
        self.world().ahead += SignedDuration::from_secs(seconds);
    }

    /// How many API requests have counted against a quota: all but those answered with 304.
    pub fn quota_used(&self) -> u64 {
        self.world().quota_used
    }

    /// Takes the requests that were answered since the last call, git's included.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.world().log)
    }

    /// The labels of an issue or a pull request, sorted.
    pub fn labels(&self, id: &IssueId) -> Vec<String> {
        let mut labels = self.world().at(id).labels.clone();
        labels.sort();
        labels
    }

    /// The names of the repository's labels.
    pub fn defined_labels(&self) -> Vec<String> {
        self.world().labels.clone()
    }

    /// What the token's account wrote on an issue or a pull request, oldest first.
    pub fn comments(&self, id: &IssueId) -> Vec<String> {
        let mut world = self.world();
        let account = world.options.account.clone();
        let ours = world.at(id).comments.iter().filter(|comment| comment.by == account);
        ours.map(|comment| comment.body.clone()).collect()
    }

    /// Every pull request, oldest first.
    pub fn pulls(&self) -> Vec<PullRequest> {
        let mut world = self.world();
        world.follow_branches();
        let pulls = world.issues.values().filter_map(|issue| Some((issue, issue.pull.as_ref()?)));
        let view = |(issue, pull): (&world::Issue, &world::Pull)| PullRequest {
            number: issue.number,
            title: issue.title.clone(),
            body: issue.body.clone(),
            branch: pull.branch.clone(),
            base: pull.base.clone(),
            head: pull.head.parse().unwrap(),
            draft: pull.draft,
            open: issue.open,
            merged: pull.merged.is_some(),
        };
        pulls.map(view).collect()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
