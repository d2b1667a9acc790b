//! `provefab demo`: a sample issue through the whole pipeline, in a folder of its own.

use std::{env, fs, path::Path, sync::Arc};

use provefab_core::settings::{Gate, Model, Tier};
use provefab_sandbox::Source;
use provefab_trackers::{LocalForge, LocalTracker};
use provefab_workers::Agent;

use super::foreground::{self, Foreground};
use crate::{
    args::Demo,
    assembly::{self, Assembly},
    failure::{Failure, Result, cannot},
    home::Home,
    origin,
    settings::{self, Repo, Settings},
    terminal::{self, STRONG, Text},
};

const ISSUE: &str = include_str!("../../demo/issue.md");
const GATE: &str = "cargo test --offline";
// A manifest under its own name would make cargo leave the folder out of this crate's package.
const REPOSITORY: [(&str, &str); 5] = [
    (".gitignore", "/target\n"),
    ("Cargo.lock", include_str!("../../demo/repository/Cargo.lock.in")),
    ("Cargo.toml", include_str!("../../demo/repository/Cargo.toml.in")),
    ("src/lib.rs", include_str!("../../demo/repository/src/lib.rs")),
    ("src/main.rs", include_str!("../../demo/repository/src/main.rs")),
];
const REPLAY: [(&str, &str); 7] = [
    ("agent.sh", include_str!("../../demo/replay/agent.sh")),
    ("first.json", include_str!("../../demo/replay/first.json")),
    ("first.rs", include_str!("../../demo/replay/first.rs")),
    ("second.json", include_str!("../../demo/replay/second.json")),
    ("second.rs", include_str!("../../demo/replay/second.rs")),
    ("plan.json", include_str!("../../demo/replay/plan.json")),
    ("review.json", include_str!("../../demo/replay/review.json")),
];

pub(super) async fn run(args: Demo) -> Result<()> {
    let worker = args.worker.as_deref().filter(|name| *name != "command");
    let real = worker.map(real_models).transpose()?;
    let folder = tempfile::Builder::new().prefix("provefab-demo-").tempdir();
    let folder = folder.and_then(|folder| folder.keep().canonicalize());
    let folder = folder.map_err(cannot("create a folder in", &env::temp_dir()))?;
    let (clone, home) = (folder.join("pages"), Home::at(&folder.join("home"))?);
    write_files(&clone, &REPOSITORY)?;
    commit_all(&clone)
        .map_err(|why| Failure::Failed(format!("cannot create the sample: {why}")))?;
    let (logins, settings) = match real {
        Some(real) => real,
        None => {
            let models = replayed_models(&folder.join("replay"))?;
            (home.clone(), Settings { models, ..Settings::default() })
        }
    };
    terminal::note(Text::default().styled(STRONG, "The issue: ").plain(ISSUE));
    terminal::note(match worker {
        Some(name) => format!("The agent is your own {name}, and this uses its quota.\n"),
        None => "No model is called: the agents' answers are replayed through the `command` \
                 worker.\nThe sandbox, the gates, the evidence, git and the store are real.\n"
            .into(),
    });

    let store = assembly::open_store(&home)?;
    let assembly = Assembly::with_logins_of(&logins, &home, settings)?;
    let repo = Repo { setup: Some(Vec::new()), ..Repo::new(origin::local_slug(&clone)) };
    let history = assembly.history(&repo, Source::Head { path: clone.clone(), remote: None });
    let tracker = Arc::new(LocalTracker::new("demo", 1.into(), ISSUE));
    let (gates, forge) = (vec![Gate::required(GATE)], Arc::new(LocalForge::new()));
    let project = assembly.project(&repo, gates, history, tracker, forge);
    let work = Foreground { project, issue: 1.into(), pushes: false, push_workflows: false };
    let task = work.drive(assembly.builder(store)?, &assembly.settings).await?;

    foreground::show(&task, args.json)?;
    let program = env::args_os().next().unwrap_or_else(|| "provefab".into());
    let log = format!("PROVEFAB_HOME={} {} log 1", quoted(home.path()), quoted(program.as_ref()));
    if let Some(shortfall) = foreground::shortfall(&task) {
        return Err(Failure::Failed(format!("{shortfall}\n\n`{log}` shows the record.")));
    }
    let hints = format!(
        "\nSee the change, and everything that was recorded:\n  git -C {} show {}\n  {log}\n\n\
         Then try `provefab fix \"what is wrong\"` in a repository of your own.",
        quoted(&clone),
        task.branch.unwrap_or_default(),
    );
    if args.json {
        terminal::note(hints);
        return Ok(());
    }
    terminal::print(hints)
}

/// The user's home, for its logins, and settings with their models of the agent called `name`.
fn real_models(name: &str) -> Result<(Home, Settings)> {
    let called = |agent: &Agent| [agent.worker(), agent.program_name()].contains(&name);
    let agent = Agent::ALL.into_iter().find(called).ok_or_else(|| {
        Failure::Unrecognised(settings::unknown("worker", name, &assembly::worker_names()))
    })?;
    let home = Home::from_environment()?;
    let assembly = Assembly::new(&home, Settings::load(&home.settings())?.unwrap_or_default())?;
    for mut models in [assembly.settings.models.clone(), assembly.signed_in_models()] {
        models.retain(|model| model.worker == agent.worker());
        if !models.is_empty() {
            let routing = assembly.settings.routing;
            return Ok((home, Settings { models, routing, ..Settings::default() }));
        }
    }
    Err(Failure::Unrecognised(format!(
        "no model of {name} is signed in; run `provefab login {}`, or add one to [[models]] in {}",
        agent.program_name(),
        home.settings().display()
    )))
}

/// Two models, of two families, that give the answers which this writes to `folder`.
fn replayed_models(folder: &Path) -> Result<Vec<Model>> {
    write_files(folder, &REPLAY)?;
    let [script, answers] =
        [&folder.join("agent.sh"), folder].map(|path| path.display().to_string());
    let model = |id| Model {
        command: vec!["sh".into(), script.clone(), answers.clone()],
        ..Model::new(id, "command", Tier::Standard)
    };
    Ok(vec![model("replayed-author"), model("replayed-reviewer")])
}

fn write_files(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        let parent = fs::create_dir_all(path.with_file_name(""));
        parent.and_then(|()| fs::write(&path, text)).map_err(cannot("write", &path))
    })
}

/// Through git2, so that the user's hooks, templates and signing keys stay out of it.
fn commit_all(folder: &Path) -> Result<(), git2::Error> {
    let mut options = git2::RepositoryInitOptions::new();
    options.initial_head("main")?.external_template(false);
    let repository = git2::Repository::init_opts(folder, &options)?;
    let mut index = repository.index()?;
    REPOSITORY.iter().try_for_each(|(name, _)| index.add_path(name.as_ref()))?;
    index.write()?;
    let tree = repository.find_tree(index.write_tree()?)?;
    let author = git2::Signature::now("maintainer", "maintainer@example.invalid")?;
    repository.commit(Some("HEAD"), &author, &author, "Count pages\n", &tree, &[]).map(drop)
}

fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}
