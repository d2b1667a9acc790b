//! Evidence for the change in a user's checkout, which is only read.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use provefab_core::{
    Fault,
    evidence::{EvidenceSettings, Expect, POLICY_FILE, Report},
    ports::sandbox::Command,
    settings::Limits,
    text::Untrusted,
};
use tokio::sync::mpsc;

use super::{
    build_output::{self, Survey},
    change::{BaseTree, Change},
    engine::Assignment,
    ground::{Ground, Room},
    language::Role,
    sides::{self, Side},
};
use crate::{
    Git, LocalClone, Stack,
    disk::{self, At},
    git::Differences,
    isolation::{Layers, Network, Policy, Runtime},
    stack::setup,
};

/// Measures the changes in users' checkouts.
///
/// ```
/// use std::{path::Path, sync::Arc};
/// use provefab_core::{Fault, evidence::{Expect, Verdict}};
/// use provefab_sandbox::{Git, evidence::{Verification, Verifier}, isolation::{Host, Native}};
///
/// async fn is_proven(checkout: &Path, folder: &Path) -> Result<bool, Fault> {
///     let runtime = Arc::new(Native::new(Host::new(std::env::vars_os())));
///     let verifier = Verifier::new(Git::new(std::env::vars_os()), runtime, folder);
///     let request = Verification { expect: Expect::Fix, ..Verification::new(checkout) };
///     Ok(verifier.verify(request).await?.verdict == Verdict::Pass)
/// }
/// ```
#[derive(Clone)]
pub struct Verifier {
    git: Git,
    runtime: Arc<dyn Runtime>,
    folder: PathBuf,
}

/// Which change to measure, and what overrides its settings.
#[derive(Clone, Debug)]
pub struct Verification {
    /// Any folder of the checkout.
    pub repo: PathBuf,
    /// The revision that the change is compared with.
    pub base: String,
    /// What the change should show.
    pub expect: Expect,
    /// Stands in for the base commit's `.provefab/evidence.toml`.
    pub policy: Option<EvidenceSettings>,
    /// Unless empty, stands in for the setting.
    pub test_command: Vec<String>,
    /// Stands in for the setting.
    pub max_mutants: Option<usize>,
    /// The repository's gates. Its test gates are the test command where no setting names one.
    pub gates: Vec<String>,
    /// Plain variables for set-up and tests.
    pub env: BTreeMap<String, String>,
    /// The longest that one command may take, unless the settings say.
    pub gate_timeout: Duration,
    /// How many views run at once. By default one for each processor.
    pub jobs: Option<NonZeroUsize>,
    /// Receives a short phrase as each step starts.
    pub progress: Option<mpsc::UnboundedSender<String>>,
}

impl Verification {
    /// Whatever differs from `HEAD` in the checkout that `repo` is in, under its own settings.
    pub fn new(repo: impl Into<PathBuf>) -> Self {
        Self {
            repo: repo.into(),
            base: "HEAD".into(),
            expect: Expect::Any,
            policy: None,
            test_command: Vec::new(),
            max_mutants: None,
            gates: Vec::new(),
            env: BTreeMap::new(),
            gate_timeout: Limits::default().gate_timeout.0,
            jobs: None,
            progress: None,
        }
    }
}

/// Reads a `--policy` file or a `.provefab/evidence.toml`. An error names `origin` and shows the line.
pub fn read_policy(text: &str, origin: &Path) -> Result<EvidenceSettings, Fault> {
    toml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let error = Untrusted::from(error.to_string()).for_terminal();
        Fault::Permanent(format!("cannot use the evidence settings in {origin:?}: {error}"))
    })
}

impl Verifier {
    /// Keeps its working files in `folder`, which is made if missing and lies outside any checkout.
    pub fn new(git: Git, runtime: Arc<dyn Runtime>, folder: impl Into<PathBuf>) -> Self {
        Self { git, runtime, folder: folder.into() }
    }

