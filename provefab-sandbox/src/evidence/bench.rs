//! One disposable view, and the runs of the tests in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use provefab_core::{Fault, ports::sandbox::Command};

use super::{
    engine::Engine,
    language::{Code, Role},
    names,
    runner::{Broken, Launch, Results, TestId},
    sides::Overlay,
};
use crate::{disk, isolation::View};

/// Past this many tests, finding each by name takes a runner longer than running them all.
const MOST_NAMED: usize = 1_000;
/// How often tests that do not compile are dropped before the rest is given up.
const MOST_DROPS: usize = 12;

pub(super) struct Bench<'a> {
    engine: &'a Engine,
    name: &'static str,
    overlay: Overlay,
    view: Option<(Arc<dyn View>, PathBuf)>,
    is_built: bool,
    /// Whether its code is not as anyone wrote it.
    lenient: bool,
    /// Where its writes stay, if they do.
    pub(super) kept: Option<(PathBuf, PathBuf)>,
    pub(super) timeout: Duration,
}

/// One run of the tests.
#[derive(Clone, Default)]
pub(super) struct Run {
    pub(super) results: Results,
    /// The probes that fired.
    pub(super) reached: BTreeSet<u32>,
    /// Whether a `build` command failed.
    pub(super) unbuilt: bool,
    pub(super) duration: Duration,
}

impl<'a> Bench<'a> {
    /// Nothing is opened until the first run.
    pub(super) fn new(engine: &'a Engine, name: &'static str, overlay: Overlay) -> Self {
        let (lenient, timeout) = (!matches!(name, "baseline" | "after"), engine.timeout);
        Self { engine, name, overlay, view: None, is_built: false, lenient, kept: None, timeout }
    }

    /// Runs `only`, or all tests where that is empty.
    pub(super) async fn run(&mut self, only: &[&TestId], bail: bool) -> Result<Run, Fault> {
        let _turn = self.engine.turns.acquire().await;
        let (view, started) = (self.view().await?, Instant::now());
        let mut run = Run::default();
        for script in self.engine.plan.build.iter().filter(|_| !self.is_built) {
            let ended = self.launch(&*view, script, usize::MAX, &[], false).await?;
            if !ended.exit.passed() {
                let Results { output, timed_out, .. } = ended.results;
                let problems = vec![format!("the build `{script}` {}", ended.exit)];
                run.results = Results { problems, output, timed_out, ..Results::default() };
                return Ok(Run { unbuilt: !timed_out, duration: started.elapsed(), ..run });
            }
        }
        self.is_built = true;
        for (index, script) in self.engine.plan.tests.iter().enumerate() {
            let its: Vec<_> = only.iter().copied().filter(|test| test.command == index).collect();
            if its.is_empty() && !only.is_empty() || bail && run.results.has_failure() {
                continue;
            }
            let its = if its.len() > MOST_NAMED { Vec::new() } else { its };
            let manifest = || self.overlay.text(&self.engine.change, "package.json");
            let shortcut = (!its.is_empty()).then(|| self.engine.plan.shortcut(index, manifest()));
            let script = &shortcut.flatten().unwrap_or_else(|| script.clone());
            let mut ended = tokio::select! {
                ended = self.launch(&*view, script, index, &its, bail) => ended?,
                limit = self.engine.patience(), if self.lenient => {
                    run.results.time_out(script, limit);
                    break;
                }
            };
            if self.name != "after" {
                as_load_error(&mut ended.results, index);
            }
            run.results.absorb(ended.results);
            run.reached.extend(ended.reached);
        }
        Ok(Run { duration: started.elapsed(), ..run })
    }

    /// Runs all tests. Those that do not compile or load are dropped until the rest do, and the
    /// result keeps every such error.
    pub(super) async fn run_what_builds(&mut self) -> Result<Run, Fault> {
        let mut errors = Vec::new();
        for _ in 0..MOST_DROPS {
            let mut run = self.run(&[], false).await?;
            if !self.drop_blamed(&run.results.broken).await? {
                run.results.broken.splice(..0, errors);
                return Ok(run);
            }
            errors.append(&mut run.results.broken);
        }
        Ok(Run { results: Results { broken: errors, ..Results::default() }, ..Run::default() })
    }

