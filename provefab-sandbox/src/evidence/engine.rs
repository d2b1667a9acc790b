//! The order of the runs, from a change to its report.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{LazyLock, OnceLock, atomic::AtomicUsize},
    time::{Duration, Instant, SystemTime},
};

use futures_util::future::try_join_all;
use provefab_core::{
    Fault,
    evidence::{Bindings, EvidenceSettings, Expect, Measured, ProofStatus, Report},
};
use regex::Regex;
use tokio::sync::{Semaphore, SetOnce, mpsc};

use super::{
    bench::{Bench, Run},
    build_output,
    change::Change,
    findings,
    ground::Ground,
    judge::Judge,
    language::Role,
    pattern,
    plan::Plan,
    runner::{Adapters, Results},
    sides::{self, Overlay, Side},
};
use crate::disk::digest;

static MISSING_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "Cannot find (module|package)|MODULE_NOT_FOUND|Failed to (resolve|load)|No module named\
         |no matching package|--offline|offline mode|GOPROXY=off",
    )
});

/// A change, and everything that measuring it takes.
pub(crate) struct Assignment {
    pub(crate) change: Change,
    pub(crate) ground: Ground,
    pub(crate) settings: EvidenceSettings,
    /// The repository's gates, among which is usually its test command.
    pub(crate) gates: Vec<String>,
    /// The longest that one command may take, unless the settings say.
    pub(crate) timeout: Duration,
    pub(crate) jobs: Option<usize>,
    /// An empty folder for working files.
    pub(crate) room: PathBuf,
    /// Where each command's output is kept, if it is.
    pub(crate) logs: Option<PathBuf>,
    pub(crate) progress: Option<mpsc::UnboundedSender<String>>,
    pub(crate) testable: bool,
    pub(crate) started: Instant,
}

/// What all views of one change share.
pub(super) struct Engine {
    pub(super) change: Change,
    pub(super) settings: EvidenceSettings,
    pub(super) plan: Plan,
    pub(super) adapters: Adapters,
    pub(super) timeout: Duration,
    pub(super) jobs: usize,
    /// One permit for each view that may run at once.
    pub(super) turns: Semaphore,
    pub(super) room: PathBuf,
    pub(super) logs: Option<PathBuf>,
    pub(super) counter: AtomicUsize,
    /// How long the change's own run took.
    pace: SetOnce<Duration>,
    cold: Ground,
    warm: OnceLock<Ground>,
    progress: Option<mpsc::UnboundedSender<String>>,
}

/// The four runs. Those that cannot differ share one bench.
pub(super) struct Runs<'a> {
    pub(super) overlays: [Overlay; 4],
    /// The side whose bench and run each side uses.
    pub(super) twins: [usize; 4],
    pub(super) benches: Vec<Bench<'a>>,
    pub(super) runs: [Run; 4],
}

impl Assignment {
    pub(crate) async fn measure(self, expect: Expect) -> Result<Report, Fault> {
        let Self { change, mut ground, settings, gates, room, started, .. } = self;
        let bindings = bindings(&change, &settings, &ground.runtime.identity().await?);
        let mut measured = Measured { testable: self.testable, ..Measured::new(bindings) };
        let jobs = self
            .jobs
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        if ground.unbuilt.is_some() {
            ground.built = Some(SystemTime::now() - Duration::from_secs(2));
        }
        let mut engine = Engine {
            plan: Plan::new(&settings, &gates, &change),
            adapters: Adapters::install(
                room.join("adapters"),
                python_roots(&change),
                settings.junit.clone(),
            )?,
            timeout: settings.command_timeout.map_or(self.timeout, |limit| limit.0),
            turns: Semaphore::new(jobs),
            logs: self.logs,
            counter: AtomicUsize::new(1),
            pace: SetOnce::new(),
            cold: ground,
            warm: OnceLock::new(),
            progress: self.progress,
            change,
            settings,
            jobs,
            room,
        };
        measured.timings.insert("prepare".into(), started.elapsed().as_secs_f64());
        if engine.change.edits.is_empty() {
            measured.before_after.status = ProofStatus::NotApplicable;
            measured
                .unfinished
                .push("Nothing differs from the base. Name an earlier commit with --base.".into());
        } else if engine.plan.tests.is_empty() {
            measured.unfinished.push(
                "No test command was found. Name one with --test-command, or in test_command."
                    .into(),
            );
        } else if let Some(build) = engine.measure(&mut measured).await? {
            engine.plan.build.push(build);
            engine.measure(&mut measured).await?;
        }
        measured.timings.insert("total".into(), started.elapsed().as_secs_f64());
        Ok(measured.conclude(expect, engine.settings.minimum_share()))
    }
}

impl Engine {
    pub(super) fn ground(&self) -> &Ground {
        self.warm.get().unwrap_or(&self.cold)
    }

    pub(super) fn tell(&self, step: impl Into<String>) {
        let _ = self.progress.as_ref().map(|progress| progress.send(step.into()));
    }

    /// Waits for as long as a run of altered code may take, and returns how long that is. Old code
    /// may hang on a new test, which is not worth the whole of a time limit that nobody chose.
    pub(super) async fn patience(&self) -> Duration {
        let started = tokio::time::Instant::now();
        let limit = match self.settings.command_timeout {
            Some(_) => std::future::pending().await,
            None => Duration::from_secs(self.pace.wait().await.as_secs() * 10 + 120),
        };
        tokio::time::sleep_until(started + limit).await;
        limit
    }

