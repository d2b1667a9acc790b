//! `provefab verify` with mutation off against `verify.sh`, on a one-line fix with one new test:
//! `cargo bench -p provefab-cli --bench verify`. It needs `pytest`, `node` and `go` on `PATH`.
#![allow(clippy::unwrap_used)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use support::{Machine, process::Ran, write};

const ROUNDS: usize = 5;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/verify.sh");

/// A project whose `half` rounds down. In `test`, NAME, INPUT and WANTED are filled in.
struct Project {
    name: &'static str,
    manifest: (&'static str, &'static str),
    source: (&'static str, &'static str),
    tests: (&'static str, &'static str),
    test: &'static str,
    all: &'static str,
    one: &'static str,
}

const PROJECTS: [Project; 4] = [
    Project {
        name: "cargo test",
        manifest: ("Cargo.toml", "[package]\nname = 'half'\nversion = '0.1.0'\nedition = '2021'\n"),
        source: ("src/lib.rs", "pub fn half(n: u32) -> u32 {\n    (n + 0) / 2\n}\n"),
        tests: ("tests/half.rs", ""),
        test: "#[test]\nfn test_NAME() {\n    assert_eq!(half::half(INPUT), WANTED);\n}\n",
        all: "cargo test --no-fail-fast",
        one: "cargo test --test half test_odd",
    },
    Project {
        name: "pytest",
        manifest: ("pytest.ini", "[pytest]\n"),
        source: ("half.py", "def half(n):\n    return (n + 0) // 2\n"),
        tests: ("test_half.py", "from half import half\n"),
        test: "def test_NAME():\n    assert half(INPUT) == WANTED\n",
        all: "PYTHONDONTWRITEBYTECODE=1 pytest",
        one: "PYTHONDONTWRITEBYTECODE=1 pytest test_half.py::test_odd",
    },
    Project {
        name: "node:test",
        manifest: ("package.json", r#"{"type": "module", "scripts": {"test": "node --test"}}"#),
        source: ("half.js", "export function half(n) {\n  return (n + 0) >> 1;\n}\n"),
        tests: (
            "half.test.js",
            "import assert from 'node:assert';\nimport test from 'node:test';\nimport { half } from './half.js';\n",
        ),
        test: "test('test_NAME', () => {\n  assert.equal(half(INPUT), WANTED);\n});\n",
        all: "npm test",
        one: "node --test --test-name-pattern=test_odd",
    },
    Project {
        name: "go test",
        manifest: ("go.mod", "module example.test/half\n\ngo 1.22\n"),
        source: ("half.go", "package half\n\nfunc Half(n int) int {\n\treturn (n + 0) / 2\n}\n"),
        tests: ("half_test.go", "package half\n\nimport \"testing\"\n"),
        test: "func Test_NAME(t *testing.T) {\n\tif Half(INPUT) != WANTED {\n\t\tt.Fatal(Half(INPUT))\n\t}\n}\n",
        all: "go test -count=1 ./...",
        one: "go test -count=1 -run Test_odd ./...",
    },
];

fn main() {
    println!("{:<12} {:>6} {:>9} {:>9} {:>6}", "runner", "tests", "script", "verify", "ratio");
    for project in &PROJECTS {
        for tests in [10, 1_000] {
            compare(project, tests);
        }
    }
}

fn compare(project: &Project, count: usize) {
    let machine = Machine::bare();
    let put = |path: &str, text: &str| write(&machine.clone.join(path), text);
    let test = |name: &str, input: usize| {
        let test = project.test.replace("NAME", name).replace("INPUT", &input.to_string());
        format!("\n{}", test.replace("WANTED", &input.div_ceil(2).to_string()))
    };
    let old_tests = (0..count)
        .fold(project.tests.1.to_owned(), |all, n| all + &test(&format!("even{n}"), 2 * n));
    put(".gitignore", "target\nCargo.lock\n.pytest_cache\n");
    for (path, text) in [project.manifest, project.source, (project.tests.0, &old_tests)] {
        put(path, text);
    }
    machine.commit_all();
    // The user has run the tests before, so both sides find the same caches.
    Ran::of(machine.command("sh").args(["-c", project.all])).exits(0);

    let (copy, mut times) = (machine.root.join("copy"), [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS {
        // Each round's files differ, so that no build cache holds them already.
        put(
            project.source.0,
            &project.source.1.replace("n + 0", &format!("n + {} - {round}", round + 1)),
        );
        put(project.tests.0, &(old_tests.clone() + &test("odd", 70_001 + 2 * round)));
        let mut script = machine.command("sh");
        let plant = format!("s/{}/7/", 35_001 + round);
        script.args([
            SCRIPT,
            copy.to_str().unwrap(),
            project.source.0,
            project.tests.0,
            project.all,
            project.one,
            &plant,
        ]);
        let verify = machine.provefab(&["verify", "--expect", "fix", "--max-mutants", "0"]);
        // `verify` goes first: it writes no cache, while the script would fill Go's for it.
        for (side, mut command) in [(1, verify), (0, script)] {
            let start = Instant::now();
            Ran::of(&mut command).exits(0);
            times[side].push(start.elapsed());
        }
    }
    let [script, ours] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    let (name, ratio) = (project.name, ours.div_duration_f64(script));
    println!("{name:<12} {count:>6} {script:>9.2?} {ours:>9.2?} {ratio:>6.2}");
}
