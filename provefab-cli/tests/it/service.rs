//! `run`, `add`, `cancel` and `fix --pr` against the stand-in for GitHub.

use std::{fs, os::unix::fs::PermissionsExt};

use provefab_core::testing::{maintainer, stranger};
use provefab_trackers::testing::{FakeGitHub, Mishap};
use rustix::process::Signal;

use crate::support::{
    GATE, TITLE,
    hosted::Hosted,
    process::{Ran, Running},
    text, write,
};

#[test]
fn a_labelled_issue_becomes_one_pull_request_and_its_merge_is_noticed() {
    let hosted = Hosted::new();
    let events = hosted.machine.root.join("events");
    let notify = format!("[notify]\ncommand = 'tee -a {}'\n", events.display());
    hosted.settings(GATE, &notify);
    let issue = hosted.open_issue(&["provefab"]);
    hosted.github.open(&stranger(), "From a template", "", &["provefab"]);

    let changes = hosted.run(&["run", "--once", "--json"]).exits(0).json_lines();

    hosted.assert_done(&issue);
    let states: Vec<_> = changes.iter().map(|task| text(task, "state")).collect();
    assert!(states.contains(&"reviewing") && states.ends_with(&["pr_open"]), "{states:?}");
    assert!(text(changes.last().unwrap(), "pr_url").ends_with("/pull/3"));
    hosted.assert_changes_nothing(&mut hosted.provefab(&["run", "--once"]));
    let event: serde_json::Value = serde_json::from_slice(&fs::read(events).unwrap()).unwrap();
    assert_eq!((text(&event, "event"), text(&event, "title")), ("pr_open", TITLE));
    let log = fs::read_to_string(hosted.machine.home.join("logs/run.log")).unwrap();
    assert!(log.contains("task 1: pr_open") && !log.contains(FakeGitHub::TOKEN), "{log}");

    hosted.github.merge(&maintainer(), 3);
    hosted.run(&["run", "--once"]).exits(0);
    assert_eq!(hosted.run(&["status", "--json"]).json()["state"], "merged");
}

#[test]
fn a_failing_gate_never_reaches_a_pull_request() {
    let hosted = Hosted::new();
    hosted.machine.does("implement", "echo broken > greeting.txt");
    let issue = hosted.open_issue(&["provefab"]);
    hosted.run(&["run", "--once"]).exits(0);
    assert_eq!(hosted.github.pulls(), []);
    assert_eq!(hosted.github.git(&["for-each-ref", "refs/heads"]).lines().count(), 1);
    assert_eq!(hosted.github.labels(&issue), ["provefab", "provefab:failed"]);
}

#[test]
fn add_and_cancel_work_while_the_service_runs() {
    let hosted = Hosted::new();
    let (machine, issue) = (&hosted.machine, hosted.open_issue(&[]));
    let url = hosted.github.issue_url(&issue);
    machine.does("plan", &machine.hang());
    let mut service = Running::start(&mut hosted.provefab(&["run", "--workers", "2"]));
    service.until("it start", |service| service.stderr().contains("looking for issues"));
    hosted.run(&["run", "--once"]).refuses(1, "another `provefab run`");
    let mut watch = Running::start(&mut hosted.provefab(&["status", "--watch", "--json"]));

    hosted.run(&["add", &url]).exits(0);
    service.until("the planner", |_| machine.is_hanging());
    assert!(hosted.run(&["cancel", "1"]).exits(0).stdout.contains("cancelled"));
    service.until("the planner end", |_| !machine.is_hanging());
    watch.until("the cancellation", |watch| watch.stdout().contains("\"cancelled\""));

    machine.does("plan", "");
    hosted.run(&["add", &url]).exits(0);
    let followed = Running::start(&mut hosted.provefab(&["log", "1", "--follow"])).finish();
    assert!(followed.exits(0).stdout.contains("Task 1 is pr_open"));
    hosted.only_pull();
    service.stop(Signal::TERM).exits(0);
}

#[test]
fn the_service_takes_up_a_valid_edit_and_survives_an_invalid_one() {
    let hosted = Hosted::new();
    let mut service = Running::start(&mut hosted.provefab(&["run"]));
    service.until("it start", |service| service.stderr().contains("looking for issues"));
    hosted.settings(GATE, "label = 'robot'\n");
    service.until("the edit", |service| service.stderr().contains("new settings are in effect"));
    hosted.settings(GATE, "lable = 'other'\n");
    service.until("the refusal", |service| service.stderr().contains("did you mean `label`?"));

    hosted.open_issue(&["robot"]);
    service.until("the pull request", |_| !hosted.github.pulls().is_empty());
    service.stop(Signal::INT).exits(0);
}

