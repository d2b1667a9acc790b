//! What both suites share: a user's machine in a temporary folder, and the binary run on it.
#![allow(dead_code, reason = "each suite uses a part")]

pub mod hosted;
pub mod process;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use process::Ran;
use provefab_workers::testing::closed_url;
use serde_json::{Value, json};

/// The sample repository's gate. It passes on the base and on the scripted fix.
pub const GATE: &str = "sh check.sh";
pub const TITLE: &str = "The greeting has a typo";
pub const SAMPLE: [(&str, &str); 2] =
    [("greeting.txt", "helo\n"), ("check.sh", "grep -q '^hel' greeting.txt\n")];

/// An account's home, Provefab's home, a clone, and the script that the agents follow.
pub struct Machine {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub clone: PathBuf,
    pub script: PathBuf,
}

impl Machine {
    /// A machine with no settings and an empty folder for the clone.
    pub fn bare() -> Self {
        let folder = tempfile::Builder::new().prefix("provefab-test").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, clone, script] = ["state", "my clone", "script"].map(|name| root.join(name));
        for path in [&clone, &script, &root.join("account"), &root.join("tmp")] {
            fs::create_dir(path).unwrap();
        }
        let machine = Self { _folder: folder, root, home, clone, script };
        write(&machine.script.join("agent.sh"), include_str!("agent.sh"));
        machine.does("plan", "");
        machine.answers("plan", json!({"kind": "bugfix", "summary": "Correct the spelling."}));
        machine.does("implement", "echo hello > greeting.txt");
        machine.answers("implement", json!({"summary": "Corrected the spelling."}));
        machine.does("review", "");
        machine.answers("review", json!({"verdict": "approve", "summary": "It reads well."}));
        machine
    }

    /// A machine with two scripted models, and the sample repository on a branch called `trunk`.
    pub fn new() -> Self {
        let machine = Self::bare();
        machine.settings("");
        for (path, text) in SAMPLE {
            write(&machine.clone.join(path), text);
        }
        machine.commit_all();
        machine
    }

    pub fn commit_all(&self) {
        self.git(&["init", "--quiet", "--initial-branch=trunk"]);
        self.git(&["config", "user.name", "maintainer"]);
        self.git(&["config", "user.email", "maintainer@example.test"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message=Start"]);
    }

    /// A `[[models]]` entry that follows the script.
    pub fn scripted_model(&self, id: &str) -> String {
        let command = json!(["sh", self.script.join("agent.sh"), self.script]);
        format!(
            "[[models]]\nid = '{id}'\nworker = 'command'\ntier = 'standard'\ncommand = {command}\n"
        )
    }

    /// Writes the settings: two scripted models of different families, then `more`.
    pub fn settings(&self, more: &str) {
        let models = self.scripted_model("author") + &self.scripted_model("critic");
        self.only_settings(&(models + more));
    }

    /// Writes `text` as the settings. Unless it names price lists, those are at a closed port.
    pub fn only_settings(&self, text: &str) {
        let lists = format!("\n[routing]\nprices_url = '{0}'\nlitellm_url = '{0}'\n", closed_url());
        let lists = if text.contains("[routing]") { "" } else { &lists };
        write(&self.home.join("provefab.toml"), &format!("{text}{lists}"));
    }

    /// Sets the shell that the agent runs in `stage`, where `$prompt` is its prompt.
    pub fn does(&self, stage: &str, shell: &str) {
        write(&self.script.join(format!("{stage}.sh")), shell);
    }

    pub fn answers(&self, stage: &str, answer: Value) {
        write(&self.script.join(format!("{stage}.json")), &answer.to_string());
    }

    /// A line of shell that never ends, and that [`Self::is_hanging`] sees.
    pub fn hang(&self) -> String {
        format!("sh -c 'sleep 1000; :' {}/hang\"ing\"", self.root.display())
    }

    pub fn is_hanging(&self) -> bool {
        !process::processes_with(&self.root.join("hanging")).is_empty()
    }

    #[track_caller]
    pub fn assert_no_stray_process(&self) {
        process::assert_no_process_with(&self.root);
    }

    /// `program` in the clone, with the toolchains but nothing else of the real account's.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let in_real_home = |name: &str| env::home_dir().unwrap().join(name).into_os_string();
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.clone).stdin(Stdio::null()).env_clear();
        command
            .envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "RUSTUP_TOOLCHAIN"));
        for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(name, env::var_os(name).unwrap_or_else(|| in_real_home(folder)));
        }
        command.env("HOME", self.root.join("account")).env("TMPDIR", self.root.join("tmp"));
        command.env("PROVEFAB_HOME", &self.home).env("TYPESAFE_BASE_URL", closed_url());
        command
    }

    pub fn provefab(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_provefab"));
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.provefab(args))
    }

    /// `fix --json` on the sample issue.
    pub fn fix(&self) -> Ran {
        self.run(&["fix", TITLE, "--gate", GATE, "--json"])
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.command("git").args(args)).exits(0).stdout.trim_end().to_owned()
    }

    /// The clone's branches that Provefab made.
    pub fn branches(&self) -> Vec<String> {
        let names = self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/provefab"]);
        names.lines().map(String::from).collect()
    }

    /// Every byte of the working tree, the index and `HEAD`, and where that points.
    pub fn working_state(&self) -> (String, BTreeMap<PathBuf, Vec<u8>>) {
        let git = self.clone.join(".git");
        let mut open = vec![self.clone.clone(), git.join("index"), git.join("HEAD")];
        let mut files = BTreeMap::new();
        while let Some(path) = open.pop() {
            match fs::read_dir(&path) {
                Ok(_) if path == git => {}
                Ok(entries) => open.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => drop(files.insert(path.clone(), fs::read(path).unwrap())),
            }
        }
        (self.git(&["rev-parse", "HEAD"]), files)
    }
}

/// Replaces the file in one step, so that a running program never reads half of it.
pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let draft = path.with_added_extension("draft");
    fs::write(&draft, text).and_then(|()| fs::rename(draft, path)).unwrap();
}

/// The text in a JSON field.
#[track_caller]
pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_else(|| panic!("no text at {field} in {object}"))
}
