//! Warm layers: what set-up and the baseline leave behind, and the policies over it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use provefab_core::{
    Fault,
    ids::CommitId,
    ports::{gates::GateResult, workspace::Snapshot},
};

use super::{Repository, seal::Seal};
use crate::{
    disk::{At, Lock, digest},
    isolation::{Layers, Network, Policy, TREE},
    stack::setup,
};

/// Where a layer keeps what was left in the tree.
pub(super) const FILES: &str = "content/files";
/// Where it keeps what was left in the home folder and the package caches.
pub(super) const CACHES: &str = "content/caches";

/// A layer's folder, which is not freed while this exists.
pub(super) struct Layer {
    pub(super) folder: PathBuf,
    pub(super) recipe: Recipe,
    _in_use: Lock,
}

/// How a layer is made.
#[derive(Clone)]
pub(super) struct Recipe {
    /// The code that set-up runs on.
    pub(super) source: Snapshot,
    pub(super) setup: Vec<String>,
    /// Names the settings under which its caches are of use.
    pub(super) family: String,
    /// For set-up that is repeated on a change: the base's layer.
    pub(super) parent: Option<Arc<Layer>>,
}

impl Layer {
    /// What was left in the tree.
    pub(super) fn files(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    /// What was left in the home folder and the package caches.
    pub(super) fn caches(&self) -> PathBuf {
        self.folder.join(CACHES)
    }

    /// A folder that holds only the base's `.git` and the files of its submodules.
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
        let (stack, source) = (self.history.with_objects(move |objects| {
            let tree = objects.tree_of(base.as_str())?;
            Ok((objects.stack(base.as_str())?, Snapshot { base, tree }))
        }))
        .await?;
        let options = &self.options;
        let setup = setup::commands(options.setup.as_deref(), &options.gates, &stack);
        let runtime = (self.runtime.identity().await?, self.runtime.places_trees());
        let passed =
            [&options.setup_secrets, &options.gate_secrets].map(|it| Vec::from_iter(it.keys()));
        let settings = (self.search_path(), &options.env, &options.sandbox, passed);
        let family = digest(&(env!("CARGO_PKG_VERSION"), runtime, settings));
        let inputs = (commit, &setup, &family, &options.services);
        let name = format!("{}-{}", commit.short(), digest(&inputs));
        self.named_layer(&name, Recipe { source, setup, family, parent: None }).await
    }

    pub(super) async fn named_layer(
        &self,
        name: &str,
        recipe: Recipe,
    ) -> Result<Arc<Layer>, Fault> {
        let (folder, in_use) = self.hold_layer(name).await?;
        // Commands find an installation by the path that they see, which has no link in it.
        let folder = folder.canonicalize().at(&folder)?;
        Ok(Arc::new(Layer { folder, recipe, _in_use: in_use }))
    }

    /// The built layer of `commit`. One that has been freed is built again.
    pub(super) async fn warm_layer(
        &self,
        commit: &CommitId,
        log_dir: Option<&Path>,
    ) -> Result<(Arc<Layer>, Seal), Fault> {
        let layer = self.layer(commit).await?;
        if let Some(seal) = Seal::read(&layer.folder) {
            return Ok((layer, seal));
        }
        let _building = layer.build_lock().await?;
        let log_dir = log_dir.map_or_else(|| layer.folder.join("logs"), PathBuf::from);
        let seal = self.build(&layer, &self.options.gates, &log_dir).await?;
        Ok((layer, seal.map_err(|failure| setup_fault(&failure, commit))?))
    }

    /// The policy for a tree made of `files`, with the layer's variables and caches.
    pub(super) fn policy(&self, layer: &Layer, files: Layers) -> Policy {
        Policy {
            caches: Layers { lower: vec![layer.caches()], upper: None },
            scratch: Some(self.folder().join("scratch")),
            read_only: vec![self.history.shared_objects()],
            env: self.variables(layer, Path::new(TREE)),
            settings: self.options.sandbox.clone(),
            ..Policy::layered(files)
        }
    }

    /// The policy under which all writes land in the layer. The tracked files come from `tracked`,
    /// or, where the runtime does not place trees, have been copied in among the layer's own.
    pub(super) fn writing(&self, layer: &Layer, tracked: PathBuf, network: Network) -> Policy {
        let files = Layers { lower: vec![layer.git(), tracked], upper: Some(layer.files()) };
        let caches = Layers { lower: Vec::new(), upper: Some(layer.caches()) };
        let policy = Policy { caches, network, ..self.policy(layer, files) };
        if self.runtime.places_trees() {
            return policy;
        }
        let Policy { tree, at, .. } = Policy::in_place(layer.files());
        Policy { env: self.variables(layer, &at), tree, at, ..policy }
    }

    fn variables(&self, layer: &Layer, root: &Path) -> BTreeMap<String, String> {
        let mut env = setup::variables(&layer.recipe.setup, root, self.search_path());
        env.extend(self.options.env.clone().into_iter().filter(|(name, _)| name != "PATH"));
        env.insert("CI".into(), "true".into());
        env
    }

    fn search_path(&self) -> &str {
        let given = self.options.env.get("PATH").map(String::as_str);
        given.or(self.history.git.search_path()).unwrap_or("/usr/local/bin:/usr/bin:/bin")
    }
}

/// The fault for a set-up that has passed on `base` before, and now does not.
pub(super) fn setup_fault(GateResult { command, run, .. }: &GateResult, base: &CommitId) -> Fault {
    Fault::Transient(format!(
        "the set-up command `{command}` {} on the base {}:\n{}",
        run.exit,
        base.short(),
        run.excerpt.excerpt(1500).for_terminal(),
    ))
}
