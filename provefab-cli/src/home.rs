//! The folder that holds everything Provefab keeps, and the locks in it.

use std::{
    env,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{self, Path, PathBuf},
};

use crate::failure::{Failure, Result, cannot};

/// Only the owner may enter: the folder holds logins and private code.
const PRIVATE: u32 = 0o700;

/// Provefab's home folder. Naming it creates nothing.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// A lock that ends when it is dropped, or when its process dies in any way.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Home {
    /// The folder that `PROVEFAB_HOME` names, or else `~/.provefab`.
    pub fn from_environment() -> Result<Self> {
        let named = env::var_os("PROVEFAB_HOME").filter(|name| !name.is_empty()).map(PathBuf::from);
        let path = named.or_else(|| Some(env::home_dir()?.join(".provefab"))).ok_or_else(|| {
            Failure::Usage("this account has no home folder; set PROVEFAB_HOME to one".into())
        })?;
        Self::at(&path)
    }

    /// The home at `path`.
    pub fn at(path: &Path) -> Result<Self> {
        let resolved = path.canonicalize().or_else(|_| path::absolute(path));
        resolved.map(Self).map_err(cannot("find", path))
    }

    /// Creates the folder if it is missing, and closes it to other accounts.
    pub fn create(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(PRIVATE)
            .create(&self.0)
            .map_err(cannot("create", &self.0))?;
        let mode = fs::metadata(&self.0).map_err(cannot("read", &self.0))?.permissions().mode();
        if mode & 0o1000 != 0 {
            return Err(Failure::Usage(format!(
                "{} is shared by all accounts; set PROVEFAB_HOME to a folder of its own",
                self.0.display()
            )));
        }
        if mode & 0o077 != 0 {
            fs::set_permissions(&self.0, Permissions::from_mode(PRIVATE))
                .map_err(cannot("make private", &self.0))?;
        }
        Ok(())
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The settings file.
    pub fn settings(&self) -> PathBuf {
        self.0.join("provefab.toml")
    }

    /// The file of stored secrets.
    pub fn credentials(&self) -> PathBuf {
        self.0.join("credentials.toml")
    }

    /// The SQLite store.
    pub fn database(&self) -> PathBuf {
        self.0.join("provefab.db")
    }

    /// The cached price list.
    pub fn prices(&self) -> PathBuf {
        self.0.join("prices.json")
    }

    /// The folder for the service's log, and for each run's transcript and output.
    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// Takes the lock called `name`, or returns `None` while another process holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let folder = self.0.join("locks");
        fs::create_dir_all(&folder).map_err(cannot("create", &folder))?;
        let path = folder.join(name);
        let file = File::create(&path).map_err(cannot("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot("lock", &path)(error)),
        }
    }
}
