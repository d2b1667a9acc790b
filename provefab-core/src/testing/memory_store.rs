//! A store that lasts as long as the process.

use std::{collections::BTreeMap, sync::Mutex};

use async_trait::async_trait;
use jiff::Timestamp;

use super::faults::{Faults, lock};
use crate::{
    Fault,
    ids::TaskId,
    ports::store::{Claim, ClaimId, Commit, Committed, Content, Filter, Held, Store, Stored},
};

/// A [`Store`] in memory.
#[derive(Debug, Default)]
pub struct MemoryStore {
    /// Faults for its coming calls.
    pub faults: Faults,
    state: Mutex<State>,
}

type Claims = BTreeMap<(TaskId, ClaimId), Claim>;

#[derive(Debug, Default)]
struct State {
    tasks: BTreeMap<TaskId, (Stored, Vec<String>)>,
    claims: Claims,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

fn held(claims: &Claims, now: Timestamp) -> BTreeMap<String, Held> {
    let mut held = BTreeMap::<_, Held>::new();
    for claim in claims.values().filter(|claim| claim.until.is_none_or(|until| until > now)) {
        held.entry(claim.id.name.clone()).or_default().count(claim.amount, claim.until);
    }
    held
}

impl State {
    fn commit(&mut self, commit: Commit) -> Committed {
        let Some((task, record)) = self.tasks.get_mut(&commit.task) else {
            return Committed::Conflict;
        };
        if task.version != commit.expected_version {
            return Committed::Conflict;
        }
        let mut claims = self.claims.clone();
        for id in commit.releases {
            claims.remove(&(commit.task, id));
        }
        for claim in commit.claims {
            let (name, limit) = (claim.id.name.clone(), claim.limit);
            claims.insert((commit.task, claim.id.clone()), claim);
            let sum = held(&claims, commit.now).get(&name).map_or(0, |held| held.amount);
            if limit.is_some_and(|limit| sum > limit) {
                return Committed::Refused(name);
            }
        }
        self.claims = claims;
        task.version += 1;
        task.content = commit.content;
        record.extend(commit.entries);
        Committed::Done
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn create(
        &self,
        key: &str,
        project: &str,
        content: Content,
        entries: Vec<String>,
    ) -> Result<Stored, Fault> {
        self.faults.run("create", || {
            let tasks = &mut lock(&self.state).tasks;
            if let Some((task, _)) = tasks.values().find(|(task, _)| task.key == key) {
                return Ok(task.clone());
            }
            let id = TaskId(tasks.len() as u64 + 1);
            let task = Stored { id, key: key.into(), project: project.into(), version: 1, content };
            tasks.insert(id, (task.clone(), entries));
            Ok(task)
        })
    }

    async fn commit(&self, commit: Commit) -> Result<Committed, Fault> {
        self.faults.run("commit", || Ok(lock(&self.state).commit(commit)))
    }

    async fn tasks(&self, filter: Filter) -> Result<Vec<Stored>, Fault> {
        let selects = |task: &&Stored| match &filter {
            Filter::All => true,
            Filter::Id(id) => task.id == *id,
            Filter::Key(key) => task.key == *key,
            Filter::Live(project) => task.content.live && task.project == *project,
            Filter::Due(now) => task.content.wake_at.is_some_and(|at| at <= *now),
        };
        self.faults.run("tasks", || {
            let state = lock(&self.state);
            Ok(state.tasks.values().map(|(task, _)| task).filter(selects).cloned().collect())
        })
    }

    async fn record(&self, task: TaskId, skip: usize) -> Result<Vec<String>, Fault> {
        self.faults.run("record", || {
            let state = lock(&self.state);
            let record = state.tasks.get(&task).into_iter().flat_map(|(_, record)| record);
            Ok(record.skip(skip).cloned().collect())
        })
    }

    async fn held(&self, now: Timestamp) -> Result<BTreeMap<String, Held>, Fault> {
        self.faults.run("held", || Ok(held(&lock(&self.state).claims, now)))
    }
}
