//! Checks and resolves the paths that a policy or a command names, alike for every runtime.

use std::path::{Component, Path, PathBuf};

use provefab_core::Fault;

use super::{
    Layers, Policy, Tree,
    account::{Account, Links},
    step::Step,
};

/// The folder of a cache layer that holds what was written to the home folder itself.
pub const HOME_LAYER: &str = "home";

/// Refuses a policy that is wrong whatever its folders hold.
pub fn check(policy: &Policy) -> Result<(), Fault> {
    policy.settings.check().map_err(Fault::Permanent)?;
    if Links::default().follow(absolute(&policy.at)?).parent().is_none() {
        return Err(Fault::Permanent(
            "`/` cannot be a sandbox's tree: use a project's folder".into(),
        ));
    }
    let in_place = matches!(policy.tree, Tree::Folder(_));
    match policy.removed.iter().find(|path| in_place || !is_inside(path)) {
        Some(path) => Err(Fault::Permanent(format!(
            "{path:?} is not in a layered tree, so it cannot be removed"
        ))),
        None => Ok(()),
    }
}

/// Where a view keeps its folder on disk, if the policy has a place for one.
pub fn scratch(policy: &Policy) -> Result<Option<PathBuf>, Fault> {
    let tree_upper =
        if let Tree::Layered(layers) = &policy.tree { layers.upper.as_ref() } else { None };
    let beside_upper = tree_upper.or(policy.caches.upper.as_ref()).and_then(|upper| upper.parent());
    let scratch = policy.scratch.as_deref().or(beside_upper);
    Ok(scratch.map(absolute).transpose()?.map(PathBuf::from))
}

/// What no command sees, when the host's folder `tree` is shown at `root`.
pub fn hidden(account: &Account, policy: &Policy, tree: &Path, root: &Path) -> Vec<PathBuf> {
    let denied = policy.settings.deny_read.iter().map(|path| Links::default().follow(path));
    let asked_for = |path: &PathBuf| policy.settings.allow_read.contains(path);
    let secrets = account.secrets().into_iter().filter(|path| !asked_for(path));
    let mut hidden = Vec::new();
    for path in account.hidden.iter().cloned().chain(secrets).chain(denied) {
        if path != root {
            let in_tree = path.strip_prefix(tree).map(|path| root.join(path));
            hidden.extend(in_tree.into_iter().chain([path]));
        }
    }
    hidden.sort();
    hidden.dedup();
    hidden
}

/// The absolute form of a `path` that a command asks to have hidden, with its tree at `root`.
pub fn to_hide(root: &Path, path: &Path) -> Result<PathBuf, Fault> {
    match path.strip_prefix(root).unwrap_or(path) {
        path if path.is_absolute() => Ok(Links::default().follow(path)),
        path if path.as_os_str().is_empty() => Ok(root.to_owned()),
        path if is_inside(path) => Ok(root.join(path).components().collect()),
        _ => Err(Fault::Permanent(format!("{path:?} is not in the tree, so it cannot be hidden"))),
    }
}

/// Whether `path`, taken from a tree's root, names something in that tree.
pub fn is_inside(path: &Path) -> bool {
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Whether `path` exists, and no symbolic link is on the way to it.
pub fn is_literal(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

pub fn lower_folders(layers: &Layers) -> Result<Vec<PathBuf>, Fault> {
    layers.lower.iter().map(|folder| existing(&mut Links::default(), folder)).collect()
}

pub fn absolute(path: &Path) -> Result<&Path, Fault> {
    if path.is_absolute() && path.to_str().is_some() {
        Ok(path)
    } else {
        Err(Fault::Permanent(format!(
            "a sandbox takes absolute paths in Unicode, and {path:?} is not one"
        )))
    }
}

pub fn existing(links: &mut Links, path: &Path) -> Result<PathBuf, Fault> {
    absolute(path)?.metadata().step(format_args!("show {path:?}"))?;
    Ok(links.follow(path))
}
