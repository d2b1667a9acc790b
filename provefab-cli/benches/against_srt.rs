//! `provefab sandbox run -- true` against SRT with the same policy, in turns, with time and memory.
//!
//! It needs `srt`, with the programs that SRT calls, on `PATH`. `.ci/run install` puts them in
//! `$PROVEFAB_TEST_TOOLS/bin`.

use std::{
    error::Error,
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

const RUNS: usize = 40;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let tree = folder.path().join("tree");
    for inner in [".git", "tests", "keys"] {
        fs::create_dir_all(tree.join(inner))?;
    }
    let policy = serde_json::json!({
        "network": { "allowedDomains": [], "deniedDomains": [] },
        "filesystem": { "allowWrite": ["."], "denyWrite": [".git", "tests"], "denyRead": ["keys"] },
    });
    fs::write(folder.path().join("srt.json"), policy.to_string())?;
    let program = env!("CARGO_BIN_EXE_provefab");
    let runners: [&[&str]; 2] = [
        &[program, "sandbox", "run", "--protect", "tests", "--deny-read", "keys", "--"],
        &["srt", "-s", "../srt.json", "--"],
    ];

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (runner, times) in runners.iter().zip(&mut times) {
            let began = Instant::now();
            let status = command(runner, &tree).arg("true").status()?;
            times.push(began.elapsed());
            assert!(status.success(), "{runner:?} ended with {status}");
        }
    }
    let [ours, theirs] = times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
    let [our_memory, their_memory] = [memory(runners[0], &tree)?, memory(runners[1], &tree)?];
    println!("provefab: {ours:.1?}, {our_memory:.1} MB\nSRT: {theirs:.1?}, {their_memory:.1} MB");
    println!(
        "{:.0}x as fast, in {:.0}% of the memory (medians of {RUNS} runs)",
        theirs.div_duration_f64(ours),
        100.0 * our_memory / their_memory
    );
    Ok(())
}

fn command(runner: &[&str], tree: &Path) -> Command {
    let mut command = Command::new(runner[0]);
    command.args(&runner[1..]).current_dir(tree);
    command
}

/// The megabytes that all of a runner's processes hold while a command waits, with shared pages
/// divided among those that share them.
fn memory(runner: &[&str], tree: &Path) -> Result<f64> {
    let mut waiting = command(runner, tree);
    waiting.args(["sh", "-c", "echo; read _"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut waiting = waiting.spawn()?;
    std::io::Read::read_exact(waiting.stdout.as_mut().ok_or("no output")?, &mut [0])?;
    let (mut pending, mut kilobytes) = (vec![waiting.id().to_string()], 0.0);
    while let Some(pid) = pending.pop() {
        let sizes = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
        let share = sizes.lines().find_map(|line| line.strip_prefix("Pss:")).ok_or("no Pss")?;
        kilobytes += share.trim_end_matches("kB").trim().parse::<f64>()?;
        for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
            let children = fs::read_to_string(thread?.path().join("children"))?;
            pending.extend(children.split_whitespace().map(String::from));
        }
    }
    waiting.wait()?;
    Ok(kilobytes / 1000.0)
}
