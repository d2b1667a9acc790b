//! A repository in memory, as a workspace and a gate runner.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::faults::{Faults, lock};
use crate::{
    Fault,
    ids::{CommitId, TaskId, TreeId},
    ports::{
        gates::{Baseline, GateResult, GateRunner},
        sandbox::{Command, Exit, Finished, Sandbox},
        workspace::{Base, Change, ChangedFile, Checkout, Pushed, Refusal, Snapshot, Workspace},
    },
    text::Untrusted,
};

/// Paths with their content.
pub type Files = BTreeMap<String, String>;
type Judge = Box<dyn FnMut(&str, &Files) -> i32 + Send>;

/// A [`Workspace`] and a [`GateRunner`] without git or processes.
///
/// Its sandbox knows one command, `write PATH CONTENT`. Until [`judge`](Self::judge) says otherwise,
/// a gate fails exactly when some file holds the word `broken`.
#[derive(Clone)]
pub struct FakeCode {
    /// Faults to answer with, and the calls made so far.
    pub faults: Arc<Faults>,
    state: Arc<Mutex<State>>,
}

struct State {
    base: Files,
    /// Trees and commits by their id.
    objects: BTreeMap<String, Files>,
    branches: BTreeMap<String, CommitId>,
    refusals: VecDeque<Refusal>,
    setup_fails: bool,
    judge: Judge,
}

impl State {
    fn store<T: std::str::FromStr<Err: std::fmt::Debug>>(&mut self, salt: &str, files: Files) -> T {
        let id = hex::encode(&Sha256::digest(format!("{salt}{files:?}"))[..20]);
        self.objects.insert(id.clone(), files);
        id.parse().expect("forty digits are an id")
    }

    fn run(&mut self, tree: &TreeId, command: &str) -> Finished {
        let code = (self.judge)(command, &self.objects[tree.as_str()]);
        finished(code, format!("output of {command}"))
    }

    fn gates(&mut self, tree: &TreeId, gates: &[String]) -> Vec<GateResult> {
        let result = |command: &String| GateResult {
            command: command.clone(),
            run: self.run(tree, command),
            flaky: false,
        };
        gates.iter().map(result).collect()
    }

    fn changed(&self, snapshot: &Snapshot) -> Vec<(&String, &String)> {
        let (old, new) =
            (&self.objects[snapshot.base.as_str()], &self.objects[snapshot.tree.as_str()]);
        new.iter().filter(|(path, content)| old.get(*path) != Some(content)).collect()
    }
}

fn finished(code: i32, output: String) -> Finished {
    Finished {
        exit: Exit::Code(code),
        duration: Duration::from_millis(100),
        excerpt: output.into(),
    }
}

impl Default for FakeCode {
    fn default() -> Self {
        let state = State {
            base: Files::from([("lib.rs".into(), "old".into())]),
            objects: BTreeMap::new(),
            branches: BTreeMap::new(),
            refusals: VecDeque::new(),
            setup_fails: false,
            judge: Box::new(|_, files| files.values().any(|text| text.contains("broken")).into()),
        };
        Self { faults: Arc::default(), state: Arc::new(Mutex::new(state)) }
    }
}

impl FakeCode {
    /// Moves the base branch by one commit that writes this file.
    pub fn commit_to_base(&self, path: &str, content: &str) {
        lock(&self.state).base.insert(path.into(), content.into());
    }

    /// Has `judge` give the exit code of each command on each tree.
    pub fn judge(&self, judge: impl FnMut(&str, &Files) -> i32 + Send + 'static) {
        lock(&self.state).judge = Box::new(judge);
    }

    /// Refuses the next snapshot.
    pub fn refuse_next(&self, refusal: Refusal) {
        lock(&self.state).refusals.push_back(refusal);
    }

    /// Has set-up fail on the next snapshot that is not refused.
    pub fn fail_next_setup(&self) {
        lock(&self.state).setup_fails = true;
    }

    /// Creates a branch as somebody else would.
    pub fn occupy(&self, branch: &str) {
        let mut state = lock(&self.state);
        let commit = state.store(branch, Files::new());
        state.branches.insert(branch.into(), commit);
    }

    /// The names of the branches besides the base.
    pub fn branches(&self) -> BTreeSet<String> {
        lock(&self.state).branches.keys().cloned().collect()
    }

    /// What a commit holds.
    pub fn files(&self, commit: &CommitId) -> Files {
        lock(&self.state).objects[commit.as_str()].clone()
    }
}

