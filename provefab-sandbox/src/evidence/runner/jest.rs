//! Jest and Vitest, which write the same JSON.

use provefab_core::evidence::Outcome;
use serde::Deserialize;

use super::{Broken, Place, Results, Runner, split_exit};

pub(super) struct JestJson(&'static str);

pub(super) const JEST: JestJson = JestJson("jest");
pub(super) const VITEST: JestJson = JestJson("vitest");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    /// Jest reports a test that is expected to fail, and does, as passed.
    #[serde(default)]
    failing: bool,
}

impl Runner for JestJson {
    fn name(&self) -> &'static str {
        self.0
    }

    fn read(&self, report: &str, place: &Place, results: &mut Results) {
        let (report, code) = split_exit(report);
        let Ok(report) = serde_json::from_str::<Report>(report) else {
            return results.exited(self.0, None);
        };
        for file in report.test_results {
            let mut explained = file.status != "failed";
            for test in file.assertion_results {
                let outcome = match test.status.as_str() {
                    "failed" => Outcome::Failed,
                    "passed" if !test.failing => Outcome::Passed,
                    _ => Outcome::Skipped,
                };
                explained |= outcome == Outcome::Failed;
                let name = test.ancestor_titles.into_iter().filter(|title| !title.is_empty());
                let id = place.id(self, &file.name, name.chain([test.title]).collect(), "");
                results.add(id, outcome, &test.failure_messages.unwrap_or_default().join("\n"));
            }
            if !explained {
                let scope = place.id(self, &file.name, Vec::new(), "");
                results.broken.push(Broken::new(scope, &file.message.unwrap_or_default()));
            }
        }
        results.exited(self.0, code);
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{outcomes, read},
        *,
    };

    #[test]
    fn a_file_that_does_not_load_is_broken() {
        let report = r#"{"testResults":[
            {"name":"/tree/a.test.js","status":"failed","message":"no module","assertionResults":[]},
            {"name":"/tree/b.test.js","status":"passed","assertionResults":[
                {"ancestorTitles":["s"],"title":"t","status":"passed"},
                {"ancestorTitles":[],"title":"u","status":"passed","failing":true}]}]}
provefab: exit 1"#;
        let results = read(&JEST, report);
        assert_eq!(outcomes(&results), ["b.test.js s|t Passed", "b.test.js u Skipped"]);
        assert_eq!(results.broken[0].scope.file, "a.test.js");
        assert!(results.is_complete() && results.unexplained.is_none());
    }
}