    /// The report on one change. Tests that fail, crash or cannot be read give a report. A folder
    /// that is no repository, an unknown base, a change past the size limit and a sandbox that
    /// cannot be built give a fault. Dropping the future ends all of its processes.
    pub async fn verify(&self, request: Verification) -> Result<Report, Fault> {
        let started = Instant::now();
        let clone = LocalClone::find(&self.git, &request.repo).await?;
        let Differences { snapshot, edits, ignored } = clone.differences(&request.base).await?;
        let base = BaseTree::open(clone.git_folder(), &snapshot)?;
        let mut settings = match request.policy {
            Some(settings) => settings,
            None => policy_of(&base)?,
        };
        if !request.test_command.is_empty() {
            settings.test_command = request.test_command;
        }
        settings.max_mutants = request.max_mutants.unwrap_or(settings.max_mutants);
        let change = Change::new(snapshot.clone(), base, edits, &settings.test_paths)?;

        let room = Room::take(&self.folder)?;
        let timeout = settings.command_timeout.map_or(request.gate_timeout, |limit| limit.0);
        let mut ground = self.ground(&clone, &change, &ignored, request.env)?;
        if !settings.setup.is_empty() && !change.edits.is_empty() {
            let _ = request.progress.as_ref().map(|to| to.send("installing dependencies".into()));
            ground = self.set_up(ground, &change, &settings.setup, timeout, &room.path()).await?;
        }
        let assignment = Assignment {
            change,
            ground,
            settings,
            gates: request.gates,
            timeout,
            jobs: request.jobs.map(usize::from),
            room: room.path(),
            logs: None,
            progress: request.progress,
            testable: true,
            started,
        };
        let report = assignment.measure(request.expect).await?;
        // Views show the checkout's own files wherever the change left them alone.
        if clone.differences(snapshot.base.as_str()).await?.snapshot != snapshot {
            return Err(Fault::Transient(format!(
                "{:?} was edited while its tests ran, so the result would hold for neither \
                 version. Run `provefab verify` again",
                clone.root()
            )));
        }
        Ok(report)
    }

    /// The checkout as the lowest layer of each view, at its own path and without its build output.
    fn ground(
        &self,
        clone: &LocalClone,
        change: &Change,
        ignored: &[PathBuf],
        mut given: BTreeMap<String, String>,
    ) -> Result<Ground, Fault> {
        let (root, mut survey) = (clone.root(), Survey::default());
        survey.add(change, root, ignored);
        let path = given.remove("PATH");
        let path =
            path.as_deref().or(self.git.search_path()).unwrap_or("/usr/local/bin:/usr/bin:/bin");
        let offline = setup::OFFLINE.iter().map(|&(name, value)| (name.into(), value.into()));
        let env = setup::variables(&[], root, path)
            .into_iter()
            .chain(offline)
            .chain(given)
            .chain([("CI".into(), "true".into())]);
        let outside = Some(clone.git_folder().into()).filter(|it: &PathBuf| !it.starts_with(root));
        let policy = Policy {
            at: root.into(),
            removed: survey.removed,
            scratch: Some(std::path::absolute(self.folder.join("scratch")).at(&self.folder)?),
            read_only: survey.linked.into_iter().chain(outside).collect(),
            env: env.collect(),
            ..Policy::layered(Layers { lower: vec![root.into()], upper: None })
        };
        Ok(Ground {
            runtime: self.runtime.clone(),
            policy,
            unbuilt: Some(survey.records),
            built: None,
        })
    }

    /// Runs `commands` with the network, and returns `ground` under what they installed. They run
    /// on the base, unless the change edits what is to be installed.
    async fn set_up(
        &self,
        ground: Ground,
        change: &Change,
        commands: &[String],
        timeout: Duration,
        room: &Path,
    ) -> Result<Ground, Fault> {
        let (files, caches) = (room.join("installed"), room.join("downloaded"));
        let is_new =
            change.files.iter().any(|file| matches!(file.role, Role::Manifest | Role::Lock));
        let side = if is_new { Side::After } else { Side::Baseline };
        let overlay = &sides::overlays(change, &[])[side as usize];
        let mut online = ground.clone();
        online.policy.network = Network::Setup;
        online
            .policy
            .env
            .retain(|name, _| !setup::OFFLINE.iter().any(|(offline, _)| name == offline));
        let view = online
            .open(change, overlay, &room.join("setup"), Some((files.clone(), caches.clone())))
            .await?;
        for command in setup::commands(Some(commands), &[], &Stack::default()) {
            let run = view.run(Command::shell(&command, timeout)).await?;
            if !run.exit.passed() {
                let (exit, said) = (run.exit, run.excerpt.excerpt(1500).for_terminal());
                return Err(Fault::Permanent(format!(
                    "the set-up command `{command}` {exit}:\n{said}"
                )));
            }
        }
        view.close().await?;
        let mut survey = Survey::default();
        survey.add(change, &files, &build_output::untracked(change, &files, Path::new(""))?);
        survey.removed.iter().try_for_each(|path| disk::remove(&files.join(path)))?;
        let mut ground = ground.under(files, caches);
        ground.unbuilt.get_or_insert_default().extend(survey.records);
        Ok(ground)
    }
}

/// The settings that a base commit holds, or the default ones.
pub(crate) fn policy_of(base: &BaseTree) -> Result<EvidenceSettings, Fault> {
    let text = base.text(POLICY_FILE);
    text.map_or(Ok(EvidenceSettings::default()), |text| read_policy(&text, Path::new(POLICY_FILE)))
}
