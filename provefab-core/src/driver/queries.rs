//! What a front end can ask. Queries read the store alone.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Error, Provefab,
    apply::{Loaded, decode},
};
use crate::{
    ids::{CommitId, IssueId, Slug, TaskId},
    machine::{RUNS, SPEND},
    money::Usd,
    ports::store::Filter,
    record::Entry,
    task::{Cause, State, Task},
    text::Untrusted,
};

/// A task at a glance. It serializes to the fields that `status --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its number.
    pub id: TaskId,
    /// Its repository.
    pub repo: Slug,
    /// What people call its issue.
    pub issue: String,
    /// Its issue's page.
    pub issue_url: Option<String>,
    /// Its issue's title.
    pub title: Untrusted,
    /// Its state.
    pub state: State,
    /// Why, in one line that is safe for a terminal.
    pub reason: String,
    /// The branch that it pushed.
    pub branch: Option<String>,
    /// The commit of the tree that passed.
    pub commit: Option<CommitId>,
    /// Its pull request's page.
    pub pr_url: Option<String>,
    /// Its project's name.
    #[serde(skip)]
    pub project: String,
    /// Its issue's id.
    #[serde(skip)]
    pub issue_id: IssueId,
    /// Why it stopped or waits.
    #[serde(skip)]
    pub cause: Option<Cause>,
    /// More on that, such as a failing gate's output, as Markdown without control sequences.
    #[serde(skip)]
    pub details: String,
    /// Its pull request's text.
    #[serde(skip)]
    pub body: Option<String>,
}

impl From<&Loaded> for Summary {
    fn from(Loaded { id, project, task, .. }: &Loaded) -> Self {
        let (state, reason) = task.status();
        Self {
            id: *id,
            repo: task.repo.clone(),
            issue: task.brief.key.clone(),
            issue_url: task.brief.url.clone(),
            title: task.brief.title.clone(),
            state,
            reason,
            branch: task.pass.branch.clone(),
            commit: task.pass.commit.clone(),
            pr_url: task.pull.as_ref().and_then(|pull| pull.url.clone()),
            project: project.clone(),
            issue_id: task.brief.id.clone(),
            cause: task.cause(),
            details: task.halt.as_ref().map(|halt| halt.details.clone()).unwrap_or_default(),
            body: task.pull.as_ref().map(|pull| pull.body.clone()),
        }
    }
}

/// What is left of the rolling day's budget.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Budget {
    /// Agent runs that may still start.
    pub runs_left: u64,
    /// The limit on them.
    pub runs_per_day: u32,
    /// Dollars of API-key spend that are neither spent nor reserved.
    pub usd_left: Usd,
    /// The limit on them.
    pub usd_per_day: Usd,
    /// When the oldest counted run stops counting.
    pub frees_at: Option<Timestamp>,
}

impl Provefab {
    /// Every task: those that are not finished first, and the newest first within each group.
    pub async fn summaries(&self) -> Result<Vec<Summary>, Error> {
        let mut all: Vec<_> = self.select(Filter::All).await?.iter().map(Summary::from).collect();
        all.sort_by_key(|summary| (summary.state.is_finished(), std::cmp::Reverse(summary.id)));
        Ok(all)
    }

    /// The tasks of one project that may still move, oldest first.
    pub async fn live(&self, project: &str) -> Result<Vec<Summary>, Error> {
        Ok(self.select(Filter::Live(project.into())).await?.iter().map(Summary::from).collect())
    }

    /// One task at a glance.
    pub async fn summary(&self, task: TaskId) -> Result<Summary, Error> {
        Ok(Summary::from(&self.load(task).await?))
    }

    /// One task in full.
    pub async fn task(&self, task: TaskId) -> Result<Task, Error> {
        Ok(self.load(task).await?.task)
    }

    /// A task's record, without its first `skip` entries.
    pub async fn record(&self, task: TaskId, skip: usize) -> Result<Vec<Entry>, Error> {
        let entries = self.store.record(task, skip).await.map_err(Error::Store)?;
        entries.iter().map(|json| decode(task, json)).collect()
    }

    /// What is left of the day's budget.
    pub async fn budget(&self) -> Result<Budget, Error> {
        let held = self.store.held(self.now()).await.map_err(Error::Store)?;
        let runs = held.get(RUNS).copied().unwrap_or_default();
        let runs_per_day = self.parts().limits.max_stage_runs_per_day;
        let runs_left = u64::from(runs_per_day).saturating_sub(runs.amount);
        let usd_per_day = self.parts().limits.max_usd_per_day;
        let usd_left =
            usd_per_day.less(Usd::from_micros(held.get(SPEND).map_or(0, |it| it.amount)));
        Ok(Budget { runs_left, runs_per_day, usd_left, usd_per_day, frees_at: runs.frees_at })
    }
}
