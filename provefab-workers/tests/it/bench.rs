//! A home, a repository and a native sandbox, for one test. The suite with real agents shares it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    answer::Stage,
    ports::{
        sandbox::{Command, Finished, Sandbox},
        worker::{StageEnd, StageRequest, Usage, Worker, WorkerEvent},
    },
    settings::Model,
};
use provefab_sandbox::isolation::{self, Native, Policy, Runtime};
use provefab_workers::Host;
use tempfile::TempDir;
use tokio::sync::mpsc;

pub struct Bench {
    _folder: TempDir,
    /// The user's home folder, which holds Provefab's.
    pub home: PathBuf,
    pub tree: PathBuf,
    pub env: Vec<(String, String)>,
    /// The hosts beyond loopback that were asked for. None is ever allowed.
    pub outside_hosts: Arc<Mutex<Vec<String>>>,
    runs: AtomicUsize,
}

/// Changes a command on its way to the sandbox.
pub type Alteration = Arc<dyn Fn(&mut Command) -> Result<(), Fault> + Send + Sync>;

struct Altered {
    view: Arc<dyn Sandbox>,
    alter: Alteration,
    outside_hosts: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Sandbox for Altered {
    fn root(&self) -> PathBuf {
        self.view.root()
    }

    async fn run(&self, mut command: Command) -> Result<Finished, Fault> {
        (self.alter)(&mut command)?;
        let outside = command.hosts.extract_if(.., |host| !host.starts_with("127.0.0.1:"));
        self.outside_hosts.lock().unwrap().extend(outside);
        // An agent must work with the proxy's variables set, as they are for any real model.
        command.hosts.extend(command.lines.as_ref().map(|_| "never-called.invalid".into()));
        self.view.run(command).await
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub end: Result<StageEnd, Fault>,
    pub usage: Usage,
    /// Each tool call as `tool detail`.
    pub calls: Vec<String>,
}

impl Outcome {
    #[track_caller]
    pub fn summary(&self) -> &str {
        match &self.end {
            Ok(StageEnd::Answered(answer)) => answer.summary().raw(),
            other => panic!("no answer: {other:?}"),
        }
    }
}

pub fn write(path: impl AsRef<Path>, content: &str) -> String {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().into()
}

impl Bench {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, tree) = (root.join("the home"), root.join("dépôt"));
        write(home.join("private.txt"), "canary-home\n");
        write(tree.join("notes.txt"), "old\n");
        let env = vec![
            ("HOME".into(), home.to_str().unwrap().into()),
            ("PATH".into(), std::env::var("PATH").unwrap()),
        ];
        Self { _folder: folder, home, tree, env, outside_hosts: Arc::default(), runs: 0.into() }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn host(&self) -> Host {
        Host::new(self.home.join(".provefab"), self.env.clone())
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.tree.join(path)).unwrap()
    }

    pub async fn sandbox(&self, alter: Alteration) -> Arc<dyn Sandbox> {
        let account = isolation::Host::new(self.env.clone()).hiding(self.home.join(".provefab"));
        let view = Native::new(account).open(Policy::in_place(&self.tree)).await.unwrap();
        Arc::new(Altered { view, alter, outside_hosts: self.outside_hosts.clone() })
    }

    pub fn request(&self, stage: Stage, model: Model) -> StageRequest {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        StageRequest {
            stage,
            model,
            prompt: "Fix the notes.".into(),
            attachments: Vec::new(),
            max_turns: 40,
            timeout: Duration::from_secs(180),
            log_dir: self.home.join(format!(".provefab/runs/{run}")),
            trust_pi_project: false,
        }
    }

    pub async fn run(&self, request: StageRequest) -> Outcome {
        self.run_altered(request, Arc::new(|_| Ok(()))).await
    }

    pub async fn run_altered(&self, request: StageRequest, alter: Alteration) -> Outcome {
        let worker: Arc<dyn Worker> =
            provefab_workers::built_in(&self.host())[request.model.worker.as_str()].clone();
        let (events, mut received) = mpsc::unbounded_channel();
        let end = worker.run(request, self.sandbox(alter).await, events).await;
        let mut outcome = Outcome { end, usage: Usage::default(), calls: Vec::new() };
        while let Ok(event) = received.try_recv() {
            match event {
                WorkerEvent::Used(usage) => outcome.usage += usage,
                WorkerEvent::ToolCall { tool, detail } => {
                    outcome.calls.push(format!("{tool} {}", detail.raw()));
                }
            }
        }
        outcome
    }
}
