//! Set-up runs again on a change that edits a manifest, and secrets reach only whom they are for.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use provefab_core::{
    ids::TaskId,
    ports::{
        gates::GateRunner,
        workspace::{Refusal, Workspace},
    },
};

use crate::project::{Project, edit, paths};

/// A package manager that installs and locks what the manifest lists, and knows no package `bad`.
const INSTALL: &str = "if grep bad package.json; then exit 1; fi
    mkdir -p node_modules; cp package.json node_modules/list; cp package.json yarn.lock
    date +%s%N > node_modules/stamp";

fn project() -> Project {
    Project::new(&[("package.json", "one\n"), ("yarn.lock", "one\n"), ("code", "")])
        .with_setup(INSTALL)
        .with_gate("cmp yarn.lock package.json && grep two node_modules/list")
}

#[tokio::test]
async fn a_new_dependency_reaches_the_lock_file_the_gates_and_the_next_round() {
    Project::both_ways(project, async |project| {
        assert!(!project.baseline().await[0].passed());
        let change = project.change("echo two >> package.json").await;
        assert_eq!(paths(&change), ["package.json", "yarn.lock"]);
        assert!(project.gates(&change.snapshot).await[0].passed());

        let script = "grep two node_modules/list; echo more > code";
        let next = edit(&project.open(), 1, &change.snapshot, script).await.unwrap();
        assert!(project.gates(&next.snapshot).await[0].passed());
        project.change("! grep two node_modules/list").await;

        project.open().release(TaskId(1)).await.unwrap();
        assert_eq!(project.sh("ls ../home/checkouts/*/*/layers | wc -l"), "1");
        assert!(project.gates(&next.snapshot).await[0].passed());
    })
    .await;
}

#[tokio::test]
async fn it_runs_once_for_a_task_and_apart_for_another() {
    let mut project = project();
    project.options.gates = vec!["cat node_modules/stamp".into()];
    let repository = project.open();
    let stamp = async |task, start, script| {
        let snapshot = edit(&repository, task, &start, script).await.unwrap().snapshot;
        (project.gates(&snapshot).await.remove(0).run.excerpt, snapshot)
    };
    let base = repository.base().await.unwrap().snapshot();
    let (first, snapshot) = stamp(1, base.clone(), "echo two >> package.json").await;
    assert_eq!(stamp(1, snapshot, "echo 1 > code").await.0, first);
    assert_ne!(stamp(2, base, "echo two >> package.json; echo 2 > code").await.0, first);
}

#[tokio::test]
async fn a_lock_file_that_is_not_tracked_stays_out() {
    let project = project();
    project.commit("rm yarn.lock");
    assert_eq!(paths(&project.change("echo two >> package.json").await), ["package.json"]);
}

#[tokio::test]
async fn a_failure_keeps_the_work_and_never_passes() {
    Project::both_ways(project, async |mut project| {
        project.options.gates = vec!["true".into()];
        let refused = project.attempt("echo bad >> package.json; echo work > code").await;
        let Err(Refusal::SetupFailed(change, result)) = refused else { panic!("{refused:?}") };
        assert_eq!(result.run.excerpt.raw(), "bad\n");
        assert!(!project.gates(&change.snapshot).await[0].passed());

        let script = "grep work code; sed -i s/bad/two/ package.json";
        let next = edit(&project.open(), 1, &change.snapshot, script).await.unwrap();
        assert_eq!(paths(&next), ["code", "package.json", "yarn.lock"]);
    })
    .await;
}

/// A web server on the loopback that answers every request with 404, and its `host:port`.
fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let address = listener.local_addr().expect("an address").to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n");
        }
    });
    address
}

#[tokio::test]
async fn it_reaches_the_hosts_that_the_base_used_and_those_that_are_listed() {
    let [used, listed, unused] = [(); 3].map(|()| server());
    let install = "mkdir -p node_modules; for host in $(cat package.json); do
        git ls-remote http://$host/ 2>&1 | grep -c 'not found'; done | xargs > node_modules/reached";
    let mut project = Project::new(&[("package.json", &used)])
        .with_setup(install)
        .with_gate("cat node_modules/reached");
    let mirrors = format!("http://{used}/ http://{unused}/");
    project.options.env.insert("PIP_EXTRA_INDEX_URL".into(), mirrors);
    project.options.setup_hosts.push(listed.clone());
    let change = project.change(&format!("echo {used} {listed} {unused} > package.json")).await;
    assert_eq!(project.gates(&change.snapshot).await[0].run.excerpt.raw(), "1 1 0\n");
}

#[tokio::test]
async fn secrets_reach_the_base_set_up_and_the_gates_alone() {
    let project = || {
        let install = "mkdir -p .venv; echo \"set-up: $A$B\"; echo ${#A} ${#B} > .venv/lengths
            echo $A > .venv/login; echo $A > ~/login";
        let mut project = Project::new(&[("package.json", "")])
            .with_setup(install)
            .with_gate("echo $A$B $(cat .venv/lengths); echo $B > .venv/left");
        project.options.setup_secrets.insert("A".into(), "invented-one".into());
        project.options.gate_secrets.insert("B".into(), "invented-two".into());
        project
    };
    Project::both_ways(project, async |project| {
        assert_eq!(project.baseline().await[0].run.excerpt.raw(), "[redacted] 12 0\n");
        assert_eq!(project.sh("cat ../logs/setup-1.log"), "set-up: [redacted]");
        let script = "if env | grep invented || grep -r invented .venv ~/login; then exit 1; fi
            echo two > package.json";
        let snapshot = project.change(script).await.snapshot;
        assert_eq!(project.gates(&snapshot).await[0].run.excerpt.raw(), "[redacted] 0 0\n");
        let (command, logs) = ("echo \"<$A$B>\"".into(), project.path("logs"));
        let run = project.open().reproduce(&snapshot, &command, &logs).await.unwrap();
        assert_eq!(run.excerpt.raw(), "<>\n");
    })
    .await;
}
