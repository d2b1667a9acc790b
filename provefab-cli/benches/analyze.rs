//! Times `provefab analyze` against `git status`, on a five-file change among 10,000 files.
//!
//! Run it with `cargo bench -p provefab-cli --bench analyze`.

use std::{
    error::Error,
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

const PACKAGES: usize = 100;
const MODULES: usize = 50;
const RUNS: usize = 21;

fn module(package: usize, number: usize, limit: usize) -> String {
    let imports = (1..4)
        .map(|step| format!("from p{} import m{}\n", package / step, (number + step) % MODULES));
    let function = |at| {
        format!(
            "\n\ndef f{number}_{at}(size):\n    if size > {limit}:\n        return size - {at}\n    return size\n"
        )
    };
    imports
        .chain([function(0)])
        .chain((1..15).map(|at| function(at).replace(&format!("> {limit}"), "> 9")))
        .collect()
}

fn timed(root: &Path, program: &str, args: &[&str]) -> Result<(Duration, Vec<u8>), Box<dyn Error>> {
    let mut command = Command::new(program);
    command.args(args).current_dir(root.join("clone")).env("PROVEFAB_HOME", root.join("home"));
    let start = Instant::now();
    let output = command.output()?;
    assert!(output.status.success(), "{output:?}");
    Ok((start.elapsed(), output.stdout))
}

fn main() -> Result<(), Box<dyn Error>> {
    let root = tempfile::tempdir()?;
    let (root, clone) = (root.path(), root.path().join("clone"));
    for package in 0..PACKAGES {
        let (source, tests) =
            (clone.join(format!("src/p{package}")), clone.join(format!("tests/p{package}")));
        fs::create_dir_all(&source).and(fs::create_dir_all(&tests))?;
        for number in 0..MODULES {
            fs::write(source.join(format!("m{number}.py")), module(package, number, 9))?;
            let test =
                |at| format!("\n\ndef test_{at}():\n    assert m{number}.f{number}_{at}(1) == 1\n");
            let text = format!(
                "from p{package} import m{number}\n{}",
                (0..15).map(test).collect::<String>()
            );
            fs::write(tests.join(format!("test_m{number}.py")), text)?;
        }
    }
    let commit =
        "-c user.name=maintainer -c user.email=maintainer@localhost -c gc.auto=0 commit -qm Start";
    // A file as new as the index would be read again by every `git status`.
    std::thread::sleep(Duration::from_secs(1));
    for args in ["init -q", "add .", commit, "gc -q"] {
        timed(root, "git", &args.split(' ').collect::<Vec<_>>())?;
    }
    for package in 0..5 {
        fs::write(clone.join(format!("src/p{package}/m7.py")), module(package, 7, 8))?;
    }
    let analyze = || timed(root, env!("CARGO_BIN_EXE_provefab"), &["analyze", "--json"]);
    let (cold, output) = analyze()?;
    let analysis: serde_json::Value = serde_json::from_slice(&output)?;
    let [functions, tests] =
        ["functions", "tests"].map(|list| analysis[list].as_array().map_or(0, Vec::len));
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        times[0].push(timed(root, "git", &["status"])?.0);
        times[1].push(analyze()?.0);
    }
    let [status, warm] = times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
    println!("{functions} changed functions, reached by {tests} test files; first run {cold:.1?}");
    println!("git status {status:.1?}, analyze {warm:.1?}: {:.1}x", warm.div_duration_f64(status));
    Ok(())
}
