//! The project of one corpus file, in a clone that is made afresh for each change.

use std::{env, fs, iter, path::PathBuf, process::Command};

use super::entry::{self, Entry};
use crate::support::{Machine, process::Ran, write};

/// Kept from one change to the next, like the caches in the account's home.
const INSTALLED: [&str; 2] = ["node_modules", ".venv"];
const IGNORED: &str =
    "node_modules\n.venv\ntarget\nCargo.lock\n__pycache__\n.pytest_cache\nresults.xml\n";

pub struct Project {
    pub machine: Machine,
    pub entries: Vec<Entry>,
    runners: PathBuf,
}

impl Project {
    pub fn new(file: &'static str) -> Self {
        let default = || env::home_dir().unwrap().join(".cache/provefab-ci");
        let tools = env::var_os("PROVEFAB_TEST_TOOLS").map_or_else(default, PathBuf::from);
        let runners = tools.join("runners");
        assert!(runners.is_dir(), "{} is missing: run `.ci/run install`", runners.display());
        let project = Self { machine: Machine::bare(), entries: entry::parse(file), runners };
        if let Some(install) = project.entries[0].get("install") {
            project.shell(install).exits(0);
        }
        project
    }

    pub fn entry(&self, name: &str) -> &Entry {
        let found = self.entries.iter().find(|entry| entry.name == name);
        found.unwrap_or_else(|| panic!("no entry is called {name:?}"))
    }

    /// Commits the base of `change`, and leaves the change itself uncommitted.
    pub fn make(&self, change: &Entry) {
        for item in fs::read_dir(&self.machine.clone).unwrap().map(Result::unwrap) {
            if !INSTALLED.iter().any(|name| item.file_name() == *name) {
                fs::remove_file(item.path()).or_else(|_| fs::remove_dir_all(item.path())).unwrap();
            }
        }
        let parts = |key| change.list(key, " ").into_iter().map(|name| self.entry(name));
        write(&self.machine.clone.join(".gitignore"), IGNORED);
        iter::once(&self.entries[0]).chain(parts("on")).for_each(|entry| self.apply(entry));
        self.machine.commit_all();
        parts("with").chain([change]).for_each(|entry| self.apply(entry));
    }

    pub fn shell(&self, line: &str) -> Ran {
        let mut shell = self.activated(self.machine.command("sh"));
        Ran::of(shell.env("RUNNERS", &self.runners).args(["-c", line]))
    }

    pub fn verify(&self) -> Command {
        self.activated(self.machine.provefab(&["verify", "--json"]))
    }

    fn apply(&self, entry: &Entry) {
        entry.write_files(&self.machine.clone);
        if let Some(line) = entry.get("shell") {
            self.shell(line).exits(0);
        }
    }

    /// `command` with the Python runners' virtual environment activated.
    fn activated(&self, mut command: Command) -> Command {
        let (environment, path) = (self.runners.join("python"), env::var_os("PATH").unwrap());
        let folders = iter::once(environment.join("bin")).chain(env::split_paths(&path));
        command.env("PATH", env::join_paths(folders).unwrap()).env("VIRTUAL_ENV", environment);
        command.env("npm_config_update_notifier", "false");
        command
    }
}
