//! Takes one event through the machine and into the store.

use serde::{Serialize, de::DeserializeOwned};

use super::{Error, Progress, Project, Provefab, Summary};
use crate::{
    Fault,
    ids::{IssueId, TaskId},
    machine::{self, Context, Event, Transition},
    ports::{
        store::{Commit, Committed, Content, Filter, Stored},
        tracker::Issue,
    },
    settings::RepoSettings,
    task::Task,
};

/// How often a step is computed anew because another process got there first.
const MOST_RACES: usize = 100;

/// A task with what the store knows about it.
#[derive(Clone, Debug)]
pub(super) struct Loaded {
    pub id: TaskId,
    pub project: String,
    pub version: u64,
    pub task: Task,
}

pub(super) fn decode<T: DeserializeOwned>(id: TaskId, json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|error| {
        let message =
            format!("task {id} cannot be read; a newer Provefab may have stored it: {error}");
        Error::Store(Fault::Permanent(message))
    })
}

fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("tasks and entries have only text as keys")
}

fn content(task: &Task) -> Content {
    Content { document: encode(task), live: task.is_live(), wake_at: task.wake_at() }
}

impl TryFrom<Stored> for Loaded {
    type Error = Error;

    fn try_from(Stored { id, project, version, content, .. }: Stored) -> Result<Self, Error> {
        Ok(Self { id, project, version, task: decode(id, &content.document)? })
    }
}

pub(super) fn task_key(project: &Project, issue: &IssueId) -> String {
    format!("{}#{issue}", project.tracker.name())
}

impl Provefab {
    pub(super) async fn select(&self, filter: Filter) -> Result<Vec<Loaded>, Error> {
        let stored = self.store.tasks(filter).await.map_err(Error::Store)?;
        stored.into_iter().map(Loaded::try_from).collect()
    }

    pub(super) async fn load(&self, id: TaskId) -> Result<Loaded, Error> {
        self.select(Filter::Id(id)).await?.pop().ok_or(Error::NoTask(id))
    }

    pub(super) async fn step(
        &self,
        project: &str,
        task: Task,
        event: Event,
        may_start: bool,
    ) -> Result<(Transition, jiff::Timestamp), Error> {
        let parts = self.parts();
        // New settings come unpriced, and a run without a price would pass every dollar cap.
        if may_start {
            self.refresh_prices(&parts).await;
        }
        let now = self.now();
        let held = self.store.held(now).await.map_err(Error::Store)?;
        // A task can be cancelled by a process that does not serve its project.
        let unserved = RepoSettings::new(task.repo.clone(), Vec::new());
        let served = parts.projects.get(project).map(|project| &project.settings);
        let mut bits = [0; 16];
        getrandom::fill(&mut bits).map_err(|error| {
            Error::Store(Fault::Transient(format!("no random numbers: {error}")))
        })?;
        let context = Context {
            now,
            entropy: u128::from_le_bytes(bits),
            repo: served.unwrap_or(&unserved),
            limits: &parts.limits,
            models: &parts.catalogue(),
            prefer: parts.prefer,
            thresholds: parts.thresholds,
            policy: &*parts.policy,
            held: &held,
            may_start: may_start && served.is_some(),
        };
        Ok((machine::step(task, super::redaction::redacted(event, &parts.redactor), context), now))
    }

    /// Applies `event` to the task as stored, and stores the result if anything changed.
    pub(super) async fn apply(
        &self,
        id: TaskId,
        event: Event,
        may_start: bool,
    ) -> Result<Loaded, Error> {
        for _ in 0..MOST_RACES {
            let old = self.load(id).await?;
            let (step, now) =
                self.step(&old.project, old.task.clone(), event.clone(), may_start).await?;
            if step.task == old.task && step.entries.is_empty() {
                return Ok(old);
            }
            let commit = Commit {
                task: id,
                expected_version: old.version,
                now,
                content: content(&step.task),
                entries: step.entries.iter().map(encode).collect(),
                releases: step.releases.clone(),
                claims: step.claims.clone(),
            };
            if self.store.commit(commit).await.map_err(Error::Store)? == Committed::Done {
                return Ok(self.announce(Loaded { version: old.version + 1, ..old }, step));
            }
        }
        Err(Error::Store(Fault::Transient(format!("task {id} keeps changing under this process"))))
    }

    /// Applies `event` to the issue's task, which is created by it if there is none.
    pub(super) async fn apply_to_issue(
        &self,
        project: &Project,
        issue: &Issue,
        event: Event,
    ) -> Result<Loaded, Error> {
        let key = task_key(project, &issue.id);
        let fresh = Task::new(project.settings.slug.clone(), issue);
        let (step, _) = self.step(&project.name, fresh, event.clone(), false).await?;
        let (content, entries) = (content(&step.task), step.entries.iter().map(encode).collect());
        let created = self.store.create(&key, &project.name, content.clone(), entries);
        let stored = created.await.map_err(Error::Store)?;
        if stored.content.document == content.document {
            Ok(self.announce(stored.try_into()?, step))
        } else {
            self.apply(stored.id, event, false).await
        }
    }

    fn announce(&self, loaded: Loaded, step: Transition) -> Loaded {
        let loaded = Loaded { task: step.task, ..loaded };
        for entry in &step.entries {
            (self.observer)(Progress::Recorded(loaded.id, entry));
        }
        if step.alert {
            (self.observer)(Progress::Alert(&Summary::from(&loaded)));
        }
        if !step.releases.is_empty() {
            self.freed.send_modify(|count| *count += 1);
        }
        loaded
    }
}
