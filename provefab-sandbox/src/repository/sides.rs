//! The views that evidence asks for, opened as those of gates are.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::{Fault, ports::workspace::Snapshot};

use super::{Repository, prepared::Purpose, repeat::Ground, view::Tree};
use crate::isolation::{self, Layers, Policy, Runtime, View};

/// A runtime in which one snapshot lies beneath every policy's folders, with its dependencies,
/// builds and services. It takes only a policy's `tree` and `removed`.
pub(super) struct Sides {
    repository: Repository,
    tree: Arc<Tree>,
    /// If the snapshot has a layer of its own, the same files over the base's.
    over_base: Option<Arc<Tree>>,
    /// The manifests that it edits, each with what the base has there.
    manifests: Vec<(PathBuf, Option<Vec<u8>>)>,
}

impl Repository {
    pub(super) async fn sides(&self, snapshot: &Snapshot, log_dir: &Path) -> Result<Sides, Fault> {
        let tree = self.clean_tree(snapshot, log_dir).await?;
        let mut sides =
            Sides { repository: self.clone(), tree, over_base: None, manifests: Vec::new() };
        if sides.tree.layer.recipe.parent.is_some() {
            let (layer, seal) = self.warm_layer(&snapshot.base, Some(log_dir)).await?;
            let ground = Ground { layer, seal, failure: None };
            sides.over_base = Some(self.committed(self.tree_on(ground, snapshot).await?).await?);
            let snapshot = snapshot.clone();
            let manifests = self.history.with_objects(move |objects| {
                let old = |id| objects.blob(id).ok().map(|blob| blob.content().to_vec());
                let edited = objects.edited_manifests(&snapshot)?.into_iter();
                Ok(edited.map(|(path, [before, _])| (path, old(before))).collect())
            });
            sides.manifests = manifests.await?;
        }
        Ok(sides)
    }
}

impl Sides {
    /// Whether the folders `above`, without `removed`, put every manifest back as the base has it.
    fn has_old_manifests(&self, above: &[PathBuf], removed: &[PathBuf]) -> bool {
        self.manifests.iter().all(|(path, old)| match old {
            None => removed.iter().any(|gone| path.starts_with(gone)),
            Some(old) => above.iter().map(|folder| folder.join(path)).any(|place| {
                place.symlink_metadata().is_ok_and(|found| found.is_file())
                    && fs::read(place).is_ok_and(|content| content == *old)
            }),
        })
    }
}

#[async_trait]
impl Runtime for Sides {
    async fn open(&self, policy: Policy) -> Result<Arc<dyn View>, Fault> {
        let isolation::Tree::Layered(Layers { lower: above, upper: None }) = policy.tree else {
            return Err(Fault::Permanent("a view of a snapshot keeps none of its writes".into()));
        };
        // A fix may lie in the version of a dependency, so the old code gets the old ones.
        let old =
            self.over_base.as_ref().filter(|_| self.has_old_manifests(&above, &policy.removed));
        let tree = old.unwrap_or(&self.tree);
        Ok(self.repository.open(tree, Purpose::Measuring, above, policy.removed).await?)
    }

    async fn identity(&self) -> Result<String, Fault> {
        self.repository.runtime.identity().await
    }

    fn places_trees(&self) -> bool {
        self.repository.runtime.places_trees()
    }
}
