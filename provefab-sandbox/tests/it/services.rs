//! Services start inside the sandbox of each command that may need them.

use std::time::Duration;

use provefab_core::{
    Fault,
    ports::{gates::GateRunner, workspace::Workspace},
};
use provefab_sandbox::Service;

use crate::project::{Project, edit};

fn served(services: &[(&str, &str)]) -> Project {
    let mut project = Project::new(&[("check", "cat /tmp/one /tmp/two\n")]).with_gate("sh check");
    let service =
        |&(command, ready): &(&str, &str)| Service { command: command.into(), ready: ready.into() };
    project.options.services = services.iter().map(service).collect();
    project
}

async fn fault(project: &Project) -> String {
    let (repository, gates) = (project.open(), &project.options.gates);
    let base = repository.base().await.expect("a base");
    match repository.baseline(&base, gates, false, &project.path("logs")).await {
        Err(Fault::Permanent(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn they_are_ready_in_order_for_gates_and_for_an_agent_that_runs_tests() {
    let project = || {
        served(&[
            ("echo noise; sleep 0.1; echo up > /tmp/one; sleep 1000", "test -s /tmp/one"),
            ("cp /tmp/one /tmp/two", "test -s /tmp/two"),
        ])
    };
    Project::both_ways(project, async |project| {
        assert_eq!(project.baseline().await[0].run.excerpt.raw(), "up\nup\n");
        project.change("test ! -e /tmp/one").await;
        let change = project.change("sh check; echo 'exit 7' >> check").await;
        let run = project.gates(&change.snapshot).await.remove(0).run;
        assert_eq!(
            (run.exit.to_string().as_str(), run.excerpt.raw()),
            ("exited with 7", "up\nup\n")
        );
    })
    .await;
}

#[tokio::test]
async fn one_that_dies_is_a_fault_with_its_output() {
    let message = fault(&served(&[("echo no such $((1 + 1)); exit 3", "false")])).await;
    assert!(message.contains("exited with 3") && message.contains("no such 2"), "{message}");
}

#[tokio::test]
async fn one_that_is_never_ready_is_a_fault_and_no_time_out() {
    let mut project = served(&[("sleep 1000", "sleep 1000")]);
    project.options.gate_timeout = Duration::from_secs(3);
    let message = fault(&project).await;
    assert!(message.contains("`sleep 1000` was not ready after 1 seconds"), "{message}");
}

#[tokio::test]
async fn an_agent_that_breaks_one_can_go_on_working() {
    let project = served(&[("sh start", "sh start")]);
    project.commit("echo true > start");
    let broken = project.change("echo false > start").await;
    edit(&project.open(), 1, &broken.snapshot, "cat check; echo true > start").await.unwrap();
}
