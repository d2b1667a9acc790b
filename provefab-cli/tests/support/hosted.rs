//! A machine whose settings name the sample repository on a stand-in for GitHub.

use std::{collections::BTreeSet, process::Command};

use provefab_core::{ids::IssueId, testing::maintainer};
use provefab_trackers::testing::{FakeGitHub, PullRequest};

use super::{GATE, Machine, SAMPLE, TITLE, process::Ran};

pub struct Hosted {
    pub machine: Machine,
    pub github: FakeGitHub,
}

impl Hosted {
    /// The default branch is called `trunk`.
    pub fn new() -> Self {
        let hosted =
            Self { machine: Machine::bare(), github: FakeGitHub::start("acme/app", "trunk") };
        hosted.github.commit("trunk", &SAMPLE);
        hosted.settings(GATE, "");
        hosted
    }

    /// The `[[repos]]` entry, open for more of its keys.
    pub fn entry(&self, gate: &str) -> String {
        let (url, gates) = (self.github.url(), serde_json::json!([gate]));
        format!(
            "[[repos]]\nslug = 'acme/app'\nforge.url = '{url}'\ngates = {gates}\n\
             poll_interval = '100ms'\n"
        )
    }

    pub fn settings(&self, gate: &str, more: &str) {
        self.machine.settings(&(self.entry(gate) + more));
    }

    /// Gives the machine a clone whose `origin` is the stand-in.
    pub fn cloned(self) -> Self {
        self.machine.git(&["clone", "--quiet", self.github.git_dir().to_str().unwrap(), "."]);
        self.machine.git(&["remote", "set-url", "origin", &self.github.remote()]);
        self
    }

    pub fn open_issue(&self, labels: &[&str]) -> IssueId {
        self.github.open(&maintainer(), TITLE, "It says helo.", labels)
    }

    /// The binary, with the stand-in's token.
    pub fn provefab(&self, args: &[&str]) -> Command {
        let mut command = self.machine.provefab(args);
        command.env("GH_TOKEN", FakeGitHub::TOKEN);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.provefab(args))
    }

    /// The only pull request, after checking that it holds the scripted fix and nothing else.
    #[track_caller]
    pub fn only_pull(&self) -> PullRequest {
        let [pull] = self.github.pulls().try_into().unwrap();
        let head = pull.head.as_str();
        assert_eq!(self.github.git(&["diff", "--name-only", "trunk", head]), "greeting.txt");
        assert_eq!(self.github.git(&["show", &format!("{head}:greeting.txt")]), "hello");
        assert_eq!(self.github.git(&["for-each-ref", "refs/heads"]).lines().count(), 2);
        assert_eq!(pull.base, "trunk");
        pull
    }

    /// Asserts that the issue has one pull request, of the tree that passed, and was told so once.
    #[track_caller]
    pub fn assert_done(&self, issue: &IssueId) {
        let pull = self.only_pull();
        let record = self.run(&["log", "1", "--json"]).exits(0).json_lines();
        let gated = record.iter().rfind(|entry| entry["kind"] == "gates").unwrap();
        assert_eq!(
            gated["tree"],
            self.github.git(&["rev-parse", &format!("{}^{{tree}}", pull.head)])
        );
        assert!(pull.body.contains(&format!("Fixes #{issue}")), "{}", pull.body);

        let comments = self.github.comments(issue);
        let kinds: BTreeSet<_> = comments.iter().map(|it| it.contains("- [x]")).collect();
        assert_eq!((comments.len(), kinds.len()), (2, 2), "progress and outcome: {comments:#?}");
        assert!(self.github.labels(issue).contains(&"provefab:in-pr".into()));
        self.machine.assert_no_stray_process();
    }

    /// Asserts that `rerun` sends the forge no write.
    #[track_caller]
    pub fn assert_changes_nothing(&self, rerun: &mut Command) {
        let before = self.run(&["log", "1", "--json"]).stdout;
        self.github.take_log();
        Ran::of(rerun).exits(0);
        let mut writes = self.github.take_log();
        writes.retain(|it| it.method != "GET" && !it.path.ends_with("/graphql"));
        assert!(writes.is_empty(), "{writes:#?}");
        assert_eq!(self.run(&["log", "1", "--json"]).stdout, before);
    }
}
