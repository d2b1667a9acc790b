//! Puts a pipeline together from its parts.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, RwLock},
};

use jiff::Timestamp;
use tokio::sync::watch;

use super::{Clock, Observer, Parts, Progress, Project, Provefab};
use crate::{
    ports::{
        classifier::{Classifier, Thresholds},
        prices::PriceFeed,
        review_policy::{OpenPrOnly, ReviewPolicy},
        store::Store,
        worker::Worker,
    },
    routing::Prefer,
    settings::{Limits, Model},
    text::Redactor,
};

/// Why the parts do not make a pipeline.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// A model names a worker that was not given.
    #[error("model {model} needs the worker {worker}, which is not available")]
    NoWorker {
        /// The model's id.
        model: String,
        /// The worker's name.
        worker: String,
    },
    /// Two models have this id, or two projects this name.
    #[error("{0} is configured twice")]
    Twice(String),
    /// This project has no gate.
    #[error("{0} has no gate, so nothing could check a change")]
    NoGate(String),
    /// This project's risk settings are invalid.
    #[error("{0}: {1}")]
    Risk(String, crate::risk::InvalidRisk),
    /// There are projects, and no folder for their logs.
    #[error("no folder for logs is set")]
    NoLogDir,
}

/// Collects the parts of a [`Provefab`]. With a store alone it answers queries and cancels tasks.
#[must_use]
pub struct Builder {
    store: Arc<dyn Store>,
    parts: Parts,
    projects: Vec<Project>,
    observer: Observer,
    clock: Clock,
}

impl Provefab {
    /// Starts a pipeline that keeps its state in `store`.
    pub fn builder(store: Arc<dyn Store>) -> Builder {
        let parts = Parts {
            projects: BTreeMap::new(),
            workers: BTreeMap::new(),
            configured: Vec::new(),
            models: RwLock::default(),
            price_feed: None,
            prices_asked: tokio::sync::Mutex::default(),
            prefer: Prefer::default(),
            thresholds: Thresholds::default(),
            redactor: Redactor::default(),
            limits: Limits::default(),
            classifier: None,
            policy: Arc::new(OpenPrOnly),
            log_dir: PathBuf::new(),
        };
        let (observer, clock): (Observer, Clock) = (Arc::new(|_| {}), Arc::new(Timestamp::now));
        Builder { store, parts, projects: Vec::new(), observer, clock }
    }
}

impl Builder {
    /// Adds a repository.
    pub fn project(mut self, project: Project) -> Self {
        self.projects.push(project);
        self
    }

    /// Adds the worker that models know as `name`.
    pub fn worker(mut self, name: impl Into<String>, worker: Arc<dyn Worker>) -> Self {
        self.parts.workers.insert(name.into(), worker);
        self
    }

    /// Adds models to the catalogue. Their order breaks ties in routing.
    pub fn models(mut self, models: impl IntoIterator<Item = Model>) -> Self {
        self.parts.configured.extend(models);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.parts.limits = limits;
        self
    }

    /// Has issues rated, loops spotted and failures triaged. Without one, every stage runs on `standard`.
    pub fn classifier(mut self, classifier: Arc<dyn Classifier>, thresholds: Thresholds) -> Self {
        (self.parts.classifier, self.parts.thresholds) = (Some(classifier), thresholds);
        self
    }

    /// Prices the models that set no price themselves. An unpriced model counts towards no dollar cap.
    pub fn price_feed(mut self, feed: Arc<dyn PriceFeed>) -> Self {
        self.parts.price_feed = Some(feed);
        self
    }

    /// Sets which sign-in comes first.
    pub fn prefer(mut self, prefer: Prefer) -> Self {
        self.parts.prefer = prefer;
        self
    }

    /// Keeps the secrets that `redactor` knows out of all that is stored or posted. Text shaped like
    /// a token is kept out in any case.
    pub fn redactor(mut self, redactor: Redactor) -> Self {
        self.parts.redactor = redactor;
        self
    }

    /// Replaces [`OpenPrOnly`].
    pub fn review_policy(mut self, policy: Arc<dyn ReviewPolicy>) -> Self {
        self.parts.policy = policy;
        self
    }

    /// Sets the folder in which each job's transcript and output go, under `<task>/<job>`.
    pub fn log_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.parts.log_dir = folder.into();
        self
    }

    /// Calls `observer` with each piece of news. It must not block.
    pub fn on_progress(mut self, observer: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Arc::new(observer);
        self
    }

    /// Replaces the system's clock.
    pub fn clock(mut self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Checks that the parts fit together.
    pub fn build(self) -> Result<Provefab, BuildError> {
        let Self { store, mut parts, projects, observer, clock } = self;
        for (place, model) in parts.configured.iter().enumerate() {
            if !parts.workers.contains_key(&model.worker) {
                let (model, worker) = (model.id.clone(), model.worker.clone());
                return Err(BuildError::NoWorker { model, worker });
            }
            if parts.configured[..place].iter().any(|earlier| earlier.id == model.id) {
                return Err(BuildError::Twice(model.id.clone()));
            }
        }
        for project in projects {
            let name = project.name.clone();
            if project.settings.gates.is_empty() {
                return Err(BuildError::NoGate(name));
            }
            project
                .settings
                .risk
                .validate()
                .map_err(|invalid| BuildError::Risk(name.clone(), invalid))?;
            if parts.log_dir.as_os_str().is_empty() {
                return Err(BuildError::NoLogDir);
            }
            if parts.projects.insert(name.clone(), Arc::new(project)).is_some() {
                return Err(BuildError::Twice(name));
            }
        }
        parts.models = RwLock::new(Arc::new(parts.configured.clone()));
        let parts = Arc::new(RwLock::new(Arc::new(parts)));
        Ok(Provefab { store, parts, observer, clock, freed: watch::Sender::new(0) })
    }
}
