//! Stores a folder as a snapshot, or refuses it before any of it is stored.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use git2::{ObjectType, Oid, Patch, Tree};
use memchr::memmem;
use provefab_core::{
    Fault,
    input_limits::{CHANGE_BYTES, CHANGE_FILES},
    ports::workspace::{Change, Refusal, Snapshot},
    text::Untrusted,
};
use secrecy::{ExposeSecret, SecretString};

use super::{
    FOLDER, LINK, Marks, SUBMODULE, Slot,
    left_out::LeftOut,
    scan::{Candidate, Scan},
};
use crate::{
    disk::{self, At},
    git::{LineEndings, Objects, Pointer, damaged, object_id},
};

/// A shorter secret, such as a placeholder key, would be found in honest code.
const SHORTEST_SECRET: usize = 8;

/// What a snapshot leaves out and refuses.
pub(crate) struct Rules<'a> {
    /// The folder with what set-up and the baseline left in the tree.
    pub(crate) layer: &'a Path,
    pub(crate) protected: &'a [PathBuf],
    pub(crate) secrets: &'a [SecretString],
}

/// A path that differs from the base.
struct Edit {
    path: Vec<u8>,
    old: Option<Oid>,
    /// Its mode and content now.
    new: Option<(i32, Vec<u8>)>,
}

/// Stores what `root` holds, which is the slot's folder or a copy of it. The slot was filled with
/// `start`, and no command runs in it any more.
pub(crate) fn capture(
    objects: &Objects,
    slot: &Slot,
    root: &Path,
    start: &Snapshot,
    rules: &Rules,
) -> Result<Result<Change, Refusal>, Fault> {
    let base = objects.root(start.base.as_str())?;
    let endings = LineEndings::of(objects, &objects.tree(&start.tree)?)?;
    let marks = Marks::load(&slot.marks(), &endings);
    let mut scan = Scan { objects, marks, left_out: LeftOut::new(rules.layer), found: Vec::new() };
    disk::reclaim(root, &root.symlink_metadata().at(root)?)?;
    scan.folder(root, b"", Some(&base), false)?;
    scan.found.retain(|found| !is_same_lfs_file(objects, root, &endings, found));
    if let Some(refusal) = rules.too_large(growth(objects, &scan.found)?) {
        return Ok(Err(refusal));
    }
    let edits = scan.found.into_iter().map(|found| read(objects, root, &endings, found));
    let mut edits = edits.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
    if let Some(refusal) = rules.refusal(objects, &edits)? {
        return Ok(Err(refusal));
    }
    store_lfs_files(objects, &base, &mut edits)?;
    let edits: Vec<_> = edits.iter().map(|edit| (&edit.path[..], edit)).collect();
    let tree = write_tree(objects, Some(&base), &edits).map_err(damaged)?;
    objects.keep(tree)?;
    let snapshot = Snapshot { base: start.base.clone(), tree: object_id(tree)? };
    Ok(Ok(Change { files: objects.changed_files(&snapshot)?, snapshot }))
}

/// Whether `found` is still the large file that its pointer in the base stands for.
fn is_same_lfs_file(
    objects: &Objects,
    root: &Path,
    endings: &LineEndings,
    Candidate { path, old, new }: &Candidate,
) -> bool {
    let (Some((id, was)), Some((mode, size))) = (*old, *new) else { return false };
    let now = || fs::File::open(root.join(OsStr::from_bytes(path))).and_then(Pointer::to).ok();
    (mode == was && mode != LINK && endings.is_lfs(path))
        && objects.pointer(id).is_some_and(|before| before.size == size && now() == Some(before))
}

/// Puts pointers in place of the files that the change's own `.gitattributes` give to LFS.
fn store_lfs_files(objects: &Objects, base: &Tree, edits: &mut [Edit]) -> Result<(), Fault> {
    let rules = edits.iter().filter(|edit| edit.path.ends_with(b".gitattributes"));
    let rules: Vec<_> = rules.map(|edit| (&edit.path[..], edit)).collect();
    let ruled = match rules[..] {
        [] => Ok(base.clone()),
        _ => {
            write_tree(objects, Some(base), &rules).and_then(|id| objects.repository.find_tree(id))
        }
    };
    let endings = LineEndings::of(objects, &ruled.map_err(damaged)?)?;
    for edit in edits.iter_mut().filter(|edit| endings.is_lfs(&edit.path)) {
        if let Some((_, content)) = edit.new.as_mut().filter(|(mode, _)| *mode != LINK) {
            *content = objects.clean(std::mem::take(content))?;
        }
    }
    Ok(())
}

/// The paths that are sure to differ, each with the least that it adds to the diff.
fn growth<'a>(objects: &Objects, found: &'a [Candidate]) -> Result<Vec<(&'a [u8], u64)>, Fault> {
    let store = objects.repository.odb().map_err(damaged)?;
    let mut sure = Vec::new();
    for Candidate { path, old, new } in found {
        let least = match (old, new) {
            (Some((id, _)), Some((_, size))) => {
                // Line endings alone can double a file that was only touched.
                let before = store.read_header(*id).map_err(damaged)?.0 as u64;
                size.checked_sub(2 * before + 1)
            }
            (_, new) => Some(new.map_or(0, |(_, size)| size)),
        };
        sure.extend(least.map(|least| (&path[..], least)));
    }
    Ok(sure)
}