    /// Fills in `measured`, or returns a build command that the tests turn out to need.
    async fn measure(&self, measured: &mut Measured) -> Result<Option<String>, Fault> {
        let started = Instant::now();
        self.tell("running the tests");
        let runs = self.run_sides().await?;
        *measured.timings.entry("runs".into()).or_default() += started.elapsed().as_secs_f64();
        if let Some(build) = self.missing_build(&runs.runs[Side::After as usize]) {
            return Ok(Some(build));
        }
        measured.unfinished.extend(findings::unparsed(&self.change));
        Judge::new(self, runs).judge(measured).await.map(|()| None)
    }

    async fn run_sides(&self) -> Result<Runs<'_>, Fault> {
        let overlays = sides::overlays(&self.change, &self.plan.tests);
        let twins = [0, 1, 2, 3]
            .map(|side| overlays.iter().position(|it| *it == overlays[side]).unwrap_or(side));
        let benches = Side::ALL.iter().zip(&overlays);
        let mut benches: Vec<_> =
            benches.map(|(side, files)| Bench::new(self, side.name(), files.clone())).collect();
        let mut runs: [Option<Run>; 4] = Default::default();
        if self.cold.unbuilt.is_some()
            && self.warm.get().is_none()
            && self.plan.compiles(&self.change)
        {
            runs[0] = Some(self.warm_up(&mut benches[0]).await?);
        }
        let mut open: Vec<_> = benches.iter_mut().zip(&mut runs).enumerate().collect();
        open.retain(|(side, (_, run))| twins[*side] == *side && run.is_none());
        // The change's own run sets the pace, and the mixed ones may need several rounds.
        open.sort_by_key(|(side, _)| (*side != Side::After as usize, Reverse(*side)));
        try_join_all(open.into_iter().map(|(side, (bench, run))| async move {
            let run = run.insert(match Side::ALL[side] {
                Side::Baseline | Side::After => bench.run(&[], false).await?,
                Side::Replay | Side::Before => bench.run_what_builds().await?,
            });
            if side == twins[Side::After as usize] {
                let _ = self.pace.set(run.duration);
            }
            Ok::<_, Fault>(())
        }))
        .await?;
        let mut runs = twins.map(|twin| runs[twin].clone().unwrap_or_default());
        if self.lacks_old_dependency(&runs[Side::Baseline as usize].results) {
            // Such errors are the machine's, and must neither excuse a failure nor prove a fix.
            for side in [Side::Baseline, Side::Before] {
                let tests = std::mem::take(&mut runs[side as usize].results.tests);
                let why = "the old source needs a dependency that is not installed";
                runs[side as usize].results =
                    Results { tests, cut_short: Some(why.into()), ..Results::default() };
            }
        }
        Ok(Runs { overlays, twins, benches, runs })
    }

    /// Runs the baseline first and keeps what it built, so that dependencies are built once.
    async fn warm_up(&self, baseline: &mut Bench<'_>) -> Result<Run, Fault> {
        let (files, caches) = (self.room.join("built"), self.room.join("caches"));
        baseline.kept = Some((files.clone(), caches.clone()));
        let run = baseline.run(&[], false).await?;
        baseline.close().await?;
        let folders = build_output::keep_cargo_folders(&files)?;
        let mut warm = self.cold.clone().under(files.clone(), caches);
        warm.unbuilt = build_output::hides_from_cargo(&self.change).then(|| {
            [
                self.cold.unbuilt.clone().unwrap_or_default(),
                build_output::own_records(&self.change, &files, &folders),
            ]
            .concat()
        });
        let _ = self.warm.set(warm);
        Ok(run)
    }

    /// Whether the base cannot be built without something that the change no longer asks for.
    fn lacks_old_dependency(&self, baseline: &Results) -> bool {
        let mut manifests = self.change.files.iter().map(|file| file.role);
        manifests.any(|role| matches!(role, Role::Manifest | Role::Lock))
            && baseline.errors().any(|error| MISSING_MODULE.is_match(error))
    }

    /// The package's build script, where tests could not load a module and nothing has built one.
    fn missing_build(&self, after: &Run) -> Option<String> {
        after.results.errors().find(|error| MISSING_MODULE.is_match(error))?;
        let manifest: serde_json::Value =
            serde_json::from_str(&self.change.text("package.json")?).ok()?;
        (self.plan.build.is_empty() && manifest["scripts"]["build"].is_string())
            .then(|| "npm run build".into())
    }
}

fn bindings(change: &Change, settings: &EvidenceSettings, runtime: &str) -> Bindings {
    let locks = change.paths().filter(|path| change.roles.of(path) == Role::Lock);
    let locks: BTreeSet<_> = locks.map(|path| (path, change.text(path))).collect();
    Bindings {
        base: change.snapshot.base.clone(),
        tree: change.snapshot.tree.clone(),
        locks: digest(&locks),
        policy: digest(settings),
        runtime: digest(&runtime),
    }
}

/// The folders that hold the changed Python packages. Without them on its path, Python could import
/// a copy that was installed earlier.
fn python_roots(change: &Change) -> Vec<PathBuf> {
    let is_package =
        |folder: &&Path| change.text(&folder.join("__init__.py").to_string_lossy()).is_some();
    let modules =
        change.files.iter().filter(|file| file.role == Role::Source && file.path.ends_with(".py"));
    let roots = modules.filter_map(|file| {
        let folders = Path::new(&file.path).ancestors().skip(1);
        let outermost = folders.filter(is_package).last().or(Some(Path::new(&file.path)))?;
        // The parent of a namespace package's member is no root.
        outermost.parent().filter(|root| {
            root.ends_with("src") || outermost != Path::new(&file.path) && *root == Path::new("")
        })
    });
    BTreeSet::from_iter(roots).into_iter().map(PathBuf::from).collect()
}
