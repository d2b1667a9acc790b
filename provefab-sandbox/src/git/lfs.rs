//! Git LFS: pointers, the files that they stand for, and moving those to and from a server.

use std::{
    collections::BTreeSet,
    fmt, fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use git2::{Oid, Tree};
use provefab_core::{Fault, ids::CommitId};
use sha2::{Digest, Sha256};

use super::{History, LineEndings, Objects, Remote, damaged, program::Call};
use crate::{
    disk::{self, At, blocking},
    tree::{FOLDER, SUBMODULE, child},
};

const VERSION: &str = "version https://git-lfs.github.com/spec/v1\n";
/// The format allows no longer pointer.
const LONGEST: usize = 1024;

/// What git stores in place of a large file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pointer {
    digest: String,
    pub(crate) size: u64,
}

impl Pointer {
    pub(crate) fn parse(blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(Some(blob).filter(|blob| blob.len() < LONGEST)?).ok()?;
        let (digest, size) =
            text.strip_prefix(VERSION)?.strip_prefix("oid sha256:")?.split_once("\nsize ")?;
        let is_digest = digest.len() == 64 && digest.bytes().all(|it| it.is_ascii_hexdigit());
        let size = size.strip_suffix('\n')?.parse().ok().filter(|_| is_digest)?;
        Some(Self { digest: digest.into(), size })
    }

    /// The pointer to all that `content` gives.
    pub(crate) fn to(mut content: impl Read) -> io::Result<Self> {
        let (mut hasher, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 64 << 10]);
        while let count @ 1.. = content.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
            size += count as u64;
        }
        Ok(Self { digest: hex::encode(hasher.finalize()), size })
    }

    /// Where the git folder `git` keeps the file.
    pub(crate) fn place_in(&self, git: &Path) -> PathBuf {
        let name = &self.digest;
        git.join(format!("lfs/objects/{}/{}/{name}", &name[..2], &name[2..4]))
    }

    /// Keeps `content` in the git folder `git`, so that it is there in full or not at all.
    fn keep_in(&self, git: &Path, mut content: impl Read) -> Result<(), Fault> {
        let place = self.place_in(git);
        disk::create_parent(&place)?;
        let mut draft = tempfile::NamedTempFile::new_in(git.join("lfs")).at(git)?;
        io::copy(&mut content, &mut draft).and_then(|_| draft.flush()).at(&place)?;
        draft.as_file().sync_data().at(&place)?;
        draft.persist(&place).map(drop).at(&place)
    }

    /// Copies the file between git folders, and returns whether `to` has it now.
    fn copy(&self, from: &Path, to: &Path) -> Result<bool, Fault> {
        if self.place_in(to).exists() {
            return Ok(true);
        }
        let Ok(file) = fs::File::open(self.place_in(from)) else { return Ok(false) };
        self.keep_in(to, file).map(|()| true)
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION}oid sha256:{}\nsize {}\n", self.digest, self.size)
    }
}

impl Objects {
    /// The pointer that the blob `id` is, if it is one.
    pub(crate) fn pointer(&self, id: Oid) -> Option<Pointer> {
        let (size, _) = self.repository.odb().ok()?.read_header(id).ok()?;
        Pointer::parse(self.blob(Some(id).filter(|_| size < LONGEST)?).ok()?.content())
    }

    /// Keeps `content` as an LFS file, and returns what git stores for it.
    pub(crate) fn clean(&self, content: Vec<u8>) -> Result<Vec<u8>, Fault> {
        if content.is_empty() || Pointer::parse(&content).is_some() {
            return Ok(content);
        }
        let git = self.repository.path();
        let pointer = Pointer::to(&content[..]).at(git)?;
        pointer.keep_in(git, &content[..])?;
        Ok(pointer.to_string().into())
    }

    /// The LFS files of `tree`, by path.
    pub(super) fn pointers(&self, tree: &Tree) -> Result<Vec<(Vec<u8>, Pointer)>, Fault> {
        let (attributes, mut found) = (LineEndings::of(self, tree)?, Vec::new());
        let mut folders = Vec::from_iter(attributes.any_lfs.then(|| (Vec::new(), tree.clone())));
        while let Some((folder, tree)) = folders.pop() {
            for entry in &tree {
                let path = child(&folder, entry.name_bytes());
                match entry.filemode() {
                    FOLDER => folders.extend(self.subtree(Some(entry)).map(|tree| (path, tree))),
                    SUBMODULE => {}
                    _ if attributes.is_lfs(&path) => {
                        found.extend(self.pointer(entry.id()).map(|pointer| (path, pointer)));
                    }
                    _ => {}
                }
            }
        }
        Ok(found)
    }
}

