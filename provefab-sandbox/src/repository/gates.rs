//! Runs the baseline, gates and reproductions.

use std::{fs, path::Path, time::Duration};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::{
        gates::{Baseline, GateResult, GateRunner},
        sandbox::{Command, Exit, Finished, Sandbox},
        workspace::{Base, Snapshot},
    },
    text::Untrusted,
};

use super::{Repository, prepared::Purpose, seal::Seal};
use crate::{
    disk::{self, At},
    isolation::View,
    stack::setup::split_gate,
};

#[async_trait]
impl GateRunner for Repository {
    async fn baseline(
        &self,
        base: &Base,
        gates: &[String],
        recheck_red: bool,
        log_dir: &Path,
    ) -> Result<Baseline, Fault> {
        self.make_room().await?;
        let layer = self.layer(&base.commit).await?;
        let kept = || disk::load::<Vec<GateResult>>(&layer.results(gates));
        // A red result that appears while this call waits is as fresh as its own would be.
        let outdated = kept().filter(|kept| recheck_red && !kept.iter().all(GateResult::passed));
        let _building = layer.build_lock().await?;
        let is_new = Seal::read(&layer.folder).is_none();
        if let Err(failure) = self.build(&layer, gates, log_dir).await? {
            return Ok(Baseline::SetupFailed(failure));
        }
        let results = match kept().filter(|kept| Some(kept) != outdated.as_ref()) {
            Some(results) => results,
            None => {
                let tree = self.clean_tree(&base.snapshot(), log_dir).await?;
                let open = self.throwaway(&tree).await?;
                let results = self.run_baseline(&*open, gates, log_dir).await?;
                open.close().await?;
                disk::save(&layer.results(gates), &results)?;
                results
            }
        };
        self.keep_as_newest(&layer)?;
        if is_new {
            self.free_layers().await?;
        }
        Ok(Baseline::Ran(results))
    }

    async fn run(
        &self,
        snapshot: &Snapshot,
        gates: &[String],
        log_dir: &Path,
    ) -> Result<Vec<GateResult>, Fault> {
        let open = self.throwaway(&self.clean_tree(snapshot, log_dir).await?).await?;
        let mut results = Vec::new();
        for gate in gates {
            results.push(self.run_gate(&*open, gate, log_dir, "gate").await?);
        }
        open.close().await?;
        Ok(results)
    }

    async fn reproduce(
        &self,
        snapshot: &Snapshot,
        command: &Untrusted,
        log_dir: &Path,
    ) -> Result<Finished, Fault> {
        let tree = self.clean_tree(snapshot, log_dir).await?;
        let open = self.open(&tree, Purpose::Measuring, Vec::new(), Vec::new()).await?;
        let run =
            self.run_logged(&*open, self.shell(command.raw()), log_dir, "reproduction").await?;
        open.close().await?;
        Ok(run)
    }
}

impl Repository {
    /// Runs each gate, and a red one a second time.
    pub(super) async fn run_baseline(
        &self,
        view: &dyn Sandbox,
        gates: &[String],
        log_dir: &Path,
    ) -> Result<Vec<GateResult>, Fault> {
        let mut results = Vec::new();
        for gate in gates {
            let mut result = self.run_gate(view, gate, log_dir, "baseline").await?;
            if !result.passed() {
                result = self.run_gate(view, gate, log_dir, "baseline").await?;
                result.flaky = result.passed();
            }
            results.push(result);
        }
        Ok(results)
    }

    /// Runs what is left of `gate` once the part that ran as set-up is taken away.
    async fn run_gate(
        &self,
        view: &dyn Sandbox,
        gate: &str,
        log_dir: &Path,
        kind: &str,
    ) -> Result<GateResult, Fault> {
        let listed = self.options.gates.iter().any(|listed| listed == gate);
        let run = match if listed { split_gate(gate).1 } else { gate } {
            "" => Finished {
                exit: Exit::Code(0),
                duration: Duration::ZERO,
                excerpt: "This command ran as set-up.".into(),
            },
            script => self.run_logged(view, self.shell(script), log_dir, kind).await?,
        };
        Ok(GateResult { command: gate.into(), run, flaky: false })
    }

    /// A line of shell, with the time that a gate has.
    pub(super) fn shell(&self, script: &str) -> Command {
        Command::shell(script, self.options.gate_timeout)
    }

    /// Runs `command`, with its output in the next free `<kind>-<number>.log`.
    pub(super) async fn run_logged(
        &self,
        view: &dyn Sandbox,
        command: Command,
        log_dir: &Path,
        kind: &str,
    ) -> Result<Finished, Fault> {
        fs::create_dir_all(log_dir).at(log_dir)?;
        let mut logs = (1u32..).map(|number| log_dir.join(format!("{kind}-{number}.log")));
        view.run(Command { log: logs.find(|log| !log.exists()), ..command }).await
    }
}
