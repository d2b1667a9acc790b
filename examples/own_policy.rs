//! `provefab fix` rebuilt from the library crates, with a review policy of its own: a change of
//! more than 50 lines needs two approvals.
//!
//! ```sh
//! cargo run --example own_policy -- CLONE STATE_FOLDER GATE "What is wrong" AGENT [ARGUMENT]...
//! ```
//!
//! `AGENT` is any program that speaks the `command` worker's protocol.

use std::{env, error::Error, path::Path, sync::Arc, time::SystemTime};

use provefab_core::{
    CancellationToken, Progress, Project, Provefab,
    ports::review_policy::{AfterOpen, ChangeFacts, ReviewPolicy},
    settings::{Gate, Model, RepoSettings, Tier},
};
use provefab_sandbox::{
    Git, History, Repository, RepositoryOptions, Source,
    isolation::{Host, Native},
};
use provefab_trackers::{LocalForge, LocalTracker, SqliteStore};
use provefab_workers::CommandWorker;

struct TwoForLargeChanges;

impl ReviewPolicy for TwoForLargeChanges {
    fn approvals(&self, change: &ChangeFacts) -> Vec<Tier> {
        let lines: u32 = change.files.iter().map(|file| file.added + file.removed).sum();
        vec![Tier::Standard; if lines > 50 { 2 } else { 1 }]
    }

    fn after_open(&self, _: &ChangeFacts) -> AfterOpen {
        AfterOpen::Leave
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    // The sandbox starts this program again as its launcher, so this comes before any thread.
    provefab_sandbox::init();

    let arguments: Vec<String> = env::args().skip(1).collect();
    let [clone, state, gate, issue, agent @ ..] = arguments.as_slice() else {
        return Err("usage: own_policy CLONE STATE_FOLDER GATE ISSUE AGENT [ARGUMENT]...".into());
    };
    std::fs::create_dir_all(state)?;
    let (clone, state) = (Path::new(clone).canonicalize()?, Path::new(state).canonicalize()?);

    let settings = RepoSettings::new("local/example".parse()?, vec![Gate::required(gate)]);
    let source = Source::Head { path: clone, remote: None };
    let history = History::new(Git::new(env::vars_os()), &state, &settings.slug, source);
    let sandbox = Arc::new(Native::new(Host::new(env::vars_os()).hiding(&state)));
    let options = RepositoryOptions { gates: vec![gate.clone()], ..Default::default() };
    let code = Arc::new(Repository::new(history, sandbox, options));
    // Each run is an issue of its own.
    let number = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let project = Project {
        name: "example".into(),
        settings: RepoSettings { foreground: true, hold_workflow_changes: false, ..settings },
        tracker: Arc::new(LocalTracker::new("example", number.into(), issue)),
        forge: Arc::new(LocalForge::new()),
        workspace: code.clone(),
        gates: code.clone(),
        prover: Some(code),
    };

    let model = |id| Model { command: agent.to_vec(), ..Model::new(id, "command", Tier::Standard) };
    let worker = CommandWorker::new(provefab_workers::Host::new(&state, env::vars()));
    let provefab = Provefab::builder(Arc::new(SqliteStore::open(state.join("tasks.db"))?))
        .project(project)
        .worker("command", Arc::new(worker))
        .models(["author", "first-reviewer", "second-reviewer"].map(model))
        .review_policy(Arc::new(TwoForLargeChanges))
        .log_dir(state.join("logs"))
        .on_progress(|news| {
            if let Progress::Recorded(_, entry) = news {
                eprintln!("{}", entry.headline());
            }
        })
        .build()?;

    let task = tokio::runtime::Runtime::new()?.block_on(async {
        let task = provefab.add("example", &number.into()).await?;
        provefab.drive(task.id, &CancellationToken::new()).await
    })?;
    println!("{}", task.body.ok_or(task.reason)?);
    Ok(())
}
