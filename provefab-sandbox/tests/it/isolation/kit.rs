//! An invented account with a tree in it, and ways to run one script inside and outside a sandbox.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
    sync::Arc,
    time::Duration,
};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Finished},
};
use provefab_sandbox::isolation::{Host, Policy, Runtime, View};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Kit {
    runtime: fn(Host) -> Arc<dyn Runtime>,
    _folder: TempDir,
    /// Holds all the rest. Its name has the characters that mount options give a meaning.
    pub top: PathBuf,
    pub home: PathBuf,
    pub tree: PathBuf,
    pub host: Host,
    pub policy: Policy,
}

impl Kit {
    pub fn new(runtime: fn(Host) -> Arc<dyn Runtime>) -> Self {
        let folder = tempfile::Builder::new().prefix("a b,c=é").tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let (home, tree) = (top.join("home"), top.join("home/the: tree"));
        fs::create_dir_all(&tree).unwrap();
        let host = Host::new([("HOME", home.to_str().unwrap()), ("PATH", "/usr/bin:/bin")]);
        Self { runtime, _folder: folder, top, home, policy: Policy::in_place(&tree), tree, host }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.host.env.insert(name.into(), value.to_string());
    }

    pub async fn try_open(&self) -> Result<Arc<dyn View>, Fault> {
        (self.runtime)(self.host.clone()).open(self.policy.clone()).await
    }

    pub async fn open(&self) -> Arc<dyn View> {
        self.try_open().await.unwrap()
    }

    /// Why the policy is refused.
    pub async fn refusal(&self) -> String {
        match self.try_open().await {
            Err(Fault::Permanent(why)) => why,
            other => panic!("not refused: {:?}", other.err()),
        }
    }

    pub async fn run(&self, command: Command) -> Finished {
        self.open().await.run(command).await.unwrap()
    }

    /// What `script` prints in a sandbox, where it must pass.
    pub async fn inside(&self, script: &str) -> String {
        passes(&*self.open().await, shell(script)).await
    }

    /// What `script` prints with no sandbox, where it must pass.
    pub fn outside(&self, script: &str) -> String {
        let mut shell = process::Command::new("sh");
        shell.args(["-c", script]).current_dir(&self.tree).env_clear().envs(&self.host.env);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "`{script}` fails without a sandbox: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts that `script` fails in a sandbox and, as the control, that it then passes outside.
    pub async fn blocks(&self, script: &str) {
        let finished = self.run(shell(script)).await;
        assert!(!finished.exit.passed(), "`{script}` passed in the sandbox: {finished:?}");
        self.outside(script);
    }

    /// Puts `./probe` in the tree.
    pub fn build_probe(&self) {
        write(self.tree.join("probe.c"), include_str!("probe.c"));
        let mut compiler = process::Command::new("cc");
        assert!(
            compiler
                .args(["-o", "probe", "probe.c"])
                .current_dir(&self.tree)
                .status()
                .unwrap()
                .success()
        );
    }
}

pub fn shell(script: &str) -> Command {
    Command::shell(script, PATIENCE)
}

/// What `command` prints, once it has passed.
pub async fn passes(view: &dyn View, command: Command) -> String {
    let argv = command.argv.clone();
    let finished = view.run(command).await.unwrap();
    assert!(finished.exit.passed(), "{argv:?}: {finished:?}");
    finished.excerpt.raw().to_owned()
}

pub fn write(path: impl AsRef<Path>, text: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// The names in a folder, in order.
pub fn list(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Waits until `happened` is true.
pub async fn until(happened: impl Fn() -> bool) {
    let wait = async {
        while !happened() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap();
}
