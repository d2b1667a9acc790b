//! A snapshot laid out over its layer, and throwaway views of it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::{
        sandbox::{Command, Finished, Sandbox},
        workspace::Snapshot,
    },
};

use super::{Repository, layer::Layer};
use crate::{
    isolation::{Layers, Network, Policy, View},
    tree::{self, Slot, Times},
};

/// A snapshot's files in a folder of the pool, with the layer that goes beneath them.
pub(super) struct Tree {
    pub(super) slot: Slot,
    pub(super) layer: Arc<Layer>,
    pub(super) snapshot: Snapshot,
    /// What of the layer must not show.
    removed: Vec<PathBuf>,
}

/// An open view, which keeps the folders beneath it from being used again or freed.
pub(super) struct OpenView {
    // Fields drop in this order, so the view closes before its folders are let go.
    pub(super) view: Arc<dyn View>,
    pub(super) tree: Arc<Tree>,
}

#[async_trait]
impl Sandbox for OpenView {
    fn root(&self) -> PathBuf {
        self.view.root()
    }

    async fn run(&self, command: Command) -> Result<Finished, Fault> {
        self.view.run(command).await
    }
}

impl Repository {
    /// Lays out `snapshot` in a folder of the pool.
    pub(super) async fn tree(
        &self,
        layer: Arc<Layer>,
        snapshot: &Snapshot,
        times: Times,
    ) -> Result<Arc<Tree>, Fault> {
        let (pool, snapshot) = (self.pool(), snapshot.clone());
        let tree = self.history.with_objects(move |objects| {
            let slot = pool.take()?;
            let removed = tree::fill(objects, &slot, &snapshot, &layer.files(), times)?;
            Ok(Arc::new(Tree { slot, layer, snapshot, removed }))
        });
        tree.await
    }

    /// As [`tree`](Self::tree), for throwaway views, in which git finds the snapshot committed.
    pub(super) async fn clean_tree(
        &self,
        snapshot: &Snapshot,
        log_dir: &Path,
    ) -> Result<Arc<Tree>, Fault> {
        let (layer, times) = self.warm_layer(&snapshot.base, Some(log_dir)).await?;
        let tree = self.tree(layer, snapshot, times).await?;
        let committed = self.history.with_objects(move |objects| {
            if objects.tree_of(tree.snapshot.base.as_str())? != tree.snapshot.tree {
                objects.write_git_overlay(&tree.slot.extra().join(".git"), &tree.snapshot)?;
            }
            Ok(tree)
        });
        committed.await
    }

    /// A view of `tree` whose writes are thrown away. Any number may be open on one tree.
    pub(super) async fn throwaway(&self, tree: &Arc<Tree>) -> Result<OpenView, Fault> {
        let view = self.runtime.open(self.throwaway_policy(tree)).await?;
        Ok(OpenView { view, tree: tree.clone() })
    }

    /// The policy of such a view, which holds for as long as `tree` exists.
    pub(super) fn throwaway_policy(&self, tree: &Tree) -> Policy {
        let commit = Some(tree.slot.extra()).filter(|folder| folder.exists());
        let beneath = [tree.slot.files(), tree.layer.git(), tree.layer.files()];
        self.policy_for(
            tree,
            Layers { lower: commit.into_iter().chain(beneath).collect(), upper: None },
        )
    }

    pub(super) async fn open(&self, tree: &Arc<Tree>, files: Layers) -> Result<OpenView, Fault> {
        let view = self.runtime.open(self.policy_for(tree, files)).await?;
        Ok(OpenView { view, tree: tree.clone() })
    }

    fn policy_for(&self, tree: &Tree, files: Layers) -> Policy {
        Policy {
            removed: tree.removed.clone(),
            ..self.policy(&tree.layer, files, Network::Offline)
        }
    }
}
