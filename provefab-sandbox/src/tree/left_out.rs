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
];
/// Files by which a tool marks a folder as its own.
const TOOL_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
/// Each manifest with what its tools write beside it.
const BESIDE: &[(&str, &[&str])] = &[
    ("Cargo.toml", &["Cargo.lock", "target"]),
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

    pub(super) fn enter(&mut self, folder: &Path) {
        self.ignores.push(read_ignore_file(folder));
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

    fn is_in_layer(&self, path: &[u8], is_folder: bool) -> bool {
        let left = self.layer.join(OsStr::from_bytes(path));
        match left.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                is_folder && fs::read_dir(left).is_ok_and(|mut entries| entries.next().is_some())
            }
            found => found.is_ok(),
        }
    }
}

pub(crate) fn is_tool_output(place: &Path, is_folder: bool, siblings: Option<&Tree>) -> bool {
    let name = place.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let tracked = |manifest| siblings.is_some_and(|tree| tree.get_name(manifest).is_some());
    let marked = || TOOL_MARKS.iter().any(|mark| place.join(mark).symlink_metadata().is_ok());
    BESIDE.iter().any(|(manifest, outputs)| outputs.contains(&name) && tracked(manifest))
        || name == ".coverage"
        || is_folder && (TOOL_FOLDERS.contains(&name) || name.ends_with(".egg-info") || marked())
}

fn read_ignore_file(folder: &Path) -> Option<Gitignore> {
    let file = folder.join(".gitignore");
    file.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_IGNORE_FILE)?;
    let bytes = fs::read(file).ok()?;
    let mut rules = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        // git reads braces as themselves, and passes over a pattern that it cannot read.
        let _ = rules.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
    }
    rules.build().ok()
}
