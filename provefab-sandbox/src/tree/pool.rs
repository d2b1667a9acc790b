//! Folders that are used again, so that a checkout writes only the files that differ.

use std::path::PathBuf;

use provefab_core::Fault;

use crate::disk::{self, Lock};

/// One repository's folders. There are as many as have been in use at once.
#[derive(Clone)]
pub(crate) struct Pool(pub(crate) PathBuf);

/// One folder of the pool, for this holder alone.
pub(crate) struct Slot {
    folder: PathBuf,
    _lock: Lock,
}

impl Pool {
    /// The first folder that nobody holds, with whatever its last holder left.
    pub(crate) fn take(&self) -> Result<Slot, Fault> {
        let mut number = 0;
        loop {
            if let Some(slot) = self.try_take(&number.to_string())? {
                return Ok(slot);
            }
            number += 1;
        }
    }

    /// Removes all idle folders but the first, which it returns if that is idle.
    pub(crate) fn shrink(&self) -> Result<Option<Slot>, Fault> {
        let mut first = None;
        for entry in disk::entries(&self.0)?.iter().filter(|entry| entry.path().is_dir()) {
            match self.try_take(&entry.file_name().to_string_lossy())? {
                Some(slot) if entry.file_name() == "0" => first = Some(slot),
                Some(slot) => slot.discard()?,
                None => {}
            }
        }
        Ok(first)
    }

    fn try_take(&self, name: &str) -> Result<Option<Slot>, Fault> {
        let lock = Lock::try_exclusive(&self.0.join(format!("{name}.in-use")))?;
        Ok(lock.map(|lock| Slot { folder: self.0.join(name), _lock: lock }))
    }
}

impl Slot {
    /// The folder with the tree's files.
    pub(crate) fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// A folder for the holder's own use, which [`fill`](super::fill()) removes.
    pub(crate) fn extra(&self) -> PathBuf {
        self.folder.join("extra")
    }

    pub(super) fn marks(&self) -> PathBuf {
        self.folder.join("marks")
    }

    pub(crate) fn discard(self) -> Result<(), Fault> {
        disk::remove(&self.folder)
    }
}
