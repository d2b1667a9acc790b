//! Evidence for a snapshot, on its base's warm layer.

use std::{fs, path::Path, sync::Arc, time::Instant};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    evidence::{Expect, Report},
    ports::{prover::Prover, workspace::Snapshot},
};

use super::Repository;
use crate::{
    disk::At,
    evidence::{Assignment, BaseTree, Change, Ground, Room, policy_of},
    isolation::{Layers, Policy},
};

#[async_trait]
impl Prover for Repository {
    async fn prove(
        &self,
        snapshot: &Snapshot,
        gates: &[String],
        expect: Expect,
        log_dir: &Path,
    ) -> Result<Option<Report>, Fault> {
        let started = Instant::now();
        let base = BaseTree::open(&self.history.snapshots(), snapshot)?;
        let settings = self.options.evidence.clone().map_or_else(|| policy_of(&base), Ok)?;
        if !settings.enabled {
            return Ok(None);
        }
        let edits = base.edits(snapshot)?;
        let change = Change::new(snapshot.clone(), base, edits, &settings.test_paths)?;
        let protected = &self.options.sandbox.protected_paths;
        let is_open = |place: &&str| {
            !protected
                .iter()
                .any(|it| Path::new(place).starts_with(it.strip_prefix(".").unwrap_or(it)))
        };
        let places: Vec<_> = change.places_for_tests().collect();
        let testable = places.is_empty() || places.iter().any(is_open);

        fs::create_dir_all(log_dir).at(log_dir)?;
        let runtime = Arc::new(self.sides(snapshot, log_dir).await?);
        let room = Room::take(self.folder())?;
        let policy = Policy::layered(Layers::default());
        let assignment = Assignment {
            change,
            ground: Ground { runtime, policy, unbuilt: None, built: None },
            settings,
            gates: gates.to_vec(),
            timeout: self.options.gate_timeout,
            jobs: None,
            room: room.path(),
            logs: Some(log_dir.into()),
            progress: None,
            testable,
            started,
        };
        assignment.measure(expect).await.map(Some)
    }
}
