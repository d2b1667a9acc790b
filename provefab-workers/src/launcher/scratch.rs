//! Follows an agent's stream, and accounts for its tokens.

use std::path::PathBuf;

use provefab_core::{
    Fault,
    ports::worker::{StageEnd, StageRequest, Usage, WorkerEvent},
};
use tokio::sync::mpsc;

use super::Launcher;
use crate::{
    Agent,
    agents::Reading,
    stage_files::{StageFiles, unwritable},
};

/// The replies that an agent gets beyond its tool calls, to give and correct its answer.
const SPARE_REPLIES: u32 = 5;

/// What lasts for one run: the agent's home, and what its stream has said. However the run ends,
/// even by being cancelled, its tokens are reported.
pub(super) struct Scratch {
    agent: Agent,
    events: mpsc::UnboundedSender<WorkerEvent>,
    pub folder: tempfile::TempDir,
    pub home: PathBuf,
    pub reading: Reading,
    reported: Usage,
}

impl Scratch {
    pub fn new(launcher: &Launcher<'_>, files: &StageFiles) -> Result<Self, Fault> {
        let folder = tempfile::tempdir_in(&files.folder).map_err(unwritable(&files.folder))?;
        let home = folder.path().join("home");
        std::fs::create_dir(&home).map_err(unwritable(&home))?;
        let (agent, events) = (launcher.agent, launcher.events.clone());
        Ok(Self {
            agent,
            events,
            folder,
            home,
            reading: Reading::default(),
            reported: Usage::default(),
        })
    }

    /// Reads the stream to its end, or gives the reason to stop the agent.
    pub async fn follow(
        &mut self,
        mut stream: mpsc::Receiver<String>,
        request: &StageRequest,
    ) -> Result<(), StageEnd> {
        while let Some(line) = stream.recv().await {
            let Ok(event) = serde_json::from_str(&line) else { continue };
            self.reading.started = true;
            self.agent.recipe().read(&event, &mut self.reading);
            self.report(self.reading.usage);
            if let Some(reason) = self.reading.broken.take() {
                return Err(StageEnd::Aborted(reason.into()));
            }
            // A call to a tool that does not exist never gets as far as the guard.
            if self.reading.replies > request.max_turns.saturating_add(SPARE_REPLIES) {
                return Err(StageEnd::OutOfTurns);
            }
        }
        Ok(())
    }

    fn report(&mut self, total: Usage) {
        let more = Usage {
            input: total.input.saturating_sub(self.reported.input),
            cache_read: total.cache_read.saturating_sub(self.reported.cache_read),
            cache_write: total.cache_write.saturating_sub(self.reported.cache_write),
            output: total.output.saturating_sub(self.reported.output),
        };
        if more != Usage::default() {
            self.reported += more;
            self.events.send(WorkerEvent::Used(more)).ok();
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.reported == Usage::default()
            && let Some(total) = self.agent.recipe().salvage_usage(&self.home)
        {
            self.report(total);
        }
    }
}
