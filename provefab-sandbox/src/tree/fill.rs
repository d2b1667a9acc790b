//! Makes a folder hold exactly one tree, with the times that keep builds honest.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs::{self, File, Metadata, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use git2::{Delta, FileMode, Tree, TreeEntry};
use jiff::Timestamp;
use provefab_core::{Fault, ports::workspace::Snapshot};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use super::{
    FOLDER, LINK, Marks, PROGRAM, SUBMODULE, Slot, child, clear_attributes, is_reserved,
    leftovers::stale_modules,
};
use crate::{
    disk::{self, At},
    git::{LineEndings, Objects, Pointer},
};

/// The two modification times that files get. Build tools compare them with a layer's output.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Times {
    /// Earlier than anything in the layer: its output was built from this file.
    pub(crate) built: Timestamp,
    /// Later than anything in the layer: its output was not.
    pub(crate) changed: Timestamp,
}

impl Times {
    /// For files from which nothing so far was built.
    pub(crate) fn now() -> Self {
        let now = Timestamp::now();
        Self { built: now, changed: now }
    }
}

/// Fills the slot with `snapshot`, and returns the paths of the folder `layer` that must not show
/// beneath it: folders that the snapshot deletes, and modules compiled from code that it changes.
pub(crate) fn fill(
    objects: &Objects,
    slot: &Slot,
    snapshot: &Snapshot,
    layer: &Path,
    times: Times,
) -> Result<Vec<PathBuf>, Fault> {
    let (tree, diff) = (objects.tree(&snapshot.tree)?, objects.differences(snapshot)?);
    let (mut changed, mut gone, mut reshaped) = (HashSet::new(), Vec::new(), false);
    for delta in diff.deltas() {
        let path = delta.new_file().path_bytes().unwrap_or_default();
        // A new, missing or redirected path can change which file a module's name leads to, and no
        // build tool has that path among its inputs yet.
        reshaped |= delta.status() != Delta::Modified
            || delta.new_file().mode() == FileMode::Link
            || path.ends_with(b".gitattributes");
        changed.insert(path);
        if delta.status() == Delta::Deleted {
            // The files of a submodule lie beneath the tree, in a folder of the layer.
            let is_module = delta.old_file().mode() == FileMode::Commit;
            let folders = Path::new(OsStr::from_bytes(path)).ancestors().skip((!is_module).into());
            let folders = folders.filter(|folder| !folder.as_os_str().is_empty());
            let topmost = folders.filter(|it| tree.get_path(it).is_err()).last();
            let shows = |it: &&Path| is_module || layer.join(it).symlink_metadata().is_ok();
            gone.extend(topmost.filter(shows).map(PathBuf::from));
        }
    }
    gone.dedup();
    let times = if reshaped { Times { built: times.changed, ..times } } else { times };
    let endings = LineEndings::of(objects, &tree)?;
    let marks = Marks::load(&slot.marks(), &endings);
    let mut filler = Filler { objects, endings, marks, times, changed, made: Vec::new() };
    let root = slot.files();
    disk::remove(&slot.extra())?;
    disk::create_parent(&root)?;
    filler.folder(&root, b"", Some(&tree), root.symlink_metadata().ok())?;
    Marks::save(&slot.marks(), &filler.made)?;
    gone.extend(stale_modules(layer, &root, filler.changed.into_iter())?);
    Ok(gone)
}

/// Makes the folder at `place` hold `tree`, dated `time`.
pub(crate) fn write(
    objects: &Objects,
    tree: &Tree,
    place: &Path,
    time: Timestamp,
) -> Result<(), Fault> {
    let (endings, times) = (LineEndings::of(objects, tree)?, Times { built: time, changed: time });
    let (marks, changed, made) = Default::default();
    disk::create_parent(place)?;
    let mut filler = Filler { objects, endings, marks, times, changed, made };
    filler.folder(place, b"", Some(tree), place.symlink_metadata().ok())
}

