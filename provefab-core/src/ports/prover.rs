//! Measures what a change's tests really show.

use std::path::Path;

use async_trait::async_trait;

use super::workspace::Snapshot;
use crate::{
    Fault,
    evidence::{Expect, Report},
};

/// The evidence engine. Tests that fail, crash or cannot be read give a report, never a fault.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Prover: Send + Sync {
    /// The report on `snapshot` under its base's settings, or `None` where those turn evidence off.
    /// `gates` are the commands that the change has passed, among which is usually its test command.
    async fn prove(
        &self,
        snapshot: &Snapshot,
        gates: &[String],
        expect: Expect,
        log_dir: &Path,
    ) -> Result<Option<Report>, Fault>;
}
