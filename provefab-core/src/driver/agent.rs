//! Runs an agent on a checkout, and ends its run early when it is stuck or at a cap.

use std::{collections::VecDeque, time::Duration};

use tokio::sync::mpsc;

use super::{guidance, jobs::Launch};
use crate::{
    Fault,
    answer::Stage,
    ports::{
        worker::{StageEnd, StageRequest, WorkerEvent},
        workspace::Snapshot,
    },
    render,
    settings::Model,
    task::Outcome,
    text::Untrusted,
};

/// The classifier is asked about a loop after this many tool calls, and sees twice as many.
const CALLS_PER_CHECK: usize = 15;
/// An agent that reports its usage as it ends gets this long to hand in what was paid for.
const GRACE: Duration = Duration::from_secs(2);

impl Launch {
    pub(super) async fn agent(
        &self,
        stage: Stage,
        model: &Model,
        snapshot: &Snapshot,
    ) -> Result<Outcome, Fault> {
        let (workspace, limits) = (&self.project.workspace, &self.parts.limits);
        let worker = self.parts.workers.get(&model.worker).ok_or_else(|| {
            Fault::Transient(format!("the worker {} is no longer configured", model.worker))
        })?;
        let diff = match stage {
            Stage::Review => workspace.diff(snapshot).await?,
            Stage::Plan | Stage::Implement => Untrusted::default(),
        };
        let guidance =
            guidance::for_stage(&**workspace, &snapshot.base, stage, &self.task.pass).await?;
        let (prompt, attachments) = render::prompts::prompt(&self.task, stage, &guidance, diff);
        let log_dir = self.log_dir(&stage.to_string());
        let request = StageRequest {
            stage,
            model: model.clone(),
            prompt,
            attachments,
            max_turns: limits.max_turns.of(stage),
            timeout: limits.stage_timeout.0,
            log_dir: log_dir.clone(),
            trust_pi_project: self.project.settings.trust_pi_project,
        };
        let checkout = workspace.checkout(self.id, snapshot).await?;
        let (sender, mut events) = mpsc::unbounded_channel();
        let end = tokio::select! {
            biased;
            end = worker.run(request, checkout.sandbox(), sender) => end,
            why = self.watch(&mut events) => Ok(StageEnd::Aborted(why.into())),
        };
        while let Ok(event) = events.try_recv() {
            self.events.send(event).ok();
        }
        let left = if stage.writes() { Some(checkout.snapshot(&log_dir).await?) } else { None };
        Ok(Outcome::Agent {
            end,
            left,
            rules: guidance.rules.iter().map(|rule| rule.number).collect(),
        })
    }

    /// Passes the agent's events on. It returns only when the run must end, with the reason.
    async fn watch(&self, events: &mut mpsc::UnboundedReceiver<WorkerEvent>) -> String {
        let (checks, mut due) = mpsc::channel::<Vec<Untrusted>>(1);
        let (acted, mut acts) = tokio::sync::watch::channel(());
        let forward = async {
            let (mut recent, mut calls) = (VecDeque::new(), 0_usize);
            while let Some(event) = events.recv().await {
                if let WorkerEvent::ToolCall { tool, detail } = &event {
                    recent.push_back(format!("{tool}: {}", detail.excerpt(400).raw()).into());
                    recent.drain(..recent.len().saturating_sub(2 * CALLS_PER_CHECK));
                    calls += 1;
                    if calls.is_multiple_of(CALLS_PER_CHECK) {
                        checks.try_send(recent.iter().cloned().collect()).ok();
                    }
                    acted.send_replace(());
                }
                self.events.send(event).ok();
            }
            std::future::pending().await
        };
        let stuck = async {
            while let (Some(calls), Some(classifier)) = (due.recv().await, &self.parts.classifier) {
                let calls: Vec<_> = calls
                    .iter()
                    .map(|call| self.parts.redactor.redact(call.raw()).as_ref().into())
                    .collect();
                // A classifier that cannot answer stops nobody.
                if classifier
                    .stuck(&calls)
                    .await
                    .is_ok_and(|odds| odds > self.parts.thresholds.looping)
                {
                    return "it was stuck in a loop, and was stopped".to_owned();
                }
            }
            std::future::pending().await
        };
        let capped = async {
            self.capped.cancelled().await;
            acts.mark_unchanged();
            tokio::time::timeout(GRACE, acts.changed()).await.ok();
            "it reached a dollar cap, and was stopped".to_owned()
        };
        tokio::select! {
            why = forward => why,
            why = stuck => why,
            why = capped => why,
        }
    }
}
