//! Runs a job through the traits. It decides nothing: whatever happens goes back as an outcome.

use std::{path::PathBuf, sync::Arc};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Parts, Project, guidance};
use crate::{
    Fault,
    ids::TaskId,
    machine::touches_workflows,
    ports::{gates::GateResult, worker::WorkerEvent, workspace::Snapshot},
    render,
    task::{Job, Outcome, Running, Task},
};

/// A job with everything that it needs.
pub(super) struct Launch {
    pub id: TaskId,
    pub task: Task,
    pub running: Running,
    pub project: Arc<Project>,
    pub parts: Arc<Parts>,
    pub events: mpsc::UnboundedSender<WorkerEvent>,
    /// Cancelled when the machine says that the job has reached a dollar cap.
    pub capped: CancellationToken,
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
                let invalid = guidance::rules(&**workspace, &base.commit).await?.err();
                Ok(Outcome::Baseline(base, baseline, invalid.map(|why| why.to_string().into())))
            }
            Job::Agent { stage, model, snapshot } => self.agent(*stage, model, snapshot).await,
            Job::Reproduce(snapshot, command) => {
                let logs = self.log_dir("reproduction");
                Ok(Outcome::Reproduced(gates.reproduce(snapshot, command, &logs).await?))
            }
            Job::Gates(snapshot) => self.gates(snapshot).await,
            Job::Prove(snapshot, expect) => {
                let Some(prover) = &self.project.prover else { return Ok(Outcome::Proved(None)) };
                let report =
                    prover.prove(snapshot, &pass.gates, *expect, &self.log_dir("evidence")).await?;
                Ok(Outcome::Proved(report.map(Box::new)))
            }
            Job::Seal(snapshot) => self.seal(snapshot).await,
        }
    }

    pub(super) fn log_dir(&self, name: &str) -> PathBuf {
        self.parts
            .log_dir
            .join(self.id.to_string())
            .join(format!("{:03}-{name}", self.running.number))
    }

    async fn intake(&self) -> Result<Outcome, Fault> {
        let brief = &self.task.brief;
        let pulls = if brief.yields_to_rivals(&self.project.settings) {
            self.project.forge.open_pulls().await?
        } else {
            Vec::new()
        };
        let Some(classifier) = &self.parts.classifier else {
            return Ok(Outcome::Intake { pulls, ratings: None, answered: None });
        };
        let ratings = classifier.rate(&brief.title, &brief.whole_text()).await;
        let answered = match brief.last_exchange().filter(|_| ratings.is_ok()) {
            Some((question, answer)) => {
                let text = format!("{}\n\n{}", brief.title.raw(), brief.body.raw()).into();
                classifier.suffices(&text, question, &answer).await.ok()
            }
            None => None,
        };
        Ok(Outcome::Intake { pulls, ratings: Some(ratings), answered })
    }

    async fn gates(&self, snapshot: &Snapshot) -> Result<Outcome, Fault> {
        let pass = &self.task.pass;
        let results =
            self.project.gates.run(snapshot, &pass.checks(), &self.log_dir("gates")).await?;
        let mut failed: Vec<_> =
            results.iter().filter(|result| !result.passed()).cloned().collect();
        let repeated = pass.gated.is_some() && !failed.is_empty();
        let Some(classifier) = self.parts.classifier.as_ref().filter(|_| repeated) else {
            return Ok(Outcome::Gates(results, None));
        };
        for GateResult { run, .. } in &mut failed {
            run.excerpt = self.parts.redactor.redact(run.excerpt.raw()).as_ref().into();
        }
        Ok(Outcome::Gates(results, classifier.triage(&pass.summary, &failed).await.ok()))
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
