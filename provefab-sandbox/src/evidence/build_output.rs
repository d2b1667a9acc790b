//! Tells a checkout's installed dependencies, which are trusted, from what was built of its own
//! code, which may come from any earlier version of it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use provefab_core::Fault;

use super::{
    change::Change,
    language::{Role, Roles},
};
use crate::{disk, tree::LINK};

const DEPENDENCIES: &[&str] = &[
    "node_modules",
    "vendor",
    ".yarn",
    ".pnpm-store",
    ".provefab-tools",
    ".tox",
    ".nox",
    ".eggs",
    "__pypackages__",
    ".pixi",
];
const COMPILED: &[&str] = &["pyc", "o", "a", "class", "tsbuildinfo", "wasm", "map", "pth"];
const NATIVE: &[&str] = &["so", "node"];
/// Files that installing a project writes among its source, and that no edit of it outdates.
const INSTALLED: &[&str] =
    &["_version.py", "version.py", "__version__.py", ".pnp.cjs", ".pnp.loader.mjs"];

/// What the ignored files of a folder mean for its views.
#[derive(Default)]
pub(super) struct Survey {
    /// What must not show.
    pub(super) removed: Vec<PathBuf>,
    /// Cargo's records of having built first-party code.
    pub(super) records: Vec<PathBuf>,
    /// Dependencies outside the folder that its links lead to.
    pub(super) linked: Vec<PathBuf>,
}

impl Survey {
    /// Adds the `ignored` paths of the folder `root`.
    pub(super) fn add(&mut self, change: &Change, root: &Path, ignored: &[PathBuf]) {
        let rebuilt = crate::tree::may_change_modules(change.edits.keys().map(String::as_bytes));
        for path in ignored {
            let place = root.join(path);
            if is_dependencies(&place) {
                let target = place.canonicalize().ok().filter(|it| !it.starts_with(root));
                self.linked.extend(target.filter(|target| is_dependencies(target)));
            } else if is_cargo_folder(&place) {
                self.records.extend(records(change, root, path));
            } else if place.is_symlink() && path.ends_with("target") || holds_code(&place, rebuilt)
            {
                self.removed.push(path.clone());
            }
        }
    }
}

fn is_dependencies(place: &Path) -> bool {
    DEPENDENCIES.iter().any(|name| place.ends_with(name))
        || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| place.join(mark).exists())
}

fn is_cargo_folder(place: &Path) -> bool {
    !place.is_symlink() && !profiles(place).is_empty()
}

/// The folders of Cargo's records below `place`, one for each profile and platform.
fn profiles(place: &Path) -> Vec<PathBuf> {
    let below = |folder: &Path| {
        Vec::from_iter(disk::entries(folder).unwrap_or_default().iter().map(fs::DirEntry::path))
    };
    let folders = below(place).into_iter().flat_map(|one| [below(&one), vec![one]].concat());
    folders.map(|folder| folder.join(".fingerprint")).filter(|records| records.is_dir()).collect()
}

/// Whether `place` is, or holds, something that a test run could load as code or as its settings.
fn holds_code(place: &Path, native_too: bool) -> bool {
    let name = place.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if place.is_dir() && !place.is_symlink() {
        let entries = disk::entries(place).unwrap_or_default();
        return !is_dependencies(place)
            && entries.iter().any(|it| holds_code(&it.path(), native_too));
    }
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_code =
        matches!(Roles::default().of(name), Role::Source | Role::Test | Role::RunnerSettings);
    is_code && !INSTALLED.contains(&name)
        || COMPILED.contains(&extension)
        || native_too && NATIVE.contains(&extension)
}

/// Cargo's records of the tree's own packages in its `folder`, as paths from `root`.
fn records(change: &Change, root: &Path, folder: &Path) -> Vec<PathBuf> {
    let manifests = change.paths().filter(|path| path.ends_with("Cargo.toml"));
    let texts = manifests.flat_map(|path| [change.text(path), change.base.text(path)]).flatten();
    let names = texts.filter_map(|text| {
        Some(
            toml::from_str::<toml::Value>(&text)
                .ok()?
                .get("package")?
                .get("name")?
                .as_str()?
                .to_owned(),
        )
    });
    let names: BTreeSet<_> = names.collect();
    let all = profiles(&root.join(folder))
        .into_iter()
        .flat_map(|it| disk::entries(&it).unwrap_or_default());
    let own = all.filter(|record| {
        record
            .file_name()
            .to_string_lossy()
            .rsplit_once('-')
            .is_some_and(|(name, _)| names.contains(name))
    });
    own.filter_map(|record| Some(record.path().strip_prefix(root).ok()?.into())).collect()
}

/// Removes from `folder` all that a run wrote, except for Cargo's output. Returns where that is.
pub(super) fn keep_cargo_folders(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let mut kept = Vec::new();
    for entry in disk::entries(folder)? {
        let place = entry.path();
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let has_profile =
            || profiles(&place).iter().any(|it| it.ancestors().nth(2) == Some(&place));
        let inside = match is_folder {
            true if has_profile() => vec![place.clone()],
            true => keep_cargo_folders(&place).unwrap_or_default(),
            false => Vec::new(),
        };
        if inside.is_empty() {
            disk::remove(&place)?;
        }
        kept.extend(inside);
    }
    Ok(kept)
}

/// Cargo's records of the tree's own packages in those of `root`'s `folders`.
pub(super) fn own_records(change: &Change, root: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| records(change, root, folder)).collect()
}

/// Whether the change can alter a build without touching a file that Cargo knows of: through a
/// link, or with a second file for one module.
pub(super) fn hides_from_cargo(change: &Change) -> bool {
    change.edits.iter().any(|(path, edit)| {
        let rival = match path.strip_suffix("/mod.rs") {
            Some(module) => Some(format!("{module}.rs")),
            None => path.strip_suffix(".rs").map(|module| format!("{module}/mod.rs")),
        };
        [&edit.old, &edit.new].into_iter().flatten().any(|file| file.mode == LINK)
            || edit.old.is_none() && rival.is_some_and(|rival| change.text(&rival).is_some())
    })
}

/// The outermost paths below `folder` of the layer `root` that neither side of the change has.
/// Whatever the layer holds at a path of theirs is removed from it.
pub(super) fn untracked(
    change: &Change,
    root: &Path,
    folder: &Path,
) -> Result<Vec<PathBuf>, Fault> {
    let mut found = Vec::new();
    for entry in disk::entries(&root.join(folder))? {
        let path = folder.join(entry.file_name());
        let mut ours = change.base.paths().iter().chain(change.edits.keys());
        if !ours.any(|it| Path::new(it).starts_with(&path)) {
            found.push(path);
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(untracked(change, root, &path)?);
        } else {
            disk::remove(&entry.path())?;
        }
    }
    Ok(found)
}
