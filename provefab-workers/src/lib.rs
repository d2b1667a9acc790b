//! Coding agents as Provefab workers.

mod command;
mod host;
mod program;
mod stage_files;

use std::{collections::BTreeMap, sync::Arc};

use provefab_core::ports::worker::Worker;

pub use command::CommandWorker;
pub use host::Host;

/// Every built-in worker, under the name that a model's `worker` key gives it.
///
/// ```
/// use provefab_workers::{Host, built_in};
///
/// let host = Host::new("/var/lib/provefab", [("PATH", "/usr/bin")]);
/// assert!(built_in(&host).contains_key("command"));
/// ```
pub fn built_in(host: &Host) -> BTreeMap<&'static str, Arc<dyn Worker>> {
    let command: Arc<dyn Worker> = Arc::new(CommandWorker::new(host.clone()));
    BTreeMap::from([("command", command)])
}
