//! One repository as the pipeline uses it: a [`Workspace`] and a
//! [`GateRunner`](provefab_core::ports::gates::GateRunner) that share their warm layers.

mod build;
mod checkout;
mod copy;
mod gates;
mod layer;
mod prepared;
mod prover;
mod repeat;
mod retention;
mod seal;
mod services;
mod sides;
mod view;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use provefab_core::{
    Fault,
    evidence::EvidenceSettings,
    ids::{CommitId, TaskId},
    ports::workspace::{Base, Checkout, Pushed, Snapshot, Workspace},
    settings::Limits,
    text::Untrusted,
};
use secrecy::SecretString;
pub use services::Service;

use crate::{
    History,
    git::object_id,
    isolation::{Runtime, SandboxSettings},
    tree::Pool,
};

/// How a repository is set up and checked.
#[derive(Clone, Debug)]
pub struct RepositoryOptions {
    /// The commands that install dependencies. `None` detects them for each base commit.
    pub setup: Option<Vec<String>>,
    /// The repository's gates. Install commands among them run as set-up, and the others warm each
    /// layer.
    pub gates: Vec<String>,
    /// Plain variables for set-up, gates and agents' commands.
    pub env: BTreeMap<String, String>,
    /// Secret variables for the base's set-up. They are redacted in its output.
    pub setup_secrets: BTreeMap<String, SecretString>,
    /// Secret variables for gates, likewise. Agents and reproductions get neither kind.
    pub gate_secrets: BTreeMap<String, SecretString>,
    /// Further hosts that set-up may reach when it runs again on a change.
    pub setup_hosts: Vec<String>,
    /// The servers that the tests need.
    pub services: Vec<Service>,
    /// With fewer bytes than this free on the disk, layers go and new work waits.
    pub min_free_disk: u64,
    /// The `[repos.sandbox]` table.
    pub sandbox: SandboxSettings,
    /// The longest that one set-up command or gate may take.
    pub gate_timeout: Duration,
    /// Provefab's own secrets. A change that adds one is refused.
    pub secrets: Vec<SecretString>,
    /// The `[repos.evidence]` table. Without one, each base commit's own settings count.
    pub evidence: Option<EvidenceSettings>,
}

impl Default for RepositoryOptions {
    fn default() -> Self {
        Self {
            setup: None,
            gates: Vec::new(),
            env: BTreeMap::new(),
            setup_secrets: BTreeMap::new(),
            gate_secrets: BTreeMap::new(),
            setup_hosts: Vec::new(),
            services: Vec::new(),
            min_free_disk: Limits::default().min_free_disk.0,
            sandbox: SandboxSettings::default(),
            gate_timeout: Limits::default().gate_timeout.0,
            secrets: Vec::new(),
            evidence: None,
        }
    }
}

/// A repository's checkouts, gates and evidence. Pass one `Arc` of it as all three traits.
///
/// It keeps its state on disk under file locks, so any number of these, in any number of processes,
/// can work on one repository at once.
///
/// ```
/// use std::{path::Path, sync::Arc};
/// use provefab_core::{Fault, ports::{gates::GateRunner, workspace::Workspace}};
/// use provefab_sandbox::{Git, History, Repository, RepositoryOptions, Source};
/// use provefab_sandbox::isolation::{Host, Native};
///
/// async fn check_head(home: &Path, clone: &Path) -> Result<(), Box<dyn std::error::Error>> {
///     let source = Source::Head { path: clone.into(), remote: None };
///     let history = History::new(Git::new(std::env::vars_os()), home, &"local/app".parse()?, source);
///     let base = history.base().await?;
///     let stack = history.detect(&base.commit).await?;
///     let gates: Vec<_> = stack.gates.into_iter().map(|gate| gate.command).collect();
///
///     let runtime = Arc::new(Native::new(Host::new(std::env::vars_os()).hiding(home)));
///     let options = RepositoryOptions { gates: gates.clone(), ..Default::default() };
///     let repository = Repository::new(history, runtime, options);
///     println!("{:?}", repository.baseline(&base, &gates, false, &home.join("logs")).await?);
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Repository {
    history: History,
    runtime: Arc<dyn Runtime>,
    options: Arc<RepositoryOptions>,
}

impl Repository {
    /// Nothing is read or written until it is used.
    pub fn new(history: History, runtime: Arc<dyn Runtime>, options: RepositoryOptions) -> Self {
        Self { history, runtime, options: Arc::new(options) }
    }

    fn folder(&self) -> &Path {
        self.history.checkouts()
    }

    fn pool(&self) -> Pool {
        Pool(self.folder().join("trees"))
    }
}

#[async_trait]
impl Workspace for Repository {
    async fn base(&self) -> Result<Base, Fault> {
        self.history.base().await
    }

    async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<Untrusted>, Fault> {
        let (commit, path) = (commit.clone(), path.to_owned());
        let text = self
            .history
            .with_objects(move |all| all.linked_text(&all.root(commit.as_str())?, &path));
        Ok(text.await?.map(Untrusted::from))
    }

    async fn checkout(
        &self,
        task: TaskId,
        snapshot: &Snapshot,
    ) -> Result<Box<dyn Checkout>, Fault> {
        Ok(Box::new(self.open_checkout(task, snapshot).await?))
    }

    async fn diff(&self, snapshot: &Snapshot) -> Result<Untrusted, Fault> {
        let snapshot = snapshot.clone();
        self.history.with_objects(move |objects| objects.diff(&snapshot)).await
    }

    async fn commit(
        &self,
        snapshot: &Snapshot,
        message: &str,
        at: Timestamp,
    ) -> Result<CommitId, Fault> {
        let (snapshot, message) = (snapshot.clone(), message.to_owned());
        let author = self.history.author().await?;
        let commit = self.history.with_objects(move |objects| {
            let commit = objects.commit(&snapshot, author, &message, at)?;
            objects.keep(commit)?;
            object_id(commit)
        });
        commit.await
    }

    async fn push(&self, branch: &str, commit: &CommitId) -> Result<Pushed, Fault> {
        self.history.push(branch, commit).await
    }

    async fn release(&self, task: TaskId) -> Result<(), Fault> {
        self.unpin(task)?;
        self.free_layers().await?;
        self.settle_newest().await?;
        self.free_trees().await
    }
}
