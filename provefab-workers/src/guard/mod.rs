//! Sees each tool call before it runs: records it, counts it, and refuses what would waste the run.
//! The sandbox is the boundary; the guard only saves time and tokens.

mod refusals;
mod shell;

use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io::Write,
    path::PathBuf,
};

use provefab_core::{
    Fault,
    answer::Stage,
    ports::worker::{StageEnd, StageRequest, WorkerEvent},
    text::head,
};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    bridge::Call,
    stage_files::unwritable,
    tools::{Action, Reply, Workbench},
};

/// An agent is stuck once it has made the same calls this many times running.
const REPEATS: usize = 6;
/// The longest cycle of calls that is noticed.
const LONGEST_CYCLE: usize = 4;
const DETAIL_BYTES: usize = 500;

pub(crate) struct Guard {
    stage: Stage,
    max_turns: usize,
    events: mpsc::UnboundedSender<WorkerEvent>,
    record: PathBuf,
    hasher: RandomState,
    seen: Vec<u64>,
}

impl Guard {
    pub fn new(request: &StageRequest, events: mpsc::UnboundedSender<WorkerEvent>) -> Self {
        Self {
            stage: request.stage,
            max_turns: request.max_turns as usize,
            events,
            record: request.log_dir.join("tool-calls.jsonl"),
            hasher: RandomState::new(),
            seen: Vec::new(),
        }
    }

    /// Answers calls until the agent must be stopped.
    pub async fn watch(
        mut self,
        mut calls: mpsc::UnboundedReceiver<Call>,
        workbench: &Workbench,
    ) -> Result<StageEnd, Fault> {
        let mut record = File::create(&self.record).map_err(unwritable(&self.record))?;
        let root = workbench.sandbox.root();
        while let Some(Call { tool, arguments, mut reply }) = calls.recv().await {
            if self.seen.len() >= self.max_turns {
                return Ok(StageEnd::OutOfTurns);
            }
            self.seen.push(self.hasher.hash_one((tool.name(), arguments.to_string())));
            let action =
                tool.action(arguments).map_err(|error| format!("wrong arguments: {error}"));
            let detail = head(&action.as_ref().map(detail).unwrap_or_default(), DETAIL_BYTES);
            let action =
                action.and_then(|action| match refusals::reason(&action, self.stage, &root) {
                    Some(reason) => Err(reason),
                    None => Ok(action),
                });
            let entry =
                json!({ "tool": tool.name(), "detail": detail, "refused": action.as_ref().err() });
            record.write_all(format!("{entry}\n").as_bytes()).map_err(unwritable(&self.record))?;
            let called =
                WorkerEvent::ToolCall { tool: tool.name().into(), detail: detail.as_str().into() };
            self.events.send(called).ok();
            if repeats(&self.seen) {
                let reason = format!("the agent kept repeating itself, last with: {detail}");
                return Ok(StageEnd::Aborted(reason.into()));
            }
            let result = match action {
                Err(reason) => Reply::failure(format!("Refused: {reason}.")),
                Ok(action) => tokio::select! {
                    result = workbench.perform(action) => result?,
                    () = reply.closed() => continue,
                },
            };
            reply.send(result).ok();
        }
        Ok(StageEnd::Aborted("the guard stopped".into()))
    }
}

fn detail(action: &Action) -> String {
    match action {
        Action::Bash { command, .. } => command.clone(),
        Action::Read { path, .. } | Action::Write { path, .. } | Action::Edit { path, .. } => {
            path.clone()
        }
        Action::ApplyPatch { patch } => {
            refusals::patched_paths(patch).collect::<Vec<_>>().join(" ")
        }
    }
}

fn repeats(seen: &[u64]) -> bool {
    (1..=LONGEST_CYCLE).any(|length| {
        seen.len().checked_sub(length * REPEATS).is_some_and(|start| {
            seen[start..].chunks(length).all(|cycle| cycle == &seen[start..start + length])
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_noticed_and_a_test_run_between_different_edits_is_not() {
        assert!(!repeats(&[1; REPEATS - 1]));
        assert!(repeats(&[1; REPEATS]));
        assert!(repeats(&[vec![9], [1, 2, 3].repeat(REPEATS)].concat()));
        assert!(!repeats(&(1..50).flat_map(|edit| [edit, 0]).collect::<Vec<_>>()));
    }
}
