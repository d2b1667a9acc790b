//! The stores, trackers and forges, used as the driver uses them.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod stand_in;

use provefab_core::ports::forge::Proposal;
use provefab_trackers::testing::FakeGitHub;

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
