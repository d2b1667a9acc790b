//! Runs commands inside a boundary: one [`Policy`], carried out by a [`Runtime`].
//!
//! ```standalone_crate
//! use std::time::Duration;
//! use provefab_core::ports::sandbox::Command;
//! use provefab_sandbox::isolation::{Host, Native, Policy, Runtime};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     provefab_sandbox::init();
//!
//!     let folder = tempfile::tempdir()?;
//!     let native = Native::new(Host::new(std::env::vars_os()));
//!     tokio::runtime::Runtime::new()?.block_on(async {
//!         let view = native.open(Policy::in_place(folder.path())).await?;
//!         let script = "echo kept > file && ! touch /etc/file";
//!         let finished = view.run(Command::shell(script, Duration::from_secs(60))).await?;
//!         assert!(finished.exit.passed());
//!         Ok(())
//!     })
//! }
//! ```

mod account;
mod host;
mod native;
mod output;
mod outside;
mod paths;
mod policy;
mod protection;
mod proxy;
mod scratch;
mod settings;
mod start;
mod step;
mod whiteout;

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::sandbox::{Command, Exit, Sandbox},
};

pub use host::Host;
pub use native::{Native, init};
pub use outside::{Container, Srt};
pub use policy::{Layers, Network, Policy, TREE, Tree};
pub use settings::{RuntimeChoice, SandboxSettings};

/// The runtime that `settings` choose, for this account. Keep it for many views.
pub fn runtime(host: Host, settings: &SandboxSettings) -> Arc<dyn Runtime> {
    match &settings.runtime {
        RuntimeChoice::Native => Arc::new(Native::new(host)),
        RuntimeChoice::Srt(executable) => Arc::new(Srt::new(host, executable.clone())),
        RuntimeChoice::Container => {
            Arc::new(Container::new(host, settings.image.clone().unwrap_or_default()))
        }
    }
}

/// A way to carry out a [`Policy`].
///
/// # Without a choice of path
///
/// A runtime that does not [place trees](Self::places_trees) ignores [`Policy::at`]. It shows a
/// [`Tree::Folder`] at that folder's own path, and a layered tree at the path of its copy, which
/// differs from view to view. [`Sandbox::root`] gives the path either way. An installation made at
/// one path may load code from there, so each such tree needs a set-up of its own:
///
/// 1. Lay the files out in a folder, and open [`Policy::in_place`] on it, with [`Network::Setup`]
///    and a new folder as the upper layer of [`Policy::caches`]. Run the set-up, and close the view.
/// 2. Open the same policy with [`Network::Offline`], and run the gates. The tree and the home
///    folder, which lies in that upper layer, are where set-up left them.
#[async_trait]
pub trait Runtime: Send + Sync {
    /// Opens a view of the policy's tree, or refuses a policy that it cannot keep in full.
    async fn open(&self, policy: Policy) -> Result<Arc<dyn View>, Fault>;

    /// What commands run in, for evidence to be bound to: the runtime with its version, or the
    /// image's digest.
    async fn identity(&self) -> Result<String, Fault>;

    /// Whether a tree is shown at [`Policy::at`], so that a build made in one view works in another.
    fn places_trees(&self) -> bool;
}

/// An open tree that commands run in. An `Arc<dyn View>` coerces to an `Arc<dyn Sandbox>`.
///
/// Dropping the future of a command ends its processes and waits for them. Dropping the view closes
/// it, and blocks while it does.
#[async_trait]
pub trait View: Sandbox {
    /// As [`Sandbox::run`], on this process's own standard input, output and error. The command's
    /// `stdin`, `log` and `lines` are not used, and nothing is redacted.
    async fn run_attached(&self, command: Command) -> Result<Exit, Fault>;

    /// The hosts that its commands have reached so far, in the form of [`Command::hosts`].
    fn hosts_used(&self) -> BTreeSet<String>;

    /// Ends the commands that still run, and removes what is thrown away. From then on each upper
    /// folder is complete and can be read from outside, and no further command starts.
    async fn close(&self) -> Result<(), Fault>;
}