#[async_trait]
impl Workspace for FakeCode {
    async fn base(&self) -> Result<Base, Fault> {
        self.faults.run("base", || {
            let mut state = lock(&self.state);
            let files = state.base.clone();
            let (commit, tree) = (state.store("base", files.clone()), state.store("", files));
            Ok(Base { branch: "trunk".into(), commit, tree })
        })
    }

    async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<Untrusted>, Fault> {
        self.faults.run("read", || Ok(self.files(commit).remove(path).map(Untrusted::from)))
    }

    async fn checkout(&self, _: TaskId, snapshot: &Snapshot) -> Result<Box<dyn Checkout>, Fault> {
        self.faults.run("checkout", || {
            let files =
                Arc::new(Mutex::new(lock(&self.state).objects[snapshot.tree.as_str()].clone()));
            Ok(Box::new(Folder { code: self.clone(), base: snapshot.base.clone(), files }) as _)
        })
    }

    async fn diff(&self, snapshot: &Snapshot) -> Result<Untrusted, Fault> {
        self.faults.run("diff", || {
            let part = |(path, text)| format!("diff --git a/{path} b/{path}\n+{text}\n");
            Ok(lock(&self.state).changed(snapshot).into_iter().map(part).collect::<String>().into())
        })
    }

    async fn commit(
        &self,
        snapshot: &Snapshot,
        message: &str,
        at: Timestamp,
    ) -> Result<CommitId, Fault> {
        self.faults.run("commit", || {
            let mut state = lock(&self.state);
            let files = state.objects[snapshot.tree.as_str()].clone();
            Ok(state.store(&format!("{message}{at}"), files))
        })
    }

    async fn push(&self, branch: &str, commit: &CommitId) -> Result<Pushed, Fault> {
        self.faults.run("push", || {
            let mut state = lock(&self.state);
            let tip = state.branches.entry(branch.into()).or_insert_with(|| commit.clone());
            Ok(if tip == commit { Pushed::Done } else { Pushed::Taken })
        })
    }

    async fn release(&self, _: TaskId) -> Result<(), Fault> {
        self.faults.run("release", || Ok(()))
    }
}

#[async_trait]
impl GateRunner for FakeCode {
    async fn baseline(
        &self,
        base: &Base,
        gates: &[String],
        _: bool,
        _: &Path,
    ) -> Result<Baseline, Fault> {
        self.faults
            .run("baseline", || Ok(Baseline::Ran(lock(&self.state).gates(&base.tree, gates))))
    }

    async fn run(
        &self,
        snapshot: &Snapshot,
        gates: &[String],
        _: &Path,
    ) -> Result<Vec<GateResult>, Fault> {
        self.faults.run("gates", || Ok(lock(&self.state).gates(&snapshot.tree, gates)))
    }

    async fn reproduce(
        &self,
        snapshot: &Snapshot,
        command: &Untrusted,
        _: &Path,
    ) -> Result<Finished, Fault> {
        self.faults.run("reproduce", || Ok(lock(&self.state).run(&snapshot.tree, command.raw())))
    }
}

#[derive(Clone)]
struct Folder {
    code: FakeCode,
    base: CommitId,
    files: Arc<Mutex<Files>>,
}

#[async_trait]
impl Checkout for Folder {
    fn sandbox(&self) -> Arc<dyn Sandbox> {
        Arc::new(self.clone())
    }

    async fn snapshot(self: Box<Self>, _: &Path) -> Result<Result<Change, Refusal>, Fault> {
        let mut state = lock(&self.code.state);
        if let Some(refusal) = state.refusals.pop_front() {
            return Ok(Err(refusal));
        }
        let snapshot =
            Snapshot { base: self.base.clone(), tree: state.store("", lock(&self.files).clone()) };
        let file = |(path, _): (&String, _)| ChangedFile {
            path: path.as_str().into(),
            added: 1,
            removed: 0,
        };
        let files = state.changed(&snapshot).into_iter().map(file).collect();
        let change = Change { snapshot, files };
        if std::mem::take(&mut state.setup_fails) {
            let run = finished(1, "no such package".into());
            let result = GateResult { command: "install".into(), run, flaky: false };
            return Ok(Err(Refusal::SetupFailed(change.into(), result)));
        }
        Ok(Ok(change))
    }
}

#[async_trait]
impl Sandbox for Folder {
    fn root(&self) -> PathBuf {
        "/tree".into()
    }

    async fn run(&self, command: Command) -> Result<Finished, Fault> {
        Ok(match command.argv.as_slice() {
            [name, path, content] if name == "write" && command.writes_tree => {
                lock(&self.files).insert(path.clone(), content.clone());
                finished(0, String::new())
            }
            _ => finished(127, "the only command is `write PATH CONTENT`".into()),
        })
    }
}
