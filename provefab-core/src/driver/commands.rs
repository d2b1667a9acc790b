//! What an operator can tell the pipeline. Each is one step in the store, so it works from any
//! process, whether or not a service runs.

use super::{Error, Provefab, Summary};
use crate::{
    command::Command,
    ids::{IssueId, TaskId},
    machine::Event,
    task::{Cause, State},
};

impl Provefab {
    /// Starts or resumes work on an issue, as it stands and with or without the label.
    /// A task that is moving, has its pull request or is held for `/provefab push` stays as it is.
    pub async fn add(&self, project: &str, issue: &IssueId) -> Result<Summary, Error> {
        let project = self.project(project)?;
        let found = project.tracker.issue(issue, &project.settings.label).await;
        let found = match found.map_err(Error::Remote)? {
            Some(found) if found.open => found,
            Some(_) => {
                return Err(Error::Refused(format!("issue {issue} is closed: reopen it first")));
            }
            None => {
                return Err(Error::Refused(format!(
                    "{} has no issue {issue}",
                    project.settings.slug
                )));
            }
        };
        let event = Event::Added(Box::new(found.clone()));
        Ok(Summary::from(&self.apply_to_issue(&project, &found, event).await?))
    }

    /// Stops a task. Whichever process drives it ends its job within a second.
    pub async fn cancel(&self, task: TaskId) -> Result<Summary, Error> {
        self.command(task, Command::Cancel).await
    }

    /// Gives a task a command, as a trusted person's comment would.
    pub async fn command(&self, task: TaskId, command: Command) -> Result<Summary, Error> {
        let loaded = self.load(task).await?;
        let state = loaded.task.state();
        let refusal = match command {
            _ if state == State::Merged => Some("is merged".to_owned()),
            Command::Cancel if state == State::Cancelled => return Ok(Summary::from(&loaded)),
            Command::Cancel if state.is_finished() => Some(format!("has already ended as {state}")),
            Command::Push if loaded.task.cause() != Some(Cause::WorkflowHold) => {
                Some("is not held for a push".to_owned())
            }
            Command::Accept => {
                Some("takes `/provefab accept` only as a comment on its issue".to_owned())
            }
            _ => None,
        };
        match refusal {
            Some(refusal) => Err(Error::Refused(format!("task {task} {refusal}"))),
            None => Ok(Summary::from(&self.apply(task, Event::Commanded(command), false).await?)),
        }
    }
}