#[test]
fn a_token_comes_from_the_environment_then_a_private_file_then_gh() {
    let hosted = Hosted::new();
    let machine = &hosted.machine;
    let tools = machine.root.join("bin");
    let once = || Ran::of(machine.provefab(&["run", "--once"]).env("PATH", &tools));
    let set_mode = |path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    once().refuses(5, "provefab login github");

    fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink("/bin/sh", tools.join("gh")).unwrap();
    write(&machine.clone.join("auth"), &format!("echo {}", FakeGitHub::TOKEN));
    once().exits(0);

    let credentials = machine.home.join("credentials.toml");
    write(&credentials, "github = 'revoked-token'");
    set_mode(&credentials, 0o644);
    once().refuses(1, "chmod 600");
    set_mode(&credentials, 0o600);
    once().refuses(5, "provefab login github");
    hosted.run(&["run", "--once"]).exits(0);

    write(&credentials, "\ngithub = unquoted-token");
    assert!(!once().refuses(1, "credentials.toml:2").stderr.contains("unquoted"));
}

#[test]
fn a_token_without_a_site_is_not_sent_to_one_of_several() {
    let (hosted, other) = (Hosted::new(), FakeGitHub::start("acme/other", "main"));
    let entry =
        format!("[[repos]]\nslug = 'acme/other'\ngates = ['true']\nforge.url = '{}'", other.url());
    hosted.settings(GATE, &entry);
    Ran::of(hosted.provefab(&["run", "--once"]).env("PATH", "")).refuses(5, "--site 127.0.0.1:");
    assert!(hosted.github.take_log().is_empty() && other.take_log().is_empty());

    let token = hosted.machine.root.join("token");
    write(&token, FakeGitHub::TOKEN);
    for site in [hosted.github.url(), other.url()] {
        let mut login = hosted.provefab(&["login", "github", "--site", &site]);
        Ran::of(login.stdin(fs::File::open(&token).unwrap())).exits(0);
    }
    hosted.machine.run(&["run", "--once"]).exits(0);
}

#[test]
fn fix_reads_an_issue_by_its_address_and_writes_to_the_forge_only_with_pr() {
    let hosted = Hosted::new().cloned();
    let issue = hosted.open_issue(&[]);
    let url = hosted.github.issue_url(&issue);
    let before = hosted.machine.working_state();

    let task = hosted.run(&["fix", &url, "--json"]).exits(0).json();
    assert!(text(&task, "body").contains("Fixes #1") && task["pr_url"].is_null(), "{task}");
    assert_eq!(hosted.github.git(&["for-each-ref", "refs/heads"]).lines().count(), 1);

    hosted.github.mishap("POST /pulls", Mishap::status(422));
    hosted.run(&["fix", &url, "--pr"]).refuses(5, "Run the same command again");
    let task = hosted.run(&["fix", &url, "--pr", "--json"]).exits(0).json();
    assert_eq!((&task["id"], text(&task, "commit")), (&2.into(), hosted.only_pull().head.as_str()));
    assert_eq!(hosted.github.comments(&issue), [""; 0]);
    assert_eq!(hosted.machine.working_state(), before);
    hosted.run(&["fix", &format!("{url}9")]).refuses(1, "no issue 19");

    hosted.run(&["fix", &url, "--pr"]).refuses(1, "already says that it fixes this issue");
    assert_eq!(hosted.github.pulls().len(), 1);
}

#[test]
fn fix_pushes_a_change_to_a_workflow_only_when_told_to() {
    let hosted = Hosted::new().cloned();
    hosted.machine.does(
        "implement",
        "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml",
    );
    let held = hosted.run(&["fix", TITLE, "--pr"]).refuses(1, "--push-workflows");
    assert!(held.stderr.contains("+on: push"), "{}", held.stderr);
    assert_eq!(hosted.github.git(&["for-each-ref", "refs/heads"]).lines().count(), 1);

    let task = hosted.run(&["fix", TITLE, "--pr", "--push-workflows", "--json"]).exits(0).json();
    assert_eq!((&task["id"], hosted.github.pulls().len()), (&1.into(), 1));
}
