//! Files that several processes share and that any of them may be killed while writing.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::LazyLock,
    time::Duration,
};

use provefab_core::Fault;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

/// Names the path that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Fault>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Fault> {
        self.map_err(|error| {
            let error = error.into();
            let message = format!("cannot use {path:?}: {error}");
            match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    Fault::Permanent(message)
                }
                _ => Fault::Transient(message),
            }
        })
    }
}

/// Runs file and libgit2 work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Fault::Transient(format!("work on a checkout was cut short: {error}")))?
}

/// A lock on a file, which the kernel frees when its holder dies.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    /// The exclusive lock, unless someone holds the file.
    pub(crate) fn try_exclusive(path: &Path) -> Result<Option<Self>, Fault> {
        Self::attempt(path, File::try_lock)
    }

    /// A shared lock, unless someone holds the exclusive one.
    pub(crate) fn try_shared(path: &Path) -> Result<Option<Self>, Fault> {
        Self::attempt(path, File::try_lock_shared)
    }

    /// Waits for the exclusive lock. A wait inside the kernel could not be cancelled, and would
    /// hold up the runtime's shutdown for as long as another process builds.
    pub(crate) async fn exclusive(path: &Path) -> Result<Self, Fault> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = Self::try_exclusive(path)? {
                return Ok(lock);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }

    fn attempt(
        path: &Path,
        take: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<Self>, Fault> {
        create_parent(path)?;
        let file = File::options().create(true).append(true).open(path).at(path)?;
        match take(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has forked holds a copy.
        let _ = self.0.unlock();
    }
}

pub(crate) fn create_parent(path: &Path) -> Result<(), Fault> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

/// Replaces a file so that a reader sees all of the old content or all of the new.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<(), Fault> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    create_parent(path)?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).at(path)?;
    draft.write_all(content).at(path)?;
    draft.persist(path).map(drop).at(path)
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<(), Fault> {
    replace(path, &serde_json::to_vec(value).at(path)?)
}

/// A short name for any value.
pub(crate) fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..8])
}

/// What [`save`] wrote. Everything saved can be made again, so a damaged file counts as none.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// A folder's entries, or none if it does not exist.
pub(crate) fn entries(folder: &Path) -> Result<Vec<fs::DirEntry>, Fault> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing.and_then(Iterator::collect).at(folder),
    }
}

/// Gives the owner back the rights that a command, or overlayfs, took from a file or folder.
pub(crate) fn reclaim(path: &Path, found: &fs::Metadata) -> Result<(), Fault> {
    let needed = if found.is_dir() { 0o700 } else { 0o400 };
    let mode = found.permissions().mode();
    if found.is_symlink() || mode & needed == needed {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode | needed)).at(path)
}

/// Removes whatever is at `path`, following no link.
pub(crate) fn remove(path: &Path) -> Result<(), Fault> {
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        found => found.at(path)?,
    };
    if !found.is_dir() {
        return fs::remove_file(path).at(path);
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    reclaim(path, &found)?;
    entries(path)?.iter().try_for_each(|entry| remove(&entry.path()))?;
    fs::remove_dir(path).at(path)
}

/// What tells this boot of the machine from any other, where the system says.
pub(crate) fn boot() -> Option<&'static str> {
    static BOOT: LazyLock<Option<String>> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());
    BOOT.as_deref()
}

/// Waits until all that was written to the file system of `folder` is on its disk.
pub(crate) fn flush(folder: &Path) -> Result<(), Fault> {
    let opened = File::open(folder).at(folder)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&opened).at(folder)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    opened.sync_all().at(folder)
}

/// The bytes that an ordinary account may still write to the file system of `folder`.
pub(crate) fn free_bytes(folder: &Path) -> Result<u64, Fault> {
    fs::create_dir_all(folder).at(folder)?;
    let found = rustix::fs::statvfs(folder).at(folder)?;
    Ok(found.f_bavail.saturating_mul(found.f_frsize))
}
