//! A worker whose every run is written down beforehand.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::faults::lock;
use crate::{
    Fault,
    answer::{Answer, Stage},
    ports::{
        sandbox::{Command, Sandbox},
        worker::{StageEnd, StageRequest, Usage, Worker, WorkerEvent},
    },
};

/// One scripted run: it writes its files in a [`FakeCode`](super::FakeCode) checkout, reports its
/// usage, takes its time and ends.
#[derive(Clone, Debug)]
#[must_use]
pub struct Run {
    stage: Stage,
    writes: Vec<[String; 2]>,
    usage: Option<Usage>,
    calls: usize,
    takes: Duration,
    end: Result<StageEnd, Fault>,
}

impl Run {
    /// A run of `stage` that ends in this way.
    pub fn ending(stage: Stage, end: Result<StageEnd, Fault>) -> Self {
        Self { stage, writes: Vec::new(), usage: None, calls: 0, takes: Duration::ZERO, end }
    }

    /// A run of `stage` that answers with this JSON, valid or not.
    pub fn answering(stage: Stage, answer: Value) -> Self {
        let answer = Answer::parse(stage, &answer.to_string());
        let end =
            answer.map_or_else(|error| StageEnd::Malformed(error.0.into()), StageEnd::Answered);
        Self::ending(stage, Ok(end))
    }

    /// An implementer that writes one file and says that it is done.
    pub fn writing(path: &str, content: &str) -> Self {
        Self::answering(Stage::Implement, json!({ "summary": "Corrected the bug." }))
            .and_writing(path, content)
    }

    /// What a stage does when nothing is scripted: plan a bugfix, fix `lib.rs`, approve.
    pub fn usual(stage: Stage) -> Self {
        match stage {
            Stage::Plan => {
                Self::answering(stage, json!({ "summary": "Correct lib.rs.", "kind": "bugfix" }))
            }
            Stage::Implement => Self::writing("lib.rs", "fixed"),
            Stage::Review => {
                Self::answering(stage, json!({ "verdict": "approve", "summary": "It is right." }))
            }
        }
    }

    /// It also writes this file.
    pub fn and_writing(mut self, path: &str, content: &str) -> Self {
        self.writes.push([path.into(), content.into()]);
        self
    }

    /// It reports this usage as soon as it starts.
    pub fn using(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// It reports this many tool calls as soon as it starts.
    pub fn calling(self, calls: usize) -> Self {
        Self { calls, ..self }
    }

    /// It takes this long on Tokio's clock.
    pub fn taking(self, takes: Duration) -> Self {
        Self { takes, ..self }
    }
}

/// A [`Worker`] that plays each stage's scripted runs in order, and then [`Run::usual`].
#[derive(Debug, Default)]
pub struct ScriptedWorker {
    script: Mutex<BTreeMap<Stage, VecDeque<Run>>>,
    requests: Mutex<Vec<StageRequest>>,
}

impl ScriptedWorker {
    /// Adds runs to the script.
    pub fn script(&self, runs: impl IntoIterator<Item = Run>) {
        for run in runs {
            lock(&self.script).entry(run.stage).or_default().push_back(run);
        }
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<StageRequest> {
        lock(&self.requests).clone()
    }
}

#[async_trait]
impl Worker for ScriptedWorker {
    async fn run(
        &self,
        request: StageRequest,
        sandbox: Arc<dyn Sandbox>,
        events: mpsc::UnboundedSender<WorkerEvent>,
    ) -> Result<StageEnd, Fault> {
        let (stage, timeout) = (request.stage, request.timeout);
        lock(&self.requests).push(request);
        let scripted = lock(&self.script).get_mut(&stage).and_then(VecDeque::pop_front);
        let run = scripted.unwrap_or_else(|| Run::usual(stage));
        for [path, content] in &run.writes {
            let write = Command::new(["write", path, content], timeout);
            sandbox.run(Command { writes_tree: stage.writes(), ..write }).await?;
        }
        for _ in 0..run.calls {
            events.send(WorkerEvent::ToolCall { tool: "shell".into(), detail: "ls".into() }).ok();
        }
        if let Some(usage) = run.usage {
            events.send(WorkerEvent::Used(usage)).ok();
        }
        tokio::time::sleep(run.takes.min(timeout)).await;
        if run.takes > timeout { Ok(StageEnd::TimedOut) } else { run.end }
    }
}
