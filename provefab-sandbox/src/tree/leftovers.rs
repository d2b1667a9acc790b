//! Turns what set-up and the baseline wrote into a layer that is safe beneath any change.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use memchr::memmem;
use provefab_core::Fault;
use secrecy::SecretString;

use super::{
    capture::telling,
    clear_attributes,
    fill::{modified, set_time},
    first_in,
};
use crate::disk::{self, At};

/// A longer file is no place where a tool notes a credential.
const LARGEST_SCRUBBED: u64 = 64 << 20;

/// Removes from `layer` every path that one of the folders `tracked` has, so that a file which a
/// change deletes cannot show through, and all first-party bytecode. Returns the tracked paths that
/// had been rewritten, with any of which the layer's output may come from other code than theirs.
pub(crate) fn prune(layer: &Path, tracked: &[PathBuf]) -> Result<Vec<PathBuf>, Fault> {
    let mut rewritten = Vec::new();
    prune_folder(layer, Path::new(""), tracked, &mut rewritten)?;
    Ok(rewritten)
}

fn prune_folder(
    layer: &Path,
    folder: &Path,
    tracked: &[PathBuf],
    rewritten: &mut Vec<PathBuf>,
) -> Result<(), Fault> {
    clear_attributes(&layer.join(folder));
    for entry in disk::entries(&layer.join(folder))? {
        let (place, path) = (entry.path(), folder.join(entry.file_name()));
        let found = entry.metadata().at(&place)?;
        disk::reclaim(&place, &found)?;
        match first_in(tracked, &path) {
            Some((_, before)) if before.is_dir() && found.is_dir() => {
                prune_folder(layer, &path, tracked, rewritten)?;
                // An empty folder would still make the checkout's own unrenamable.
                let _ = fs::remove_dir(&place);
            }
            Some((original, before)) => {
                let alike = if before.is_file() && found.is_file() {
                    before.len() == found.len() && fs::read(&place).ok() == fs::read(&original).ok()
                } else {
                    fs::read_link(&place).is_ok_and(|to| fs::read_link(&original).ok() == Some(to))
                };
                rewritten.extend((!alike).then_some(path));
                disk::remove(&place)?;
            }
            None => remove_bytecode(&entry)?,
        }
    }
    Ok(())
}

/// Removes each file in `folder` that holds one of `secrets`.
pub(crate) fn scrub(folder: &Path, secrets: &[SecretString]) -> Result<(), Fault> {
    for entry in disk::entries(folder)? {
        let place = entry.path();
        let found = entry.metadata().at(&place)?;
        disk::reclaim(&place, &found)?;
        if found.is_dir() {
            scrub(&place, secrets)?;
        } else if found.is_file() && found.len() <= LARGEST_SCRUBBED {
            let content = fs::read(&place).at(&place)?;
            if telling(secrets).any(|secret| memmem::find(&content, secret.as_bytes()).is_some()) {
                tracing::warn!(?place, "a file that holds a `pass_env` secret is left out");
                disk::remove(&place)?;
            }
        }
    }
    Ok(())
}

/// The extension modules that set-up compiled into the tree's own folders, if `changed` has a file
/// that they could come from. An interpreter would load them without looking at their source.
pub(super) fn stale_modules<'a>(
    layer: &Path,
    tree: &Path,
    changed: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<PathBuf>, Fault> {
    let (mut modules, mut folders) = (Vec::new(), Vec::new());
    if may_change_modules(changed) {
        folders.push(PathBuf::new());
    }
    while let Some(folder) = folders.pop() {
        for entry in disk::entries(&layer.join(&folder))? {
            let path = folder.join(entry.file_name());
            match tree.join(&path).symlink_metadata() {
                Ok(ours) if ours.is_dir() && entry.file_type().at(&path)?.is_dir() => {
                    folders.push(path)
                }
                Err(_) if has_extension(&path, &["so", "node"]) => modules.push(path),
                _ => {}
            }
        }
    }
    Ok(modules)
}

/// Whether one of the `changed` paths is a file that an extension module could come from.
pub(crate) fn may_change_modules<'a>(mut changed: impl Iterator<Item = &'a [u8]>) -> bool {
    let sources = ["c", "cc", "cpp", "cxx", "h", "hpp", "pxd", "pxi", "pyx", "rs"];
    changed.any(|path| has_extension(Path::new(OsStr::from_bytes(path)), &sources))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().and_then(OsStr::to_str).is_some_and(|it| extensions.contains(&it))
}

fn remove_bytecode(entry: &fs::DirEntry) -> Result<(), Fault> {
    let place = entry.path();
    match entry.file_name().as_bytes() {
        b"__pycache__" => disk::remove(&place),
        b"site-packages" | b"node_modules" => Ok(()),
        _ if entry.file_type().at(&place)?.is_dir() => {
            disk::reclaim(&place, &entry.metadata().at(&place)?)?;
            disk::entries(&place)?.iter().try_for_each(remove_bytecode)
        }
        _ => Ok(()),
    }
}

/// Dates back whatever in `folder` is later than `latest`, since output from the future would look
/// newer than any edit. Returns whether the folder holds any file.
pub(crate) fn clamp_times(folder: &Path, latest: Timestamp) -> Result<bool, Fault> {
    let mut any = false;
    for entry in disk::entries(folder)? {
        let place = entry.path();
        let found = entry.metadata().at(&place)?;
        if modified(&found).is_none_or(|time| time > latest) {
            set_time(&place, latest)?;
        }
        any |= !found.is_dir() || {
            disk::reclaim(&place, &found)?;
            clamp_times(&place, latest)?
        };
    }
    Ok(any)
}
