//! Which layers and folders are kept, and the freeing of the others.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use provefab_core::{Fault, ids::TaskId, ports::workspace::Snapshot, settings::Size};

use super::{
    Repository,
    layer::{FILES, Layer},
    seal::Seal,
};
use crate::{
    disk::{self, At, Lock, blocking},
    tree,
};

/// How long a task that has stopped checking out keeps its layer.
const PIN_LIFE: Duration = Duration::from_hours(24);
/// How long new work waits before it looks at a full disk again.
const DISK_PAUSE: Duration = Duration::from_mins(2);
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
        self.pin_as(&task.to_string(), layer)
    }

    /// Keeps the layer that `task` has to itself, and notes that `snapshot` is that task's.
    pub(super) fn pin_own(
        &self,
        task: TaskId,
        snapshot: &Snapshot,
        layer: &Layer,
    ) -> Result<(), Fault> {
        disk::save(&self.owners().join(snapshot.tree.as_str()), &task)?;
        self.pin_as(&format!("{task}-own"), layer)
    }

    /// The task whose own layer goes beneath `snapshot`.
    pub(super) fn owner(&self, snapshot: &Snapshot) -> Option<TaskId> {
        disk::load(&self.owners().join(snapshot.tree.as_str()))
    }

    pub(super) fn unpin(&self, task: TaskId) -> Result<(), Fault> {
        let noted = disk::entries(&self.owners())?.into_iter().map(|entry| entry.path());
        let pins = [task.to_string(), format!("{task}-own")].map(|name| self.pin_file(&name));
        let mut files = noted.filter(|note| disk::load(note) == Some(task)).chain(pins);
        files.try_for_each(|file| disk::remove(&file))
    }

    /// The folder of the newest layer, and the lock that keeps it from being freed.
    pub(super) async fn hold_newest(&self) -> Result<Option<(PathBuf, Lock)>, Fault> {
        match pinned(&self.pin_file(NEWEST)) {
            Some(name) => self.hold_layer(&name.to_string_lossy()).await.map(Some),
            None => Ok(None),
        }
    }

    /// Lets the newest layer outlast a reboot.
    pub(super) async fn settle_newest(&self) -> Result<(), Fault> {
        let Some((folder, _held)) = self.hold_newest().await? else { return Ok(()) };
        blocking(move || Seal::settle(&folder)).await
    }

    /// On a disk that is nearly full, frees all that no task needs, and else makes new work wait.
    pub(super) async fn make_room(&self) -> Result<(), Fault> {
        let (folder, least) = (self.folder(), self.options.min_free_disk);
        if disk::free_bytes(folder)? >= least {
            return Ok(());
        }
        disk::remove(&self.pin_file(NEWEST))?;
        self.free_layers().await?;
        self.free_trees().await?;
        match disk::free_bytes(folder)? {
            free if free >= least => Ok(()),
            free => Err(Fault::RateLimited {
                until: Some(Timestamp::now() + DISK_PAUSE),
                message: format!(
                    "the disk of {folder:?} has {} MB free, and `min_free_disk` is {}. Free some \
                     space, or lower that limit",
                    free / 1_000_000,
                    Size(least)
                ),
            }),
        }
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
            Some((Seal { base, times, .. }, layer)) => {
                let files = layer.join(FILES);
                let reset = move |all: &_| tree::fill(all, &spare, &base, &files, times).map(drop);
                self.history.with_objects(reset).await
            }
            None => blocking(move || spare.discard()).await,
        }
    }

    fn pin_as(&self, holder: &str, layer: &Layer) -> Result<(), Fault> {
        let pin = self.pin_file(holder);
        disk::save(&pin, &layer.folder.file_name())?;
        fs::File::open(&pin).and_then(|pin| pin.set_modified(SystemTime::now())).at(&pin)
    }

    fn owners(&self) -> PathBuf {
        self.folder().join("owners")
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
