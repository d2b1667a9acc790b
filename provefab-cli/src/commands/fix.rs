//! `provefab fix`: one task in the foreground, in the clone that the user stands in.

use std::{env, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use provefab_core::{
    Provefab, Summary,
    ports::{
        forge::Forge,
        tracker::{Issue, Tracker},
    },
    settings::Gate,
    task::{Cause, State},
};
use provefab_sandbox::{History, LocalClone, Source};
use provefab_trackers::{LocalForge, LocalTracker, github::IssueUrl};
use sha2::{Digest, Sha256};

use super::foreground::{self, Foreground};
use crate::{
    args::Fix,
    assembly::{self, Assembly},
    failure::{Failure, Result, cannot},
    home::Home,
    issue_text, origin,
    settings::{Repo, Settings},
    terminal,
};

/// How the names of the projects of `fix` begin. No service polls those.
pub(super) const PROJECT_PREFIX: &str = "fix-";

pub(super) async fn run(home: Home, args: Fix) -> Result<()> {
    let text = match &args.file {
        Some(path) => issue_text::read(path)?,
        None => issue_text::typed(args.issue.as_deref().unwrap_or_default())?,
    };
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Err(Failure::Usage("the issue's text is empty; say what is wrong".into()));
    }
    let mut assembly = Assembly::new(&home, Settings::load(&home.settings())?.unwrap_or_default())?;
    let address = issue_text::is_address(&text).then(|| assembly.locate(&text)).transpose()?;
    let here = env::current_dir().map_err(cannot("find", "the current folder".as_ref()))?;
    let clone = LocalClone::find(&assembly::git(), &here).await?;
    let root = clone.root();
    let repo = repo(&assembly.settings, &clone, address.as_ref(), args.pr).await?;

    let store = assembly::open_store(&home)?;
    let builder = assembly.builder(store.clone())?;
    let name = project_name(root, &text, &args);
    let Some(_lock) = home.try_lock(&name)? else {
        let advice = "watch it with `provefab status --watch`";
        return Err(Failure::Failed(format!("the same fix is running already; {advice}")));
    };
    let (forge, remote): (Arc<dyn Forge>, _) = match args.pr {
        true => assembly.forge(&repo).map(|(github, remote)| (github as _, Some(remote)))?,
        false => (Arc::new(LocalForge::new()), None),
    };
    let history = assembly.history(&repo, Source::Head { path: root.into(), remote });
    let gates = gates(&args, &repo, &history).await?;

    let attempt =
        attempt(&Provefab::builder(store).build().map_err(Failure::failed)?, &name).await?;
    let tracker_name = format!("{name}/{attempt}");
    let tracker = match address {
        Some(address) => {
            LocalTracker::with_copy(tracker_name, fetch(&mut assembly, &address, &repo).await?)
        }
        None => LocalTracker::new(tracker_name, attempt.into(), &text),
    };
    let issue = tracker.only_issue().id.clone();
    let mut project = assembly.project(&repo, gates, history, Arc::new(tracker), forge);
    project.name = name;
    let work = Foreground { project, issue, pushes: args.pr, push_workflows: args.push_workflows };
    assembly.unrated().into_iter().for_each(terminal::note);
    let task = work.drive(builder.redactor(assembly.redactor()), &assembly.settings).await?;
    foreground::show(&task, args.json)?;
    outcome(&task, args.pr)
}

/// The settings for the clone. One with no known remote is taken to be of the issue's repository.
async fn repo(
    settings: &Settings,
    clone: &LocalClone,
    issue: Option<&IssueUrl>,
    needs_forge: bool,
) -> Result<Repo> {
    let of_issue = issue.map(|IssueUrl { site, slug, .. }| {
        let written = settings.repo(site, slug).cloned();
        written.unwrap_or_else(|| origin::default_repo(site.clone(), slug.clone()))
    });
    match origin::repo_of(settings, clone.root(), clone.origin().await?.as_deref()).or(of_issue) {
        Some(repo) => Ok(repo),
        None if needs_forge => Err(Failure::Usage(
            "--pr needs the remote `origin` to be on github.com, or on a forge that the settings \
             name under [repos.forge]; leave it out to get a local branch"
                .into(),
        )),
        None => Ok(Repo::new(origin::local_slug(clone.root()))),
    }
}

