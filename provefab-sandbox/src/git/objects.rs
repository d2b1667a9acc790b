//! Reads and writes commits, trees and blobs through git2.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use git2::{
    Blob, Commit, Diff, DiffFormat, Oid, Patch, Repository, Signature, Time, Tree, TreeEntry,
};
use jiff::Timestamp;
use provefab_core::{
    Fault,
    ids::{InvalidId, TreeId},
    ports::workspace::{ChangedFile, Snapshot},
    text::Untrusted,
};

use crate::{Stack, disk, stack::repeat::is_manifest};

/// The fault for an object that cannot be read or written.
pub(crate) fn damaged(error: git2::Error) -> Fault {
    let message = format!("cannot use the repository's git objects: {}", error.message());
    match error.class() {
        git2::ErrorClass::Os => Fault::Transient(message),
        _ => Fault::Permanent(message),
    }
}

/// A commit's or a tree's id as core names it.
pub(crate) fn object_id<T: TryFrom<String, Error = InvalidId>>(
    id: impl ToString,
) -> Result<T, Fault> {
    id.to_string().try_into().map_err(|error| Fault::Permanent(format!("git said: {error}")))
}

/// An open object store.
pub(crate) struct Objects {
    pub(crate) repository: Repository,
}

impl Objects {
    /// Opens the git folder at exactly `path`, with no search and no working tree.
    pub(crate) fn open(path: &Path) -> Result<Self, Fault> {
        Ok(Self { repository: Repository::open_bare(path).map_err(damaged)? })
    }

