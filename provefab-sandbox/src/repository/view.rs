//! A snapshot laid out over its layer, and views of it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use provefab_core::{
    Fault,
    ports::{gates::GateResult, sandbox::Command, workspace::Snapshot},
};

use super::{
    Repository,
    layer::Layer,
    prepared::{OpenView, Purpose},
    repeat::Ground,
    seal::Record,
};
use crate::{
    isolation::{Layers, Policy},
    stack::repeat,
    tree::{self, Slot, Times},
};

/// A snapshot's files in a folder of the pool, with the layer that goes beneath them.
pub(super) struct Tree {
    pub(super) slot: Slot,
    pub(super) layer: Arc<Layer>,
    pub(super) snapshot: Snapshot,
    pub(super) times: Times,
    /// What of the layer must not show.
    removed: Vec<PathBuf>,
    /// What the layer's set-up did.
    record: Record,
    /// Why the snapshot's own set-up failed.
    failure: Option<GateResult>,
}

impl Tree {
    /// The folders that hold all that is under version control.
    pub(super) fn tracked(&self) -> [PathBuf; 2] {
        [self.slot.files(), self.layer.git()]
    }
}

impl Repository {
    /// Lays out `snapshot` in a folder of the pool, for work on the layer itself.
    pub(super) async fn tree(
        &self,
        layer: Arc<Layer>,
        snapshot: &Snapshot,
        times: Times,
    ) -> Result<Arc<Tree>, Fault> {
        self.lay_out(layer, snapshot, times, Record::default(), None).await
    }

    /// As [`tree`](Self::tree), over a layer that is built.
    pub(super) async fn tree_on(
        &self,
        Ground { layer, seal, failure }: Ground,
        snapshot: &Snapshot,
    ) -> Result<Arc<Tree>, Fault> {
        self.lay_out(layer, snapshot, seal.times, seal.record, failure).await
    }

    async fn lay_out(
        &self,
        layer: Arc<Layer>,
        snapshot: &Snapshot,
        times: Times,
        record: Record,
        failure: Option<GateResult>,
    ) -> Result<Arc<Tree>, Fault> {
        let (pool, snapshot) = (self.pool(), snapshot.clone());
        let tree = self.history.with_objects(move |objects| {
            let slot = pool.take()?;
            let removed = tree::fill(objects, &slot, &snapshot, &layer.files(), times)?;
            Ok(Arc::new(Tree { slot, layer, snapshot, times, removed, record, failure }))
        });
        tree.await
    }

    /// Lays out `snapshot` for throwaway views, in which git finds it committed.
    pub(super) async fn clean_tree(
        &self,
        snapshot: &Snapshot,
        log_dir: &Path,
    ) -> Result<Arc<Tree>, Fault> {
        let ground = self.ground(snapshot, None, Some(log_dir)).await?;
        self.committed(self.tree_on(ground, snapshot).await?).await
    }

    pub(super) async fn committed(&self, tree: Arc<Tree>) -> Result<Arc<Tree>, Fault> {
        let committed = self.history.with_objects(move |objects| {
            if objects.tree_of(tree.snapshot.base.as_str())? != tree.snapshot.tree {
                objects.write_git_overlay(&tree.slot.extra().join(".git"), &tree.snapshot)?;
            }
            Ok(tree)
        });
        committed.await
    }

    /// A view of `tree` for gates, whose writes are thrown away. Any number may be open on one tree.
    pub(super) async fn throwaway(&self, tree: &Arc<Tree>) -> Result<Arc<OpenView>, Fault> {
        self.open(tree, Purpose::Gates, Vec::new(), Vec::new()).await
    }

    /// Opens `tree` without the paths `removed`, under the folders `above`, which are topmost first
    /// and whose files are dated now. An agent writes the tree's own folder, or else its copy.
    ///
    /// For any other purpose, what set-up built from the repository's code is built again before
    /// the first command. If that or the snapshot's own set-up fails, each command gives that
    /// failure as its result.
    pub(super) async fn open(
        &self,
        tree: &Arc<Tree>,
        purpose: Purpose,
        mut above: Vec<PathBuf>,
        mut removed: Vec<PathBuf>,
    ) -> Result<Arc<OpenView>, Fault> {
        let layer = &tree.layer;
        let is_base = layer.recipe.parent.is_none() && tree.snapshot == layer.recipe.source;
        let mut first = Ok(Vec::new());
        if purpose != Purpose::Agent && !(is_base && above.is_empty()) {
            first = tree.failure.clone().map_or_else(|| Ok(self.rebuilds(&tree.record)), Err);
            let kept = [&above, &tree.tracked()[..]].concat();
            for output in &tree.record.outputs {
                removed.extend(tree::untracked_in(&layer.files(), Path::new(output), &kept)?);
            }
        }
        // What the snapshot deletes may be back in a folder above it.
        for gone in &tree.removed {
            let back = above.iter().any(|folder| folder.join(gone).symlink_metadata().is_ok());
            removed.extend((!back).then(|| gone.clone()));
        }
        above.extend(Some(tree.slot.extra()).filter(|folder| folder.exists()));
        if !self.runtime.places_trees() {
            let (policy, copy) = self.copy(tree, above, removed).await?;
            return self.prepare(tree, policy, Some(copy), purpose, first).await;
        }
        let mut files = Layers { lower: above, upper: None };
        match purpose {
            Purpose::Agent => files.upper = Some(tree.slot.files()),
            _ => files.lower.push(tree.slot.files()),
        }
        files.lower.extend([layer.git(), layer.files()]);
        let (mut policy, mut private) = (Policy { removed, ..self.policy(layer, files) }, None);
        if first.as_ref().is_ok_and(|builds| !builds.is_empty()) {
            // Not every command sees throwaway writes to the home folder, where a build may go.
            policy.caches.upper = Some(private.insert(self.private(layer).await?).caches());
        }
        self.prepare(tree, policy, private, purpose, first).await
    }

    /// The commands that build again what set-up built. They run a change's code, so they get no
    /// credential, and no host that set-up did not reach.
    fn rebuilds(&self, record: &Record) -> Vec<Command> {
        let rebuild = |line: &String| {
            let (script, offline) = repeat::rebuild(line);
            let mut command = self.shell(include_str!("rebuild.sh"));
            command.argv.extend(["sh".into(), script]);
            command.argv.extend(record.rewritten.iter().map(|it| it.to_string_lossy().into()));
            if !offline && record.online.contains(line) {
                command.hosts = record.hosts.iter().cloned().collect();
            }
            command
        };
        record.builds.iter().map(rebuild).collect()
    }
}
