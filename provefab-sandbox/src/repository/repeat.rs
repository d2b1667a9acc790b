//! Set-up that runs again, for one task alone, on a change that edits a manifest.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use provefab_core::{
    Fault,
    ids::TaskId,
    ports::{gates::GateResult, sandbox::Command, workspace::Snapshot},
};

use super::{
    Repository,
    build::{SetUp, seal},
    layer::{Layer, Recipe},
    seal::Seal,
};
use crate::{
    disk::{self, At, Lock, digest},
    isolation::{Layers, Network, Policy},
    stack::{repeat, setup},
    tree::Times,
};

/// The longest that a package manager may take to show where its registry is.
const PROBE_TIME: Duration = Duration::from_secs(90);
/// The file of a layer that says why its set-up failed.
const FAILURE: &str = "failure.json";

/// The layer that goes beneath a snapshot.
pub(super) struct Ground {
    pub(super) layer: Arc<Layer>,
    pub(super) seal: Seal,
    /// Why it is the base's, although the snapshot edits a manifest.
    pub(super) failure: Option<GateResult>,
}

/// A repeated set-up that has passed, and is not yet kept.
pub(super) struct Repeated {
    base: Arc<Layer>,
    layer: Arc<Layer>,
    done: SetUp,
    _building: Lock,
}

impl Repeated {
    /// The tracked lock files that it wrote, with their new content.
    pub(super) fn locks(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.done.locks.clone()
    }
}

impl Repository {
    /// The built layer for `snapshot`. An agent's checkout names its task, and does not wait for a
    /// set-up that is known to fail.
    pub(super) async fn ground(
        &self,
        snapshot: &Snapshot,
        task: Option<TaskId>,
        log_dir: Option<&Path>,
    ) -> Result<Ground, Fault> {
        let (layer, seal) = self.warm_layer(&snapshot.base, log_dir).await?;
        let base = Ground { layer, seal, failure: None };
        task.map(|task| self.pin(task, &base.layer)).transpose()?;
        let Some(layer) = self.own_layer(&base.layer, snapshot, task).await? else {
            return Ok(base);
        };
        let _building = layer.build_lock().await?;
        let known = task.and_then(|_| disk::load(&layer.folder.join(FAILURE)));
        let outcome = match (Seal::read(&layer.folder), known) {
            (Some(seal), _) => Ok(seal),
            (None, Some(failure)) => Err(failure),
            (None, None) => {
                let log_dir = log_dir.map_or_else(|| layer.folder.join("logs"), PathBuf::from);
                match self.repeat(&layer, &base.layer, &log_dir).await? {
                    Ok(done) => Ok(seal_own(&layer, done).await?),
                    Err(failure) => Err(failure),
                }
            }
        };
        Ok(match outcome {
            Ok(seal) => Ground { layer, seal, failure: None },
            Err(failure) => Ground { failure: Some(failure), ..base },
        })
    }

    /// Sets `snapshot` up for `task`, unless it has a layer that is built.
    pub(super) async fn set_up_change(
        &self,
        task: TaskId,
        snapshot: &Snapshot,
        log_dir: &Path,
    ) -> Result<Result<Option<Repeated>, GateResult>, Fault> {
        let (base, _) = self.warm_layer(&snapshot.base, Some(log_dir)).await?;
        let Some(layer) = self.own_layer(&base, snapshot, Some(task)).await? else {
            return Ok(Ok(None));
        };
        let building = layer.build_lock().await?;
        if Seal::read(&layer.folder).is_some() {
            return Ok(Ok(None));
        }
        let outcome = self.repeat(&layer, &base, log_dir).await?;
        Ok(outcome.map(|done| Some(Repeated { base, layer, done, _building: building })))
    }

    /// Keeps a set-up for `locked`, the snapshot that has its lock files. A layer is found by those
    /// too, so it moves to the name that they give it.
    pub(super) async fn keep_set_up(
        &self,
        task: TaskId,
        Repeated { base, layer, done, _building }: Repeated,
        locked: &Snapshot,
    ) -> Result<(), Fault> {
        let Some(target) = self.own_layer(&base, locked, Some(task)).await? else { return Ok(()) };
        let mut _moving = None;
        if target.folder != layer.folder {
            _moving = Some(target.build_lock().await?);
            if Seal::read(&target.folder).is_some() {
                return Ok(());
            }
            let content = target.folder.join("content");
            disk::remove(&content)?;
            fs::rename(layer.folder.join("content"), &content).at(&content)?;
        }
        seal_own(&target, done).await.map(drop)
    }

