//! Views for a runtime that does not place trees: each is a copy with a set-up of its own.

use std::{
    path::{Path, PathBuf},
    process,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use jiff::Timestamp;
use provefab_core::Fault;

use super::{
    Repository,
    layer::{Layer, setup_fault},
    view::Tree,
};
use crate::{
    disk::{self, blocking, digest},
    isolation::{Network, Policy},
    tree,
};

/// A layer that one view has to itself. It is never sealed or pinned, so one
/// that a kill leaves behind goes when layers are next freed.
pub(super) struct Private(Arc<Layer>);

impl Private {
    /// The folder that commands work in.
    pub(super) fn files(&self) -> PathBuf {
        self.0.files()
    }

    pub(super) fn caches(&self) -> PathBuf {
        self.0.caches()
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        if let Err(fault) = disk::remove(&self.0.folder) {
            tracing::debug!(%fault, "a copy is left until layers are next freed");
        }
    }
}

impl Repository {
    /// An empty layer with the recipe of `like`.
    pub(super) async fn private(&self, like: &Layer) -> Result<Private, Fault> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let unique = (process::id(), Timestamp::now(), MADE.fetch_add(1, Ordering::Relaxed));
        let name = format!("view-{}", digest(&unique));
        self.named_layer(&name, like.recipe.clone()).await.map(Private)
    }

    /// Sets the layer of `tree` up again at a path of its own, and puts together there what an
    /// overlay would show: the folders `above`, topmost first, over the tree, without `removed`.
    ///
    /// Set-up runs on the code that it ran on for that layer, so a change's code gets no more
    /// network and no more secrets than it does with overlays.
    pub(super) async fn copy(
        &self,
        tree: &Arc<Tree>,
        above: Vec<PathBuf>,
        removed: Vec<PathBuf>,
    ) -> Result<(Policy, Private), Fault> {
        let copy = self.private(&tree.layer).await?;
        let layer = copy.0.clone();
        (self.set_up(&layer, Some(&tree.layer.folder), &layer.folder.join("logs")).await?)
            .map_err(|failure| setup_fault(&failure, &tree.snapshot.base))?;

        let policy = self.writing(&layer, tree.slot.files(), Network::Offline);
        let tracked = tree.slot.files();
        blocking(move || {
            let (files, latest) = (layer.files(), Timestamp::now());
            tree::clamp_times(&files, latest)?;
            tree::clamp_times(&layer.caches(), latest)?;
            tree::copy(&layer.git(), &files)?;
            // Dated later than all output, since none of it need come from this code.
            let later = Timestamp::now().max(latest + jiff::SignedDuration::from_nanos(1));
            let mut folders = [&tracked].into_iter().chain(above.iter().rev());
            folders.try_for_each(|folder| tree::copy_dated(folder, &files, later))?;
            removed.iter().try_for_each(|path| remove_inside(&files, path))
        })
        .await?;
        Ok((policy, copy))
    }
}

/// Removes `path` from `root`, unless it lies behind a link, and so is not in the tree.
fn remove_inside(root: &Path, path: &Path) -> Result<(), Fault> {
    let is_folder = |it: &Path| root.join(it).symlink_metadata().is_ok_and(|found| found.is_dir());
    if path.ancestors().skip(1).all(is_folder) { disk::remove(&root.join(path)) } else { Ok(()) }
}
