//! A view's folder on disk, which is removed when it closes, or else by the next view.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const PREFIX: &str = ".provefab-view-";

/// A folder that is locked for as long as its view lives.
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Makes a folder in `parent`, and removes those whose views are dead.
    pub fn claim(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        // Otherwise a folder that is made but not locked yet would pass for dead.
        let turn = File::open(parent)?;
        turn.lock()?;
        let entries = fs::read_dir(parent)?.flatten();
        let views = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
        let dead: Vec<_> = views.flat_map(|entry| Self::lock(entry.path())).collect();
        let own = Self::lock(
            tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?
                .keep(),
        );
        drop(turn);
        drop(dead);
        own
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = crate::disk::remove(&self.path);
    }
}
