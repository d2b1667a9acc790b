//! A repository's history, kept in a store of Provefab's own.
//!
//! git2 reads and writes objects, and only ever opens that store or the user's clone by its path.
//! The `git` program moves history between repositories.

mod fetch;
mod history;
mod lfs;
mod line_endings;
mod local_clone;
mod objects;
mod program;
mod push;
mod read_only;
mod submodules;
mod working_tree;

use std::path::PathBuf;

pub use history::History;
pub(crate) use lfs::Pointer;
pub(crate) use line_endings::LineEndings;
pub use local_clone::LocalClone;
pub(crate) use objects::{Objects, damaged, object_id};
pub use program::Git;
use secrecy::SecretString;
pub(crate) use working_tree::{Content, Differences, Edit};

/// A repository on a server.
#[derive(Clone, Debug)]
pub struct Remote {
    /// Anything that `git fetch` takes: an HTTP or SSH address, or a path.
    pub url: String,
    /// Sent to that address alone, over HTTP. Without one, git uses the user's own credentials.
    pub token: Option<SecretString>,
}

/// Where changes start and where their branches go.
#[derive(Clone, Debug)]
pub enum Source {
    /// From a branch of the remote, to the remote.
    Remote(Remote),
    /// The same, but the first download is spared by copying history from the user's clone, which
    /// is only read.
    Clone {
        /// Any folder of the clone.
        path: PathBuf,
        /// Where it is fetched from and pushed to.
        remote: Remote,
    },
    /// From the `HEAD` of the user's clone, to a new branch in that clone.
    Head {
        /// Any folder of the clone, or of one of its linked worktrees.
        path: PathBuf,
        /// Where the branch is pushed as well.
        remote: Option<Remote>,
    },
}
