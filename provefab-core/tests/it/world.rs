//! One repository on fakes, with a clock that follows Tokio's.

use std::{
    num::NonZeroUsize,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};
use provefab_core::{
    Builder, CancellationToken, Progress, Project, Provefab, Summary,
    answer::Stage,
    ids::{IssueId, TaskId},
    ports::prover::Prover,
    settings::{Gate, Limits, Model, RepoSettings, Tier},
    task::State,
    testing::{
        FakeCode, FakeForge, FakeTracker, Files, MemoryStore, Run, ScriptedWorker, maintainer,
    },
};
use serde_json::json;

pub const LABEL: &str = "provefab";
pub const MINUTE: Duration = Duration::from_secs(60);

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn model(id: &str, family: &str, tier: Tier) -> Model {
    Model { family: Some(family.into()), ..Model::new(id, id, tier) }
}

pub fn blocking(text: &str) -> Run {
    let findings = json!([{ "severity": "blocking", "text": text, "path": "lib.rs", "line": 3 }]);
    Run::answering(Stage::Review, json!({ "verdict": "changes", "findings": findings }))
}

pub fn declining(stage: Stage, outcome: &str, summary: &str) -> Run {
    Run::answering(stage, json!({ "outcome": outcome, "summary": summary }))
}

pub struct World {
    pub tracker: Arc<FakeTracker>,
    pub forge: Arc<FakeForge>,
    pub code: FakeCode,
    pub agents: Arc<ScriptedWorker>,
    pub settings: RepoSettings,
    pub limits: Limits,
    pub models: Vec<Model>,
    pub prover: Option<Arc<dyn Prover>>,
    pub extras: Box<dyn Fn(Builder) -> Builder>,
    pub alerts: Arc<Mutex<Vec<State>>>,
    store: Arc<MemoryStore>,
    started: tokio::time::Instant,
}

impl World {
    pub fn new() -> Self {
        Self {
            tracker: Arc::default(),
            forge: Arc::default(),
            code: FakeCode::default(),
            agents: Arc::default(),
            settings: RepoSettings::new("acme/app".parse().unwrap(), vec![Gate::required("check")]),
            limits: Limits::default(),
            models: vec![
                model("writer", "one", Tier::Standard),
                model("reader", "two", Tier::Standard),
            ],
            prover: None,
            extras: Box::new(|builder| builder),
            alerts: Arc::default(),
            store: Arc::default(),
            started: tokio::time::Instant::now(),
        }
    }

    /// A world with one issue that a maintainer has opened and labelled.
    pub fn with_issue() -> (Self, IssueId) {
        let world = Self::new();
        let issue = world.open("Sums are off by one");
        (world, issue)
    }

    pub fn open(&self, title: &str) -> IssueId {
        self.tracker.open(&maintainer(), title, "sum([1]) gives 2.", &[LABEL])
    }

    pub fn say(&self, issue: &IssueId, text: &str) {
        self.tracker.comment(&maintainer(), issue, text);
    }

    pub fn relabel(&self, issue: &IssueId) {
        self.tracker.label(&maintainer(), issue, LABEL);
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.started.elapsed()
    }

    /// A new process on the same store.
    pub fn provefab(&self) -> Provefab {
        let (started, alerts) = (self.started, self.alerts.clone());
        let project = Project {
            name: "acme/app".into(),
            settings: self.settings.clone(),
            tracker: self.tracker.clone(),
            forge: self.forge.clone(),
            workspace: Arc::new(self.code.clone()),
            gates: Arc::new(self.code.clone()),
            prover: self.prover.clone(),
        };
        let mut builder = Provefab::builder(self.store.clone())
            .project(project)
            .models(self.models.clone())
            .limits(self.limits.clone())
            .log_dir("/logs")
            .clock(move || Timestamp::UNIX_EPOCH + started.elapsed())
            .on_progress(move |news| {
                if let Progress::Alert(summary) = news {
                    alerts.lock().unwrap().push(summary.state);
                }
            });
        for model in &self.models {
            builder = builder.worker(&model.worker, self.agents.clone());
        }
        (self.extras)(builder).build().unwrap()
    }

    pub async fn run_with(&self, workers: usize) {
        let workers = NonZeroUsize::new(workers).unwrap();
        let round = self.provefab().run_once(workers, &CancellationToken::new()).await;
        assert!(round.errors.is_empty(), "{:?}", round.errors);
    }

    /// Runs once, and returns the first task.
    pub async fn run(&self) -> Summary {
        self.run_with(1).await;
        self.first().await
    }

    pub async fn run_after(&self, wait: Duration) -> Summary {
        tokio::time::sleep(wait).await;
        self.run().await
    }

    pub async fn first(&self) -> Summary {
        self.provefab().summary(TaskId(1)).await.unwrap()
    }

    /// The states of all tasks, oldest first.
    pub async fn states(&self) -> Vec<State> {
        let mut all = self.provefab().summaries().await.unwrap();
        all.sort_by_key(|summary| summary.id);
        all.iter().map(|summary| summary.state).collect()
    }

    pub async fn log(&self) -> String {
        let record = self.provefab().record(TaskId(1), 0).await.unwrap();
        record.iter().map(|entry| format!("[{}] {entry}\n", entry.tag)).collect()
    }

    /// Each agent run so far, as `stage:model`.
    pub fn runs(&self) -> Vec<String> {
        self.agents.requests().iter().map(|it| format!("{}:{}", it.stage, it.model.id)).collect()
    }

    pub fn prompts(&self, stage: Stage) -> Vec<String> {
        self.agents
            .requests()
            .into_iter()
            .filter(|it| it.stage == stage)
            .map(|it| it.prompt)
            .collect()
    }

    pub fn calls(&self, name: &str) -> usize {
        self.code.faults.calls().iter().filter(|call| **call == name).count()
    }

    /// Our comments on the issue, without the progress comment.
    pub fn notices(&self, issue: &IssueId) -> Vec<String> {
        let mut comments = self.tracker.comments(issue);
        assert!(comments.iter().all(|comment| comment.starts_with("Posted by Provefab")));
        comments.retain(|comment| !comment.contains("**State:**"));
        comments
    }

    /// What the one pull request holds.
    pub fn published(&self) -> Files {
        let proposals = self.forge.proposals();
        assert_eq!(proposals.len(), 1, "{proposals:?}");
        self.code.files(&proposals[0].commit)
    }

    pub fn assert_unpublished(&self) {
        assert_eq!((self.forge.proposals(), self.code.branches()), Default::default());
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_ends(summary: &Summary, state: State, reason: &str) {
    assert_eq!(summary.state, state, "{}", summary.reason);
    assert_says(&summary.reason, reason);
}
