//! How the working tree of the user's clone differs from a commit. Nothing is written to the clone.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use git2::{ObjectType, Oid, Tree};
use provefab_core::{
    Fault,
    input_limits::{CHANGE_BYTES, CHANGE_FILES},
    ports::workspace::Snapshot,
    text::for_terminal,
};

use super::{LineEndings, LocalClone, Objects, damaged, object_id};
use crate::{
    disk::{At, blocking},
    tree::{self, FOLDER, LINK, PROGRAM, SUBMODULE},
};

/// A file or link as git stores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    pub(crate) mode: i32,
    pub(crate) bytes: Vec<u8>,
}

/// A path that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) old: Option<Content>,
    pub(crate) new: Option<Content>,
}

/// Everything in a working tree that differs from a commit, whether committed or not.
pub(crate) struct Differences {
    /// The commit, and the id that the working tree would have as a git tree. No store holds it.
    pub(crate) snapshot: Snapshot,
    pub(crate) edits: BTreeMap<String, Edit>,
    /// The outermost files and folders that are ignored, or that only tools write.
    pub(crate) ignored: Vec<PathBuf>,
}

/// What git says may differ from `HEAD`.
#[derive(Default)]
struct Status {
    paths: BTreeSet<String>,
    untracked: Vec<String>,
    ignored: Vec<PathBuf>,
    /// Files that git was told not to look at, as in a sparse checkout.
    unwatched: BTreeSet<String>,
}

impl LocalClone {
    /// The git folder that holds its objects.
    pub(crate) fn git_folder(&self) -> &Path {
        &self.common
    }

    /// Compares the working tree with the revision `base`. A change past the size limit is refused.
    pub(crate) async fn differences(&self, base: &str) -> Result<Differences, Fault> {
        let listing = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules"];
        let status = self.git().args(listing).args(["--untracked-files=all", "--ignored=matching"]);
        let flags = self.git().args(["ls-files", "-v", "-z"]);
        let named =
            async { if base.starts_with('-') { Ok(None) } else { self.resolve(base).await } };
        let (commit, head, status, flags) = tokio::try_join!(
            named,
            self.commit("HEAD"),
            status.text("list the changes in"),
            flags.text("list the files of"),
        )?;
        let commit = commit.ok_or_else(|| {
            Fault::Permanent(format!(
                "{:?} has no commit named {base:?}. Run `git fetch`, or name another with --base",
                self.root()
            ))
        })?;
        let clone = self.clone();
        blocking(move || {
            let objects = Objects::open(&clone.common)?;
            compare(&objects, clone.root(), &commit, &head, Status::read(&status, &flags))
        })
        .await
    }
}

impl Status {
    fn read(status: &str, flags: &str) -> Self {
        let mut found = Self::default();
        for (state, path) in status.split('\0').filter_map(|entry| entry.split_at_checked(3)) {
            match state {
                "!! " => found.ignored.push(path.trim_end_matches('/').into()),
                "?? " => found.untracked.push(path.into()),
                _ => drop(found.paths.insert(path.into())),
            }
        }
        for (flag, path) in flags.split('\0').filter_map(|entry| entry.split_at_checked(2)) {
            if matches!(flag, "S " | "s " | "h ") {
                found.unwatched.insert(path.into());
            }
        }
        found
    }
}

fn compare(
    objects: &Objects,
    root: &Path,
    commit: &str,
    head: &str,
    mut status: Status,
) -> Result<Differences, Fault> {
    let (base, head) = (objects.root(commit)?, objects.root(head)?);
    let committed = objects.repository.diff_tree_to_tree(Some(&base), Some(&head), None);
    for delta in committed.map_err(damaged)?.deltas() {
        let path = delta.new_file().path_bytes().unwrap_or_default();
        status.paths.insert(String::from_utf8_lossy(path).into());
    }
    let mut of_tools = BTreeSet::new();
    for path in status.untracked {
        match written_by_tool(objects, root, &head, &path) {
            Some(place) => drop(of_tools.insert(place)),
            None => drop(status.paths.insert(path)),
        }
    }
    status.ignored.retain(|path| !path.ancestors().any(|folder| of_tools.contains(folder)));
    status.ignored.extend(of_tools);
    status.paths.extend(status.unwatched.iter().cloned());
    status.paths.retain(|path| !status.unwatched.contains(path) || root.join(path).exists());

    let size = |path: &String| root.join(path).symlink_metadata().map_or(0, |found| found.len());
    let is_new = |path: &&String| base.get_path(Path::new(path)).is_err();
    refuse_if_large(status.paths.iter().filter(is_new).map(|path| (size(path), path)).collect())?;

    let (mut edits, mut endings) = (BTreeMap::new(), None);
    let config = objects.repository.config().map_err(damaged)?;
    let converts = config.get_string("core.autocrlf").is_ok_and(|value| value != "false");
    let trusts_modes = config.get_bool("core.filemode").unwrap_or(true);
    for path in status.paths {
        let old = objects.content(&base, &path)?;
        let mut new = read(root, &path)?;
        if let Some(new) = new.as_mut().filter(|new| new.mode != LINK) {
            let had_crlf = || old.as_ref().is_some_and(|old| old.bytes.contains(&b'\r'));
            if new.bytes.contains(&b'\r') {
                let endings = match &mut endings {
                    Some(known) => known,
                    unknown => unknown.insert(LineEndings::of(objects, &head)?),
                };
                let file = std::mem::take(&mut new.bytes);
                new.bytes = endings.stored(path.as_bytes(), file, had_crlf);
                if converts && !had_crlf() && !new.bytes.contains(&0) {
                    new.bytes = super::line_endings::with_endings(&new.bytes, b"\n");
                }
            }
            if !trusts_modes {
                new.mode = old.as_ref().map_or(tree::FILE, |old| old.mode);
            }
        }
        if old != new {
            edits.insert(path, Edit { old, new });
        }
    }
    let sizes = edits.iter().map(|(path, Edit { old, new })| {
        let [old, new] = [old, new].map(|side| side.as_ref().map_or(&[][..], |it| &it.bytes));
        Ok((tree::diff_size(old, new).map_err(damaged)?, path))
    });
    refuse_if_large(sizes.collect::<Result<_, Fault>>()?)?;

    let listed: Vec<_> = edits.iter().map(|(path, edit)| (&path[..], &edit.new)).collect();
    let tree = hash_tree(objects, Some(&base), &listed).map_err(damaged)?.0;
    let snapshot = Snapshot { base: object_id(commit)?, tree: object_id(tree)? };
    Ok(Differences { snapshot, edits, ignored: status.ignored })
}

