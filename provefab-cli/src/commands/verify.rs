//! `provefab verify`: evidence for the change in a checkout.

use std::{env, fs, path::Path};

use provefab_core::evidence::{Report, Verdict};
use provefab_sandbox::{
    evidence::{Verification, Verifier, export, read_policy},
    isolation::{self, Host},
};

use super::analyze::locate;
use crate::{
    args::Verify,
    assembly, evidence_text,
    failure::{Failure, Result, cannot, exit},
    home::Home,
    progress::Story,
    signals, terminal,
};

pub(super) async fn run(home: Home, args: Verify) -> Result<u8> {
    // A mistake in a file's name must show before the runs, which may take minutes.
    let formats = args.report.iter().map(|path| format_of(path)).collect::<Result<Vec<_>>>()?;
    args.report.iter().chain(&args.mutation_report).try_for_each(|path| check_place(path))?;
    let stop = signals::stop_request()?;
    let (clone, repo, limits) = locate(&home, &args.change).await?;
    let (sandbox, evidence, gates, variables) =
        repo.map(|repo| (repo.sandbox, repo.evidence, repo.gates, repo.env)).unwrap_or_default();
    let policy = match &args.policy {
        Some(path) => {
            Some(read_policy(&fs::read_to_string(path).map_err(cannot("read", path))?, path)?)
        }
        None => evidence,
    };
    let (progress, mut steps) = tokio::sync::mpsc::unbounded_channel();
    let request = Verification {
        base: args.change.base,
        expect: args.expect,
        policy,
        test_command: args.test_command,
        max_mutants: args.max_mutants,
        gates,
        env: variables,
        gate_timeout: limits.gate_timeout.0,
        jobs: args.jobs,
        progress: Some(progress),
        ..Verification::new(clone.root())
    };
    home.create()?;
    let runtime = isolation::runtime(Host::new(env::vars_os()).hiding(home.path()), &sandbox);
    let verifier = Verifier::new(assembly::git(), runtime, home.path().join("evidence"));
    let story = Story::begin();
    let tell = async {
        while let Some(step) = steps.recv().await {
            story.step(&step);
        }
        std::future::pending().await
    };
    let report = tokio::select! {
        report = verifier.verify(request) => Some(report),
        () = tell => None,
        () = stop.cancelled() => None,
    };
    story.end();
    let stopped = || Failure::Failed("stopped before a verdict; the checkout is as it was".into());
    let report = report.ok_or_else(stopped)??;

    let shown = match args.change.json {
        true => terminal::print_json(&report),
        false => evidence_text::report(&report).into_iter().try_for_each(terminal::print),
    };
    for (path, format) in args.report.iter().zip(formats) {
        fs::write(path, format(&report)).map_err(cannot("write", path))?;
    }
    if let Some(path) = &args.mutation_report {
        let source = |file: &str| {
            String::from_utf8_lossy(&fs::read(clone.root().join(file)).unwrap_or_default()).into()
        };
        fs::write(path, export::mutation_report(&report, &source).to_string())
            .map_err(cannot("write", path))?;
    }
    // The exit code is the verdict, even when nobody reads on.
    shown.or_else(Failure::unless_closed_pipe)?;
    Ok(match report.verdict {
        Verdict::Pass => exit::SUCCESS,
        Verdict::Fail => exit::FAILED,
        Verdict::Inconclusive => exit::INCONCLUSIVE,
    })
}

fn format_of(path: &Path) -> Result<fn(&Report) -> String> {
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "md" => Ok(export::markdown),
        "html" => Ok(export::html),
        "json" => Ok(|report| format!("{:#}\n", serde_json::json!(report))),
        _ => Err(Failure::Usage(format!(
            "cannot tell a format from the name {}; end it in .md, .html or .json",
            path.display()
        ))),
    }
}

fn check_place(path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    if path.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
        let path = path.display();
        return Err(Failure::Usage(format!(
            "cannot write {path}; name a file in a folder that exists"
        )));
    }
    Ok(())
}
