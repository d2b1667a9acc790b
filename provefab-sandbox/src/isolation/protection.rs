//! Decides which paths of a tree are read-only, and refuses those that could still be changed.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use provefab_core::Fault;

use super::{Policy, Tree, paths::is_inside, step::Step};

/// What the user's own tools would later run from a folder that is written in place.
const TOOL_SETTINGS: &[&str] = &[".claude", ".codex", ".mcp.json", ".pi"];

/// How far below such a folder other repositories are looked for, besides its submodules.
const NESTING: usize = 2;

/// The policy's protected paths: those in the tree, relative to it, and those outside.
/// `names` are the paths by which the tree is known.
pub fn split(policy: &Policy, names: &[&Path]) -> Result<(Vec<PathBuf>, Vec<PathBuf>), Fault> {
    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for path in &policy.settings.protected_paths {
        if names.iter().any(|name| name.starts_with(path)) {
            return Err(refused(path, "holds the whole tree: name a file or folder inside it"));
        }
        let path = names.iter().find_map(|name| path.strip_prefix(name).ok()).unwrap_or(path);
        if path.is_relative() {
            inside.push(path.components().filter(|part| *part != Component::CurDir).collect());
            continue;
        }
        require_literal(Path::new("/"), path)?;
        // Only a folder in place can hold a second name for a file outside.
        if matches!(policy.tree, Tree::Folder(_)) {
            require_one_name(Path::new("/"), path)?;
        }
        outside.push(path.to_owned());
    }
    Ok((inside, outside))
}

/// Refuses to let a command write `path` if it overlaps one of the absolute `protected` paths.
pub fn require_unprotected(
    path: &Path,
    mut protected: impl Iterator<Item = PathBuf>,
) -> Result<(), Fault> {
    match protected.find(|protected| protected.starts_with(path) || path.starts_with(protected)) {
        Some(protected) => Err(Fault::Permanent(format!(
            "a command needs to write {path:?}, but {protected:?} is protected: stop protecting it"
        ))),
        None => Ok(()),
    }
}

/// The outermost of the `protected` and the built-in paths of `tree`.
pub fn sealed(tree: &Tree, protected: &[PathBuf]) -> Vec<PathBuf> {
    let mut sealed = [&built_in(tree), protected].concat();
    sealed.sort();
    sealed.dedup_by(|inner, outer| inner.starts_with(outer));
    sealed
}

/// The folders above the relative `paths`, outer ones first. Moving one would undo a mount in it.
pub fn pinned<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let parents = paths.flat_map(|path| path.ancestors().skip(1)).filter(|path| is_inside(path));
    parents.collect::<BTreeSet<_>>().into_iter().map(PathBuf::from).collect()
}

/// Refuses `path` in `tree` unless a read-only mount on it keeps it from changing.
pub fn check(tree: &Path, path: &Path) -> Result<(), Fault> {
    require_literal(tree, path)?;
    require_one_name(tree, path)
}

fn require_literal(tree: &Path, path: &Path) -> Result<(), Fault> {
    let full = tree.join(path);
    match full.canonicalize() {
        Ok(real) if real == full => Ok(()),
        Ok(_) => {
            Err(refused(path, "is reached through a symbolic link: name what the link leads to"))
        }
        Err(_) => Err(refused(path, "does not exist: create it, or stop protecting it")),
    }
}

fn require_one_name(tree: &Path, path: &Path) -> Result<(), Fault> {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let full = tree.join(&path);
        let doing = format_args!("read the protected path {path:?}");
        let metadata = full.symlink_metadata().step(doing)?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&full).step(doing)? {
                pending.push(path.join(entry.step(doing)?.file_name()));
            }
        } else if metadata.nlink() > 1 {
            let why = "has a hard link, through which it could be changed: replace it by a copy";
            return Err(refused(&path, why));
        }
    }
    Ok(())
}

fn refused(path: &Path, why: &str) -> Fault {
    Fault::Permanent(format!("the protected path {path:?} {why}"))
}

/// The paths of `tree` that are read-only, where they exist, without being asked for.
fn built_in(tree: &Tree) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::from(".git")];
    if let Tree::Folder(folder) = tree {
        // A pipe of that name would never end.
        let modules = Some(folder.join(".gitmodules")).filter(|file| file.is_file());
        let modules = modules.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        let settings = modules.lines().filter_map(|line| line.split_once('='));
        let submodules = settings.filter(|(key, _)| key.trim() == "path");
        let mut folders: Vec<PathBuf> = submodules.map(|(_, path)| path.trim().into()).collect();
        folders.retain(|path| is_inside(path));
        subfolders(folder, Path::new(""), NESTING, &mut folders);
        paths.extend(folders.iter().map(|inner| inner.join(".git")));
        paths.extend(TOOL_SETTINGS.iter().map(PathBuf::from));
        paths.retain(|path| folder.join(path).exists() && path.to_str().is_some());
    }
    paths
}

fn subfolders(tree: &Path, folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(tree.join(folder)).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if entry.file_type().is_ok_and(|kind| kind.is_dir())
            && name != ".git"
            && name != "node_modules"
        {
            if depth > 1 {
                subfolders(tree, &folder.join(&name), depth - 1, found);
            }
            found.push(folder.join(name));
        }
    }
}
