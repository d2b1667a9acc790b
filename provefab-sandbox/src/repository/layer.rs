//! Warm layers: what set-up and the baseline leave behind on one base commit.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use provefab_core::{
    Fault,
    ids::CommitId,
    ports::{gates::GateResult, workspace::Snapshot},
};
use serde::{Deserialize, Serialize};

use super::{Repository, view::Tree};
use crate::{
    disk::{self, At, Lock, blocking, digest},
    isolation::{Layers, Network, Policy},
    stack::setup,
    tree::{self, Times},
};

/// Where a layer keeps what was left in the tree.
pub(super) const FILES: &str = "content/files";

/// A layer's folder, which is not freed while this exists.
pub(super) struct Layer {
    pub(super) folder: PathBuf,
    base: Snapshot,
    setup: Vec<String>,
    env: BTreeMap<String, String>,
    _in_use: Lock,
}

/// Written last: a layer without it is half built.
#[derive(Serialize, Deserialize)]
pub(super) struct Seal {
    pub(super) base: Snapshot,
    pub(super) times: Times,
}

impl Seal {
    pub(super) fn read(layer: &Path) -> Option<Self> {
        // After the clock was set back, the layer's output would look newer than any edit.
        disk::load(&layer.join("seal.json"))
            .filter(|seal: &Self| seal.times.changed <= Timestamp::now())
    }
}

impl Layer {
    /// What was left in the tree.
    pub(super) fn files(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    /// What was left in the home folder and the package caches.
    pub(super) fn caches(&self) -> PathBuf {
        self.folder.join("content/caches")
    }

    /// A folder that holds only the base's `.git`.
    pub(super) fn git(&self) -> PathBuf {
        self.folder.join("content/git")
    }

    /// Where the baseline's results for `gates` are kept.
    pub(super) fn results(&self, gates: &[String]) -> PathBuf {
        self.folder.join(format!("content/baseline-{}.json", digest(&gates)))
    }

    /// Waits until nobody else builds the layer or runs its baseline.
    pub(super) async fn build_lock(&self) -> Result<Lock, Fault> {
        Lock::exclusive(&self.folder.join("building")).await
    }
}

impl Repository {
    /// The layer of `commit` under the present settings, built or not.
    pub(super) async fn layer(&self, commit: &CommitId) -> Result<Arc<Layer>, Fault> {
        let base = commit.clone();
        let (stack, base) = (self.history.with_objects(move |objects| {
            let tree = objects.tree_of(base.as_str())?;
            Ok((objects.stack(base.as_str())?, Snapshot { base, tree }))
        }))
        .await?;
        let options = &self.options;
        let setup = setup::commands(options.setup.as_deref(), &options.gates, &stack);
        let path = options.env.get("PATH").map(String::as_str).or(self.history.git.search_path());
        let mut env = setup::variables(&setup, path.unwrap_or("/usr/local/bin:/usr/bin:/bin"));
        env.extend(options.env.clone().into_iter().filter(|(name, _)| name != "PATH"));
        env.insert("CI".into(), "true".into());
        let inputs = (env!("CARGO_PKG_VERSION"), commit, &setup, &env, &options.sandbox);
        let name = format!("{}-{}", commit.short(), digest(&inputs));
        let (folder, in_use) = self.hold_layer(&name).await?;
        Ok(Arc::new(Layer { folder, base, setup, env, _in_use: in_use }))
    }

    /// The built layer of `commit`. One that has been freed is built again.
    pub(super) async fn warm_layer(
        &self,
        commit: &CommitId,
        log_dir: Option<&Path>,
    ) -> Result<(Arc<Layer>, Times), Fault> {
        let layer = self.layer(commit).await?;
        if let Some(seal) = Seal::read(&layer.folder) {
            return Ok((layer, seal.times));
        }
        let _building = layer.build_lock().await?;
        let log_dir = log_dir.map_or_else(|| layer.folder.join("logs"), PathBuf::from);
        match self.build(&layer, &self.options.gates, &log_dir).await? {
            Ok(times) => Ok((layer, times)),
            Err(GateResult { command, run, .. }) => Err(Fault::Transient(format!(
                "the set-up command `{command}` {} on the base {}:\n{}",
                run.exit,
                commit.short(),
                run.excerpt.excerpt(1500).for_terminal(),
            ))),
        }
    }

