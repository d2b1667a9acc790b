//! What one run of the test commands reported.

use std::{collections::BTreeMap, path::Path, time::Duration};

use provefab_core::{evidence::Outcome, settings::Period, text};

use super::{Runner, named, tap::Tap};

/// The most that is kept of what one failure printed.
const FAILURE_BYTES: usize = 6_000;

/// A test as its runner names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TestId {
    /// Which of the test commands runs it.
    pub(crate) command: usize,
    pub(crate) runner: &'static str,
    /// Its file, its Go package's folder or its Rust target's root. Empty where that is unknown.
    pub(crate) file: String,
    pub(crate) name: Vec<String>,
    /// What else its runner needs to find it again.
    pub(crate) target: String,
}

impl TestId {
    pub(crate) fn runner(&self) -> &'static dyn Runner {
        named(self.runner).unwrap_or(&Tap)
    }

    /// Its name, for people.
    pub(crate) fn title(&self) -> String {
        let name = self.name.join(self.runner().separator());
        match self.runner {
            _ if name.is_empty() => self.file.clone(),
            "pytest" => format!("{}::{name}", self.file),
            _ => name,
        }
    }

    /// What all cases of one parametrised test have in common.
    pub(crate) fn family(&self) -> Self {
        let kept = if self.runner == "go" { 1 } else { usize::MAX };
        let mut name: Vec<_> = self.name.iter().take(kept).cloned().collect();
        if let Some(last) = name.last_mut().filter(|last| last.ends_with(']')) {
            last.truncate(last.find('[').unwrap_or(last.len()));
        }
        Self { name, ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TestResult {
    pub(crate) outcome: Outcome,
    /// How it failed.
    pub(crate) text: String,
}

/// An error that kept tests from being compiled or loaded.
#[derive(Clone, Debug)]
pub(crate) struct Broken {
    /// The file or folder of those tests, as an id with no name.
    pub(crate) scope: TestId,
    pub(crate) text: String,
    /// The path, line and column that a compiler blames.
    pub(crate) places: Vec<(String, u32, u32)>,
}

impl Broken {
    pub(crate) fn new(scope: TestId, text: &str) -> Self {
        Self { scope, text: shortened(text), places: Vec::new() }
    }

    pub(crate) fn covers(&self, id: &TestId) -> bool {
        let is_within =
            self.scope.runner != "go" && Path::new(&id.file).starts_with(&self.scope.file);
        self.scope.command == id.command && (id.file == self.scope.file || is_within)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    pub(crate) tests: BTreeMap<TestId, TestResult>,
    pub(crate) broken: Vec<Broken>,
    /// Why tests may be missing, each as the rest of a sentence about the run.
    pub(crate) problems: Vec<String>,
    /// Set where tests are missing for a known cause, as when a failed one took the rest with it.
    pub(crate) cut_short: Option<String>,
    /// Set where a command failed and no test did, as under a limit on coverage.
    pub(crate) unexplained: Option<String>,
    pub(crate) timed_out: bool,
    /// The head and tail of what the commands with problems printed.
    pub(crate) output: String,
}

impl Results {
    /// Notes an outcome. Of several for one name, the worst counts.
    pub(super) fn add(&mut self, id: TestId, outcome: Outcome, text: &str) {
        let known = self.tests.entry(id).or_insert(TestResult { outcome, text: String::new() });
        known.outcome = known.outcome.max(outcome);
        if outcome.is_red() && known.text.is_empty() {
            known.text = shortened(text);
        }
    }

    /// Notes how a runner exited, which matters only where nothing else explains a failure.
    pub(super) fn exited(&mut self, runner: &str, code: Option<i32>) {
        match code {
            None => self.problems.push(format!("{runner} did not finish")),
            Some(0) => {}
            Some(_) if self.has_failure() => {}
            Some(code) => self.unexplained = Some(format!("{runner} exited with {code}")),
        }
    }

    pub(crate) fn time_out(&mut self, script: &str, limit: Duration) {
        self.problems = vec![format!("`{script}` timed out after {}", Period(limit))];
        self.timed_out = true;
    }

    pub(crate) fn has_failure(&self) -> bool {
        !self.broken.is_empty() || self.tests.values().any(|test| test.outcome.is_red())
    }

    /// What was printed about each thing that kept tests from running.
    pub(crate) fn errors(&self) -> impl Iterator<Item = &String> {
        let output = Some(&self.output).filter(|_| !self.problems.is_empty());
        self.broken.iter().map(|error| &error.text).chain(output)
    }

    pub(crate) fn outcome(&self, id: &TestId) -> Option<Outcome> {
        self.tests.get(id).map(|test| test.outcome)
    }

    /// Whether every test that there is was reported, or is covered by an error.
    pub(crate) fn is_complete(&self) -> bool {
        self.problems.is_empty() && self.cut_short.is_none()
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for (id, test) in other.tests {
            self.add(id, test.outcome, &test.text);
        }
        self.broken.extend(other.broken);
        self.problems.extend(other.problems);
        self.cut_short = self.cut_short.take().or(other.cut_short);
        self.unexplained = self.unexplained.take().or(other.unexplained);
        self.timed_out |= other.timed_out;
        self.output += &other.output;
    }
}

/// Without colours, and without the frames of runners and their libraries.
fn shortened(text: &str) -> String {
    let text = text::for_terminal(text);
    let is_foreign = |line: &&str| {
        line.trim_start().starts_with("at ")
            && (line.contains("node_modules") || line.contains("node:"))
    };
    let lines: Vec<_> = text.lines().filter(|line| !is_foreign(line)).collect();
    text::head_and_tail(lines.join("\n").trim_end(), FAILURE_BYTES)
}
