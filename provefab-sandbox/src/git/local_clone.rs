//! The user's own clone, which is read and never checked out.

use std::path::{Path, PathBuf};

use git2::Odb;
use provefab_core::Fault;

use super::{Git, Objects, damaged, program::Call};
use crate::{Stack, disk::blocking};

/// A git repository with a working tree that belongs to the user.
#[derive(Clone)]
pub struct LocalClone {
    git: Git,
    root: PathBuf,
    /// The git folder that all of its worktrees share.
    pub(super) common: PathBuf,
}

impl LocalClone {
    /// The clone or linked worktree that `folder` is in.
    pub async fn find(git: &Git, folder: &Path) -> Result<Self, Fault> {
        let query = ["--path-format=absolute", "--show-toplevel", "--git-common-dir"];
        let call = git.in_clone(folder).args(["rev-parse", "--show-object-format"]).args(query);
        let found = call.quick("find a git repository at").await?;
        match found.lines().collect::<Vec<_>>()[..] {
            ["sha1", root, common] => {
                Ok(Self { git: git.clone(), root: root.into(), common: common.into() })
            }
            _ => Err(Fault::Permanent(format!(
                "cannot use the repository at {folder:?}: Provefab needs SHA-1 object names and \
                 git 2.31 or later"
            ))),
        }
    }

    /// The top of its working tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The address of its remote `origin`, which may hold a password.
    pub async fn origin(&self) -> Result<Option<String>, Fault> {
        self.git().args(["config", "--get", "remote.origin.url"]).lookup().await
    }

    /// The default branch of `origin` as last fetched, or else the current branch, and the stack
    /// that it has committed. It uses no network.
    pub async fn survey(&self) -> Result<(String, Stack), Fault> {
        let default = self.git().args(["symbolic-ref", "-q", "refs/remotes/origin/HEAD"]);
        let (branch, commit) = match default.lookup().await? {
            Some(name) => {
                let branch = name.trim_start_matches("refs/remotes/origin/").to_owned();
                (branch, self.commit(&name).await?)
            }
            None => (self.branch().await?.unwrap_or("HEAD".into()), self.commit("HEAD").await?),
        };
        let common = self.common.clone();
        Ok((branch, blocking(move || Objects::open(&common)?.stack(&commit)).await?))
    }

    /// The current branch, unless `HEAD` is detached.
    pub(super) async fn branch(&self) -> Result<Option<String>, Fault> {
        let name = self.git().args(["symbolic-ref", "-q", "HEAD"]).lookup().await?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
    }

    pub(super) async fn resolve(&self, name: &str) -> Result<Option<String>, Fault> {
        let name = format!("{name}^{{commit}}");
        self.git().args(["rev-parse", "-q", "--verify", &name]).lookup().await
    }

    pub(super) async fn commit(&self, name: &str) -> Result<String, Fault> {
        self.resolve(name).await?.ok_or_else(|| {
            let root = &self.root;
            Fault::Permanent(format!("{root:?} has no commit at {name}. Run `git commit` first"))
        })
    }

    /// Its objects alone, which libgit2 can read however the clone keeps its references.
    pub(super) fn objects(&self) -> Result<Odb<'static>, Fault> {
        let objects = Odb::new().map_err(damaged)?;
        let folder = self.common.join("objects");
        objects.add_disk_alternate(&folder.to_string_lossy()).map_err(damaged)?;
        Ok(objects)
    }

    /// Whether it has all objects of all its commits, being neither shallow nor partial.
    pub(super) async fn is_whole(&self) -> Result<bool, Fault> {
        let partial = self.git().args(["config", "--get-regexp", "promisor$|partialclone"]);
        Ok(!self.common.join("shallow").exists() && partial.lookup().await?.is_none())
    }

    pub(super) fn git(&self) -> Call {
        self.git.in_clone(&self.root)
    }
}