fn read(
    objects: &Objects,
    root: &Path,
    endings: &LineEndings,
    Candidate { path, old: before, new }: Candidate,
) -> Result<Option<Edit>, Fault> {
    let old = before.filter(|(_, mode)| *mode != SUBMODULE).map(|(id, _)| id);
    let Some((mode, _)) = new else { return Ok(Some(Edit { path, old, new: None })) };
    let is_as_before = |content: &[u8]| {
        before.is_some()
            && Oid::hash_object(ObjectType::Blob, content).ok().zip(Some(mode)) == before
    };
    let place = root.join(OsStr::from_bytes(&path));
    let content = if mode == LINK {
        fs::read_link(&place).at(&place)?.into_os_string().into_vec()
    } else {
        let file = fs::read(&place).at(&place)?;
        if is_as_before(&file) {
            return Ok(None);
        }
        let blob = old.map(|id| objects.blob(id)).transpose()?;
        let had_crlf = || blob.is_some_and(|blob| memmem::find(blob.content(), b"\r\n").is_some());
        endings.stored(&path, file, had_crlf)
    };
    Ok((!is_as_before(&content)).then_some(Edit { path, old, new: Some((mode, content)) }))
}

impl Rules<'_> {
    fn refusal(&self, objects: &Objects, edits: &[Edit]) -> Result<Option<Refusal>, Fault> {
        let (mut protected, mut leaking, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for edit in edits {
            let blob = edit.old.map(|id| objects.blob(id)).transpose()?;
            let old = blob.as_ref().map_or(&[][..], |blob| blob.content());
            let new = edit.new.as_ref().map_or(&[][..], |(_, content)| content);
            let path = Path::new(OsStr::from_bytes(&edit.path));
            if self.protected.iter().any(|it| path.starts_with(it.strip_prefix(".").unwrap_or(it)))
            {
                protected.push(self.shown(&edit.path));
            }
            let count = |text: &[u8], secret: &str| memmem::find_iter(text, secret).count();
            if self.secrets().any(|it| count(new, it) + count(&edit.path, it) > count(old, it)) {
                leaking.push(self.shown(&edit.path));
            }
            sizes.push((&edit.path[..], diff_size(old, new).map_err(damaged)?));
        }
        protected.sort();
        leaking.sort();
        Ok(if !leaking.is_empty() {
            Some(Refusal::Secret(leaking))
        } else if !protected.is_empty() {
            Some(Refusal::Protected(protected))
        } else {
            self.too_large(sizes)
        })
    }

    fn too_large(&self, mut sizes: Vec<(&[u8], u64)>) -> Option<Refusal> {
        let bytes = sizes.iter().fold(0u64, |sum, (_, size)| sum.saturating_add(*size));
        (sizes.len() > CHANGE_FILES || bytes > CHANGE_BYTES as u64).then(|| {
            sizes.sort_by_key(|&(path, size)| (Reverse(size), path));
            let largest = sizes.iter().take(5).map(|(path, _)| self.shown(path)).collect();
            Refusal::TooLarge { files: sizes.len(), bytes, largest }
        })
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        telling(self.secrets)
    }

    fn shown(&self, path: &[u8]) -> Untrusted {
        let path = String::from_utf8_lossy(path).into_owned();
        self.secrets().fold(path, |path, secret| path.replace(secret, "[redacted]")).into()
    }
}

/// Those of `secrets` that are long enough to look for.
pub(super) fn telling(secrets: &[SecretString]) -> impl Iterator<Item = &str> {
    let secrets = secrets.iter().map(|secret| secret.expose_secret().trim());
    secrets.filter(|secret| secret.len() >= SHORTEST_SECRET)
}

/// The bytes that a file adds to the diff. A binary one counts with all of its new content.
pub(crate) fn diff_size(old: &[u8], new: &[u8]) -> Result<u64, git2::Error> {
    let patch = Patch::from_buffers(old, None, new, None, None)?;
    let binary = patch.delta().flags().is_binary();
    Ok(if binary { new.len() } else { patch.size(true, true, false) } as u64)
}

/// Writes `base` with `edits`, whose paths start at it. Folders with no edit are not looked at.
fn write_tree(
    objects: &Objects,
    base: Option<&Tree>,
    edits: &[(&[u8], &Edit)],
) -> Result<Oid, git2::Error> {
    let repository = &objects.repository;
    let mut tree = repository.treebuilder(base)?;
    let (mut folders, mut files) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for &(path, edit) in edits {
        match (memchr::memchr(b'/', path), &edit.new) {
            (Some(slash), _) => {
                folders.entry(&path[..slash]).or_default().push((&path[slash + 1..], edit));
            }
            (None, Some(new)) => files.push((path, new)),
            (None, None) => tree.remove(path)?,
        }
    }
    for (name, edits) in folders {
        let old = objects.subtree(base.and_then(|base| base.get_name_bytes(name)));
        let id = write_tree(objects, old.as_ref(), &edits)?;
        if repository.find_tree(id)?.is_empty() {
            tree.remove(name)?;
        } else {
            tree.insert(name, id, FOLDER)?;
        }
    }
    for (name, (mode, content)) in files {
        tree.insert(name, repository.blob(content)?, *mode)?;
    }
    tree.write()
}
