//! `go test`, read through `-json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use provefab_core::evidence::Outcome;
use regex::Regex;
use serde::Deserialize;

use super::{Broken, Place, Results, Runner, TestId, split_exit};
use crate::evidence::{language::Test, pattern};

static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:vet: )?(.+?\.go):(\d+):(\d+): "));

pub(super) struct Go;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    import_path: String,
    failed_build: String,
    test: String,
    output: String,
}

/// One package's tests, by their full names. Its own output and end are under the empty name.
type Package = BTreeMap<String, (Option<Outcome>, String)>;

impl Runner for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn separator(&self) -> &'static str {
        "/"
    }

    fn select(&self, tests: &[&TestId], _root: &Path) -> String {
        let exact = |part: &String| format!("^{}$", regex::escape(part));
        // A long list would not fit into one argument.
        let depth = if tests.len() > 200 { 1 } else { usize::MAX };
        let path =
            |id: &&TestId| id.name.iter().take(depth).map(exact).collect::<Vec<_>>().join("/");
        let paths: BTreeSet<_> = tests.iter().map(path).collect();
        let packages: BTreeSet<_> = tests.iter().map(|test| test.target.as_str()).collect();
        format!("{}\n{}\n", Vec::from_iter(paths).join("|"), Vec::from_iter(packages).join(" "))
    }

    fn read(&self, report: &str, place: &Place, results: &mut Results) {
        let (report, code) = split_exit(report);
        let (folder, report) = report.split_once('\n').unwrap_or_default();
        let (mut packages, mut builds) =
            (BTreeMap::<_, Package>::new(), BTreeMap::<_, String>::new());
        let mut failed_builds = BTreeMap::new();
        for line in report.lines() {
            // Before Go 1.24, a compiler's errors come as plain text.
            let plain = || Event { output: format!("{line}\n"), ..Event::default() };
            let event = serde_json::from_str(line).unwrap_or_else(|_| plain());
            if event.package.is_empty() {
                *builds.entry(event.import_path).or_default() += &event.output;
                continue;
            }
            if event.action == "fail" && event.test.is_empty() {
                failed_builds.insert(event.package.clone(), event.failed_build);
            }
            let (outcome, text) =
                packages.entry(event.package).or_default().entry(event.test).or_default();
            *outcome = (*outcome).max(match event.action.as_str() {
                "pass" => Some(Outcome::Passed),
                "fail" => Some(Outcome::Failed),
                "skip" => Some(Outcome::Skipped),
                _ => None,
            });
            if !event.output.starts_with("=== ") {
                *text += &event.output;
            }
        }
        if packages.is_empty() && code != Some(0) {
            results.problems.push("go test did not start".into());
            results.output.extend(builds.values().map(String::as_str));
        }
        for (path, package) in &packages {
            let scope = place.id(self, &folder_of(path, folder, place), Vec::new(), path);
            let unbuilt = package.get("").is_some_and(|(_, text)| {
                text.contains("[build failed]") || text.contains("[setup failed]")
            });
            match failed_builds.get(path).filter(|_| unbuilt).and_then(|build| builds.get(build)) {
                Some(errors) => results.broken.extend(errors_in(errors, &scope, folder, place)),
                None => read_package(package, scope, results),
            }
        }
        results.exited("go test", code);
    }

    fn may_hold(&self, id: &TestId, path: &str) -> bool {
        path.ends_with("_test.go") && Path::new(path).parent() == Some(Path::new(&id.file))
    }

    fn names(&self, id: &TestId, _path: &str, test: &Test) -> bool {
        // A suite's methods run as subtests.
        id.name.starts_with(&test.name) || id.name.get(1) == test.name.last()
    }
}

