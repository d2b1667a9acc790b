//! Codex, Claude Code and Pi as workers.

use std::sync::Arc;

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::{
        sandbox::Sandbox,
        worker::{StageEnd, StageRequest, Worker, WorkerEvent},
    },
};
use tokio::sync::{Mutex, mpsc};

use crate::{Agent, Host, launcher::Launcher, login, probe};

/// Runs an unmodified agent CLI in Provefab's own profile. The first use of each binary runs the
/// [boundary probe](Self::probe).
///
/// ```
/// use provefab_workers::{Agent, AgentWorker, Host};
///
/// let host = Host::new("/var/lib/provefab", std::env::vars());
/// let codex = AgentWorker::new(Agent::Codex, host);
/// ```
#[derive(Debug)]
pub struct AgentWorker {
    agent: Agent,
    host: Host,
    /// Stages that start together share one probe.
    probing: Mutex<()>,
}

impl AgentWorker {
    /// A worker for `agent`, which is looked for on the host's `PATH` at each run.
    pub fn new(agent: Agent, host: Host) -> Self {
        Self { agent, host, probing: Mutex::new(()) }
    }

    /// Runs the installed agent against a scripted model that tries to leave the boundary, whether
    /// or not it has passed before. It needs no login, costs no tokens and leaves the sandbox's
    /// tree as it was. The fault of a binary that fails names the canary that leaked.
    pub async fn probe(&self, sandbox: Arc<dyn Sandbox>) -> Result<(), Fault> {
        let _alone = self.probing.lock().await;
        probe::run(self.agent, &self.agent.program(&self.host)?, &self.host, sandbox).await
    }
}

#[async_trait]
impl Worker for AgentWorker {
    async fn run(
        &self,
        request: StageRequest,
        sandbox: Arc<dyn Sandbox>,
        events: mpsc::UnboundedSender<WorkerEvent>,
    ) -> Result<StageEnd, Fault> {
        let Self { agent, ref host, .. } = *self;
        let (program, model) = (agent.program(host)?, &request.model);
        if model.base_url.is_none() && !login::is_signed_in(host, model) {
            let remedy = login::remedy(agent, model);
            return Err(Fault::SignIn(format!(
                "{agent} is not signed in for model {}. {remedy}",
                model.id
            )));
        }
        let alone = self.probing.lock().await;
        if !probe::has_passed(agent, &program, host) {
            probe::run(agent, &program, host, sandbox.clone()).await?;
        }
        drop(alone);
        Launcher { agent, program: &program, host, sandbox, events }.run(&request).await
    }
}
