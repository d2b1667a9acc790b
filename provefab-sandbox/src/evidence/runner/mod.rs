//! Test runners: how each is asked for some of its tests, and how its results are read.
//!
//! A test command is never parsed. It runs as written, with adapters on `PATH`, `PYTHONPATH` and
//! `NODE_OPTIONS`, and whichever runner it comes to start writes a report. So scripts, wrappers and
//! package managers need no knowledge here.

mod cargo;
mod events;
mod go;
mod jest;
mod junit;
mod launch;
mod results;
mod tap;

use std::path::{Path, PathBuf};

pub(super) use launch::{Adapters, Ended, Launch};
pub(super) use results::{Broken, Results, TestId};

use super::language::Test;

/// One test runner.
pub(crate) trait Runner: Sync {
    /// What its files are called: `<name>.select` and `*.<name>.report`.
    fn name(&self) -> &'static str;

    /// What stands between the parts of a test's name.
    fn separator(&self) -> &'static str {
        " > "
    }

    /// What tells its adapter to run `tests`. It may run others too.
    fn select(&self, tests: &[&TestId], root: &Path) -> String {
        let wanted = tests.iter().map(|test| {
            let file = root.join(&test.file);
            serde_json::json!({ "file": file, "name": test.name, "target": test.target })
        });
        serde_json::Value::from_iter(wanted).to_string()
    }

    /// Adds what one report says to `results`.
    fn read(&self, report: &str, place: &Place, results: &mut Results);

    /// Whether the code of `id` may lie in the file at `path`.
    fn may_hold(&self, id: &TestId, path: &str) -> bool {
        id.file == path || id.file.is_empty()
    }

    /// Whether `id` is `test`, or one of its cases, given that `path` [may hold](Self::may_hold) it.
    fn names(&self, id: &TestId, _path: &str, test: &Test) -> bool {
        test.is_named_by(&id.name.join(self.separator()))
    }
}

const RUNNERS: &[&dyn Runner] = &[
    &cargo::Cargo,
    &go::Go,
    &events::PYTEST,
    &events::UNITTEST,
    &events::MOCHA,
    &events::NODE_TEST,
    &events::TAPE,
    &jest::JEST,
    &jest::VITEST,
    &junit::Junit,
    &tap::Tap,
];

fn named(name: &str) -> Option<&'static dyn Runner> {
    RUNNERS.iter().copied().find(|runner| runner.name() == name)
}

/// Where a report comes from.
pub(crate) struct Place<'a> {
    /// Where the command saw the tree.
    root: &'a Path,
    /// Which of the test commands it was.
    command: usize,
    /// The text of a file of the tree.
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl Place<'_> {
    /// `path` from the root of the tree, where it lies in it.
    fn relative(&self, path: impl AsRef<Path>) -> String {
        let mut plain = PathBuf::new();
        for part in path.as_ref().strip_prefix(self.root).unwrap_or(path.as_ref()) {
            match part.to_str() {
                Some(".") => {}
                Some("..") if plain.pop() => {}
                _ => plain.push(part),
            }
        }
        plain.to_string_lossy().into()
    }

    fn id(&self, runner: &dyn Runner, file: &str, name: Vec<String>, target: &str) -> TestId {
        let (file, target) = (self.relative(file), target.into());
        TestId { command: self.command, runner: runner.name(), file, name, target }
    }
}

/// A report without its last line, and the exit code that an adapter wrote there.
fn split_exit(report: &str) -> (&str, Option<i32>) {
    let ending = report.trim_end().rsplit_once("\nprovefab: exit ");
    let ending = ending.and_then(|(rest, code)| Some((rest, Some(code.parse().ok()?))));
    ending.unwrap_or((report, None))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use provefab_core::evidence::Outcome;

    use super::*;

    /// What `runner` makes of `report`, in a tree at `/tree` whose Go module is `example.com/m`.
    pub(super) fn read(runner: &dyn Runner, report: &str) -> Results {
        let read = |path: &str| (path == "go.mod").then(|| "module example.com/m\n".to_owned());
        let mut results = Results::default();
        runner.read(
            report,
            &Place { root: Path::new("/tree"), command: 0, read: &read },
            &mut results,
        );
        results
    }

    pub(super) fn outcomes(results: &Results) -> Vec<String> {
        let line = |(id, it): (&TestId, &results::TestResult)| {
            format!("{} {} {:?}", id.file, id.name.join("|"), it.outcome)
        };
        results.tests.iter().map(line).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn noise_is_never_a_complete_green_run(
            report in r#"(\PC{0,12}|test |ok | \.\.\. |running 1 test|\{"event":|<testcase |1\.\.|#|\n| ){0,24}"#,
        ) {
            for runner in RUNNERS.iter().filter(|runner| runner.name() != "tap") {
                let results = read(*runner, &report);
                let passed = results.tests.values().any(|test| test.outcome == Outcome::Passed);
                prop_assert!(!passed || !results.problems.is_empty(), "{}", runner.name());
            }
            read(&tap::Tap, &report);
        }
    }
}
