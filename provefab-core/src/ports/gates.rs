//! Runs a repository's checks on clean copies of its code.

use std::path::Path;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    sandbox::Finished,
    workspace::{Base, Snapshot},
};
use crate::{Fault, text::Untrusted};

/// Runs shell commands on throwaway views. Each command's output goes into a file in `log_dir`.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait GateRunner: Send + Sync {
    /// Runs set-up and then every gate on the untouched base, a red gate twice. The result for a
    /// commit and its gates is kept and returned again; with `recheck_red`, only if it is green.
    async fn baseline(
        &self,
        base: &Base,
        gates: &[String],
        recheck_red: bool,
        log_dir: &Path,
    ) -> Result<Baseline, Fault>;

    /// Runs every gate once, in order, on one clean view of `snapshot`, and returns a result for each.
    async fn run(
        &self,
        snapshot: &Snapshot,
        gates: &[String],
        log_dir: &Path,
    ) -> Result<Vec<GateResult>, Fault>;

    /// Runs a command that a model wrote on a clean view of `snapshot`, without the gates' secrets.
    async fn reproduce(
        &self,
        snapshot: &Snapshot,
        command: &Untrusted,
        log_dir: &Path,
    ) -> Result<Finished, Fault>;
}

/// How one command went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    /// The command.
    pub command: String,
    /// Its last run.
    pub run: Finished,
    /// Whether it failed once and then passed on the same code.
    pub flaky: bool,
}

impl GateResult {
    /// Whether its last run passed.
    pub fn passed(&self) -> bool {
        self.run.exit.passed()
    }
}

/// How the untouched base went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    /// This set-up command failed, so no gate ran. This result is never kept.
    SetupFailed(GateResult),
    /// A result for each gate, in order.
    Ran(Vec<GateResult>),
}