fn read_package(package: &Package, scope: TestId, results: &mut Results) {
    let failed = |name: &String| package[name].0 == Some(Outcome::Failed);
    for (name, (outcome, text)) in package.iter().filter(|(name, _)| !name.is_empty()) {
        let id = TestId { name: name.split('/').map(String::from).collect(), ..scope.clone() };
        let prefix = format!("{name}/");
        let below = package.range(prefix.clone()..).map(|(name, _)| name);
        let inherits = below.take_while(|name| name.starts_with(&prefix)).any(failed);
        if text.contains("\npanic: ") {
            results.cut_short =
                Some(format!("`{name}` panicked, so the tests after it did not run"));
        }
        // A subtest's panic is printed under its parent.
        let parent = package.get(name.split('/').next().unwrap_or(name)).map(|(_, text)| text);
        let panic = parent.filter(|it| *it != text && it.contains("\npanic: "));
        match outcome {
            Some(Outcome::Failed) if inherits => results.add(id, Outcome::Passed, ""),
            Some(outcome) => results.add(id, *outcome, panic.unwrap_or(text)),
            None if name.starts_with("Benchmark") || inherits => {}
            None => {
                results.problems.push(format!("go test ended without a result for `{name}`"));
                results.output += text;
            }
        }
    }
    match package.get("") {
        Some((Some(Outcome::Failed), text))
            if package.keys().filter(|it| failed(it)).count() == 1 =>
        {
            results.broken.push(Broken::new(scope, text));
        }
        Some((Some(_), _)) => {}
        _ => results.problems.push(format!("go test did not finish {}", scope.target)),
    }
}

fn errors_in(errors: &str, scope: &TestId, folder: &str, place: &Place) -> Vec<Broken> {
    let located = errors.lines().filter_map(|line| {
        let found = ERROR.captures(line)?;
        let path = place.relative(Path::new(folder).join(&found[1]));
        let places = vec![(path, found[2].parse().ok()?, found[3].parse().ok()?)];
        Some(Broken { places, ..Broken::new(scope.clone(), line) })
    });
    let located: Vec<_> = located.collect();
    if located.is_empty() { vec![Broken::new(scope.clone(), errors)] } else { located }
}

/// The folder of the package with this import path, for a command that ran in `folder`.
fn folder_of(package: &str, folder: &str, place: &Place) -> String {
    let folder = place.relative(folder);
    // In a workspace, a module usually lies in a folder named as the end of its path is.
    let tails = package.match_indices('/').map(|(at, _)| Path::new(&package[at + 1..]));
    let starts = [Path::new(&folder)].into_iter().chain(tails);
    let found = starts.flat_map(Path::ancestors).find_map(|module| {
        let manifest = (place.read)(module.join("go.mod").to_str()?)?;
        let name = manifest.lines().find_map(|line| line.strip_prefix("module "))?;
        let name = name.split_whitespace().next()?.trim_matches('"');
        Some(module.join(Path::new(package).strip_prefix(name).ok()?))
    });
    found.map_or(package.into(), |found| found.to_string_lossy().into())
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{outcomes, read},
        *,
    };

    #[test]
    fn a_failure_belongs_to_the_subtest_and_an_error_to_its_package() {
        let report = r#"/tree
{"Action":"fail","Package":"example.com/m/a","Test":"TestA/x"}
{"Action":"fail","Package":"example.com/m/a","Test":"TestA"}
{"Action":"fail","Package":"example.com/m/a"}
{"Action":"build-output","ImportPath":"m.test","Output":"./m_test.go:7:2: undefined: New\n"}
{"Action":"output","Package":"example.com/m","Output":"FAIL\texample.com/m [build failed]\n"}
{"Action":"fail","Package":"example.com/m","FailedBuild":"m.test"}
provefab: exit 1"#;
        let results = read(&Go, report);
        assert_eq!(outcomes(&results), ["a TestA Passed", "a TestA|x Failed"]);
        assert_eq!(results.broken[0].places, [("m_test.go".into(), 7, 2)]);
        assert!(
            results.is_complete() && !results.tests.keys().any(|id| results.broken[0].covers(id))
        );
    }
}
