//! Which commands build and test a change.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use provefab_core::evidence::EvidenceSettings;
use regex::Regex;

use super::{change::Change, language::Role, pattern};
use crate::{Stack, stack::setup::split_gate};

static TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)test|\b(jest|mocha|tape?|ava|tox|nox|nose2|spec|cargo t)\b"));
static BUILDS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(build|compile|generate|codegen|make|tsc)\b"));

/// The commands of each view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) build: Vec<String>,
    pub(super) tests: Vec<String>,
}

/// A family of languages that share their tools, as its manifest and the extensions of its code.
struct Family(&'static [&'static str], &'static [&'static str]);

const FAMILIES: [Family; 4] = [
    Family(&["Cargo.toml"], &["rs"]),
    Family(&["go.mod"], &["go"]),
    Family(&["pyproject.toml", "setup.py", "setup.cfg", "manage.py", "requirements.txt"], &["py"]),
    Family(&["package.json"], &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"]),
];
const GO: usize = 1;
const PYTHON: usize = 2;
const JAVASCRIPT: usize = 3;

/// Runs pytest where it is installed, and else unittest.
const PYTHON_TESTS: &str = "python -m provefab_detected";

impl Plan {
    /// The commands that `settings` give, or else those among `gates`, or else detected ones.
    pub(super) fn new(settings: &EvidenceSettings, gates: &[String], change: &Change) -> Self {
        let gates: Vec<_> =
            gates.iter().map(|gate| split_gate(gate).1).filter(|it| !it.is_empty()).collect();
        let is_test = |gate: &&str| {
            TESTS.is_match(gate) && !gate.contains("clippy") && !gate.contains("ruff ")
        };
        let mut plan = Self { build: settings.build.clone(), tests: settings.test_command.clone() };
        if plan.build.is_empty() {
            // Tests may load what an earlier gate builds, and the layer holds that of the base.
            let earlier = gates.iter().take_while(|gate| !is_test(gate));
            let builds = earlier.filter(|gate| {
                BUILDS.is_match(gate) && !gate.starts_with("cargo ") && !gate.starts_with("go ")
            });
            plan.build =
                builds.filter(|_| gates.iter().any(is_test)).map(|gate| (*gate).into()).collect();
        }
        if plan.tests.is_empty() {
            plan.tests = gates.iter().copied().filter(is_test).map(String::from).collect();
        }
        if plan.tests.is_empty() && gates.is_empty() {
            plan.tests = detect(change);
        } else if plan.tests.is_empty() {
            plan.tests =
                vec![gates.iter().map(|gate| format!("({gate})")).collect::<Vec<_>>().join(" && ")];
        }
        plan
    }

    /// The script behind the test command at `index`, where starting npm for it would add nothing
    /// but its own start-up, which can take longer than a few tests do.
    pub(super) fn shortcut(&self, index: usize, manifest: Option<String>) -> Option<String> {
        let manifest: serde_json::Value = serde_json::from_str(&manifest?).ok()?;
        let (scripts, script) = (&manifest["scripts"], manifest["scripts"]["test"].as_str()?);
        let is_plain = scripts["pretest"].is_null() && !script.contains("npm_");
        (self.tests[index] == "npm test" && is_plain).then(|| {
            format!(
                "export npm_lifecycle_event=test PATH=\"$PWD/node_modules/.bin:$PATH\"\n{script}"
            )
        })
    }

    /// Whether the tests are compiled, so that a first build is worth keeping for the other views.
    pub(super) fn compiles(&self, change: &Change) -> bool {
        let is_interpreted = |command: &String| {
            command.contains("py") || command.contains("npm") || command.contains("node")
        };
        !self.tests.iter().all(is_interpreted)
            && change.paths().any(|path| path.ends_with("Cargo.toml") || path.ends_with("go.mod"))
    }
}

fn family_of(path: &str) -> Option<usize> {
    let (name, extension) = (path.rsplit('/').next()?, path.rsplit('.').next()?);
    FAMILIES
        .iter()
        .position(|Family(manifests, code)| manifests.contains(&name) || code.contains(&extension))
}

/// The test commands of each language that the change touches, or else of all.
fn detect(change: &Change) -> Vec<String> {
    let files = change.files.iter().filter(|file| file.role != Role::Docs);
    let touched: BTreeSet<_> = files.filter_map(|file| family_of(&file.path)).collect();
    let of = |families: BTreeSet<usize>| {
        Vec::from_iter(families.into_iter().flat_map(|it| commands(change, it)))
    };
    Some(of(touched))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| of((0..FAMILIES.len()).collect()))
}

/// The test command of each outermost project of one family. A Go module holds no other.
fn commands(change: &Change, family: usize) -> Vec<String> {
    let manifests = change.paths().filter(|path| {
        FAMILIES[family].0.iter().any(|name| Path::new(path).ends_with(name))
            && matches!(change.roles.of(path), Role::Manifest | Role::Source | Role::Lock)
    });
    let folders: BTreeSet<_> = manifests.filter_map(|path| Path::new(path).parent()).collect();
    let is_touched =
        |folder: &Path| change.edits.keys().any(|path| Path::new(path).starts_with(folder));
    let mut found = Vec::<(&Path, String)>::new();
    for folder in folders {
        let is_inner = found.iter().any(|(outer, _)| folder.starts_with(outer));
        if !is_inner || family == GO && is_touched(folder) {
            found.extend(command(change, family, folder).map(|command| (folder, command)));
        }
    }
    if found.iter().any(|(folder, _)| is_touched(folder)) && family != JAVASCRIPT {
        found.retain(|(folder, _)| is_touched(folder));
    }
    let has_tests = || {
        change.paths().any(|it| family_of(it) == Some(family) && change.roles.of(it) == Role::Test)
    };
    match family {
        PYTHON if found.is_empty() && has_tests() => vec![PYTHON_TESTS.into()],
        JAVASCRIPT if found.is_empty() && has_tests() => vec!["node --test".into()],
        _ => found.into_iter().map(|(folder, command)| within(folder, command)).collect(),
    }
}

fn command(change: &Change, family: usize, folder: &Path) -> Option<String> {
    // Read at the base, so that a change cannot choose another judge, unless that has no tests.
    let command = [true, false].into_iter().find_map(|at_base| {
        let read = |path: &str| if at_base { change.base.text(path) } else { change.text(path) };
        let stack = Stack::detect(&|path| {
            let place = folder.join(path);
            let names = change
                .paths()
                .filter_map(|it| Path::new(it).strip_prefix(&place).ok()?.iter().next()?.to_str());
            let listing = || {
                Some(Vec::from_iter(BTreeSet::from_iter(names)).join("\n"))
                    .filter(|it| !it.is_empty())
            };
            if family_of(path).is_some_and(|other| other != family) {
                return None;
            }
            Some(path)
                .filter(|it| !it.is_empty() && !it.ends_with('/'))
                .and_then(|_| read(place.to_str()?))
                .or_else(listing)
        });
        stack.gates.into_iter().find(|gate| !gate.optional)
    })?;
    Some(if command.command.ends_with("pytest") { PYTHON_TESTS.into() } else { command.command })
}

fn within(folder: &Path, command: String) -> String {
    let folder = folder.to_string_lossy();
    match shlex::try_quote(&folder).ok().filter(|_| !folder.is_empty()) {
        Some(folder) if command.starts_with("python") => {
            format!("cd {folder} && PATH=\"$PWD/.venv/bin:$PATH\" {command}")
        }
        Some(folder) => format!("cd {folder} && {command}"),
        None => command,
    }
}
