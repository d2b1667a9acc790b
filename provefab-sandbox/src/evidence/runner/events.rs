//! Runners whose adapter reports one JSON object a line: pytest, unittest with Django, Mocha,
//! node:test and tape.

use provefab_core::evidence::Outcome;
use serde::Deserialize;

use super::{Broken, Place, Results, Runner};

/// A runner's name, and what it puts between the parts of a test's name.
pub(super) struct Adapted(&'static str, &'static str);

pub(super) const PYTEST: Adapted = Adapted("pytest", "::");
pub(super) const UNITTEST: Adapted = Adapted("unittest", ".");
pub(super) const MOCHA: Adapted = Adapted("mocha", " > ");
pub(super) const NODE_TEST: Adapted = Adapted("node-test", " > ");
pub(super) const TAPE: Adapted = Adapted("tape", " > ");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    event: String,
    file: String,
    name: Vec<String>,
    target: String,
    text: String,
}

impl Runner for Adapted {
    fn name(&self) -> &'static str {
        self.0
    }

    fn separator(&self) -> &'static str {
        self.1
    }

    fn read(&self, report: &str, place: &Place, results: &mut Results) {
        let (mut listed, mut end) = (Vec::new(), None);
        for event in report.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
            let id = place.id(self, &event.file, event.name, &event.target);
            match event.event.as_str() {
                "listed" => listed.push(id),
                "passed" => results.add(id, Outcome::Passed, ""),
                "skipped" => results.add(id, Outcome::Skipped, ""),
                "failed" => results.add(id, Outcome::Failed, &event.text),
                "broken" => results.broken.push(Broken::new(id, &event.text)),
                "end" => end = Some(event.text),
                _ => {}
            }
        }
        let runner = self.0;
        let missing = listed.iter().find(|id| results.outcome(id).is_none()).map(|id| id.title());
        results.problems.extend(match (end, missing) {
            (_, Some(test)) => Some(format!("{runner} ended without a result for `{test}`")),
            (None, None) => Some(format!("{runner} did not finish")),
            (Some(why), None) => (!why.is_empty()).then(|| format!("{runner} stopped: {why}")),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{outcomes, read},
        *,
    };

    #[test]
    fn a_listed_test_without_a_result_leaves_the_run_incomplete() {
        let report = r#"{"event":"listed","file":"/tree/t.py","name":["a"]}
{"event":"listed","file":"/tree/t.py","name":["b"]}
{"event":"passed","file":"/tree/t.py","name":["a"]}
{"event":"failed","file":"/tree/t.py","name":["a"],"text":"in teardown"}
{"event":"end"}"#;
        let results = read(&PYTEST, report);
        assert_eq!(outcomes(&results), ["t.py a Failed"]);
        assert_eq!(results.problems, ["pytest ended without a result for `t.py::b`"]);
    }
}
