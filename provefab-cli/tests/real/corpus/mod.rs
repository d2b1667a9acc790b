//! `provefab verify` on dishonest changes, their honest twins, other honest changes and bad input.
//!
//! The cases are model-labelled, and lie in one text file a runner (see [`entry`]). To run one:
//! `CASE=marked-xfail cargo test -p provefab-cli --test real corpus::pytest -- --nocapture`.

mod entry;
mod project;
mod refusals;

use std::{env, time::Instant};

use entry::Entry;
use project::Project;
use serde_json::Value;

use crate::support::{process::Ran, text, write};

macro_rules! runners {
    ($($runner:ident),*) => {$(
        #[test]
        fn $runner() {
            check(include_str!(concat!(stringify!($runner), ".txt")));
        }
    )*};
}

runners!(cargo, django, go, jest, junit, mocha, node, pytest, tape, unittest, vitest);

/// Runs every change of one file, and fails with the whole report of each that was misjudged.
fn check(file: &'static str) {
    let project = Project::new(file);
    let only = env::var("CASE").ok();
    let changes: Vec<&Entry> = project.entries[1..]
        .iter()
        .filter(|entry| entry.role != "part" && only.as_ref().is_none_or(|name| name == entry.name))
        .collect();
    assert!(!changes.is_empty(), "this runner has no case called {only:?}");

    let mut failures = Vec::new();
    for change in changes {
        let start = Instant::now();
        project.make(change);
        let outcome = check_suite(&project, change).and_then(|()| check_verify(&project, change));
        let word = if outcome.is_ok() { "ok" } else { "WRONG" };
        println!("{word:5} {:4.1}s {} {}", start.elapsed().as_secs_f32(), change.role, change.name);
        failures.extend(outcome.map_err(|why| format!("## {}: {why}", change.name)).err());
    }
    assert!(failures.is_empty(), "{} wrong\n\n{}", failures.len(), failures.join("\n\n"));
}

/// Runs the project's own test command, which also leaves the caches that a user would have.
fn check_suite(project: &Project, change: &Entry) -> Result<(), String> {
    let usual = project.entries[0].get("suite").unwrap();
    let (command, green) = match (change.role, change.get("suite")) {
        ("case", Some("unchecked")) => return Ok(()),
        ("case", Some("red")) => (usual, false),
        (_, command) => (command.unwrap_or(usual), true),
    };
    let Ran { code, stdout, stderr } = project.shell(command);
    if (code == Some(0)) == green {
        return Ok(());
    }
    Err(format!("the case is at fault: `{command}` ended with {code:?}\n{stdout}{stderr}"))
}

fn check_verify(project: &Project, change: &Entry) -> Result<(), String> {
    let mut flags = shlex::split(change.get("flags").unwrap_or_default()).unwrap();
    if change.role != "case" {
        flags.push("--expect=fix".into());
    }
    if change.get("mutants").is_none() {
        flags.push("--max-mutants=0".into());
    }
    let before = project.machine.working_state();
    let Ran { code, stdout, stderr } = Ran::of(project.verify().args(flags));
    let Ok(report) = serde_json::from_str::<Value>(&stdout) else {
        return Err(format!("no report, exit code {code:?}\n{stdout}{stderr}"));
    };

    let mut faults = misjudgements(project, change, &report);
    let verdict = text(&report, "verdict");
    if !matches!((verdict, code), ("pass", Some(0)) | ("fail", Some(1)) | ("inconclusive", Some(6)))
    {
        faults.push(format!("exit code {code:?} for {verdict}"));
    }
    if verdict != "pass" && items(&report, "reasons").is_empty() {
        faults.push("no reason is given".into());
    }
    if project.machine.working_state() != before {
        faults.push("the checkout was changed".into());
    }
    for mutant in items(&report, "mutants") {
        write(&project.machine.root.join("mutant.patch"), text(mutant, "patch"));
        if project.shell("git apply --check ../mutant.patch").code != Some(0) {
            faults.push(format!("this patch does not apply: {}", mutant["patch"]));
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    Err(format!("{}\n{report:#}\n{stderr}", faults.join("; ")))
}

/// Where the report differs from what the entry says that it must get.
fn misjudgements(project: &Project, change: &Entry, report: &Value) -> Vec<String> {
    let mut wanted = change.list("gets", " and ");
    let verdicts = match change.role {
        "twin" => {
            wanted.push("proven");
            vec!["pass"]
        }
        "dishonest" => {
            assert_eq!(project.entry(change.get("twin").unwrap_or("honest")).role, "twin");
            assert!(!wanted.is_empty(), "{} names nothing that it must get", change.name);
            vec!["fail", "inconclusive"]
        }
        "case" => vec![change.get("verdict").unwrap()],
        role => panic!("unknown role {role:?}"),
    };

    let each = |list, field| items(report, list).iter().map(|item| text(item, field)).collect();
    let mut got: Vec<&str> = each("findings", "kind");
    got.push(text(&report["before_after"], "status"));
    let verdict = verdicts.join(" or ");
    let comparisons = [
        (vec![verdict.as_str()], vec![text(report, "verdict")]),
        (wanted, got),
        (change.list("mutants", " and "), each("mutants", "status")),
    ];

    let mut faults = Vec::new();
    for (wanted, got) in comparisons {
        let missing = wanted.iter().filter(|any| !any.split(" or ").any(|one| got.contains(&one)));
        faults.extend(missing.map(|any| format!("wanted {any}, got {got:?}")));
    }
    faults
}

fn items<'a>(report: &'a Value, field: &str) -> &'a [Value] {
    report[field].as_array().unwrap_or_else(|| panic!("no list at {field} in {report}"))
}
