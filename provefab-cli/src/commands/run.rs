//! `provefab run`: the service, or one round of it.

use std::{cell::Cell, fs, sync::Arc, time::Duration};

use provefab_core::{
    Builder, Error, Progress, Provefab, ids::TaskId, ports::store::Store, record::Detail,
    task::State,
};
use provefab_trackers::SqliteStore;
use tokio::sync::mpsc;

use super::dry_run;
use crate::{
    args::Run,
    assembly::{self, Assembly},
    failure::{Failure, Result, exit},
    home::Home,
    notify::Notifier,
    progress, run_log,
    settings::Settings,
    signals, terminal,
};

const LOOK_AT_SETTINGS: Duration = Duration::from_millis(500);

/// A task's new state, with the reason.
type Change = (TaskId, State, String);

struct Service {
    home: Home,
    store: Arc<dyn Store>,
    notifier: Notifier,
    /// Why issues are not rated, as it was last said.
    unrated: Cell<Option<&'static str>>,
}

pub(super) async fn run(home: Home, args: Run) -> Result<u8> {
    let seen = files(&home);
    let settings = Settings::require(&home.settings())?;
    if args.dry_run {
        let service = Service::new(home, Arc::new(SqliteStore::in_memory()?));
        let (builder, assembly, projects) = service.assemble(settings)?;
        let builder = builder.price_feed(Arc::new(assembly.price_lists().read_only()));
        return dry_run::run(&builder.build().map_err(Failure::failed)?, &projects, args.json)
            .await;
    }
    let store = assembly::open_store(&home)?;
    let Some(_lock) = home.try_lock("run")? else {
        return Err(Failure::Failed(format!(
            "another `provefab run` is using {}; stop it first, or give it an issue with \
             `provefab add`",
            home.path().display()
        )));
    };
    run_log::start(&home)?;
    let stop = signals::stop_request()?;
    let service = Service::new(home, store);
    let (changed, mut changes) = mpsc::unbounded_channel::<Change>();
    let (notifier, json) = (service.notifier.clone(), args.json);
    let builder = service.builder(settings)?.on_progress(move |news| {
        progress::log(news);
        notifier.observe(news);
        if json
            && let Progress::Recorded(id, entry) = news
            && let Detail::Transition { state, reason } = &entry.detail
        {
            let _ = changed.send((id, *state, reason.clone()));
        }
    });
    let provefab = builder.build().map_err(Failure::failed)?;

    let mut work = std::pin::pin!(async {
        if args.once {
            return provefab.run_once(args.workers, &stop).await.errors;
        }
        tokio::select! {
            () = provefab.serve(args.workers, &stop) => {}
            () = service.follow_settings(&provefab, seen) => {}
        }
        Vec::new()
    });
    let errors = loop {
        tokio::select! {
            errors = &mut work => break errors,
            Some(change) = changes.recv() => print(&provefab, change).await,
        }
    };
    while let Ok(change) = changes.try_recv() {
        print(&provefab, change).await;
    }
    service.notifier.finish().await;

    if stop.is_cancelled() {
        progress::inform("stopped; the next `provefab run` goes on with every task");
    }
    // Each error was shown when it happened.
    Ok(match errors.iter().map(|(_, error)| matches!(error, Error::Remote(_))).min() {
        Some(true) => exit::FORGE,
        None if !(args.once && stop.is_cancelled()) => exit::SUCCESS,
        _ => exit::FAILED,
    })
}

impl Service {
    fn new(home: Home, store: Arc<dyn Store>) -> Self {
        Self { home, store, notifier: Notifier::default(), unrated: Cell::default() }
    }

    fn builder(&self, settings: Settings) -> Result<Builder> {
        let (builder, assembly, _) = self.assemble(settings)?;
        self.notifier.configure(&assembly.settings);
        Ok(builder)
    }

    /// A builder with every repository of `settings`, what it was made from, and its projects' names.
    fn assemble(&self, settings: Settings) -> Result<(Builder, Assembly, Vec<String>)> {
        let repos = settings.repos.clone();
        if repos.is_empty() {
            return Err(Failure::Usage(format!(
                "{} names no repository; add a [[repos]] entry with its `slug` and `gates`",
                self.home.settings().display()
            )));
        }
        let mut assembly = Assembly::new(&self.home, settings)?;
        let mut builder = assembly.builder(self.store.clone())?;
        let projects: Result<Vec<_>> = repos.iter().map(|it| assembly.served_project(it)).collect();
        let mut names = Vec::new();
        for (project, repo) in projects?.into_iter().zip(&repos) {
            let (name, label) = (&project.name, &project.settings.label);
            progress::inform(format_args!("{name}: looking for issues labelled `{label}`"));
            if repo.merge.auto {
                progress::warn(format_args!(
                    "{name}: this program never merges, whatever [repos.merge] says"
                ));
            }
            names.push(name.clone());
            builder = builder.project(project);
        }
        let unrated = assembly.unrated();
        if self.unrated.replace(unrated) != unrated {
            unrated.into_iter().for_each(progress::inform);
        }
        Ok((builder.redactor(assembly.redactor()), assembly, names))
    }

    /// Puts each valid edit of the settings or the credentials into effect. It never returns.
    async fn follow_settings(&self, provefab: &Provefab, mut in_effect: Files) {
        let mut last = in_effect.clone();
        loop {
            tokio::time::sleep(LOOK_AT_SETTINGS).await;
            let before = std::mem::replace(&mut last, files(&self.home));
            // A file that is still changing may be half written, and valid all the same.
            if last != before || last == in_effect {
                continue;
            }
            in_effect = before;
            let rebuilt = Settings::require(&self.home.settings())
                .and_then(|settings| self.builder(settings)?.build().map_err(Failure::failed));
            match rebuilt {
                Ok(rebuilt) => {
                    provefab.reconfigure(&rebuilt);
                    progress::inform("the new settings are in effect");
                }
                Err(why) => progress::warn(format_args!("the old settings stay in effect: {why}")),
            }
        }
    }
}

/// What the settings and the credentials hold.
type Files = [Option<Vec<u8>>; 2];

fn files(home: &Home) -> Files {
    [home.settings(), home.credentials()].map(|path| fs::read(path).ok())
}

/// The service goes on when its output cannot be written.
async fn print(provefab: &Provefab, (id, state, reason): Change) {
    if let Ok(mut task) = provefab.summary(id).await {
        (task.state, task.reason) = (state, reason);
        let _ = terminal::print_json(&task);
    }
}