/// The outermost part of an untracked `path` that is a tool's output.
fn written_by_tool(objects: &Objects, root: &Path, head: &Tree, path: &str) -> Option<PathBuf> {
    let (mut folder, mut siblings) = (PathBuf::new(), Some(head.clone()));
    for name in path.split('/').filter(|name| !name.is_empty()) {
        folder.push(name);
        let (place, tracked) =
            (root.join(&folder), siblings.as_ref().and_then(|it| it.get_name(name)));
        if tracked.is_none() && tree::is_tool_output(&place, place.is_dir(), siblings.as_ref()) {
            return Some(folder);
        }
        siblings = objects.subtree(tracked);
    }
    None
}

/// The file or link at `path`, unless a link lies on the way to it.
fn read(root: &Path, path: &str) -> Result<Option<Content>, Fault> {
    let place = root.join(path);
    let mut folders = Path::new(path).ancestors().skip(1);
    let direct = !folders.any(|folder| folder != Path::new("") && root.join(folder).is_symlink());
    Ok(match place.symlink_metadata().ok().filter(|_| direct) {
        Some(found) if found.is_symlink() => {
            let bytes = fs::read_link(&place).at(&place)?.into_os_string().into_vec();
            Some(Content { mode: LINK, bytes })
        }
        Some(found) if found.is_file() => {
            let mode = if found.mode() & 0o100 == 0 { tree::FILE } else { PROGRAM };
            Some(Content { mode, bytes: fs::read(&place).at(&place)? })
        }
        _ => None,
    })
}

fn refuse_if_large(mut sizes: Vec<(u64, &String)>) -> Result<(), Fault> {
    let bytes: u64 = sizes.iter().map(|(size, _)| size).sum();
    if sizes.len() <= CHANGE_FILES && bytes <= CHANGE_BYTES as u64 {
        return Ok(());
    }
    sizes.sort_by_key(|&(size, path)| (std::cmp::Reverse(size), path));
    let largest: Vec<_> = sizes.iter().take(5).map(|(_, path)| for_terminal(path)).collect();
    Err(Fault::Permanent(format!(
        "the change is too large: {} files and {:.1} MB, where the limit is {CHANGE_FILES} files \
         or {} MB. The largest are {}. Add generated files to .gitignore, or name a nearer commit \
         with --base",
        sizes.len(),
        bytes as f64 / 1_048_576.0,
        CHANGE_BYTES >> 20,
        largest.join(", "),
    )))
}

/// The id of `base` with `edits`, and whether it is empty. Writing the tree instead would touch the
/// clone's objects even from another store, since git renews the date of each one that it has.
fn hash_tree(
    objects: &Objects,
    base: Option<&Tree>,
    edits: &[(&str, &Option<Content>)],
) -> Result<(Oid, bool), git2::Error> {
    // git sorts a folder as if its name ended in a slash.
    let key = |name: &[u8], folder: bool| [name, if folder { b"/" } else { b"" }].concat();
    let known = base.into_iter().flatten();
    let mut entries: BTreeMap<_, _> = known
        .map(|it| (key(it.name_bytes(), it.filemode() == FOLDER), (it.filemode_raw(), it.id())))
        .collect();
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for &(path, new) in edits {
        match (path.split_once('/'), new) {
            (Some((name, rest)), _) => folders.entry(name).or_default().push((rest, new)),
            (None, Some(new)) => {
                let id = Oid::hash_object(ObjectType::Blob, &new.bytes)?;
                entries.insert(path.into(), (new.mode, id));
            }
            (None, None) => drop(entries.remove(path.as_bytes())),
        }
    }
    for (name, edits) in folders {
        let old = objects.subtree(base.and_then(|base| base.get_name(name)));
        match hash_tree(objects, old.as_ref(), &edits)? {
            (_, true) => entries.remove(&key(name.as_bytes(), true)),
            (id, false) => entries.insert(key(name.as_bytes(), true), (FOLDER, id)),
        };
    }
    let mut stored = Vec::new();
    for (name, (mode, id)) in &entries {
        let name = name.strip_suffix(b"/").unwrap_or(name);
        stored.extend([format!("{mode:o} ").as_bytes(), name, b"\0", id.as_bytes()].concat());
    }
    Ok((Oid::hash_object(ObjectType::Tree, &stored)?, entries.is_empty()))
}

impl Objects {
    /// The file or link at `path` in `tree`.
    pub(crate) fn content(&self, tree: &Tree, path: &str) -> Result<Option<Content>, Fault> {
        match tree.get_path(Path::new(path)) {
            Ok(entry) if !matches!(entry.filemode(), FOLDER | SUBMODULE) => {
                let bytes = self.blob(entry.id())?.content().into();
                Ok(Some(Content { mode: entry.filemode(), bytes }))
            }
            _ => Ok(None),
        }
    }
}
