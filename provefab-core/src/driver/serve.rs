//! The service loop: polls each project on its interval, and drives every task that can move.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    num::NonZeroUsize,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{Error, Progress, Provefab, Summary, apply::Loaded, poll::Watch};
use crate::{Fault, ids::TaskId, ports::store::Filter, settings::Period, task::Cause};

/// How soon a task that another process added, or whose wait is over, is picked up.
const TICK: Duration = Duration::from_secs(1);
/// How long a task rests after the driver itself failed on it.
const REST: Period = Period::seconds(30);

/// What one call of [`Provefab::run_once`] did.
#[derive(Debug, Default)]
pub struct Round {
    /// The tasks that it looked at, as it left them, oldest first.
    pub tasks: Vec<Summary>,
    /// What could not be polled or driven, by project.
    pub errors: Vec<(String, Error)>,
}

enum Done {
    Polled(String, Watch, Result<(), Error>),
    /// With the count of releases from before it began.
    Driven(TaskId, String, u64, Result<Box<Loaded>, Error>),
}

struct Service<'a> {
    provefab: &'a Provefab,
    stop: &'a CancellationToken,
    once: bool,
    places: Arc<Semaphore>,
    running: JoinSet<Done>,
    /// Each project's next poll; `None` while one runs.
    polls: BTreeMap<String, Option<(Timestamp, Watch)>>,
    /// The projects whose first poll has ended. Before that, their tasks may be out of date.
    polled: BTreeSet<String>,
    driving: BTreeSet<TaskId>,
    /// Tasks to drive though they are not due, once the count of releases differs from this.
    blocked: BTreeMap<TaskId, (String, Option<u64>)>,
    resting: BTreeMap<TaskId, Timestamp>,
    reported: HashMap<String, Fault>,
    left: BTreeMap<TaskId, Summary>,
    errors: Vec<(String, Error)>,
}

impl Provefab {
    /// Polls each project once, and drives everything that can move with `workers` tasks at a time.
    pub async fn run_once(&self, workers: NonZeroUsize, stop: &CancellationToken) -> Round {
        Service::new(self, workers, stop, true).run().await
    }

    /// Polls and drives until `stop` is cancelled. Trouble goes to the observer and ends nothing.
    pub async fn serve(&self, workers: NonZeroUsize, stop: &CancellationToken) {
        Service::new(self, workers, stop, false).run().await;
    }
}

impl<'a> Service<'a> {
    fn new(
        provefab: &'a Provefab,
        workers: NonZeroUsize,
        stop: &'a CancellationToken,
        once: bool,
    ) -> Self {
        Self {
            provefab,
            stop,
            once,
            places: Arc::new(Semaphore::new(workers.get().min(Semaphore::MAX_PERMITS))),
            running: JoinSet::new(),
            polls: BTreeMap::new(),
            polled: BTreeSet::new(),
            driving: BTreeSet::new(),
            blocked: BTreeMap::new(),
            resting: BTreeMap::new(),
            reported: HashMap::new(),
            left: BTreeMap::new(),
            errors: Vec::new(),
        }
    }

    async fn run(mut self) -> Round {
        let mut freed = self.provefab.freed.subscribe();
        while !self.stop.is_cancelled() {
            self.start_polls();
            let releases = *freed.borrow_and_update();
            if let Err(error) = self.start_drives(releases).await {
                self.failed("the store", error);
            }
            if self.once && self.running.is_empty() {
                break;
            }
            tokio::select! {
                Some(Ok(done)) = self.running.join_next() => self.ended(done).await,
                _ = freed.changed() => {}
                () = tokio::time::sleep(TICK) => {}
                () = self.stop.cancelled() => {}
            }
        }
        while let Some(done) = self.running.join_next().await {
            if let Ok(done) = done {
                self.ended(done).await;
            }
        }
        Round { tasks: self.left.into_values().collect(), errors: self.errors }
    }

