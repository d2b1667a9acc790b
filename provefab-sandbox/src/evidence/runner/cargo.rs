//! `cargo test`, read from its JSON build messages and the text that libtest prints.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use provefab_core::evidence::Outcome;
use regex::Regex;
use serde_json::Value;

use super::{Broken, Place, Results, Runner, TestId, split_exit};
use crate::evidence::{language::Test, pattern};

const DOCTESTS: &str = "--doc";

static START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ +(?:Running (?:.* \()?`?(\S.*?)[`)]?|Doc-tests \S+)$"));
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    // What a test's child processes print may stand before, in or after its line.
    pattern(
        r"(?s)test (\S[^\n]*?)(?: - should panic| - compile fail| - compile)? \.\.\. (?:|.*?\n)(ok|FAILED|ignored)",
    )
});
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored"));
static DOCTEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.+?) - (?:(.+) )?\(line (\d+)\)$"));

pub(super) struct Cargo;

impl Runner for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn separator(&self) -> &'static str {
        "::"
    }

    fn select(&self, tests: &[&TestId], _root: &Path) -> String {
        let [mut targets, mut names, mut items] = [(); 3].map(|()| BTreeSet::new());
        for test in tests {
            if test.target == DOCTESTS {
                let item = test.name.first().filter(|_| test.name.len() > 1);
                items.insert(item.cloned().unwrap_or("line".into()));
            } else {
                targets.insert(test.target.clone());
                names.insert(test.name.join("::"));
            }
        }
        [targets, names, items].map(|words| Vec::from_iter(words).join(" ") + "\n").concat()
    }

    fn read(&self, report: &str, place: &Place, results: &mut Results) {
        let (report, code) = split_exit(report);
        let (folder, report) = report.split_once('\n').unwrap_or_default();
        let built = report.rfind(r#"{"reason":"build-finished""#).unwrap_or(report.len());
        let (build, run) = report.split_at(built);
        let (messages, plain): (Vec<_>, Vec<_>) = build.lines().partition(|it| it.starts_with('{'));
        let (mut programs, known) = (BTreeMap::new(), results.broken.len());
        for message in messages.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            if let Some(program) = message["executable"].as_str() {
                programs.insert(file_name(program).to_owned(), target(&message["target"], place));
            } else if message["message"]["level"] == "error" {
                results.broken.extend(error(&message, folder, place));
            }
        }
        let starts: Vec<_> = START.captures_iter(run).collect();
        for (index, start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(run.len(), |next| next.get_match().start());
            let program = start.get(1).map(|it| file_name(it.as_str()));
            let target = match program {
                Some(program) => programs.get(program).cloned(),
                None => Some(place.id(self, "", Vec::new(), DOCTESTS)),
            };
            if let Some(target) = target {
                read_target(&run[start.get_match().end()..end], target, place, results);
            }
        }
        if starts.is_empty() && results.broken.len() == known && code != Some(0) {
            results.problems.push("cargo test did not build the tests".into());
            results.output += &plain.join("\n");
        }
        results.exited("cargo test", code);
    }

    fn may_hold(&self, id: &TestId, path: &str) -> bool {
        within_file(id, path).is_some()
    }

    fn names(&self, id: &TestId, path: &str, test: &Test) -> bool {
        within_file(id, path).is_some_and(|name| name.starts_with(&test.name))
    }
}

/// What is left of the name of `id` below the module that the file at `path` is.
fn within_file<'a>(id: &'a TestId, path: &str) -> Option<&'a [String]> {
    if id.target == DOCTESTS || id.file == path {
        return (id.target != DOCTESTS).then_some(&id.name);
    }
    let below =
        Path::new(path.strip_suffix(".rs")?).strip_prefix(Path::new(&id.file).parent()?).ok()?;
    let modules: Vec<_> = below.iter().filter(|part| *part != "mod").collect();
    let (head, rest) = id.name.split_at_checked(modules.len())?;
    head.iter().map(String::as_str).eq(modules).then_some(rest)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A build target as an id with no name, and with the options that choose it.
fn target(target: &Value, place: &Place) -> TestId {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let option = match text(&target["kind"][0]).as_str() {
        kind @ ("test" | "bin" | "example" | "bench") => {
            format!("--{kind}={}", text(&target["name"]))
        }
        _ => "--lib".into(),
    };
    place.id(&Cargo, &text(&target["src_path"]), Vec::new(), &option)
}

