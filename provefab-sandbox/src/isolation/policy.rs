//! What a view shows and allows, as data that any runtime can read.

use std::{collections::BTreeMap, path::PathBuf};

use super::SandboxSettings;

/// The fixed path of layered trees. Builds record their path, so they are reused only at the same one.
pub const TREE: &str = "/provefab/tree";

/// Everything that the commands of one view get. All host paths are absolute.
///
/// | Use | `tree` | `caches` |
/// |---|---|---|
/// | A folder in place | [`Policy::in_place`] | |
/// | Set-up | lower: the base; upper: the layer's files | upper: the layer's caches |
/// | An agent's checkout | lower: the layer's files; upper: the checkout | lower: the layer's caches |
/// | Gates | lower: the layer's files, the base; upper: the changed files, or none | likewise |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// What the tree is made of. Its `.git`, if it has one, is read-only.
    pub tree: Tree,
    /// Where commands see the tree.
    pub at: PathBuf,
    /// Paths, relative to a layered tree, that are deleted from it before the first command.
    pub removed: Vec<PathBuf>,
    /// The layers of the sandbox's home folder and package caches, above the host's own caches.
    /// What an upper folder holds afterwards is of use only as a later view's lower folder.
    pub caches: Layers,
    /// A folder for the tree's throwaway writes, on the same file system as the upper folders. Views
    /// may share it, and each clears what dead ones left. Other throwaway writes stay in memory.
    pub scratch: Option<PathBuf>,
    /// Further host paths to show read-only at their own place, such as a git directory.
    pub read_only: Vec<PathBuf>,
    /// Plain variables for every command.
    pub env: BTreeMap<String, String>,
    /// What every command may reach, besides its own `hosts`.
    pub network: Network,
    /// The repository's `[repos.sandbox]` table.
    pub settings: SandboxSettings,
}

impl Policy {
    /// The absolute `folder`, writable, at its own path, with no network.
    pub fn in_place(folder: impl Into<PathBuf>) -> Self {
        let at = folder.into();
        Self { tree: Tree::Folder(at.clone()), at, ..Self::layered(Layers::default()) }
    }

    /// A copy-on-write tree at [`TREE`], with no network.
    pub fn layered(layers: Layers) -> Self {
        Self {
            tree: Tree::Layered(layers),
            at: TREE.into(),
            removed: Vec::new(),
            caches: Layers::default(),
            scratch: None,
            read_only: Vec::new(),
            env: BTreeMap::new(),
            network: Network::Offline,
            settings: SandboxSettings::default(),
        }
    }
}

/// What a view's tree is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tree {
    /// A host folder, written directly.
    Folder(PathBuf),
    /// Host folders merged into one.
    Layered(Layers),
}

/// Folders merged into one, of which only the upper is written.
///
/// No folder may lie inside another, or be changed from outside while the view is open. A path that
/// a command deletes from a lower folder leaves a whiteout in the upper one: a character device
/// numbered 0 or, where none can be stored, a named pipe. It goes on hiding that path when the folder
/// is used in a later view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layers {
    /// The folders that are only read, topmost first. Any number of views may share them.
    pub lower: Vec<PathBuf>,
    /// The folder on top, which takes every write and belongs to one open view at a time. It is
    /// created if missing, and may be filled beforehand. Without it, writes are thrown away.
    pub upper: Option<PathBuf>,
}

/// What all commands of a view may reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// Nothing.
    #[default]
    Offline,
    /// Any host, through the proxy, and the user's package mirrors. Loopback and link-local
    /// addresses are reached only where the user's own configuration names them.
    Setup,
}