    /// The layer, built or not, that `snapshot` needs in place of its base's.
    ///
    /// Its set-up runs the change's code, so it belongs to one task, whose later rounds share it
    /// while their manifests stay the same. A tree that no task has stored gets one to itself.
    async fn own_layer(
        &self,
        base: &Arc<Layer>,
        snapshot: &Snapshot,
        task: Option<TaskId>,
    ) -> Result<Option<Arc<Layer>>, Fault> {
        if *snapshot == base.recipe.source {
            return Ok(None);
        }
        let source = snapshot.clone();
        let edited = self.history.with_objects(move |objects| {
            let edited = objects.edited_manifests(&source)?.into_iter();
            let manifests: Vec<_> =
                edited.map(|(path, [_, new])| (path.into_os_string(), new.to_string())).collect();
            let tree = objects.tree(&source.tree)?;
            Ok((!manifests.is_empty()).then(|| (manifests, objects.stack_in(&tree))))
        });
        let Some((manifests, stack)) = edited.await? else { return Ok(None) };
        let setup = setup::commands(self.options.setup.as_deref(), &self.options.gates, &stack);
        if setup.is_empty() && base.recipe.setup.is_empty() {
            return Ok(None);
        }
        let owner = task.or_else(|| self.owner(snapshot));
        let holder = owner.map_or_else(|| snapshot.tree.to_string(), |task| task.to_string());
        let inputs = (base.folder.file_name(), holder, manifests, &setup);
        let name = format!("{}-own-{}", snapshot.base.short(), digest(&inputs));
        let (source, parent) = (snapshot.clone(), Some(base.clone()));
        let recipe = Recipe { source, setup, parent, family: base.recipe.family.clone() };
        let layer = self.named_layer(&name, recipe).await?;
        task.map(|task| self.pin_own(task, snapshot, &layer)).transpose()?;
        Ok(Some(layer))
    }

    async fn repeat(
        &self,
        layer: &Arc<Layer>,
        base: &Layer,
        log_dir: &Path,
    ) -> Result<Result<SetUp, GateResult>, Fault> {
        let outcome = self.set_up(layer, Some(&base.folder), log_dir).await?;
        if let Err(failure) = &outcome {
            disk::remove(&layer.folder.join("content"))?;
            disk::save(&layer.folder.join(FAILURE), failure)?;
        }
        Ok(outcome)
    }

    /// The hosts of the registries that `commands` install from. Each package manager shows its own
    /// by fetching something small, on the base: a change could point it anywhere.
    pub(super) async fn registries(
        &self,
        base: &Arc<Layer>,
        commands: &[String],
    ) -> Result<BTreeSet<String>, Fault> {
        let mut hosts = BTreeSet::new();
        for probe in repeat::probes(commands) {
            let kept = base.folder.join(format!("content/registry-{}.json", digest(&probe)));
            if let Some(known) = disk::load::<Vec<String>>(&kept) {
                hosts.extend(known);
                continue;
            }
            let source = &base.recipe.source;
            let tree = self.tree(base.clone(), source, Times::now()).await?;
            let lower = vec![tree.slot.files(), base.git(), base.files()];
            let mut policy = self.policy(base, Layers { lower, upper: None });
            if !self.runtime.places_trees() {
                // The layer's own package managers work only at the path where they were installed.
                policy.env = self.writing(base, tree.slot.files(), Network::Setup).env;
                policy.read_only.push(base.files());
            }
            let view = self.runtime.open(Policy { network: Network::Setup, ..policy }).await?;
            let run = view.run(Command::shell(probe, PROBE_TIME)).await?;
            view.close().await?;
            if run.exit.passed() {
                disk::save(&kept, &view.hosts_used())?;
            } else {
                let said = run.excerpt.excerpt(500).for_terminal().to_string();
                tracing::debug!(probe, said, "a package manager did not show all of its registry");
            }
            hosts.extend(view.hosts_used());
        }
        Ok(hosts)
    }
}

/// Its output comes from one round's code, so every file of any round counts as changed.
async fn seal_own(layer: &Arc<Layer>, done: SetUp) -> Result<Seal, Fault> {
    disk::remove(&layer.folder.join(FAILURE))?;
    seal(layer, done.record, None).await
}