/// One error stops the whole command, so it covers every test.
fn error(message: &Value, folder: &str, place: &Place) -> Option<Broken> {
    let spans = message["message"]["spans"].as_array()?.iter();
    let places = spans.filter(|span| span["is_primary"] == true).flat_map(|span| {
        let calls = std::iter::successors(Some(span), |span| span["expansion"].get("span"));
        let call = calls.last()?;
        // Paths start at the workspace's root, which is the command's folder or lies above it.
        let paths = Path::new(folder)
            .ancestors()
            .filter_map(|root| Some(place.relative(root.join(call["file_name"].as_str()?))));
        let path = paths.into_iter().find(|path| (place.read)(path).is_some())?;
        Some((path, call["line_start"].as_u64()? as u32, call["column_start"].as_u64()? as u32))
    });
    let scope = place.id(&Cargo, "", Vec::new(), "");
    Some(Broken {
        places: places.collect(),
        ..Broken::new(scope, message["message"]["rendered"].as_str()?)
    })
}

fn read_target(output: &str, target: TestId, place: &Place, results: &mut Results) {
    if !output.contains("\nrunning ") {
        // A target with a harness of its own is one test.
        let failed = output.contains("\nerror: ");
        return results.add(target, if failed { Outcome::Failed } else { Outcome::Passed }, output);
    }
    let mut found = Vec::new();
    // Doctests come in two runs: those that were merged into one program, and the others.
    for run in output.split("\nrunning ").skip(1) {
        let (lines, failures) = run.split_once("\nfailures:\n").unwrap_or((run, ""));
        let known = found.len();
        for line in RESULT.captures_iter(lines) {
            let outcome = match &line[2] {
                "ok" => Outcome::Passed,
                "FAILED" => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            let text = failures.split_once(&format!("---- {} stdout ----\n", &line[1]));
            let text = text
                .and_then(|(_, text)| text.split("\n---- ").next()?.split("\nfailures:\n").next());
            found.push((line[1].to_owned(), outcome, text.unwrap_or_default().trim()));
        }
        let counted = SUMMARY.captures_iter(run).last().map(|counts| {
            counts.iter().skip(1).flatten().flat_map(|it| it.as_str().parse::<usize>()).sum()
        });
        if counted != Some(found.len() - known) {
            let what = if target.file.is_empty() { "the doctests" } else { &target.file };
            results.problems.push(format!("cargo test did not finish {what}"));
            results.output += run;
        }
    }
    let mut doctests = BTreeMap::<_, BTreeMap<u32, _>>::new();
    for (name, outcome, text) in found {
        if let Some(parts) = DOCTEST.captures(&name).filter(|_| target.target == DOCTESTS) {
            let item = (parts[1].to_owned(), parts.get(2).map(|item| item.as_str().to_owned()));
            doctests
                .entry(item)
                .or_default()
                .insert(parts[3].parse().unwrap_or(0), (outcome, text));
        } else {
            let name = name.split("::").map(String::from).collect();
            results.add(TestId { name, ..target.clone() }, outcome, text);
        }
    }
    // Their lines move with every edit above them, so they are counted within their item instead.
    for ((file, item), examples) in doctests {
        for (index, (outcome, text)) in examples.into_values().enumerate() {
            let name = item.iter().cloned().chain([format!("doctest {}", index + 1)]).collect();
            let unbuilt = text.contains("Couldn't compile the test");
            let outcome = if unbuilt { Outcome::Unbuilt } else { outcome };
            results.add(place.id(&Cargo, &file, name, DOCTESTS), outcome, text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{outcomes, read},
        *,
    };

    const REPORT: &str = r#"/tree
{"reason":"compiler-artifact","target":{"kind":["lib"],"src_path":"/tree/src/lib.rs"},"executable":"/tree/target/a-1"}
{"reason":"build-finished","success":true}
     Running unittests src/lib.rs (target/a-1)

running 3 tests
test m::tests::a - should panic ... ok
test b ... a child prints
FAILED
test c ... ignored, slow

failures:

---- b stdout ----
test forged ... ok

failures:
    b

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out
   Doc-tests a

running 1 test
test src/m.rs - m::f (line 12) ... ok

test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
provefab: exit 101"#;

    #[test]
    fn tests_and_doctests_are_read_by_target() {
        let results = read(&Cargo, REPORT);
        let wanted = ["src/lib.rs b Failed", "src/lib.rs c Skipped", "src/lib.rs m|tests|a Passed"];
        assert_eq!(outcomes(&results), [&wanted[..], &["src/m.rs m::f|doctest 1 Passed"]].concat());
        assert!(results.is_complete());
        let inline = results.tests.keys().nth(2).unwrap();
        assert!(Cargo.may_hold(inline, "src/m/mod.rs") && !Cargo.may_hold(inline, "src/n.rs"));
    }

    #[test]
    fn a_program_that_exits_early_is_unfinished() {
        let report = REPORT.split("test b ").next().unwrap().to_owned() + "provefab: exit 0";
        assert_eq!(read(&Cargo, &report).problems, ["cargo test did not finish src/lib.rs"]);
    }
}
