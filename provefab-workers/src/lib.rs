//! Coding agents as Provefab workers, Jev as its classifier, and the public price lists.

mod agent_worker;
mod agents;
mod bridge;
mod command;
mod failure;
mod guard;
mod host;
mod http;
pub mod jev;
mod launcher;
pub mod login;
pub mod prices;
mod probe;
mod program;
pub mod scripted;
mod stage_files;
#[cfg(feature = "testing")]
pub mod testing;
mod tools;

use std::{collections::BTreeMap, sync::Arc};

use provefab_core::ports::worker::Worker;

pub use agent_worker::AgentWorker;
pub use agents::Agent;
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
    let agent =
        |agent: Agent| (agent.worker(), Arc::new(AgentWorker::new(agent, host.clone())) as _);
    Agent::ALL.into_iter().map(agent).chain([("command", command)]).collect()
}