struct Filler<'a> {
    objects: &'a Objects,
    endings: LineEndings,
    marks: Marks,
    times: Times,
    changed: HashSet<&'a [u8]>,
    made: Vec<u64>,
}

impl Filler<'_> {
    fn folder(
        &mut self,
        place: &Path,
        path: &[u8],
        tree: Option<&Tree>,
        found: Option<Metadata>,
    ) -> Result<(), Fault> {
        let mut present = HashMap::new();
        match found {
            Some(found) if found.is_dir() => {
                if found.mode() & 0o7777 != 0o755 {
                    fs::set_permissions(place, Permissions::from_mode(0o755)).at(place)?;
                }
                clear_attributes(place);
                for entry in disk::entries(place)? {
                    present.insert(entry.file_name(), entry.metadata().at(place)?);
                }
            }
            Some(_) => fs::remove_file(place).and_then(|()| fs::create_dir(place)).at(place)?,
            None => fs::create_dir(place).at(place)?,
        }
        for entry in tree.into_iter().flatten().filter(|entry| !is_reserved(entry.name_bytes())) {
            let name = OsStr::from_bytes(entry.name_bytes());
            let (place, path) = (place.join(name), child(path, entry.name_bytes()));
            let found = present.remove(name);
            match entry.filemode() {
                FOLDER => {
                    let tree = self.objects.repository.find_tree(entry.id());
                    self.folder(&place, &path, Some(&tree.map_err(crate::git::damaged)?), found)?;
                }
                SUBMODULE => self.folder(&place, &path, None, found)?,
                _ => self.file(&place, &path, &entry, found)?,
            }
        }
        present.keys().try_for_each(|name| disk::remove(&place.join(name)))?;
        set_time(place, self.times.built)
    }

    fn file(
        &mut self,
        place: &Path,
        path: &[u8],
        entry: &TreeEntry,
        found: Option<Metadata>,
    ) -> Result<(), Fault> {
        let time = if self.changed.contains(path) { self.times.changed } else { self.times.built };
        match found {
            Some(found) if self.marks.holds(path, entry, &found) => {
                if modified(&found) == Some(time) {
                    self.made.push(self.marks.mark(path, entry, &found));
                    return Ok(());
                }
            }
            Some(_) => disk::remove(place).and_then(|()| self.write(place, path, entry))?,
            None => self.write(place, path, entry)?,
        }
        set_time(place, time)?;
        self.made.push(self.marks.mark(path, entry, &place.symlink_metadata().at(place)?));
        Ok(())
    }

    fn write(&self, place: &Path, path: &[u8], entry: &TreeEntry) -> Result<(), Fault> {
        let blob = self.objects.blob(entry.id())?;
        if entry.filemode() == LINK {
            return symlink(OsStr::from_bytes(blob.content()), place).at(place);
        }
        let mode = if entry.filemode() == PROGRAM { 0o755 } else { 0o644 };
        let file = File::options().write(true).create_new(true).mode(mode).open(place);
        let mut file = file.at(place)?;
        if let Some(pointer) = Pointer::parse(blob.content())
            && self.endings.is_lfs(path)
        {
            return match File::open(pointer.place_in(self.objects.repository.path())) {
                Ok(mut large) => io::copy(&mut large, &mut file).map(drop).at(place),
                Err(_) => file.write_all(blob.content()).at(place),
            };
        }
        let content = if self.endings.wants_crlf(path) {
            self.endings.with_crlf(path, blob.content())
        } else {
            blob.content().into()
        };
        file.write_all(&content).at(place)
    }
}

pub(super) fn modified(found: &Metadata) -> Option<Timestamp> {
    Timestamp::new(found.mtime(), found.mtime_nsec() as i32).ok()
}

pub(super) fn set_time(place: &Path, time: Timestamp) -> Result<(), Fault> {
    let time = Timespec { tv_sec: time.as_second(), tv_nsec: time.subsec_nanosecond().into() };
    let times = Timestamps { last_access: time, last_modification: time };
    rustix::fs::utimensat(CWD, place, &times, AtFlags::SYMLINK_NOFOLLOW).at(place)
}