    pub(crate) fn tree(&self, id: &TreeId) -> Result<Tree<'_>, Fault> {
        id.as_str().parse().and_then(|id| self.repository.find_tree(id)).map_err(damaged)
    }

    pub(crate) fn blob(&self, id: Oid) -> Result<Blob<'_>, Fault> {
        self.repository.find_blob(id).map_err(damaged)
    }

    /// The tree that `entry` names, if it is a folder.
    pub(crate) fn subtree(&self, entry: Option<TreeEntry>) -> Option<Tree<'_>> {
        let folder = entry.filter(|entry| entry.kind() == Some(git2::ObjectType::Tree))?;
        self.repository.find_tree(folder.id()).ok()
    }

    pub(crate) fn root(&self, commit: &str) -> Result<Tree<'_>, Fault> {
        self.find_commit(commit)?.tree().map_err(damaged)
    }

    pub(crate) fn tree_of(&self, commit: &str) -> Result<TreeId, Fault> {
        object_id(self.find_commit(commit)?.tree_id())
    }

    pub(super) fn find_commit(&self, id: &str) -> Result<Commit<'_>, Fault> {
        id.parse().and_then(|id| self.repository.find_commit(id)).map_err(damaged)
    }

    pub(super) fn resolve(&self, name: &str) -> Result<String, Fault> {
        Ok(self.repository.refname_to_id(name).map_err(damaged)?.to_string())
    }

    /// The references that match `glob`, with their targets.
    pub(super) fn targets(&self, glob: &str) -> Result<Vec<(String, Oid)>, Fault> {
        let found = self.repository.references_glob(glob).map_err(damaged)?.flatten();
        Ok(found.filter_map(|each| Some((each.name().ok()?.to_owned(), each.target()?))).collect())
    }

    /// The text of the regular file at `path`.
    pub(crate) fn text(&self, tree: &Tree, path: &str) -> Result<Option<String>, Fault> {
        match tree.get_path(Path::new(path)) {
            Ok(entry) if entry.filemode() & 0o170_000 == 0o100_000 => {
                Ok(Some(String::from_utf8_lossy(self.blob(entry.id())?.content()).into_owned()))
            }
            _ => Ok(None),
        }
    }

    /// As [`text`](Self::text), where `path` may also be a link to another file of the tree.
    pub(crate) fn linked_text(&self, tree: &Tree, path: &str) -> Result<Option<String>, Fault> {
        const MOST_LINKS: usize = 8;
        let mut path = PathBuf::from(path);
        for _ in 0..MOST_LINKS {
            let link = tree.get_path(&path).ok().filter(|entry| entry.filemode() == 0o120_000);
            let Some(link) = link else { break };
            path.pop();
            let target = self.blob(link.id())?;
            for part in Path::new(OsStr::from_bytes(target.content())).components() {
                match part {
                    Component::Normal(name) => path.push(name),
                    Component::CurDir => {}
                    Component::ParentDir if path.pop() => {}
                    _ => return Ok(None),
                }
            }
        }
        self.text(tree, &path.to_string_lossy())
    }

    pub(crate) fn stack(&self, commit: &str) -> Result<Stack, Fault> {
        Ok(self.stack_in(&self.root(commit)?))
    }

    pub(crate) fn stack_in(&self, root: &Tree) -> Stack {
        let names = |tree: &Tree| -> String {
            tree.iter().filter_map(|entry| Some(format!("{}\n", entry.name().ok()?))).collect()
        };
        Stack::detect(&|path| {
            if path.is_empty() {
                return Some(names(root));
            }
            let entry = root.get_path(Path::new(path.trim_end_matches('/'))).ok()?;
            if path.ends_with('/') {
                return Some(names(&self.subtree(Some(entry))?));
            }
            Some(self.text(root, path).ok().flatten().unwrap_or_default())
        })
    }

    pub(crate) fn differences(&self, snapshot: &Snapshot) -> Result<Diff<'_>, Fault> {
        let (old, new) = (self.root(snapshot.base.as_str())?, self.tree(&snapshot.tree)?);
        // A change must not hide its lines from the reviewer by marking its files as binary, so
        // no attributes are loaded: the store has neither a working tree nor an index.
        self.repository.diff_tree_to_tree(Some(&old), Some(&new), None).map_err(damaged)
    }

    /// The manifests and lock files that `snapshot` edits, each with its old and its new blob.
    pub(crate) fn edited_manifests(
        &self,
        snapshot: &Snapshot,
    ) -> Result<Vec<(PathBuf, [Oid; 2])>, Fault> {
        let diff = self.differences(snapshot)?;
        let edits = diff.deltas().map(|delta| {
            let path = OsStr::from_bytes(delta.new_file().path_bytes().unwrap_or_default());
            (PathBuf::from(path), [delta.old_file().id(), delta.new_file().id()])
        });
        Ok(edits.filter(|(path, _)| is_manifest(path)).collect())
    }

    pub(crate) fn diff(&self, snapshot: &Snapshot) -> Result<Untrusted, Fault> {
        let mut diff = self.differences(snapshot)?;
        diff.find_similar(Some(git2::DiffFindOptions::new().renames(true))).map_err(damaged)?;
        let mut text = Vec::new();
        diff.print(DiffFormat::Patch, |_, _, line| {
            if let origin @ ('+' | '-' | ' ') = line.origin() {
                text.push(origin as u8);
            }
            text.extend_from_slice(line.content());
            true
        })
        .map_err(damaged)?;
        Ok(String::from_utf8_lossy(&text).into_owned().into())
    }

    pub(crate) fn changed_files(&self, snapshot: &Snapshot) -> Result<Vec<ChangedFile>, Fault> {
        let diff = self.differences(snapshot)?;
        let mut files: Vec<ChangedFile> = Vec::new();
        for (index, delta) in diff.deltas().enumerate() {
            let path = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default());
            let patch = Patch::from_diff(&diff, index).map_err(damaged)?;
            let lines = patch.map(|patch| patch.line_stats()).transpose().map_err(damaged)?;
            let (_, added, removed) = lines.unwrap_or_default();
            let (added, removed) = (added as u32, removed as u32);
            match files.last_mut() {
                // A path that changes type comes as a deletion and an addition.
                Some(last) if last.path.raw() == path => {
                    (last.added, last.removed) = (last.added + added, last.removed + removed);
                }
                _ => files.push(ChangedFile { path: path.as_ref().into(), added, removed }),
            }
        }
        Ok(files)
    }

    /// Writes the snapshot as a commit on its base. The same arguments give the same commit.
    pub(crate) fn commit(
        &self,
        snapshot: &Snapshot,
        author: Option<(String, String)>,
        message: &str,
        at: Timestamp,
    ) -> Result<Oid, Fault> {
        let (name, address) = author.unwrap_or(("Provefab".into(), "provefab@localhost".into()));
        let author =
            Signature::new(&name, &address, &Time::new(at.as_second(), 0)).map_err(damaged)?;
        let message = format!("{}\n", message.replace('\0', "").trim_end());
        let (tree, base) = (self.tree(&snapshot.tree)?, self.find_commit(snapshot.base.as_str())?);
        self.repository.commit(None, &author, &author, &message, &tree, &[&base]).map_err(damaged)
    }

    /// Keeps an object through garbage collections. The reference is named as its target, so
    /// writers cannot disagree, and it needs none of the lock files that a kill would leave.
    pub(crate) fn keep(&self, id: Oid) -> Result<(), Fault> {
        let path = self.repository.path().join(format!("refs/kept/{id}"));
        disk::replace(&path, format!("{id}\n").as_bytes())
    }
}
