//! Which untracked paths stay out of a snapshot.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use git2::Tree;
use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use crate::stack::setup::TOOLS;

/// Folders that only tools write, whether or not the repository ignores them.
const TOOL_FOLDERS: &[&str] = &[
    "__pycache__",
    "node_modules",
    ".venv",
    ".tox",
    ".nox",
    ".eggs",
    ".hypothesis",
    ".nyc_output",
    TOOLS,
];
/// Files by which a tool marks a folder as its own.
const TOOL_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
/// Each manifest with what its tools write beside it.
const BESIDE: &[(&str, &[&str])] = &[
    ("Cargo.toml", &["Cargo.lock", "target"]),
    ("manage.py", &["db.sqlite3"]),
    ("package.json", &["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"]),
    ("pyproject.toml", &["uv.lock", "poetry.lock", "pdm.lock"]),
];
const LARGEST_IGNORE_FILE: u64 = 1024 * 1024;

/// The rules in force in one folder of a walk.
pub(super) struct LeftOut {
    layer: PathBuf,
    /// One entry for each folder from the root down.
    ignores: Vec<Option<Gitignore>>,
}

impl LeftOut {
    /// `layer` holds what set-up and the baseline left in the tree.
    pub(super) fn new(layer: &Path) -> Self {
        Self { layer: layer.into(), ignores: Vec::new() }
    }

    pub(super) fn enter(&mut self, folder: &Path, path: &[u8]) {
        // Where a checkout lies over the layer, a tool's own `.gitignore` is only in the layer.
        let left = self.left(path).join(".gitignore");
        let rules = read_ignore_file(folder, &folder.join(".gitignore"));
        self.ignores.push(rules.or_else(|| read_ignore_file(folder, &left)));
    }

    pub(super) fn leave(&mut self) {
        self.ignores.pop();
    }

    /// What the `.gitignore` files say about `place`: `Some(true)` if they ignore it.
    pub(super) fn ignores(&self, place: &Path, is_folder: bool) -> Option<bool> {
        self.ignores.iter().rev().flatten().find_map(|rules| {
            match rules.matched(place, is_folder) {
                Match::None => None,
                matched => Some(matched.is_ignore()),
            }
        })
    }

    /// Whether the untracked `path`, which lies at `place` among the base's `siblings`, stays out.
    pub(super) fn covers(
        &self,
        place: &Path,
        path: &[u8],
        is_folder: bool,
        siblings: Option<&Tree>,
    ) -> bool {
        let ignored = self.ignores(place, is_folder);
        ignored == Some(true)
            || self.is_in_layer(path, is_folder)
            || ignored.is_none() && is_tool_output(place, is_folder, siblings)
    }

    /// Whether set-up or the baseline made it. Any other folder of theirs may get new work.
    fn is_in_layer(&self, path: &[u8], is_folder: bool) -> bool {
        let left = self.left(path);
        match left.symlink_metadata() {
            Ok(found) if found.is_dir() => is_folder && is_tool_output(&left, true, None),
            found => !is_folder && found.is_ok(),
        }
    }

    fn left(&self, path: &[u8]) -> PathBuf {
        self.layer.join(OsStr::from_bytes(path))
    }
}

/// Whether `place` holds installed dependencies, or what a package manager knows about them.
pub(super) fn is_installed(place: &Path, is_folder: bool) -> bool {
    let name = place.file_name().and_then(OsStr::to_str).unwrap_or_default();
    name.starts_with(".pnp.")
        || is_folder
            && (TOOL_FOLDERS.contains(&name)
                || [".yarn", ".pnpm-store"].contains(&name)
                || name.ends_with(".egg-info")
                || place.join("pyvenv.cfg").symlink_metadata().is_ok())
}

/// Whether a tool has marked the folder at `place` as its cache.
pub(super) fn is_cache(place: &Path) -> bool {
    place.join("CACHEDIR.TAG").symlink_metadata().is_ok()
}

pub(crate) fn is_tool_output(place: &Path, is_folder: bool, siblings: Option<&Tree>) -> bool {
    let name = place.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let tracked = |manifest| siblings.is_some_and(|tree| tree.get_name(manifest).is_some());
    let marked = || TOOL_MARKS.iter().any(|mark| place.join(mark).symlink_metadata().is_ok());
    BESIDE.iter().any(|(manifest, outputs)| outputs.contains(&name) && tracked(manifest))
        || name == ".coverage"
        || is_folder && (TOOL_FOLDERS.contains(&name) || name.ends_with(".egg-info") || marked())
}

fn read_ignore_file(folder: &Path, file: &Path) -> Option<Gitignore> {
    file.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_IGNORE_FILE)?;
    let bytes = fs::read(file).ok()?;
    let mut rules = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        // git reads braces as themselves, and passes over a pattern that it cannot read.
        let _ = rules.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
    }
    rules.build().ok()
}
