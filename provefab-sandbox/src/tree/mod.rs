//! Plain folders that hold a git tree: filling one, and reading a change back out of it.
//!
//! Commands have written these folders, so nothing here follows a link or opens a special file.

mod capture;
mod copy;
mod fill;
mod left_out;
mod leftovers;
mod outputs;
mod pool;
mod scan;

use std::{
    collections::HashSet,
    fs::Metadata,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub(crate) use capture::{Rules, capture, diff_size};
pub(crate) use copy::{Seed, copy, copy_dated};
pub(crate) use fill::{Times, fill, write};
use git2::{Oid, TreeEntry};
pub(crate) use left_out::is_tool_output;
pub(crate) use leftovers::{clamp_times, may_change_modules, prune, scrub};
pub(crate) use outputs::{Outputs, locks, untracked_in};
pub(crate) use pool::{Pool, Slot};
use provefab_core::Fault;

use crate::{disk, git::LineEndings};

pub(crate) const FOLDER: i32 = 0o040_000;
pub(crate) const FILE: i32 = 0o100_644;
pub(crate) const PROGRAM: i32 = 0o100_755;
pub(crate) const LINK: i32 = 0o120_000;
pub(crate) const SUBMODULE: i32 = 0o160_000;

/// Which files are known to hold which blobs, without being read.
///
/// A mark covers a file's inode and change time, which no command can set back, and the boot, since a
/// power cut can empty a file. A missing or outdated list therefore costs time and is never wrong.
#[derive(Default)]
struct Marks {
    known: HashSet<u64>,
    rules: Vec<Oid>,
}

impl Marks {
    fn load(file: &Path, endings: &LineEndings) -> Self {
        let bytes = std::fs::read(file).unwrap_or_default();
        let known = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        Self { known, rules: endings.ids.clone() }
    }

    fn save(file: &Path, marks: &[u64]) -> Result<(), Fault> {
        disk::replace(file, &marks.iter().flat_map(|mark| mark.to_le_bytes()).collect::<Vec<_>>())
    }

    fn mark(&self, path: &[u8], entry: &TreeEntry, found: &Metadata) -> u64 {
        let mut hasher = DefaultHasher::new();
        (path, entry.id(), entry.filemode(), &self.rules, disk::boot()).hash(&mut hasher);
        let times = [found.ctime(), found.ctime_nsec(), found.mtime(), found.mtime_nsec()];
        (found.ino(), found.len(), found.mode(), times).hash(&mut hasher);
        hasher.finish()
    }

    fn holds(&self, path: &[u8], entry: &TreeEntry, found: &Metadata) -> bool {
        self.known.contains(&self.mark(path, entry, found))
    }
}

/// The path of `name` in `folder`, as git writes it.
pub(crate) fn child(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat() }
}

/// The first of `folders` that has `path`, as its place there and what is found at it.
fn first_in(folders: &[PathBuf], path: &Path) -> Option<(PathBuf, Metadata)> {
    let mut places = folders.iter().map(|folder| folder.join(path));
    places.find_map(|place| place.symlink_metadata().ok().map(|found| (place, found)))
}

/// Whether git refuses `name` in a tree, because some file system reads it as a way out or as `.git`.
fn is_reserved(name: &[u8]) -> bool {
    let spells_git = |part: &[u8]| {
        let end = part.iter().rposition(|byte| !b". ".contains(byte)).map_or(0, |last| last + 1);
        part[..end].eq_ignore_ascii_case(b".git") || part[..end].eq_ignore_ascii_case(b"git~1")
    };
    matches!(name, b"" | b"." | b"..")
        || name.contains(&b'/')
        || name.split(|byte| b"\\:".contains(byte)).any(spells_git)
}

/// Removes the attributes by which overlayfs, or a command, changed how a folder behaves.
fn clear_attributes(folder: &Path) {
    let mut names = [0u8; 4096];
    let length = rustix::fs::llistxattr(folder, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0) {
        if name.starts_with(b"user.") || name.starts_with(b"system.posix_acl") {
            let _ = rustix::fs::lremovexattr(folder, name);
        }
    }
}
