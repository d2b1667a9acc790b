//! A task with instant agents against `task.sh`, and what the idle service costs:
//! `cargo bench -p provefab-cli --bench task`.
//!
//! Every round starts on a new base commit, so both sides run a baseline. Evidence is off, since
//! the script has nothing like it.
#![allow(clippy::unwrap_used)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use provefab_trackers::testing::FakeGitHub;
use support::{
    hosted::Hosted,
    process::{Ran, Running},
    write,
};

const ROUNDS: usize = 7;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/task.sh");
const EDIT: &str = "echo '// edited' >> src/lib.rs; echo new > added.txt";
const LIMITS: &str = "[limits]\nmax_stage_runs_per_day = 999\nmax_open_prs = 99\n";

fn main() {
    println!(
        "{:<28} {:<12} {:>9} {:>9} {:>6}",
        "repository", "command", "script", "provefab", "ratio"
    );
    for (files, gate) in
        [(20, "true"), (1_000, "true"), (10_000, "true"), (20, "cargo test --offline")]
    {
        let hosted = repository(files, gate);
        for served in [false, true] {
            let [script, ours] = medians(&hosted, gate, served);
            let (name, command) = (
                format!("{files} files, {}", gate.replace(" --offline", "")),
                if served { "run --once" } else { "fix" },
            );
            println!(
                "{name:<28} {command:<12} {script:>9.0?} {ours:>9.0?} {:>6.2}",
                ours.div_duration_f64(script)
            );
        }
        if files == 1_000 {
            idle(&hosted);
        }
    }
}

/// A clone and its forge, with a small crate among `files` files.
fn repository(files: usize, gate: &str) -> Hosted {
    let hosted = Hosted::new().cloned();
    let machine = &hosted.machine;
    for number in 0..files {
        write(
            &machine.clone.join(format!("data/{}/{number}", number / 50)),
            &format!("line {number}\n").repeat(100),
        );
    }
    for (path, text) in [
        (".gitignore", "/target\n"),
        (".provefab/evidence.toml", "enabled = false\n"),
        ("Cargo.toml", include_str!("../demo/repository/Cargo.toml.in")),
        ("Cargo.lock", include_str!("../demo/repository/Cargo.lock.in")),
        ("src/lib.rs", include_str!("../demo/repository/src/lib.rs")),
    ] {
        write(&machine.clone.join(path), text);
    }
    machine.git(&["config", "gc.auto", "0"]);
    machine.commit_all();
    machine.git(&["gc", "--quiet"]);
    machine.does("implement", EDIT);
    hosted.settings(gate, &format!("setup = []\n{LIMITS}"));
    hosted
}

/// The script's time and Provefab's. The first round, which fills the caches, is left out.
fn medians(hosted: &Hosted, gate: &str, served: bool) -> [Duration; 2] {
    let machine = &hosted.machine;
    let remote = hosted.github.remote().replace("://", &format!("://token:{}@", FakeGitHub::TOKEN));
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..=ROUNDS {
        let name = format!("round-{served}-{round}");
        write(&machine.clone.join("moved.txt"), &name);
        machine.commit_all();
        machine.git(&["push", "--quiet", &remote, "trunk"]);

        let mut script = machine.command("sh");
        script.args([SCRIPT, machine.root.to_str().unwrap(), &name, EDIT, gate]);
        let ours = if served {
            script.arg(&remote);
            hosted.open_issue(&["provefab"]);
            hosted.provefab(&["run", "--once", "--json"])
        } else {
            hosted.provefab(&["fix", &name, "--json"])
        };
        times[0].push(timed(script).0);
        let (took, ran) = timed(ours);
        assert!(ran.stdout.contains("\"pr_open\""), "{ran:?}");
        times[1].push(took);
    }
    times.map(|mut times| {
        times[1..].sort();
        times[1 + ROUNDS / 2]
    })
}

fn timed(mut command: Command) -> (Duration, Ran) {
    let start = Instant::now();
    let ran = Ran::of(&mut command).exits(0);
    (start.elapsed(), ran)
}

/// The service after one more task, while it watches all the pull requests so far.
fn idle(hosted: &Hosted) {
    let open = hosted.github.pulls().len() + 1;
    hosted.open_issue(&["provefab"]);
    let mut service = Running::start(&mut hosted.provefab(&["run"]));
    service.until("the pull request", |_| hosted.github.pulls().len() == open);
    thread::sleep(Duration::from_secs(5));
    let quota = hosted.github.quota_used();
    hosted.github.take_log();
    thread::sleep(Duration::from_secs(10));
    let status = fs::read_to_string(format!("/proc/{}/status", service.id())).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim();
    let (requests, quota) = (hosted.github.take_log().len(), hosted.github.quota_used() - quota);
    println!(
        "  idle with {open} open pull requests: {requests} requests used {quota} of the quota; {resident} resident"
    );
}
