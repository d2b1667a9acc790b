//! Set-up and the baseline run once, gates run clean, and layers are freed.

use std::{fs, time::Duration};

use provefab_core::{
    Fault,
    ids::TaskId,
    input_limits::{EXCERPT_BYTES, OUTPUT_BYTES},
    ports::{
        gates::{Baseline, GateRunner},
        workspace::Workspace,
    },
};

use crate::project::{Project, edit};

/// Set-up leaves a value that differs each time that it runs, and the gate prints it.
fn counting() -> Project {
    Project::new(&[("a", "one\n")])
        .with_setup("mkdir .venv; date +%s%N > .venv/stamp")
        .with_gate("cat .venv/stamp")
}

fn layers(project: &Project) -> usize {
    project.sh("ls ../home/checkouts/*/*/layers").lines().count()
}

#[tokio::test]
async fn waiting_tasks_and_restarts_share_one_layer() {
    let project = counting();
    let (first, second) = tokio::join!(project.baseline(), project.baseline());
    assert_eq!((&first, &second), (&second, &project.baseline().await));
    let gates = project
        .gates(&project.change("test -s .venv/stamp; echo 0 > .venv/stamp").await.snapshot)
        .await;
    assert_eq!(gates[0].run.excerpt, first[0].run.excerpt);
    assert_eq!(project.sh("ls ../logs"), "baseline-1.log\ngate-1.log\nsetup-1.log");
}

#[tokio::test]
async fn tasks_at_once_do_not_see_each_other() {
    let project = counting();
    let repository = project.open();
    let start = repository.base().await.unwrap().snapshot();
    let tasks = (1..=4).map(async |task| {
        let script = format!("touch task-{task}; test $(ls task-*) = task-{task}");
        let change = edit(&project.open(), task, &start, &script).await.unwrap();
        assert_eq!(crate::project::paths(&change), [format!("task-{task}")]);
        repository.release(TaskId(task)).await.unwrap();
    });
    futures_util::future::join_all(tasks).await;
    assert_eq!(project.sh("find ../home/checkouts -name 'task-*'"), "");
}

#[tokio::test]
async fn an_old_layer_goes_with_its_last_task_and_is_rebuilt_on_demand() {
    let project = counting();
    project.baseline().await;
    let old = project.change("echo two > a").await;
    project.commit("echo three > a");
    project.baseline().await;
    assert_eq!(layers(&project), 2);
    project.open().release(TaskId(1)).await.unwrap();
    assert_eq!(layers(&project), 1);
    assert!(project.gates(&old.snapshot).await[0].passed());
}

#[tokio::test]
async fn a_half_built_layer_is_built_again() {
    let project = Project::new(&[]).with_setup("mkdir once; sleep 0.5").with_gate("test -d once");
    let started = async {
        while project.sh("find ../home -name once 2>/dev/null || true").is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        _ = project.baseline() => {}
        () = started => {}
    }
    assert!(project.baseline().await[0].passed());
}

#[tokio::test]
async fn a_failed_set_up_is_reported_and_never_kept() {
    let project = Project::new(&[]).with_setup("date +%s%N; false");
    let (repository, logs) = (project.open(), project.path("logs"));
    let base = repository.base().await.unwrap();
    let first = repository.baseline(&base, &[], false, &logs).await.unwrap();
    assert!(matches!(first, Baseline::SetupFailed(_)));
    assert_ne!(repository.baseline(&base, &[], false, &logs).await.unwrap(), first);
}

#[tokio::test]
async fn a_red_gate_runs_twice_and_again_only_when_asked() {
    let project = Project::new(&[]).with_gate("false").with_gate("test -e seen || ! touch seen");
    let results = project.baseline().await;
    let outcomes: Vec<_> = results.iter().map(|it| (it.passed(), it.flaky)).collect();
    assert_eq!(outcomes, [(false, false), (true, true)]);
    assert_eq!(project.baseline().await, results);
    let (repository, logs) = (project.open(), project.path("logs"));
    let base = repository.base().await.unwrap();
    let again = repository.baseline(&base, &project.options.gates, true, &logs).await.unwrap();
    assert_ne!(again, Baseline::Ran(results));
}

