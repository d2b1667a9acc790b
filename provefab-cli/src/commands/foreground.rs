//! Drives one task with live progress and shows how it ended, for `fix` and `demo`.

use provefab_core::{
    Builder, Project, Summary,
    command::Command,
    ids::IssueId,
    task::{Cause, State},
};
use serde::Serialize;

use crate::{
    failure::{Failure, Result},
    notify::Notifier,
    progress::Story,
    settings::Settings,
    signals,
    terminal::{self, GOOD, STRONG, Text},
};

/// One issue of one project.
pub(super) struct Foreground {
    pub project: Project,
    pub issue: IssueId,
    /// Whether the branch goes to a forge, where pushing it starts CI.
    pub pushes: bool,
    /// Whether the user has allowed a change to CI workflows to be pushed.
    pub push_workflows: bool,
}

impl Foreground {
    /// Starts or resumes the task, and returns it once it has come to rest or is interrupted.
    pub async fn drive(mut self, builder: Builder, settings: &Settings) -> Result<Summary> {
        self.project.settings.foreground = true;
        self.project.settings.hold_workflow_changes = self.pushes;
        let (name, stop) = (self.project.name.clone(), signals::stop_request()?);
        let (story, notifier) = (Story::begin(), Notifier::default());
        notifier.configure(settings);
        let observers = (story.clone(), notifier.clone());
        let builder = builder.project(self.project).on_progress(move |news| {
            observers.0.observe(news);
            observers.1.observe(news);
        });
        let driven = async {
            let provefab = builder.build().map_err(Failure::failed)?;
            let id = provefab.add(&name, &self.issue).await?.id;
            let task = provefab.drive(id, &stop).await?;
            if task.cause != Some(Cause::WorkflowHold) || !self.push_workflows {
                return Ok(task);
            }
            provefab.command(id, Command::Push).await?;
            Ok(provefab.drive(id, &stop).await?)
        };
        let driven = driven.await;
        story.end();
        notifier.finish().await;
        driven
    }
}

/// Whether a task that was driven in the foreground can go on from where it stands.
pub(super) fn can_resume(task: &Summary) -> bool {
    match task.cause {
        None => task.state != State::PrOpen,
        Some(cause) => {
            task.state == State::Waiting || matches!(cause, Cause::Stuck | Cause::WorkflowHold)
        }
    }
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    task: &'a Summary,
    body: Option<&'a str>,
}

/// Prints the task as JSON, or else the text and the branch of its pull request.
pub(super) fn show(task: &Summary, json: bool) -> Result<()> {
    let printed = match (&task.body, &task.branch) {
        _ if json => terminal::print_json(&Report { task, body: task.body.as_deref() }),
        (Some(body), Some(branch)) => {
            let title = Text::from("\n").styled(STRONG, task.title.one_line());
            let text = title.plain(format_args!("\n\n{}\n\nBranch: ", body.trim_end()));
            let text = text.styled(GOOD.bold(), branch);
            terminal::print(match &task.pr_url {
                Some(url) => text.plain("\nPull request: ").styled(GOOD.bold(), url),
                None => text,
            })
        }
        _ => Ok(()),
    };
    // The exit code tells how the task went, whether or not anybody reads on.
    printed.or_else(Failure::unless_closed_pipe)
}

/// Why the task has no pull request, unless it has one.
pub(super) fn shortfall(task: &Summary) -> Option<String> {
    let Summary { id, state, reason, details, .. } = task;
    let what = match (state, task.cause) {
        (State::PrOpen | State::Merged, _) => return None,
        (State::Waiting, _) | (_, Some(_)) => format!("task {id} stopped as {state}: {reason}"),
        (_, None) => format!("task {id} was interrupted while {state}"),
    };
    Some(format!("{what}\n\n{details}").trim_end().to_owned())
}
