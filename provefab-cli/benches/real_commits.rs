//! Runs `provefab verify`, with mutation off, on each commit of real repositories.
//!
//! ```text
//! cargo bench -p provefab-cli --bench real_commits -- CLONES RANGES [LABELS]
//! ```
//!
//! - `CLONES` is a folder of disposable clones with their dependencies installed. Each commit is
//!   checked out there, so a clone with uncommitted edits is refused. Reports go to
//!   `CLONES/reports`.
//! - `RANGES` has lines of `CLONE OLD..NEW [SET-UP]`. The set-up is a shell command that runs,
//!   outside any sandbox, after each checkout.
//! - `LABELS` has lines of `CLONE COMMIT LABEL...`. Totals are given for each label too, and for
//!   the commits that are `green` and `keeps-expectations`.
//!
//! Give absolute paths, since cargo starts a benchmark in its crate. `PROVEFAB` names another
//! binary to run than this build's.

use std::{
    collections::BTreeMap,
    env,
    error::Error,
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The last is for a run that printed no report.
const VERDICTS: [&str; 4] = ["pass", "inconclusive", "fail", "error"];

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let [clones, ranges, labels @ ..] = &args[..] else {
        println!("Nothing was measured. Pass CLONES RANGES [LABELS]: see {}", file!());
        return Ok(());
    };
    let read = |path| fs::read_to_string(path).map_err(|error| format!("{path}: {error}"));
    let labels = labels.first().map(read).transpose()?.unwrap_or_default();
    let reports = Path::new(clones).join("reports");
    fs::create_dir_all(&reports)?;

    let mut totals: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    for row in rows(&read(ranges)?) {
        let [name, range, setup @ ..] = &row[..] else {
            return Err(format!("{ranges}: {row:?} has no range").into());
        };
        let clone = Path::new(clones).join(name);
        if !run(&clone, "git", &["status", "--short", "--untracked-files=no"])?.is_empty() {
            return Err(format!("{} has uncommitted edits: stash them", clone.display()).into());
        }
        for commit in
            run(&clone, "git", &["rev-list", "--first-parent", "--reverse", range])?.lines()
        {
            run(&clone, "git", &["checkout", "--quiet", "--force", "--detach", commit])?;
            run(&clone, "sh", &["-c", &setup.join(" ")])?;
            // Set-up may rewrite a lock file, which is no part of the commit.
            run(&clone, "git", &["reset", "--quiet", "--hard"])?;

            let (short, start) = (&commit[..7], Instant::now());
            let (verdict, details) = verify(&clone, &reports.join(format!("{name}-{short}.json")))?;
            let seconds = start.elapsed().as_secs_f32();
            let mut groups = labels_of(&labels, name, commit);
            println!("{name:20} {short} {verdict:12} {seconds:5.1}s {details} {groups:?}");

            if groups.contains(&"green") && groups.contains(&"keeps-expectations") {
                groups.push("green and keeps-expectations");
            }
            for group in groups.into_iter().chain(["all"]) {
                *totals.entry(group).or_default().entry(verdict).or_default() += 1;
            }
        }
    }

    println!();
    for (group, counts) in totals {
        let count = |verdict| counts.get(verdict).copied().unwrap_or(0);
        let all: usize = counts.values().sum();
        let each = VERDICTS.map(|verdict| format!("{:3} {verdict}", count(verdict))).join(", ");
        let share = 100.0 * count("pass") as f64 / all as f64;
        println!("{group:30} {all:3} commits: {each} ({share:.1}% pass)");
    }
    Ok(())
}

/// The verdict on the clone's `HEAD` and a line about it. The whole report goes to `save_as`.
fn verify(clone: &Path, save_as: &Path) -> Result<(&'static str, String)> {
    let binary = env::var_os("PROVEFAB").unwrap_or(env!("CARGO_BIN_EXE_provefab").into());
    let args = ["verify", "--base", "HEAD^", "--max-mutants", "0", "--json"];
    let output = Command::new(binary).args(args).current_dir(clone).output()?;
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let Some(verdict) = VERDICTS.into_iter().find(|verdict| report["verdict"] == *verdict) else {
        let error = String::from_utf8_lossy(&output.stderr);
        return Ok(("error", format!("{:?}", error.lines().last().unwrap_or_default())));
    };
    fs::write(save_as, format!("{report:#}\n"))?;

    let findings = report["findings"].as_array().into_iter().flatten();
    let kinds = findings.map(|finding| &finding["kind"]);
    let mut words: Vec<&str> = [&report["before_after"]["status"]]
        .into_iter()
        .chain(kinds)
        .filter_map(Value::as_str)
        .collect();
    words.dedup();
    Ok((verdict, words.join(" ")))
}

fn labels_of<'a>(labels: &'a str, name: &str, commit: &str) -> Vec<&'a str> {
    let row =
        rows(labels).find(|row| row.len() > 1 && row[0] == name && commit.starts_with(row[1]));
    row.map(|row| row[2..].to_vec()).unwrap_or_default()
}

/// The words of each line that has any before a `#`.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let words = text.lines().map(|line| line.split_whitespace().take_while(|word| *word != "#"));
    words.map(Vec::from_iter).filter(|row| !row.is_empty())
}

/// What `program` prints in `folder`. Its failure ends the benchmark.
fn run(folder: &Path, program: &str, args: &[&str]) -> Result<String> {
    let failed = |why: &str| format!("{program} {args:?} in {}: {why}", folder.display());
    let output = Command::new(program).args(args).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|error| failed(&error.to_string()))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
