//! Finds the paths of a folder that may differ from the base, without reading any file.

use std::{
    collections::HashSet,
    fs::Metadata,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use git2::{Oid, Tree, TreeEntry};
use provefab_core::Fault;

use super::{FILE, FOLDER, LINK, Marks, PROGRAM, SUBMODULE, child, is_reserved, left_out::LeftOut};
use crate::{
    disk::{self, At},
    git::Objects,
};

/// The settings folder, which a snapshot takes from the base.
const SETTINGS: &[u8] = b".provefab";

/// A file, link or submodule that may have changed.
pub(super) struct Candidate {
    pub(super) path: Vec<u8>,
    /// Its object and mode in the base.
    pub(super) old: Option<(Oid, i32)>,
    /// Its mode and size now.
    pub(super) new: Option<(i32, u64)>,
}

pub(super) struct Scan<'a> {
    pub(super) objects: &'a Objects,
    pub(super) marks: Marks,
    pub(super) left_out: LeftOut,
    pub(super) found: Vec<Candidate>,
}

impl Scan<'_> {
    /// Compares the folder at `place` with `base`. In an `ignored` one, only tracked files count.
    pub(super) fn folder(
        &mut self,
        place: &Path,
        path: &[u8],
        base: Option<&Tree>,
        ignored: bool,
    ) -> Result<(), Fault> {
        let skipped = |name: &[u8]| is_reserved(name) || path.is_empty() && name == SETTINGS;
        let mut seen = HashSet::new();
        self.left_out.enter(place, path);
        for entry in disk::entries(place)? {
            let name = entry.file_name();
            let found = entry.metadata().at(place)?;
            let Some(mode) = mode_of(&found).filter(|_| !skipped(name.as_bytes())) else {
                continue;
            };
            if mode == LINK && name.eq_ignore_ascii_case(".gitmodules") {
                continue;
            }
            let (is_folder, path) = (mode == FOLDER, child(path, name.as_bytes()));
            let any_old = base.and_then(|base| base.get_name_bytes(name.as_bytes()));
            let tracked = any_old.is_some();
            let old =
                any_old.filter(|old| matches!(old.filemode(), FOLDER | SUBMODULE) == is_folder);
            if old.is_some() {
                seen.insert(name.as_bytes().to_vec());
            }
            let unchanged = |old: &TreeEntry| {
                old.filemode() == SUBMODULE || !is_folder && self.marks.holds(&path, old, &found)
            };
            if old.as_ref().is_some_and(unchanged) {
                continue;
            }
            let place = entry.path();
            disk::reclaim(&place, &found)?;
            if !tracked && (ignored || self.left_out.covers(&place, &path, is_folder, base)) {
                continue;
            }
            if is_folder {
                let ignored = ignored || self.left_out.ignores(&place, true) == Some(true);
                self.folder(&place, &path, self.objects.subtree(old).as_ref(), ignored)?;
            } else {
                let old = old.map(|old| (old.id(), old.filemode()));
                self.found.push(Candidate { path, old, new: Some((mode, found.len())) });
            }
        }
        self.left_out.leave();
        for old in base.into_iter().flatten() {
            if !seen.contains(old.name_bytes()) && !skipped(old.name_bytes()) {
                self.deleted(path, old);
            }
        }
        Ok(())
    }

    fn deleted(&mut self, folder: &[u8], entry: TreeEntry) {
        let (path, old) = (child(folder, entry.name_bytes()), (entry.id(), entry.filemode()));
        match self.objects.subtree(Some(entry)) {
            Some(tree) => tree.iter().for_each(|entry| self.deleted(&path, entry)),
            None => self.found.push(Candidate { path, old: Some(old), new: None }),
        }
    }
}

/// The mode that git gives it, or `None` for a pipe, socket, device or whiteout.
fn mode_of(found: &Metadata) -> Option<i32> {
    match found.file_type() {
        kind if kind.is_dir() => Some(FOLDER),
        kind if kind.is_symlink() => Some(LINK),
        kind if kind.is_file() => Some(if found.mode() & 0o100 == 0 { FILE } else { PROGRAM }),
        _ => None,
    }
}
