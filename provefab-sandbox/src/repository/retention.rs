//! Which layers and folders are kept, and the freeing of the others.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use provefab_core::{Fault, ids::TaskId};

use super::{
    Repository,
    layer::{FILES, Layer, Seal},
};
use crate::{
    disk::{self, At, Lock, blocking},
    tree,
};

/// How long a task that has stopped checking out keeps its layer.
const PIN_LIFE: Duration = Duration::from_hours(24);
const NEWEST: &str = "newest";

impl Repository {
    /// The folder of the layer `name`, and the lock that keeps it from being freed.
    pub(super) async fn hold_layer(&self, name: &str) -> Result<(PathBuf, Lock), Fault> {
        let _listing = self.lock_layers().await?;
        let folder = self.folder().join("layers").join(name);
        let lock = Lock::try_shared(&folder.join("in-use"))?;
        let busy = || Fault::Transient(format!("the layer {folder:?} is being freed"));
        Ok((folder.clone(), lock.ok_or_else(busy)?))
    }

    /// Keeps `layer` between the stages of `task`, when the base may move on.
    pub(super) fn pin(&self, task: TaskId, layer: &Layer) -> Result<(), Fault> {
        let pin = self.pin_file(&task.to_string());
        disk::save(&pin, &layer.folder.file_name())?;
        fs::File::open(&pin).and_then(|pin| pin.set_modified(SystemTime::now())).at(&pin)
    }

    pub(super) fn unpin(&self, task: TaskId) -> Result<(), Fault> {
        disk::remove(&self.pin_file(&task.to_string()))
    }

    pub(super) fn keep_as_newest(&self, layer: &Layer) -> Result<(), Fault> {
        disk::save(&self.pin_file(NEWEST), &layer.folder.file_name())
    }

    /// Removes each layer that is not the newest, not pinned and not in use.
    pub(super) async fn free_layers(&self) -> Result<(), Fault> {
        let (listing, folder) = (self.lock_layers().await?, self.folder().to_owned());
        blocking(move || {
            let pins = disk::entries(&folder.join("pins"))?;
            let live = pins.iter().filter(|pin| pin.file_name() == NEWEST || !is_expired(pin));
            let kept: Vec<_> = live.filter_map(|pin| pinned(&pin.path())).collect();
            let trash = folder.join("trash");
            for layer in disk::entries(&folder.join("layers"))? {
                if !kept.contains(&layer.file_name())
                    && Lock::try_exclusive(&layer.path().join("in-use"))?.is_some()
                {
                    // Moved first, so that a kill cannot leave a sealed layer with files missing.
                    fs::create_dir_all(&trash).at(&trash)?;
                    let bin = tempfile::tempdir_in(&trash).at(&trash)?.keep();
                    fs::rename(layer.path(), bin.join("layer")).at(&bin)?;
                }
            }
            let bins = disk::entries(&trash)?;
            drop(listing);
            for bin in bins {
                // Another process may be emptying the same bin.
                if let Err(fault) = disk::remove(&bin.path()) {
                    tracing::debug!(%fault, "a freed layer is left for the next time");
                }
            }
            Ok(())
        })
        .await
    }

    /// Removes idle checkouts. One folder stays for the next task, holding the newest base alone.
    pub(super) async fn free_trees(&self) -> Result<(), Fault> {
        let pool = self.pool();
        let Some(spare) = blocking(move || pool.shrink()).await? else { return Ok(()) };
        let newest = pinned(&self.pin_file(NEWEST)).map(|it| self.folder().join("layers").join(it));
        match newest.and_then(|layer| Some((Seal::read(&layer)?, layer))) {
            Some((Seal { base, times }, layer)) => {
                let files = layer.join(FILES);
                let reset = move |all: &_| tree::fill(all, &spare, &base, &files, times).map(drop);
                self.history.with_objects(reset).await
            }
            None => blocking(move || spare.discard()).await,
        }
    }

    fn pin_file(&self, holder: &str) -> PathBuf {
        self.folder().join("pins").join(holder)
    }

    async fn lock_layers(&self) -> Result<Lock, Fault> {
        Lock::exclusive(&self.folder().join("layers.in-use")).await
    }
}

fn pinned(pin: &Path) -> Option<OsString> {
    disk::load(pin)
}

fn is_expired(pin: &fs::DirEntry) -> bool {
    let written = pin.metadata().and_then(|found| found.modified());
    written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age > PIN_LIFE))
}
