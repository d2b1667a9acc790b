//! The stores, trackers and forges, used as the driver uses them.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod comments;
mod faults;
mod history;
mod local;
mod polls;
mod pulls;
mod site;
mod sqlite;
mod stand_in;

use provefab_core::{
    ids::IssueId,
    ports::{
        forge::Proposal,
        tracker::{Issue, Tracker},
    },
};
use provefab_trackers::{
    github::Repository,
    testing::{FakeGitHub, Mishap},
};

const LABEL: &str = "provefab";

/// A stand-in with one commit, whose clock moves only when a test says so.
fn github() -> FakeGitHub {
    let github = FakeGitHub::start("shop/cart", "main");
    github.commit("main", &[("README.md", "Cart\n")]);
    github.freeze();
    github
}

fn proposal(github: &FakeGitHub) -> Proposal {
    Proposal {
        branch: "provefab/1-sum".into(),
        commit: github.commit("provefab/1-sum", &[("sum.txt", "42\n")]),
        base: "main".into(),
        title: "Fix the sum".into(),
        body: "Fixes #1".into(),
        draft_warning: None,
    }
}

/// The requests since the last look that could have changed something.
fn writes(github: &FakeGitHub) -> Vec<String> {
    let log = github.take_log().into_iter();
    log.filter(|it| it.method != "GET" && !it.path.ends_with("graphql"))
        .map(|it| it.method)
        .collect()
}

async fn read(client: &Repository, id: &IssueId) -> Issue {
    client.issue(id, LABEL).await.unwrap().unwrap()
}

fn answer(status: u16, body: serde_json::Value) -> Mishap {
    Mishap::Answer(status, Vec::new(), body)
}
