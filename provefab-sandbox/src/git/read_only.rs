//! The `.git` folder that commands see: enough to read history, and nothing of the user's clone.

use std::{ffi::OsStr, fmt::Write, fs, os::unix::ffi::OsStrExt, path::Path};

use git2::{Index, IndexEntryFlag, ObjectType};
use jiff::Timestamp;
use provefab_core::{Fault, ids::CommitId, ports::workspace::Snapshot};

use super::{Objects, damaged};
use crate::disk::{At, create_parent};

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n[gc]\n\tauto = 0\n";

impl Objects {
    /// Makes `folder` a git folder whose `HEAD` and index are `commit`. It borrows its objects from
    /// `shared`, which must be visible wherever it is used.
    pub(crate) fn write_git_folder(
        &self,
        folder: &Path,
        commit: &CommitId,
        shared: &Path,
    ) -> Result<(), Fault> {
        let store = shared.parent().unwrap_or(shared);
        let mut tags = String::new();
        for (name, id) in Self::open(store)?.targets("refs/tags/*")? {
            let _ = writeln!(tags, "{id} {name}");
        }
        write(&folder.join("packed-refs"), tags.as_bytes())?;
        write(&folder.join("config"), CONFIG.as_bytes())?;
        write(&folder.join("objects/info/alternates"), shared.as_os_str().as_bytes())?;
        fs::create_dir(folder.join("refs")).at(folder)?;
        if let Ok(cuts) = fs::read(store.join("shallow")) {
            write(&folder.join("shallow"), &cuts)?;
        }
        self.write_head(folder, commit.as_str())
    }

    /// Writes into `folder` what turns the base's git folder, lying beneath it, into one where the
    /// snapshot is committed, as it will be when CI runs the same gates.
    pub(crate) fn write_git_overlay(
        &self,
        folder: &Path,
        snapshot: &Snapshot,
    ) -> Result<(), Fault> {
        let date = self.find_commit(snapshot.base.as_str())?.time().seconds();
        let date = Timestamp::from_second(date).unwrap_or_default();
        let commit = self.commit(snapshot, None, "The change under test", date)?;
        let objects = folder.join("objects");
        let mut pack = self.repository.packbuilder().map_err(damaged)?;
        let mut ids = vec![commit];
        let (old, new) = (self.root(snapshot.base.as_str())?, self.tree(&snapshot.tree)?);
        self.list_new(&mut ids, Some(&old), &new).map_err(damaged)?;
        ids.into_iter().try_for_each(|id| pack.insert_object(id, None)).map_err(damaged)?;
        fs::create_dir_all(objects.join("pack")).at(&objects)?;
        pack.write(&objects.join("pack"), 0).map_err(damaged)?;
        self.write_head(folder, &commit.to_string())
    }

    /// Adds the objects of `new` that `old` does not have at the same path.
    pub(super) fn list_new(
        &self,
        ids: &mut Vec<git2::Oid>,
        old: Option<&git2::Tree>,
        new: &git2::Tree,
    ) -> Result<(), git2::Error> {
        ids.push(new.id());
        for entry in new {
            let before = old.and_then(|old| old.get_name_bytes(entry.name_bytes()));
            match (entry.kind(), before.map(|before| before.id())) {
                (_, Some(before)) if before == entry.id() => {}
                (Some(ObjectType::Blob), _) => ids.push(entry.id()),
                (Some(ObjectType::Tree), before) => {
                    let before = before.and_then(|id| self.repository.find_tree(id).ok());
                    self.list_new(ids, before.as_ref(), &self.repository.find_tree(entry.id())?)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn write_head(&self, folder: &Path, commit: &str) -> Result<(), Fault> {
        write(&folder.join("HEAD"), format!("{commit}\n").as_bytes())?;
        let mut index = Index::open(&folder.join("index")).map_err(damaged)?;
        let tree = self.root(commit)?;
        index.read_tree(&tree).map_err(damaged)?;
        // Commands have no LFS filter, so git would take each such file for changed.
        for (path, _) in self.pointers(&tree)? {
            if let Some(mut entry) = index.get_path(Path::new(OsStr::from_bytes(&path)), 0) {
                entry.flags |= IndexEntryFlag::VALID.bits();
                index.add(&entry).map_err(damaged)?;
            }
        }
        index.write().map_err(damaged)
    }
}

fn write(path: &Path, content: &[u8]) -> Result<(), Fault> {
    create_parent(path)?;
    fs::write(path, content).at(path)
}