    /// Runs set-up and `gates` into the layer, unless it is built. The caller holds its build lock.
    pub(super) async fn build(
        &self,
        layer: &Arc<Layer>,
        gates: &[String],
        log_dir: &Path,
    ) -> Result<Result<Times, GateResult>, Fault> {
        if let Some(seal) = Seal::read(&layer.folder) {
            return Ok(Ok(seal.times));
        }
        let built = Timestamp::now() - SignedDuration::from_mins(1);
        let (held, shared) = (layer.clone(), self.history.shared_objects());
        let cleared = self.history.with_objects(move |objects| {
            disk::remove(&held.folder.join("seal.json"))?;
            disk::remove(&held.folder.join("content"))?;
            for folder in [held.files(), held.caches()] {
                fs::create_dir_all(&folder).at(&folder)?;
            }
            objects.write_git_folder(&held.git().join(".git"), &held.base.base, &shared)
        });
        cleared.await?;
        let mut tree =
            self.tree(layer.clone(), &layer.base, Times { built, changed: built }).await?;
        let mut rewritten = false;
        if !layer.setup.is_empty() {
            let view = self.runtime.open(self.building(&tree, Network::Setup)).await?;
            for command in &layer.setup {
                let result = self.run_logged(&*view, command, log_dir, "setup").await?;
                if !result.passed() {
                    return Ok(Err(result));
                }
            }
            view.close().await?;
            rewritten = prune(&tree).await?;
        }
        if rewritten {
            drop(tree);
            let now = Timestamp::now();
            tree =
                self.tree(layer.clone(), &layer.base, Times { built: now, changed: now }).await?;
        }
        let view = self.runtime.open(self.building(&tree, Network::Offline)).await?;
        let results = self.run_baseline(&*view, gates, log_dir).await?;
        view.close().await?;
        rewritten |= prune(&tree).await?;

        let (layer, kept) = (layer.clone(), layer.results(gates));
        let sealed = blocking(move || {
            let latest = Timestamp::now();
            let in_tree = tree::clamp_times(&layer.files(), latest)?;
            let in_caches = tree::clamp_times(&layer.caches(), latest)?;
            let changed = Timestamp::now().max(latest + SignedDuration::from_nanos(1));
            let times = match (rewritten, in_tree || in_caches) {
                (true, _) => Times { built: changed, changed },
                (false, true) => Times { built, changed },
                // With no output there is nothing to go stale, and no file needs touching.
                (false, false) => Times { built, changed: built },
            };
            disk::save(&kept, &results)?;
            disk::save(&layer.folder.join("seal.json"), &Seal { base: layer.base.clone(), times })?;
            Ok(Ok(times))
        });
        sealed.await
    }

    /// The policy under which all writes land in the layer.
    fn building(&self, tree: &Tree, network: Network) -> Policy {
        let layer = &tree.layer;
        let files =
            Layers { lower: vec![layer.git(), tree.slot.files()], upper: Some(layer.files()) };
        let caches = Layers { lower: Vec::new(), upper: Some(layer.caches()) };
        Policy { caches, ..self.policy(layer, files, network) }
    }

    /// The policy for a tree made of `files`, with the layer's variables and caches.
    pub(super) fn policy(&self, layer: &Layer, files: Layers, network: Network) -> Policy {
        let offline = setup::OFFLINE.iter().filter(|_| network == Network::Offline);
        let offline = offline.map(|&(name, value)| (name.into(), value.into()));
        Policy {
            caches: Layers { lower: vec![layer.caches()], upper: None },
            scratch: Some(self.folder().join("scratch")),
            read_only: vec![self.history.shared_objects()],
            env: offline.chain(layer.env.clone()).collect(),
            network,
            settings: self.options.sandbox.clone(),
            ..Policy::layered(files)
        }
    }
}

async fn prune(tree: &Arc<Tree>) -> Result<bool, Fault> {
    let tree = tree.clone();
    blocking(move || tree::prune(&tree.layer.files(), &tree.slot.files())).await
}