impl History {
    /// Brings the LFS files of `commit` into the git folder `git`: from the git folder `near` if
    /// it has them, and else from `remote`. With neither, they stay pointers.
    pub(super) async fn fetch_lfs(
        &self,
        git: &Path,
        commit: &str,
        near: Option<&Path>,
        remote: impl Future<Output = Result<Option<Remote>, Fault>>,
    ) -> Result<(), Fault> {
        let (to, id, from) = (git.to_owned(), commit.to_owned(), near.unwrap_or(git).to_owned());
        let complete = blocking(move || {
            let (objects, mut complete) = (Objects::open(&to)?, true);
            for (_, pointer) in objects.pointers(&objects.root(&id)?)? {
                complete &= pointer.copy(&from, &to)?;
            }
            Ok(complete)
        });
        if complete.await? {
            return Ok(());
        }
        let Some(remote) = remote.await? else { return Ok(()) };
        let fetch = ["lfs", "fetch", "--include=", "--exclude=", "origin", commit];
        let call = self.lfs(git, commit, &remote).await?;
        call.args(fetch).text("fetch the LFS files of").await.map(drop)
    }

    /// The LFS files that `commit` adds or changes, of those that are kept here.
    pub(super) async fn new_lfs(&self, commit: &CommitId) -> Result<BTreeSet<Pointer>, Fault> {
        let commit = commit.clone();
        let found = self.with_objects(move |objects| {
            let commit = objects.find_commit(commit.as_str())?;
            let old = commit.parent(0).and_then(|parent| parent.tree()).ok();
            let new = commit.tree().map_err(damaged)?;
            let diff = objects.repository.diff_tree_to_tree(old.as_ref(), Some(&new), None);
            let diff = diff.map_err(damaged)?;
            let pointers = diff.deltas().filter_map(|delta| objects.pointer(delta.new_file().id()));
            Ok(pointers.filter(|it| it.place_in(objects.repository.path()).exists()).collect())
        });
        found.await
    }

    /// Uploads `files`, which a branch must not name before the server has them.
    pub(super) async fn push_lfs(
        &self,
        files: &BTreeSet<Pointer>,
        commit: &CommitId,
        remote: &Remote,
    ) -> Result<(), Fault> {
        if files.is_empty() {
            return Ok(());
        }
        // The base says where they go, never the change.
        let call = self.lfs(&self.snapshots(), &format!("{commit}^"), remote).await?;
        let push = call.args(["lfs", "push", "--object-id", "origin"]);
        push.args(files.iter().map(|it| &it.digest)).text("push LFS files to").await.map(drop)
    }

    /// Gives `files` to the git folder `to`.
    pub(super) async fn give_lfs(&self, files: BTreeSet<Pointer>, to: &Path) -> Result<(), Fault> {
        let (from, to) = (self.snapshots(), to.to_owned());
        blocking(move || files.iter().try_for_each(|it| it.copy(&from, &to).map(drop))).await
    }

    /// A call in `git` with `remote` as its `origin`, and the LFS server that `commit` names, if any.
    async fn lfs(&self, git: &Path, commit: &str, remote: &Remote) -> Result<Call, Fault> {
        let query = ["config", "--blob", &format!("{commit}:.lfsconfig"), "--get", "lfs.url"];
        let server = self.git.in_store(git).args(query).lookup().await?;
        let (call, url) = self.git.in_store(git).signed_in(remote);
        // git-lfs does not follow the relative path by which the snapshots name the store.
        let call = call
            .borrowing(&self.store)
            .setting("remote.origin.url", &url)
            .setting("lfs.storage", "lfs")
            .setting("lfs.locksverify", "false")
            .setting("lfs.fetchrecentalways", "false");
        Ok(server.iter().fold(call, |call, server| call.setting("lfs.url", server)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_pointer_reads_back_and_a_cut_one_does_not(content: Vec<u8>, cut in 1..100usize) {
            let pointer = Pointer::to(&content[..]).unwrap();
            let text = pointer.to_string();
            prop_assert_eq!(Pointer::parse(text.as_bytes()), Some(pointer));
            prop_assert_eq!(Pointer::parse(&text.as_bytes()[..text.len() - cut]), None);
        }
    }
}
