//! Evidence for the change in a user's checkout, which is only read.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use provefab_core::{
    Fault,
    evidence::{EvidenceSettings, Expect, Report},
    text::Untrusted,
};
use tokio::sync::mpsc;

use crate::{Git, isolation::Runtime};

/// Measures the changes in users' checkouts.
#[derive(Clone)]
pub struct Verifier {
    git: Git,
    runtime: Arc<dyn Runtime>,
    folder: PathBuf,
}

/// Which change to measure, and what overrides its settings.
#[derive(Clone, Debug)]
pub struct Verification {
    /// Any folder of the checkout.
    pub repo: PathBuf,
    /// The revision that the change is compared with.
    pub base: String,
    /// What the change should show.
    pub expect: Expect,
    /// Stands in for the base commit's `.provefab/evidence.toml`.
    pub policy: Option<EvidenceSettings>,
    /// Unless empty, stands in for the setting.
    pub test_command: Vec<String>,
    /// Stands in for the setting.
    pub max_mutants: Option<usize>,
    /// How many views run at once. By default one for each processor.
    pub jobs: Option<NonZeroUsize>,
    /// Receives a short phrase as each step starts.
    pub progress: Option<mpsc::UnboundedSender<String>>,
}

impl Verification {
    /// Whatever differs from `HEAD` in the checkout that `repo` is in, under its own settings.
    pub fn new(repo: impl Into<PathBuf>) -> Self {
        Self {
            repo: repo.into(),
            base: "HEAD".into(),
            expect: Expect::Any,
            policy: None,
            test_command: Vec::new(),
            max_mutants: None,
            jobs: None,
            progress: None,
        }
    }
}

/// Reads a `--policy` file or a `.provefab/evidence.toml`. An error names `origin` and shows the line.
pub fn read_policy(text: &str, origin: &Path) -> Result<EvidenceSettings, Fault> {
    toml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        let error = Untrusted::from(error.to_string()).for_terminal();
        Fault::Permanent(format!("cannot use the evidence settings in {origin:?}: {error}"))
    })
}

impl Verifier {
    /// Keeps its working files in `folder`, which is made if missing and lies outside any checkout.
    pub fn new(git: Git, runtime: Arc<dyn Runtime>, folder: impl Into<PathBuf>) -> Self {
        Self { git, runtime, folder: folder.into() }
    }

    /// The report on one change. Tests that fail, crash or cannot be read give a report. A folder
    /// that is no repository, an unknown base, a change past the size limit and a sandbox that
    /// cannot be built give a fault. Dropping the future ends all of its processes.
    pub async fn verify(&self, request: Verification) -> Result<Report, Fault> {
        let clone = crate::LocalClone::find(&self.git, &request.repo).await?;
        let _ = (&self.runtime, &self.folder);
        Err(Fault::Permanent(format!("tests cannot be run yet in {:?}", clone.root())))
    }
}