    fn start_polls(&mut self) {
        let now = self.provefab.now();
        for (name, project) in &self.provefab.parts().projects {
            let next =
                self.polls.entry(name.clone()).or_insert_with(|| Some((now, Watch::default())));
            let Some((_, mut watch)) = next.take_if(|(at, _)| *at <= now) else { continue };
            let (provefab, project, stop) =
                (self.provefab.clone(), project.clone(), self.stop.clone());
            self.running.spawn(async move {
                let result =
                    stop.run_until_cancelled(contained(provefab.poll(&project, &mut watch))).await;
                Done::Polled(project.name.clone(), watch, result.unwrap_or(Ok(())))
            });
        }
    }

    async fn start_drives(&mut self, releases: u64) -> Result<(), Error> {
        let (now, parts) = (self.provefab.now(), self.provefab.parts());
        let due = self.provefab.store.tasks(Filter::Due(now)).await.map_err(Error::Store)?;
        let mut wanted: BTreeMap<_, _> = due.into_iter().map(|it| (it.id, it.project)).collect();
        let freed = self.blocked.iter().filter(|(_, (_, seen))| *seen != Some(releases));
        wanted.extend(freed.map(|(id, (project, _))| (*id, project.clone())));
        self.resting.retain(|_, until| self.once || *until > now);
        for (id, project) in wanted {
            let served = self.polled.contains(&project) && parts.projects.contains_key(&project);
            if !served || self.resting.contains_key(&id) || !self.driving.insert(id) {
                continue;
            }
            self.blocked.remove(&id);
            let (provefab, places, stop) =
                (self.provefab.clone(), self.places.clone(), self.stop.clone());
            self.running.spawn(async move {
                let result = contained(provefab.advance(id, places, &stop)).await;
                Done::Driven(id, project, releases, result.map(Box::new))
            });
        }
        Ok(())
    }

    async fn ended(&mut self, done: Done) {
        let now = self.provefab.now();
        match done {
            Done::Polled(name, watch, result) => {
                let project = self.provefab.project(&name).ok();
                let interval = project.map_or(REST, |project| project.settings.poll_interval);
                let next = match &result {
                    _ if self.once => Timestamp::MAX,
                    Err(Error::Remote(Fault::RateLimited { until, .. })) => {
                        until.unwrap_or(Period::minutes(1).after(now)).max(interval.after(now))
                    }
                    _ => interval.after(now),
                };
                self.polls.insert(name.clone(), Some((next, watch)));
                if self.polled.insert(name.clone()) {
                    // A restart is a reason to look at every live task, due or not.
                    let live = self.provefab.store.tasks(Filter::Live(name.clone())).await;
                    self.blocked
                        .extend(live.into_iter().flatten().map(|it| (it.id, (it.project, None))));
                }
                match result {
                    Ok(()) => drop(self.reported.remove(&name)),
                    Err(error) => self.failed(&name, error),
                }
            }
            Done::Driven(id, project, releases, result) => {
                self.driving.remove(&id);
                match result {
                    Ok(loaded) => {
                        if loaded.task.cause() == Some(Cause::Busy) {
                            self.blocked.insert(id, (project, Some(releases)));
                        }
                        if self.once {
                            self.left.insert(id, Summary::from(&*loaded));
                        }
                    }
                    Err(error) => {
                        self.resting.insert(id, REST.after(now));
                        self.failed(&project, error);
                    }
                }
            }
        }
    }

    fn failed(&mut self, project: &str, error: Error) {
        let fault = match &error {
            Error::Store(fault) | Error::Remote(fault) => fault.clone(),
            other => Fault::Permanent(other.to_string()),
        };
        if self.reported.get(project) != Some(&fault) {
            (self.provefab.observer)(Progress::Trouble(project, &fault));
            self.reported.insert(project.to_owned(), fault);
            if self.once {
                self.errors.push((project.to_owned(), error));
            }
        }
    }
}

/// A panic in one adapter must not end a service that is left running.
async fn contained<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let panicked =
        |_| Err(Error::Refused("an internal error ended this step; it will be tried again".into()));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
}