#[tokio::test]
async fn a_fix_that_lives_only_in_an_ignored_file_fails() {
    let project = Project::new(&[(".gitignore", "local.sh\n"), ("lib.sh", "true\n")]);
    let project = project.with_gate("sh lib.sh");
    assert!(
        !project
            .passes_after("echo '. ./local.sh' > lib.sh; echo true > local.sh; sh lib.sh")
            .await
    );
}

#[tokio::test]
async fn a_deleted_path_does_not_show_through_the_layer() {
    let project = Project::new(&[("a", "one\n"), ("lib/b", "")])
        .with_setup("echo patched >> a; mkdir -p lib/node_modules")
        .with_gate("test -e a || test -e lib");
    assert!(!project.passes_after("test $(cat a) = one; rm -r a lib").await);
}

#[tokio::test]
async fn a_gate_that_prints_100_mb_is_cut() {
    let project = Project::new(&[]);
    let (repository, logs) = (project.open(), project.path("logs"));
    let start = repository.base().await.unwrap().snapshot();
    let gate = "yes 'a line of output from a noisy test' | head -c 100000000; echo the end; exit 3";
    let results = repository.run(&start, &[gate.into()], &logs).await.unwrap();
    let excerpt = results[0].run.excerpt.raw();
    assert!(!results[0].passed() && excerpt.len() <= EXCERPT_BYTES && excerpt.contains("the end"));
    assert!(fs::metadata(logs.join("gate-1.log")).unwrap().len() <= OUTPUT_BYTES as u64);
}

#[tokio::test]
async fn an_install_command_among_the_gates_runs_as_set_up() {
    let fake = "#!/bin/sh\necho \"$*\" >> ~/installed\n";
    let project = Project::new(&[("bin/pip", fake)])
        .with_gate("bin/pip install .")
        .with_gate("bin/pip install . && cat ~/installed && echo $CI $COLOUR");
    let mut project = project.with_setup("test venv");
    project.options.env.insert("COLOUR".into(), "blue".into());
    project.commit("chmod +x bin/pip");
    let results = project.gates(&project.change("true").await.snapshot).await;
    assert!(results[0].passed());
    assert_eq!(results[1].run.excerpt.raw(), "install -e .\ntrue blue\n");
}

#[tokio::test]
async fn a_new_base_gets_the_downloads_of_the_last_and_nothing_else() {
    let setup =
        "mkdir -p ~/.cache .venv out; for it in ~/.cache ~ .venv out; do echo >> $it/runs; done";
    let project = Project::new(&[])
        .with_setup(setup)
        .with_gate("for it in ~/.cache ~ .venv out; do wc -l < $it/runs; done | xargs");
    assert_eq!(project.baseline().await[0].run.excerpt.raw(), "1 1 1 1\n");
    project.commit("touch a");
    assert_eq!(project.baseline().await[0].run.excerpt.raw(), "2 1 1 1\n");
}

#[tokio::test]
async fn a_cache_on_which_set_up_fails_is_dropped() {
    let project =
        Project::new(&[]).with_setup("mkdir -p ~/.cache; mkdir ~/.cache/once").with_gate("true");
    project.baseline().await;
    project.commit("touch a");
    assert!(project.baseline().await[0].passed());
}

#[tokio::test]
async fn only_a_layer_that_was_flushed_outlasts_a_reboot() {
    let project = counting();
    let seal = "../home/checkouts/*/*/layers/*/seal.json";
    let reboot = format!(r#"sed -i 's/"unflushed":"/&earlier/' {seal}"#);
    let first = project.baseline().await;
    project.sh(&reboot);
    let second = project.baseline().await;
    assert_ne!(first[0].run.excerpt, second[0].run.excerpt);

    project.sh(&format!("touch -t 200101010000 {seal}"));
    project.open().release(TaskId(1)).await.unwrap();
    project.sh(&reboot);
    assert_eq!(project.baseline().await, second);
}

#[tokio::test]
async fn on_a_full_disk_layers_go_and_new_work_waits() {
    let mut project = counting();
    project.baseline().await;
    project.options.min_free_disk = u64::MAX;
    let (repository, logs) = (project.open(), project.path("logs"));
    let outcome = repository.baseline(&repository.base().await.unwrap(), &[], false, &logs).await;
    let Err(Fault::RateLimited { until: Some(_), message }) = outcome else {
        panic!("{outcome:?}")
    };
    assert!(message.contains("min_free_disk"), "{message}");
    assert_eq!(layers(&project), 0);
}