    /// Ends the view. A later run opens a new one.
    pub(super) async fn close(&mut self) -> Result<(), Fault> {
        self.is_built = false;
        self.kept = None;
        let Some((view, folder)) = self.view.take() else { return Ok(()) };
        view.close().await?;
        disk::remove(&folder)
    }

    async fn view(&mut self) -> Result<Arc<dyn View>, Fault> {
        if let Some((view, _)) = &self.view {
            return Ok(view.clone());
        }
        let folder = self.engine.room.join(format!("view-{}", self.number()));
        let ground = self.engine.ground();
        let view =
            ground.open(&self.engine.change, &self.overlay, &folder, self.kept.clone()).await?;
        Ok(self.view.insert((view, folder)).0.clone())
    }

    fn number(&self) -> usize {
        self.engine.counter.fetch_add(1, Ordering::Relaxed)
    }

    async fn launch(
        &self,
        view: &dyn View,
        script: &str,
        command: usize,
        only: &[&TestId],
        bail: bool,
    ) -> Result<super::runner::Ended, Fault> {
        let (engine, number) = (self.engine, self.number());
        let logs = engine.logs.as_ref().filter(|_| self.name != "mutant");
        let log = logs.unwrap_or(&engine.room).join(format!("evidence-{number}-{}.log", self.name));
        let launch = Launch {
            script,
            command,
            only,
            bail,
            lenient: self.lenient,
            timeout: self.timeout,
            folder: engine.room.join(format!("run-{number}")),
            log: log.clone(),
        };
        let started = Instant::now();
        let ended = engine
            .adapters
            .run(view, launch, &|path| self.overlay.text(&engine.change, path))
            .await?;
        tracing::debug!(view = self.name, script, only = only.len(), took = ?started.elapsed(), "ran tests");
        if logs.is_none() {
            disk::remove(&log)?;
        }
        Ok(ended)
    }

    /// Takes out the tests, helpers and imports that `errors` point at. False if there are none.
    async fn drop_blamed(&mut self, errors: &[Broken]) -> Result<bool, Fault> {
        let change = &self.engine.change;
        let mut blamed = BTreeMap::<_, Vec<_>>::new();
        for error in errors {
            let places = names::blamed_places(error, change, &self.overlay);
            for (path, line, column) in places {
                blamed.entry(path).or_default().push((line, column));
            }
        }
        let mut dropped = false;
        for (path, places) in blamed {
            let code = self.overlay.text(change, &path).and_then(|text| Code::parse(&path, text));
            let role = match change.roles.of(&path) {
                role @ (Role::Test | Role::TestSupport | Role::RunnerSettings) => role,
                _ => Role::Source,
            };
            let Some(pruned) = code.and_then(|code| code.without_items_at(&places, role)) else {
                continue;
            };
            // Written in the open view, which keeps what it has built so far.
            let write = Command::new(["sh", "-c", r#"cat > "$0""#, &path], self.timeout);
            let write = Command { stdin: pruned.text.clone().into(), ..write };
            dropped |= self.view().await?.run(write).await?.exit.passed();
            self.overlay.write(change, &path, pruned.text);
            self.is_built = false;
        }
        Ok(dropped)
    }
}

/// Some runners give up altogether on one file that does not load, and report nothing.
fn as_load_error(results: &mut Results, command: usize) {
    let gave_up = !results.problems.is_empty() && !results.timed_out && results.tests.is_empty();
    if gave_up && !names::missing_in(&results.output).is_empty() {
        let scope = TestId {
            command,
            runner: "",
            file: String::new(),
            name: Vec::new(),
            target: String::new(),
        };
        results.broken.push(Broken::new(scope, &results.output));
        (results.problems, results.unexplained) = (Vec::new(), None);
    }
}
