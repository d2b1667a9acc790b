//! The store that holds a repository's history and, apart from it, the snapshots of its tasks.

use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use provefab_core::{
    Fault,
    ids::{CommitId, Slug},
    ports::workspace::Base,
};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use super::{Git, LocalClone, Objects, Source};
use crate::{
    Stack,
    disk::{self, At, Lock, blocking},
};

/// The history of one repository, copied under Provefab's home.
///
/// It needs no sandbox, so a caller can detect the gates before it builds a
/// [`Repository`](crate::Repository). Clones of it share one store, as other processes may.
#[derive(Clone)]
pub struct History {
    pub(crate) git: Git,
    pub(super) source: Source,
    pub(super) branch: Option<String>,
    /// A bare repository with the source's commits alone, which sandboxes may read.
    pub(super) store: PathBuf,
    checkouts: PathBuf,
    clone: Arc<OnceCell<LocalClone>>,
}

impl History {
    /// The history of `slug` under `home`. Nothing is read or written until it is used.
    pub fn new(git: Git, home: &Path, slug: &Slug, source: Source) -> Self {
        let mut place = PathBuf::from(slug.as_str());
        if let Source::Head { path, .. } = &source {
            // Unrelated folders may share a name. No slug has an `@`.
            let digest = Sha256::digest(path.as_os_str().as_bytes());
            place.as_mut_os_string().push(format!("@{}", hex::encode(&digest[..6])));
        }
        let home = std::path::absolute(home).unwrap_or_else(|_| home.into());
        let (store, checkouts) =
            (home.join("repos").join(&place), home.join("checkouts").join(place));
        Self { git, source, branch: None, store, checkouts, clone: Arc::default() }
    }

    /// Makes changes against `branch` instead of the remote's default. With [`Source::Head`] they
    /// still start from `HEAD`, and this only names the branch that they are meant for.
    pub fn with_base(self, branch: Option<String>) -> Self {
        Self { branch, ..self }
    }

    /// Fetches the base and returns its tip.
    pub async fn base(&self) -> Result<Base, Fault> {
        let _lock = self.lock().await?;
        let (branch, commit) = match &self.source {
            Source::Remote(remote) | Source::Clone { remote, .. } => self.fetch(remote).await?,
            Source::Head { path, remote } => self.head(path, remote.as_ref()).await?,
        };
        let tree = self.with_objects({
            let commit = commit.clone();
            move |objects| objects.tree_of(&commit)
        });
        let tree = tree.await?;
        let kept = self.bases().join(&commit);
        if !kept.exists() {
            disk::replace(&kept, format!("{commit}\n").as_bytes())?;
        }
        Ok(Base { branch, commit: super::object_id(commit)?, tree })
    }

    /// The set-up and gates that the files of `commit` call for.
    pub async fn detect(&self, commit: &CommitId) -> Result<Stack, Fault> {
        let commit = commit.clone();
        self.with_objects(move |objects| objects.stack(commit.as_str())).await
    }

    /// Runs `work` on all objects, snapshots included.
    pub(crate) async fn with_objects<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let snapshots = self.snapshots();
        blocking(move || work(&Objects::open(&snapshots)?)).await
    }

    /// The objects that sandboxes may read. No task's snapshot is among them.
    pub(crate) fn shared_objects(&self) -> PathBuf {
        self.store.join("objects")
    }

    /// The folder for what can be made again from the store.
    pub(crate) fn checkouts(&self) -> &Path {
        &self.checkouts
    }

    /// The user's name and address, where git has both.
    pub(crate) async fn author(&self) -> Result<Option<(String, String)>, Fault> {
        let call = match &self.source {
            Source::Clone { path, .. } | Source::Head { path, .. } => self.git.in_clone(path),
            Source::Remote(_) => self.git.in_store(&self.store),
        };
        let call = call.setting("user.useConfigOnly", "true").args(["var", "GIT_AUTHOR_IDENT"]);
        Ok(call.lookup().await?.and_then(|identity| {
            let (name, rest) = identity.split_once(" <")?;
            let address = rest.split_once('>')?.0;
            (!address.is_empty()).then(|| (name.to_owned(), address.to_owned()))
        }))
    }

    pub(crate) fn snapshots(&self) -> PathBuf {
        self.store.join("snapshots.git")
    }

    /// References that keep every base through a garbage collection, each named as its commit.
    pub(super) fn bases(&self) -> PathBuf {
        self.store.join("refs/bases")
    }

    pub(super) async fn local_clone(&self, path: &Path) -> Result<&LocalClone, Fault> {
        self.clone.get_or_try_init(|| LocalClone::find(&self.git, path)).await
    }

    /// Takes the store for this caller alone, creating it if need be.
    pub(super) async fn lock(&self) -> Result<Lock, Fault> {
        let lock = Lock::exclusive(&self.store.join("in-use")).await?;
        let snapshots = self.snapshots();
        if !snapshots.join("HEAD").exists() {
            create_bare(&self.store)?;
            disk::replace(&snapshots.join("objects/info/alternates"), b"../../objects\n")?;
            let shallow = snapshots.join("shallow");
            disk::remove(&shallow)?;
            symlink("../shallow", &shallow).at(&shallow)?;
            create_bare(&snapshots)?;
        }
        Ok(lock)
    }
}

/// Does what `git init --bare` would, without the user's templates, and safely repeated.
pub(super) fn create_bare(path: &Path) -> Result<(), Fault> {
    for folder in ["objects/pack", "refs"] {
        fs::create_dir_all(path.join(folder)).at(path)?;
    }
    // The store names snapshots, so they must outlive a power cut as it does.
    let config =
        b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tfsyncObjectFiles = true\n";
    disk::replace(&path.join("config"), config)?;
    disk::replace(&path.join("HEAD"), b"ref: refs/heads/base\n")
}
