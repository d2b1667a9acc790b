//! The client against the stand-in: the shared suites, and git over HTTP.

use std::{path::Path, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use provefab_core::{
    ports::forge::{Forge, PullState},
    testing::{conformance, maintainer},
};
use provefab_trackers::testing::FakeGitHub;

use crate::{LABEL, github, proposal};

#[tokio::test]
async fn github_conforms_for_every_kind_of_account_and_page_size() {
    for (account, page_size) in [("provefab", 100), ("maintainer", 1), ("provefab[bot]", 2)] {
        let github = github();
        github.configure(|it| (it.account, it.page_size) = (account.into(), page_size));
        conformance::tracker(&github.client(), &github).await;
        conformance::forge(&github.client(), &github).await;
    }
}

fn git(folder: &Path, token: &str, arguments: &[&str]) -> bool {
    let login = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(folder);
    git.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_CONFIG_NOSYSTEM", "1")]);
    git.args(["-c", "user.name=maintainer", "-c", "user.email=m@example.invalid", "-c"]);
    git.arg(format!("http.extraHeader=Authorization: Basic {login}"));
    git.args(arguments).output().unwrap().status.success()
}

#[test]
fn git_clones_and_pushes_only_with_the_token() {
    let (github, folder) = (github(), tempfile::tempdir().unwrap());
    let clone = ["clone", &github.remote(), "."];
    assert!(!git(folder.path(), "wrong", &clone));
    assert!(git(folder.path(), FakeGitHub::TOKEN, &clone));
    assert!(git(folder.path(), "", &["commit", "--allow-empty", "-m", "Pushed"]));
    let push = ["push", "origin", "HEAD:refs/heads/topic"];
    assert!(!git(folder.path(), "wrong", &push));
    assert!(git(folder.path(), FakeGitHub::TOKEN, &push));
    assert_eq!(github.git(&["log", "-1", "--format=%s", "topic"]), "Pushed");
}

#[tokio::test]
async fn a_merge_by_hand_reaches_the_base_and_the_client() {
    let (github, maintainer) = (github(), maintainer());
    github.open(&maintainer, "Sum", "", &[LABEL]);
    let client = github.client();
    let pull = client.ensure_pull(&proposal(&github)).await.unwrap();
    let commit = github.merge(&maintainer, pull.number);
    assert_eq!(client.pull(pull.number).await.unwrap().state, PullState::Merged(Some(commit)));
    assert_eq!(github.git(&["show", "main:sum.txt"]), "42");
}
