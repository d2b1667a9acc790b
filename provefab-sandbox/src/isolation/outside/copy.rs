//! A layered tree as a copy, whose changes are saved to the upper folder when its view closes.
//!
//! Files are cloned where the file system can, as on APFS, Btrfs and XFS.

use std::{
    collections::BTreeMap,
    fs::{self, File, FileTimes, Metadata},
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
};

use provefab_core::Fault;

use crate::{
    disk::{self, At},
    isolation::{
        Layers,
        account::Links,
        paths::{self, is_literal},
        whiteout,
    },
};

/// What tells that a path has been written. A folder has none: only what it holds counts.
type Stamp = Option<(u64, i64, i64)>;

/// A copy of layers that has an upper folder to save to.
pub struct Unsaved {
    folder: PathBuf,
    lower: Vec<PathBuf>,
    upper: PathBuf,
    before: BTreeMap<PathBuf, Stamp>,
}

/// Copies `layers` to the new `folder`, without the `removed` paths.
pub fn make(layers: &Layers, removed: &[PathBuf], folder: &Path) -> Result<Option<Unsaved>, Fault> {
    let lower = paths::lower_folders(layers)?;
    let upper = layers.upper.as_deref().map(paths::absolute).transpose()?;
    let upper = upper.map(|upper| Links::default().follow(upper));
    let all: Vec<_> = upper.iter().chain(&lower).collect();
    if let Some(inner) =
        all.iter().find(|it| all.iter().filter(|up| it.starts_with(up)).count() > 1)
    {
        return Err(Fault::Permanent(format!(
            "the sandbox's layer {inner:?} lies in another, or is named twice"
        )));
    }
    upper
        .iter()
        .map(PathBuf::as_path)
        .chain([folder])
        .try_for_each(|it| fs::create_dir_all(it).at(it))?;
    all.iter().rev().try_for_each(|layer| lay(layer, folder))?;
    let unsaved = upper
        .map(|upper| Ok(Unsaved { before: stamps(folder)?, folder: folder.into(), lower, upper }))
        .transpose();
    for path in removed.iter().map(|path| folder.join(path)) {
        // What lies behind a link is not in the tree.
        if path.parent().is_some_and(is_literal) {
            disk::remove(&path)?;
        }
    }
    unsaved
}

/// Lays what `layer` holds over what the folder `to` holds.
pub fn lay(layer: &Path, to: &Path) -> Result<(), Fault> {
    for entry in disk::entries(layer)? {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        let found = entry.metadata().at(&from)?;
        match to.symlink_metadata() {
            Ok(there) if there.is_dir() && found.is_dir() => disk::reclaim(&to, &there)?,
            Ok(_) => disk::remove(&to).and_then(|()| create(&from, &to, &found))?,
            Err(_) => create(&from, &to, &found)?,
        }
        if found.is_dir() {
            lay(&from, &to)?;
            restore(&to, &found)?;
        }
    }
    Ok(())
}

/// Copies a file or link, or makes a folder. Whiteouts, sockets and pipes are left out.
fn create(from: &Path, to: &Path, found: &Metadata) -> Result<(), Fault> {
    if found.is_dir() {
        fs::create_dir(to).at(to)
    } else if found.is_symlink() {
        symlink(from.read_link().at(from)?, to).at(to)
    } else if found.is_file() {
        fs::copy(from, to).at(to).and_then(|_| restore(to, found))
    } else {
        Ok(())
    }
}

/// Build tools go by times.
fn restore(path: &Path, like: &Metadata) -> Result<(), Fault> {
    let times = FileTimes::new().set_modified(like.modified().at(path)?);
    let file = File::open(path).at(path)?;
    file.set_times(times).and_then(|()| file.set_permissions(like.permissions())).at(path)
}

/// Every folder, file and link below `top`, with the outer ones first.
fn stamps(top: &Path) -> Result<BTreeMap<PathBuf, Stamp>, Fault> {
    let (mut stamps, mut pending) = (BTreeMap::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        for entry in disk::entries(&top.join(&folder))? {
            let path = folder.join(entry.file_name());
            let found = entry.metadata().at(&entry.path())?;
            disk::reclaim(&entry.path(), &found)?;
            if found.is_dir() {
                pending.push(path.clone());
                stamps.insert(path, None);
            } else if found.is_file() || found.is_symlink() {
                stamps.insert(path, Some((found.ino(), found.ctime(), found.ctime_nsec())));
            }
        }
    }
    Ok(stamps)
}

impl Unsaved {
    /// Leaves in the upper folder what an overlay would have. No command may be running.
    pub fn save(self) -> Result<(), Fault> {
        let after = stamps(&self.folder)?;
        let in_a_folder = |path: &Path| {
            path.parent().is_some_and(|up| up == Path::new("") || after.get(up) == Some(&None))
        };
        for path in self.before.keys().filter(|it| !after.contains_key(*it) && in_a_folder(it)) {
            let to = self.vacate(path)?;
            if self.beneath(path).any(|it| it.symlink_metadata().is_ok()) {
                whiteout::make(&self.upper, &to).at(&to)?;
            }
        }
        let changed = after.iter().filter(|(path, stamp)| self.before.get(*path) != Some(stamp));
        for (path, stamp) in changed {
            let (from, to) = (self.folder.join(path), self.vacate(path)?);
            if stamp.is_none() {
                fs::create_dir(&to).at(&to)?;
                // A new folder shows nothing of a lower one that had been deleted.
                let mut beneath = self.beneath(path).filter(|it| is_literal(it));
                beneath.try_for_each(|it| whiteout::cover(&self.upper, &to, &it)).at(&to)?;
            } else if fs::rename(&from, &to).is_err() {
                create(&from, &to, &from.symlink_metadata().at(&from)?)?;
            }
        }
        Ok(())
    }

    fn beneath(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        self.lower.iter().map(move |layer| layer.join(path))
    }

    /// Makes room for `path` in the upper folder.
    fn vacate(&self, path: &Path) -> Result<PathBuf, Fault> {
        let to = self.upper.join(path);
        disk::create_parent(&to)?;
        disk::remove(&to).map(|()| to)
    }
}
