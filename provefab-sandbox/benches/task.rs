//! One task with instant agents against `task.sh`: `cargo bench -p provefab-sandbox --bench task`.

use std::{
    error::Error,
    fs,
    path::Path,
    process,
    sync::Arc,
    time::{Duration, Instant},
};

use provefab_core::{
    ids::TaskId,
    ports::{gates::GateRunner, sandbox::Command, workspace::Workspace},
};
use provefab_sandbox::{
    Git, History, Repository, RepositoryOptions, Source,
    isolation::{Host, Native},
};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// It leaves output in the layer, so that a change which adds a file has every file touched.
const GATE: &str = "test -e 0/0 && touch built";
const RUNS: usize = 5;

fn main() -> Outcome {
    provefab_sandbox::init();
    let runtime = tokio::runtime::Runtime::new()?;
    println!("files   script    first task   new base   same base   (medians of {RUNS})");
    for files in [20, 10_000] {
        let folder = tempfile::tempdir()?;
        let clone = folder.path().join("clone");
        for number in 0..files {
            let parent = clone.join((number / 50).to_string());
            fs::create_dir_all(&parent)?;
            fs::write(parent.join(number.to_string()), format!("line {number}\n").repeat(100))?;
        }
        shell(
            &clone,
            &["-ec", "git init -q; git add .; git -c gc.auto=0 commit -qm base; git gc -q"],
        )?;
        let mut times = [const { Vec::new() }; 4];
        for run in 0..RUNS {
            let (start, scratch) = (Instant::now(), folder.path().to_string_lossy());
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/task.sh");
            shell(
                &clone,
                &[script, &clone.to_string_lossy(), &scratch, &format!("script-{run}"), GATE],
            )?;
            times[0].push(start.elapsed());
            let home = folder.path().join(format!("home-{run}"));
            for (column, times) in times.iter_mut().enumerate().skip(1) {
                if column == 2 {
                    shell(
                        &clone,
                        &["-ec", "echo moved >> 0/1; git -c gc.auto=0 commit -qam moved"],
                    )?;
                }
                let start = Instant::now();
                runtime.block_on(task(&home, &clone, &format!("task-{run}-{column}")))?;
                times.push(start.elapsed());
            }
        }
        let [script, first, moved, same] = times.map(|mut times| {
            times.sort();
            times[RUNS / 2]
        });
        println!("{files:<7} {script:<9.0?} {first:<12.0?} {moved:<10.0?} {same:.0?}");
    }
    Ok(())
}

async fn task(home: &Path, clone: &Path, branch: &str) -> Outcome {
    let source = Source::Head { path: clone.into(), remote: None };
    let history = History::new(Git::new(std::env::vars_os()), home, &"bench/app".parse()?, source);
    let runtime = Arc::new(Native::new(Host::new(std::env::vars_os()).hiding(home)));
    let (gates, logs) = (vec![GATE.to_owned()], home.join("logs"));
    let options = RepositoryOptions { gates: gates.clone(), ..Default::default() };
    let repository = Repository::new(history, runtime, options);
    let agent = async |snapshot, script: &str| -> Outcome<_> {
        let checkout = repository.checkout(TaskId(1), snapshot).await?;
        let finished =
            checkout.sandbox().run(Command::shell(script, Duration::from_secs(60))).await?;
        assert!(finished.exit.passed(), "{finished:?}");
        Ok(checkout)
    };

    let base = repository.base().await?;
    repository.baseline(&base, &gates, false, &logs).await?;
    let start = base.snapshot();
    agent(&start, "true").await?;
    let checkout = agent(&start, &format!("echo {branch} | tee -a 0/0 added")).await?;
    let change = checkout.snapshot(&logs).await?.map_err(|refusal| format!("{refusal:?}"))?;
    assert!(repository.run(&change.snapshot, &gates, &logs).await?[0].passed());
    repository.diff(&change.snapshot).await?;
    agent(&change.snapshot, "true").await?;
    let commit = repository.commit(&change.snapshot, branch, jiff::Timestamp::now()).await?;
    repository.push(branch, &commit).await?;
    Ok(repository.release(TaskId(1)).await?)
}

fn shell(folder: &Path, args: &[&str]) -> Outcome {
    let mut shell = process::Command::new("sh");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "maintainer");
        shell.env(format!("GIT_{role}_EMAIL"), "maintainer@example.com");
    }
    let status = shell.args(args).current_dir(folder).status()?;
    if status.success() { Ok(()) } else { Err(format!("{args:?} {status}").into()) }
}