/// The same command in the same clone has the same name, by which its task is found again.
fn project_name(root: &Path, text: &str, args: &Fix) -> String {
    let command = serde_json::json!([text, args.gates, args.pr]).to_string();
    let digest = Sha256::new().chain_update(command).chain_update(root.as_os_str().as_bytes());
    format!("{PROJECT_PREFIX}{}", hex::encode(&digest.finalize()[..8]))
}

/// Which of the project's tasks to drive, counted from 1: the last one if it can go on.
async fn attempt(provefab: &Provefab, project: &str) -> Result<u64> {
    let mut earlier = provefab.summaries().await?;
    earlier.retain(|task| task.project == project);
    let count = earlier.len() as u64;
    let Some(last) = earlier.iter().max_by_key(|task| task.id) else { return Ok(1) };
    let unsent = last.state == State::PrOpen && provefab.task(last.id).await?.wake_at().is_some();
    if !unsent && !foreground::can_resume(last) {
        return Ok(count + 1);
    }
    terminal::note(format_args!(
        "Resuming task {0}; `provefab cancel {0}` ends it for good.",
        last.id
    ));
    Ok(count)
}

async fn gates(args: &Fix, repo: &Repo, history: &History) -> Result<Vec<Gate>> {
    if let Some(named) = [&args.gates, &repo.gates].into_iter().find(|gates| !gates.is_empty()) {
        return Ok(named.iter().map(Gate::required).collect());
    }
    let detected = history.detect(&history.base().await?.commit).await?.gates;
    if detected.is_empty() {
        return Err(Failure::Unrecognised(
            "HEAD holds no Rust, JavaScript, Python or Go project with checks at its root; name \
             the command that a change must pass, as in --gate 'make test'"
                .into(),
        ));
    }
    Ok(detected)
}

/// The issue as it stands, referred to as a pull request in `repo` must.
async fn fetch(assembly: &mut Assembly, address: &IssueUrl, repo: &Repo) -> Result<Issue> {
    let IssueUrl { site, slug, number } = address;
    let tracker = assembly.github(site)?.0.repository(slug.clone());
    let issue = tracker.issue(&(*number).into(), "provefab").await.map_err(Failure::forge)?;
    let mut issue =
        issue.ok_or_else(|| Failure::Failed(format!("{slug} has no issue {number}")))?;
    if repo.forge.site.host() != site.host() || !repo.is_called(slug) {
        issue.reference.clone_from(&issue.url);
    }
    Ok(issue)
}

fn outcome(task: &Summary, pushes: bool) -> Result<()> {
    let Some(shortfall) = foreground::shortfall(task) else { return Ok(()) };
    let next = match task.cause {
        Some(Cause::Question) => "Add the answer to the issue, and run `provefab fix` again. ",
        Some(Cause::WorkflowHold) => "To push it, run the same command with --push-workflows. ",
        Some(Cause::Rival) => "Close it, or leave out --pr to get a local branch. ",
        Some(Cause::RedBase) => {
            "Commit a fix for that and run this again, or name another --gate. "
        }
        _ if foreground::can_resume(task) => "Run the same command again to go on from here. ",
        _ => "",
    };
    let message = format!("{shortfall}\n\n{next}`provefab log {}` shows the record.", task.id);
    let publishing = pushes && task.commit.is_some();
    let refused = task.state == State::Waiting || task.cause == Some(Cause::Stuck);
    Err(if publishing && refused { Failure::Forge(message) } else { Failure::Failed(message) })
}
