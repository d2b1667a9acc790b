//! A user's clone and a Provefab home in a temporary folder, and a task's steps on them.

use std::{fs, path::PathBuf, process, sync::Arc, time::Duration};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ids::TaskId,
    ports::{
        gates::{Baseline, GateResult, GateRunner},
        sandbox::Command,
        workspace::{Change, Refusal, Snapshot, Workspace},
    },
};
use provefab_sandbox::{
    Git, History, Repository, RepositoryOptions, Source,
    isolation::{Host, Native, Policy, Runtime, View},
};
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    pub options: RepositoryOptions,
    /// Whether each view is a copy, as on a runtime without overlays.
    pub copies: bool,
}

/// The built-in runtime, made to show every folder at its own path.
struct Unplaced(Native);

#[async_trait]
impl Runtime for Unplaced {
    async fn open(&self, policy: Policy) -> Result<Arc<dyn View>, Fault> {
        self.0.open(policy).await
    }

    async fn identity(&self) -> Result<String, Fault> {
        self.0.identity().await
    }

    fn places_trees(&self) -> bool {
        false
    }
}

impl Project {
    /// A clone on the branch `trunk` with these files committed.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("a project ").tempdir().expect("a folder");
        let project = Self {
            folder,
            options: RepositoryOptions { min_free_disk: 0, ..Default::default() },
            copies: false,
        };
        fs::create_dir(project.path("clone")).expect("a folder");
        for (path, text) in files {
            let path = project.path("clone").join(path);
            fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
            fs::write(path, text).expect("a file");
        }
        project.sh("git init -q -b trunk");
        project.commit("true");
        project
    }

    pub fn with_gate(mut self, gate: &str) -> Self {
        self.options.gates.push(gate.into());
        self
    }

    pub fn with_setup(mut self, command: &str) -> Self {
        self.options.setup.get_or_insert_default().push(command.into());
        self
    }

    /// Runs `check` on the project with overlays, and on another with views as copies.
    pub async fn both_ways(make: impl Fn() -> Self, check: impl AsyncFn(Self)) {
        tokio::join!(check(make()), check(Self { copies: true, ..make() }));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a script in the clone, as its owner would, and returns what it printed.
    pub fn sh(&self, script: &str) -> String {
        let mut shell = process::Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path("clone"));
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "maintainer");
            shell.env(format!("GIT_{role}_EMAIL"), "maintainer@example.com");
        }
        let output = shell.output().expect("a shell");
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Commits what a script does, and returns the commit.
    pub fn commit(&self, script: &str) -> String {
        self.sh(&format!(
            "{script}\ngit add -A; git commit -qm work --allow-empty; git rev-parse HEAD"
        ))
    }

    pub fn history(&self, source: Source) -> History {
        let git = Git::new(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        History::new(git, &self.path("home"), &"owner/name".parse().expect("a slug"), source)
    }

    /// A new handle on the same home, as another process would have.
    pub fn open_from(&self, source: Source) -> Repository {
        let env = std::env::vars_os().filter(|(name, _)| name != "PYTHONDONTWRITEBYTECODE");
        let native = Native::new(Host::new(env).hiding(self.path("home")));
        let runtime: Arc<dyn Runtime> =
            if self.copies { Arc::new(Unplaced(native)) } else { Arc::new(native) };
        Repository::new(self.history(source), runtime, self.options.clone())
    }

    pub fn head(&self) -> Source {
        Source::Head { path: self.path("clone"), remote: None }
    }

    pub fn open(&self) -> Repository {
        self.open_from(self.head())
    }

    /// The base's results, after a set-up that must pass.
    pub async fn baseline(&self) -> Vec<GateResult> {
        let (repository, logs) = (self.open(), self.path("logs"));
        let base = repository.base().await.expect("a base");
        match repository.baseline(&base, &self.options.gates, false, &logs).await {
            Ok(Baseline::Ran(results)) => results,
            other => panic!("no baseline: {other:#?}"),
        }
    }

    /// What comes of an agent that runs `script` on the base.
    pub async fn attempt(&self, script: &str) -> Result<Change, Refusal> {
        let repository = self.open();
        let base = repository.base().await.expect("a base");
        edit(&repository, 1, &base.snapshot(), script).await
    }

    pub async fn change(&self, script: &str) -> Change {
        self.attempt(script).await.expect("an accepted change")
    }

    pub async fn gates(&self, snapshot: &Snapshot) -> Vec<GateResult> {
        let logs = self.path("logs");
        self.open().run(snapshot, &self.options.gates, &logs).await.expect("a gate run")
    }

    /// Asserts that the gates pass on the base, and returns whether they do after `script`.
    pub async fn passes_after(&self, script: &str) -> bool {
        let baseline = self.baseline().await;
        assert!(baseline.iter().all(GateResult::passed), "{baseline:#?}");
        let results = self.gates(&self.change(script).await.snapshot).await;
        println!("{results:#?}");
        results.iter().all(GateResult::passed)
    }
}

/// Runs `script`, which must succeed, in a checkout, and snapshots it.
pub async fn edit(
    repository: &Repository,
    task: u64,
    start: &Snapshot,
    script: &str,
) -> Result<Change, Refusal> {
    let checkout = repository.checkout(TaskId(task), start).await.expect("a checkout");
    let command = Command::new(["sh", "-ec", script], Duration::from_secs(600));
    let finished = checkout.sandbox().run(command).await.expect("a sandbox");
    assert!(finished.exit.passed(), "{script}: {finished:#?}");
    checkout.snapshot(tempfile::tempdir().expect("a folder").path()).await.expect("a snapshot")
}

pub fn paths(change: &Change) -> Vec<&str> {
    change.files.iter().map(|file| file.path.raw()).collect()
}
