//! Runs a job through the traits. It decides nothing: whatever happens goes back as an outcome.

use std::{path::PathBuf, sync::Arc};

use tokio::sync::mpsc;

use super::{Parts, Project};
use crate::{
    Fault,
    answer::Stage,
    ids::TaskId,
    machine::touches_workflows,
    ports::{
        worker::{StageRequest, WorkerEvent},
        workspace::Snapshot,
    },
    render,
    settings::Model,
    task::{Job, Outcome, Running, Task},
    text::Untrusted,
};

/// A job with everything that it needs.
pub(super) struct Launch {
    pub id: TaskId,
    pub task: Task,
    pub running: Running,
    pub project: Arc<Project>,
    pub parts: Arc<Parts>,
    pub events: mpsc::UnboundedSender<WorkerEvent>,
}

impl Launch {
    pub async fn run(self) -> Result<Outcome, Fault> {
        let Project { workspace, gates, .. } = &*self.project;
        let pass = &self.task.pass;
        match &self.running.job {
            Job::Intake => self.intake().await,
            Job::Baseline => {
                let base = workspace.base().await?;
                let all = self.project.settings.gates.iter().map(|gate| gate.command.clone());
                let (all, logs): (Vec<_>, _) = (all.collect(), self.log_dir("baseline"));
                let baseline = gates.baseline(&base, &all, pass.recheck_red, &logs).await?;
                Ok(Outcome::Baseline(base, baseline))
            }
            Job::Agent { stage, model, snapshot } => self.agent(*stage, model, snapshot).await,
            Job::Reproduce(snapshot, command) => {
                let logs = self.log_dir("reproduction");
                Ok(Outcome::Reproduced(gates.reproduce(snapshot, command, &logs).await?))
            }
            Job::Gates(snapshot) => {
                Ok(Outcome::Gates(gates.run(snapshot, &pass.gates, &self.log_dir("gates")).await?))
            }
            Job::Seal(snapshot) => self.seal(snapshot).await,
        }
    }

    fn log_dir(&self, name: &str) -> PathBuf {
        self.parts
            .log_dir
            .join(self.id.to_string())
            .join(format!("{:03}-{name}", self.running.number))
    }

    async fn intake(&self) -> Result<Outcome, Fault> {
        let brief = &self.task.brief;
        let pulls = if brief.authority.added {
            Vec::new()
        } else {
            self.project.forge.open_pulls().await?
        };
        let ratings = match &self.parts.classifier {
            Some(classifier) => Some(classifier.rate(&brief.title, &brief.whole_text()).await),
            None => None,
        };
        Ok(Outcome::Intake { pulls, ratings })
    }

    async fn agent(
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
        let (prompt, attachments) = render::prompts::prompt(&self.task, stage, diff);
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
        let end = worker.run(request, checkout.sandbox(), self.events.clone()).await;
        let left = if stage.writes() { Some(checkout.snapshot(&log_dir).await?) } else { None };
        Ok(Outcome::Agent { end, left })
    }

    async fn seal(&self, snapshot: &Snapshot) -> Result<Outcome, Fault> {
        let Project { workspace, tracker, settings, .. } = &*self.project;
        let message = render::commit_message(&self.task);
        let commit = match &self.task.pass.commit {
            Some(commit) => commit.clone(),
            None => workspace.commit(snapshot, &message, self.running.started_at).await?,
        };
        let diff = match touches_workflows(&self.task.pass) {
            true => Some(workspace.diff(snapshot).await?),
            false => None,
        };
        let issue = tracker.issue(&self.task.brief.id, &settings.label).await?.map(Box::new);
        Ok(Outcome::Sealed { issue, commit, diff })
    }
}
