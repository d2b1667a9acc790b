//! The driver: it feeds events to the machine, stores each result, and only then acts on it.
//! Nothing else posts, labels or pushes.

mod agent;
mod apply;
mod builder;
mod commands;
mod drive;
mod effects;
mod guidance;
mod jobs;
mod poll;
mod preview;
mod pricing;
mod queries;
mod redaction;
mod serve;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
};

use jiff::Timestamp;
use tokio::sync::watch;

pub use builder::{BuildError, Builder};
pub use preview::{ByStage, Preview};
pub use queries::{Budget, Summary};
pub use serve::Round;

use crate::{
    Fault,
    ids::TaskId,
    ports::{
        classifier::{Classifier, Thresholds},
        forge::Forge,
        gates::GateRunner,
        prices::PriceFeed,
        prover::Prover,
        review_policy::ReviewPolicy,
        store::Store,
        tracker::Tracker,
        worker::Worker,
        workspace::Workspace,
    },
    record::Entry,
    routing::Prefer,
    settings::{Limits, Model, RepoSettings},
    text::{Redactor, Untrusted},
};

/// One repository with the parts that serve it.
#[derive(Clone)]
pub struct Project {
    /// Its name in the store. At most one process at a time may drive the tasks of one name.
    pub name: String,
    /// Its settings.
    pub settings: RepoSettings,
    /// Where its issues are.
    pub tracker: Arc<dyn Tracker>,
    /// Where its pull requests go.
    pub forge: Arc<dyn Forge>,
    /// Its code.
    pub workspace: Arc<dyn Workspace>,
    /// What runs its gates.
    pub gates: Arc<dyn GateRunner>,
    /// What measures its tests. Without one, its pull requests carry no evidence.
    pub prover: Option<Arc<dyn Prover>>,
}

/// News from a running pipeline, for a progress display or a notification.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// This entry was added to the task's record.
    Recorded(TaskId, &'a Entry),
    /// The task's agent called this tool, with this command or path.
    ToolCall(TaskId, &'a str, &'a Untrusted),
    /// The task's pull request has opened, or it needs a person.
    Alert(&'a Summary),
    /// This issue of this project has the label, but not from a trusted person.
    Ignored(&'a str, &'a str),
    /// This project could not be polled or driven. A fault that repeats is reported once.
    Trouble(&'a str, &'a Fault),
}

/// Why a command or a query gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No task has that id.
    #[error("there is no task {0}")]
    NoTask(TaskId),
    /// No project has that name.
    #[error("{0} is not a configured repository")]
    NoProject(String),
    /// The request makes no sense for the issue or the task as it stands.
    #[error("{0}")]
    Refused(String),
    /// The store could not be read or written.
    #[error("{0}")]
    Store(Fault),
    /// The tracker or the forge could not be reached.
    #[error("{0}")]
    Remote(Fault),
}

type Observer = Arc<dyn Fn(Progress<'_>) + Send + Sync>;
type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// What can be replaced while tasks run.
struct Parts {
    projects: BTreeMap<String, Arc<Project>>,
    workers: BTreeMap<String, Arc<dyn Worker>>,
    /// The catalogue as it was given, and as the price feed has completed it.
    configured: Vec<Model>,
    models: RwLock<Arc<Vec<Model>>>,
    price_feed: Option<Arc<dyn PriceFeed>>,
    prices_asked: tokio::sync::Mutex<Option<Timestamp>>,
    prefer: Prefer,
    thresholds: Thresholds,
    redactor: Redactor,
    limits: Limits,
    classifier: Option<Arc<dyn Classifier>>,
    policy: Arc<dyn ReviewPolicy>,
    log_dir: PathBuf,
}

/// The pipeline, with the commands and queries that every front end uses. Clones share it.
#[derive(Clone)]
pub struct Provefab {
    store: Arc<dyn Store>,
    parts: Arc<RwLock<Arc<Parts>>>,
    observer: Observer,
    clock: Clock,
    /// Counts the steps that gave up a claim, for which other tasks may be waiting.
    freed: watch::Sender<u64>,
}

impl Provefab {
    /// Takes over the projects, models, limits and policy of `other`. Running jobs end as they began.
    pub fn reconfigure(&self, other: &Self) {
        let parts = other.parts();
        *self.parts.write().unwrap_or_else(PoisonError::into_inner) = parts;
        self.freed.send_modify(|count| *count += 1);
    }

    fn parts(&self) -> Arc<Parts> {
        self.parts.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn project(&self, name: &str) -> Result<Arc<Project>, Error> {
        self.parts().projects.get(name).cloned().ok_or_else(|| Error::NoProject(name.to_owned()))
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }
}
