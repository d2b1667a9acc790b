//! What the caller tells the launcher to build, as data.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// Where the launcher keeps its mounts. Every Linux has this folder, and nothing is shown from it.
pub const STAGE: &str = "/dev/pts";

/// The folders for temporary files, of which each command has its own.
pub const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/run"];

/// Where the holder mounts the view's overlay number `index`.
pub fn staged(index: usize) -> PathBuf {
    Path::new(STAGE).join(index.to_string())
}

/// What the commands of a view share.
#[derive(Default, Serialize, Deserialize)]
pub struct ViewPlan {
    pub scratch: Option<PathBuf>,
    pub overlays: Vec<Overlay>,
    /// Where the holder finds the tree, once the overlays are mounted.
    pub tree: PathBuf,
    pub removed: Vec<PathBuf>,
    /// Paths in the tree that must exist and have no alias.
    pub protected: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Overlay {
    /// Topmost first.
    pub lower: Vec<PathBuf>,
    pub upper: Upper,
    /// A folder to show read-only instead, where the kernel cannot make this overlay.
    pub or_else: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Upper {
    ReadOnly,
    Throwaway,
    Kept(PathBuf),
}

/// One command and the root that it runs in.
#[derive(Serialize, Deserialize)]
pub struct CommandPlan {
    /// Outer places first.
    pub places: Vec<(PathBuf, Content)>,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    pub loopback: bool,
    /// Where to open the listeners that the caller serves.
    pub listen: Vec<SocketAddr>,
    pub limits: Limits,
}

/// What all the processes of one command may use together.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: u64,
    /// Threads count too.
    pub processes: u32,
}

/// What a command finds at one place.
#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Read(PathBuf),
    Write(PathBuf),
    /// The tree, with the paths in it that are read-only and the folders that cannot be moved.
    Tree {
        from: PathBuf,
        writable: bool,
        sealed: Vec<PathBuf>,
        pinned: Vec<PathBuf>,
    },
    /// An overlay that no other command shares.
    Private(Overlay),
    /// An empty folder for temporary files.
    Temporary,
    /// A read-only file with this text.
    Text(String),
    Link(PathBuf),
    /// Something empty, if there is anything.
    Hidden,
    Devices,
    Processes,
    Hardware,
}
