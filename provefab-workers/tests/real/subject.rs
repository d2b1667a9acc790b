//! A worker under test, signed in with an invented key.

use std::{path::PathBuf, sync::Arc};

use provefab_core::{
    answer::Stage,
    ports::worker::StageRequest,
    settings::{Auth, Model, Tier},
};
use provefab_workers::{
    Agent, AgentWorker,
    scripted::{ScriptedModel, Step},
};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::bench::{Bench, Outcome, write};

pub const KEY: &str = "canary-key-0123456789";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Codex,
    PlainCodex,
    OldestCodex,
    Claude,
    Pi,
    Command,
}

pub struct Subject {
    pub bench: Bench,
    pub kind: Kind,
    pub model: Model,
}

/// The answer of `stage` with this summary, and no field that its schema lacks.
pub fn answer(stage: Stage, summary: &str) -> Step {
    Step::Answer(match stage {
        Stage::Plan => json!({ "summary": summary, "kind": "bugfix" }),
        Stage::Implement => json!({ "summary": summary }),
        Stage::Review => json!({ "summary": summary, "verdict": "approve" }),
    })
}

impl Subject {
    pub async fn new(kind: Kind) -> Self {
        let mut bench = Bench::new();
        for variable in ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "LOCAL_API_KEY"] {
            bench.set(variable, KEY);
        }
        if kind == Kind::OldestCodex {
            let folder = PathBuf::from(std::env::var("PROVEFAB_TEST_TOOLS").unwrap());
            let folder = folder.join("agents/codex-oldest/bin");
            assert!(folder.join("codex").exists(), "run `.ci/run install`");
            bench.set("PATH", &format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        }
        let (worker, name) = match kind {
            Kind::Codex => ("codex", "gpt-6.2-sol"),
            Kind::PlainCodex => ("codex", "gpt-5.5"),
            Kind::OldestCodex => ("codex", "gpt-6.1-sol"),
            Kind::Claude => ("claude-code", "sonnet"),
            Kind::Pi => ("pi", "coder"),
            Kind::Command => ("command", ""),
        };
        let model = Model {
            model: Some(name.into()),
            provider: (kind == Kind::Pi).then(|| "local".into()),
            auth: Auth::ApiKey,
            ..Model::new("subject", worker, Tier::Standard)
        };
        Self { bench, kind, model }.probed().await
    }

    pub fn agent(&self) -> Agent {
        Agent::of_worker(&self.model.worker).unwrap()
    }

    /// Each binary is probed for the first test that uses it, and the others get its receipt.
    async fn probed(self) -> Self {
        static RECEIPTS: [OnceCell<String>; 6] = [const { OnceCell::const_new() }; 6];
        let Some(agent) = Agent::of_worker(&self.model.worker) else { return self };
        let file = self.bench.home.join(".provefab/probes").join(agent.program_name());
        let probe = async || {
            let sandbox = self.bench.sandbox(Arc::new(|_| Ok(()))).await;
            AgentWorker::new(agent, self.bench.host()).probe(sandbox).await.unwrap();
            std::fs::read_to_string(&file).unwrap()
        };
        write(&file, RECEIPTS[self.kind as usize].get_or_init(probe).await);
        self
    }

    /// A request that takes these steps. The `command` worker gets them as a script.
    pub async fn stage(&self, stage: Stage, steps: Vec<Step>) -> (StageRequest, ScriptedModel) {
        let lines = steps.iter().map(|step| match step {
            Step::Shell(command) => format!("({command}\n) >&2"),
            Step::Answer(answer) => format!("echo '{answer}'"),
            Step::Text(text) => format!("echo '{text}'"),
            _ => "sleep 600".into(),
        });
        let script = lines.collect::<Vec<_>>().join("\n");
        let server = ScriptedModel::start(steps).await.unwrap();
        let mut request = self.bench.request(stage, self.model.clone());
        match self.kind {
            Kind::Command => {
                let script = write(request.log_dir.with_extension("sh"), &script);
                request.model.command = vec!["bash".into(), script];
            }
            _ => request.model.base_url = Some(server.base_url()),
        }
        (request, server)
    }

    /// Takes these steps and then answers. Gives the outcome, and what each step returned.
    pub async fn play(&self, stage: Stage, mut steps: Vec<Step>) -> (Outcome, Vec<String>) {
        steps.push(answer(stage, "done"));
        let (request, server) = self.stage(stage, steps).await;
        let transcript = request.log_dir.join("transcript.log");
        let outcome = self.bench.run(request).await;
        let results = match server.requests().last() {
            Some(request) => request.tool_results(),
            None => Vec::from_iter(std::fs::read_to_string(transcript)),
        };
        (outcome, results)
    }

    /// The step that makes a file with one line, with the agent's file tool.
    pub fn create(&self, path: &str, line: &str) -> Step {
        match self.agent() {
            Agent::Codex => patch(&format!("*** Add File: {path}\n+{line}")),
            _ => {
                Step::Tool("write".into(), json!({ "path": path, "content": format!("{line}\n") }))
            }
        }
    }

    /// Likewise, the step that replaces a line.
    pub fn replace(&self, path: &str, old: &str, new: &str) -> Step {
        let edits = json!([{ "oldText": old, "newText": new }]);
        match self.agent() {
            Agent::Codex => patch(&format!("*** Update File: {path}\n@@\n-{old}\n+{new}")),
            _ => Step::Tool("edit".into(), json!({ "path": path, "edits": edits })),
        }
    }
}

fn patch(body: &str) -> Step {
    let patch = format!("*** Begin Patch\n{body}\n*** End Patch");
    Step::Tool("apply_patch".into(), json!({ "patch": patch }))
}
