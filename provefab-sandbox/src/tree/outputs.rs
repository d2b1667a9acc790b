//! What set-up wrote into a tree, besides installed dependencies.

use std::{
    collections::BTreeMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use provefab_core::Fault;

use super::{
    first_in,
    left_out::{is_cache, is_installed},
};
use crate::{
    disk::{self, At},
    stack::repeat::is_lock,
};

/// A longer lock file is far past the limit on a change.
const LARGEST_LOCK: u64 = 256 << 20;

/// The topmost untracked paths, each with a digest of its files' times and whether it is a cache.
#[derive(Default)]
pub(crate) struct Outputs(BTreeMap<PathBuf, (u64, bool)>);

impl Outputs {
    /// What the folder `layer` has, and none of the folders `tracked`.
    pub(crate) fn find(layer: &Path, tracked: &[PathBuf]) -> Result<Self, Fault> {
        let mut outputs = Self::default();
        outputs.folder(layer, Path::new(""), tracked)?;
        Ok(outputs)
    }

    /// The paths that are new or written since `before`, each with whether it is a cache.
    pub(crate) fn since(&self, before: &Self) -> Vec<(&Path, bool)> {
        let written = self.0.iter().filter(|(path, now)| before.0.get(*path) != Some(now));
        written.map(|(path, (_, is_cache))| (path.as_path(), *is_cache)).collect()
    }

    fn folder(&mut self, layer: &Path, folder: &Path, tracked: &[PathBuf]) -> Result<(), Fault> {
        for entry in disk::entries(&layer.join(folder))? {
            let (place, path) = (entry.path(), folder.join(entry.file_name()));
            let found = entry.metadata().at(&place)?;
            disk::reclaim(&place, &found)?;
            if is_installed(&place, found.is_dir()) || path == Path::new(".git") {
                continue;
            }
            let mut hasher = DefaultHasher::new();
            match first_in(tracked, &path) {
                None if digest(&place, &found, &mut hasher)? => {
                    self.0.insert(path, (hasher.finish(), found.is_dir() && is_cache(&place)));
                }
                _ if found.is_dir() => self.folder(layer, &path, tracked)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// Adds all that is at `place` to `hasher`, and returns whether it is free of installed
/// dependencies.
fn digest(place: &Path, found: &fs::Metadata, hasher: &mut DefaultHasher) -> Result<bool, Fault> {
    if !found.is_dir() {
        (place, found.len(), found.mtime(), found.mtime_nsec()).hash(hasher);
        return Ok(true);
    }
    disk::reclaim(place, found)?;
    let mut entries = disk::entries(place)?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (place, found) = (entry.path(), entry.metadata().at(place)?);
        let holds_packages = found.is_dir() && entry.file_name() == "node_modules"
            || entry.file_name() == "pyvenv.cfg";
        if holds_packages || !digest(&place, &found, hasher)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The topmost paths at or below `path` that the folder `layer` has, and none of the folders `kept`.
pub(crate) fn untracked_in(
    layer: &Path,
    path: &Path,
    kept: &[PathBuf],
) -> Result<Vec<PathBuf>, Fault> {
    let Ok(left) = layer.join(path).symlink_metadata() else { return Ok(Vec::new()) };
    match first_in(kept, path) {
        None => Ok(vec![path.into()]),
        Some((_, found)) if found.is_dir() && left.is_dir() => {
            let mut paths = Vec::new();
            for entry in disk::entries(&layer.join(path))? {
                paths.extend(untracked_in(layer, &path.join(entry.file_name()), kept)?);
            }
            Ok(paths)
        }
        Some(_) => Ok(Vec::new()),
    }
}

/// The lock files of the folder `tracked` that differ in `layer`, with their content there.
pub(crate) fn locks(layer: &Path, tracked: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>, Fault> {
    let (mut locks, mut folders) = (BTreeMap::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in disk::entries(&layer.join(&folder))? {
            let (place, path) = (entry.path(), folder.join(entry.file_name()));
            let Ok(before) = tracked.join(&path).symlink_metadata() else { continue };
            let found = entry.metadata().at(&place)?;
            if before.is_dir() && found.is_dir() && path != Path::new(".provefab") {
                folders.push(path);
            } else if before.is_file() && found.is_file() && is_lock(&path) {
                if found.len() > LARGEST_LOCK {
                    return Err(Fault::Permanent(format!("the lock file {path:?} is too large")));
                }
                let content = fs::read(&place).at(&place)?;
                if fs::read(tracked.join(&path)).at(&path)? != content {
                    locks.insert(path, content);
                }
            }
        }
    }
    Ok(locks)
}
