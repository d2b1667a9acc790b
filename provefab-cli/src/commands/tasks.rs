//! `provefab add` and `provefab cancel`. Both write to the store, so they work beside the service.

use provefab_core::{Error, Provefab, Summary, ids::TaskId, settings::Limits, task::State};
use provefab_trackers::github::IssueUrl;

use crate::{
    assembly::{self, Assembly},
    failure::{Failure, Result},
    home::Home,
    progress,
    settings::Settings,
    terminal::{self, Text},
};

/// A pipeline with nothing but the home's store, or `None` if no task was ever stored there.
pub(super) fn stored(home: &Home, limits: Limits) -> Result<Option<Provefab>> {
    if !home.database().exists() {
        return Ok(None);
    }
    let builder = Provefab::builder(assembly::open_store(home)?).limits(limits);
    builder.build().map(Some).map_err(Failure::failed)
}

/// As [`stored`], for a command about the task `id`.
pub(super) fn holding(home: &Home, id: TaskId) -> Result<Provefab> {
    Ok(stored(home, Limits::default())?.ok_or(Error::NoTask(id))?)
}

/// A task's number, state and reason.
pub(super) fn headline(task: &Summary) -> Text {
    let lead = Text::from(format_args!("Task {} is ", task.id));
    lead.styled(progress::style_of(task.state), task.state).plain(format_args!(": {}", task.reason))
}

pub(super) async fn add(home: Home, address: &str) -> Result<()> {
    let mut assembly = Assembly::new(&home, Settings::require(&home.settings())?)?;
    let IssueUrl { site, slug, number } = assembly.locate(address)?;
    let repo = assembly.settings.repo(&site, &slug).cloned().ok_or_else(|| {
        Failure::Usage(format!(
            "{slug} is not among the [[repos]] of {}; add it there, or run `provefab fix` in a clone",
            home.settings().display()
        ))
    })?;
    let project = assembly.served_project(&repo)?;
    let name = project.name.clone();
    let builder = assembly.builder(assembly::open_store(&home)?)?.project(project);
    let task = builder.build().map_err(Failure::failed)?.add(&name, &number.into()).await?;
    terminal::print(headline(&task))?;
    if task.cause.is_none() && task.state != State::PrOpen {
        terminal::note(format_args!(
            "`provefab run` works on it, and `provefab log {} --follow` shows how.",
            task.id
        ));
    }
    Ok(())
}

pub(super) async fn cancel(home: Home, id: TaskId) -> Result<()> {
    terminal::print(headline(&holding(&home, id)?.cancel(id).await?))
}
