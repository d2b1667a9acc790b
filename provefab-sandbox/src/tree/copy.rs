//! Copies folders that commands wrote, and chooses what one layer passes on to the next.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use provefab_core::Fault;

use super::{
    fill::{modified, set_time},
    left_out::{is_cache, is_installed},
};
use crate::{
    disk::{self, At},
    stack::setup::TOOLS,
};

/// The places in a home folder where package managers keep downloads and toolchains.
const DOWNLOADS: &[&str] = &[
    ".bun/install/cache",
    ".cache",
    ".cargo/git",
    ".cargo/registry",
    ".gradle/caches",
    ".local/share/pnpm/store",
    ".local/share/uv/python",
    ".npm",
    ".rustup",
    ".yarn/berry/cache",
    "Library/Caches",
    "Library/pnpm/store",
    "go/pkg",
];

/// What a new layer takes from an older one. It always takes downloads and cargo's build folders,
/// which their tools check against the code. Anything else could stand in for what the new code no
/// longer installs or builds.
#[derive(Clone, Copy)]
pub(crate) struct Seed {
    /// The package managers that were installed for the repository.
    pub(crate) managers: bool,
    /// Installed dependencies, and the whole home folder.
    pub(crate) installs: bool,
}

impl Seed {
    /// Copies from what was left in a tree.
    pub(crate) fn files(self, from: &Path, to: &Path) -> Result<(), Fault> {
        for entry in disk::entries(from)? {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            let is_folder = entry.file_type().at(&from)?.is_dir();
            if !is_folder {
                continue;
            }
            if is_installed(&from, is_folder) {
                if if entry.file_name() == TOOLS { self.managers } else { self.installs } {
                    copy(&from, &to)?;
                }
            } else if is_cache(&from) && from.join(".rustc_info.json").exists() {
                // Finished programs lie beside the fingerprints, where cargo links them anew.
                let is_program =
                    |place: &Path| place.is_file() && place.with_file_name(".fingerprint").exists();
                copy_where(&from, &to, None, &|place| !is_program(place))?;
            } else {
                self.files(&from, &to)?;
            }
        }
        Ok(())
    }

    /// Copies from what was left in a home folder and in package caches.
    pub(crate) fn caches(self, from: &Path, to: &Path) -> Result<(), Fault> {
        let home = from.join("home");
        let downloads: Vec<PathBuf> = DOWNLOADS.iter().map(|place| home.join(place)).collect();
        copy_where(from, to, None, &|place| {
            self.installs
                || !place.starts_with(&home)
                || downloads.iter().any(|it| place.starts_with(it) || it.starts_with(place))
        })
    }
}

/// Copies the folder `from` over `to`, with its times.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<(), Fault> {
    copy_where(from, to, None, &|_| true)
}

/// As [`copy`], with everything dated `time`.
pub(crate) fn copy_dated(from: &Path, to: &Path, time: Timestamp) -> Result<(), Fault> {
    copy_where(from, to, Some(time), &|_| true)
}

fn copy_where(
    from: &Path,
    to: &Path,
    time: Option<Timestamp>,
    wanted: &dyn Fn(&Path) -> bool,
) -> Result<(), Fault> {
    let found = from.symlink_metadata().at(from)?;
    disk::reclaim(from, &found)?;
    match to.symlink_metadata() {
        Ok(present) if present.is_dir() && found.is_dir() => disk::reclaim(to, &present)?,
        Ok(_) => disk::remove(to)?,
        Err(_) => {}
    }
    if found.is_dir() {
        fs::create_dir_all(to).at(to)?;
        for entry in disk::entries(from)?.iter().filter(|entry| wanted(&entry.path())) {
            copy_where(&entry.path(), &to.join(entry.file_name()), time, wanted)?;
        }
    } else if found.is_file() {
        fs::copy(from, to).at(to)?;
    } else if found.is_symlink() {
        symlink(fs::read_link(from).at(from)?, to).at(to)?;
    } else {
        return Ok(());
    }
    time.or(modified(&found)).map_or(Ok(()), |time| set_time(to, time))
}
