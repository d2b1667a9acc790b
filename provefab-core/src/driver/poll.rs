//! Reads a project's tracker and forge, and hands what has changed to the machine.

use std::collections::BTreeMap;

use super::{
    Error, Progress, Project, Provefab,
    apply::{Loaded, task_key},
};
use crate::{
    Fault,
    ids::IssueId,
    machine::{Event, is_authorized},
    ports::{store::Filter, tracker::Label},
    task::{Mark, State, risk_label},
};

/// What one process remembers of a project between polls.
#[derive(Default)]
pub(super) struct Watch {
    /// The trigger whose labels are known to exist.
    labels_defined: Option<String>,
    /// The revision at which each labelled issue was last dealt with.
    revisions: BTreeMap<IssueId, String>,
}

impl Provefab {
    /// One issue's trouble does not hide the others; the first is returned at the end.
    pub(super) async fn poll(&self, project: &Project, watch: &mut Watch) -> Result<(), Error> {
        let listed =
            project.tracker.labelled(&project.settings.label).await.map_err(Error::Remote)?;
        let mut trouble = Trouble(None);
        trouble.note(self.define_labels(project, watch).await)?;
        let mut known = std::mem::take(&mut watch.revisions);
        let unlisted = |loaded: &Loaded| listed.iter().all(|it| it.id != loaded.task.brief.id);
        for loaded in self.select(Filter::Live(project.name.clone())).await? {
            trouble.note(self.poll_pull(project, &loaded).await)?;
            if unlisted(&loaded) && (loaded.task.brief.wanted || !loaded.task.state().is_finished())
            {
                trouble.note(self.poll_issue(project, &loaded.task.brief.id, None).await)?;
            }
        }
        for issue in listed {
            if known.remove(&issue.id).as_ref() == Some(&issue.revision)
                || trouble.note(self.poll_issue(project, &issue.id, Some(&issue.revision)).await)?
            {
                watch.revisions.insert(issue.id, issue.revision);
            }
        }
        trouble.0.map_or(Ok(()), Err)
    }

    async fn define_labels(&self, project: &Project, watch: &mut Watch) -> Result<(), Error> {
        let name = project.settings.label.clone();
        if watch.labels_defined.as_ref() == Some(&name) {
            return Ok(());
        }
        let description = "Hand this issue to Provefab".into();
        let mut labels = vec![Label { name: name.clone(), colour: "1d76db".into(), description }];
        labels.extend(Mark::ALL.map(|mark| mark.label(&name)));
        labels.extend(project.settings.risk.names().into_iter().map(|it| risk_label(&name, it)));
        match project.tracker.define_labels(&labels).await {
            Ok(()) => {}
            // Issues can be worked on without the right to create labels.
            Err(fault @ Fault::Permanent(_)) => {
                (self.observer)(Progress::Trouble(&project.name, &fault))
            }
            Err(fault) => return Err(Error::Remote(fault)),
        }
        watch.labels_defined = Some(name);
        Ok(())
    }

    async fn poll_pull(&self, project: &Project, loaded: &Loaded) -> Result<(), Error> {
        let Some(number) = loaded.task.open_pull().map(|pull| pull.number) else { return Ok(()) };
        let pull = project.forge.pull(number).await.map_err(Error::Remote)?;
        let replies = project.forge.replies(number).await.map_err(Error::Remote)?;
        self.apply(loaded.id, Event::PullSeen(Box::new(pull), replies), false).await.map(drop)
    }

    /// Reads the issue, unless its task has seen it at `revision` or is merged.
    async fn poll_issue(
        &self,
        project: &Project,
        id: &IssueId,
        revision: Option<&String>,
    ) -> Result<(), Error> {
        let known = self.select(Filter::Key(task_key(project, id))).await?.pop();
        if known.as_ref().is_some_and(|Loaded { task, .. }| {
            Some(&task.brief.revision) == revision || task.state() == State::Merged
        }) {
            return Ok(());
        }
        let issue =
            project.tracker.issue(id, &project.settings.label).await.map_err(Error::Remote)?;
        let event = Event::IssueSeen(issue.clone().map(Box::new));
        match (known, issue) {
            (Some(known), _) => drop(self.apply(known.id, event, false).await?),
            (None, Some(issue)) if is_authorized(&project.settings, &issue) => {
                self.apply_to_issue(project, &issue, event).await?;
            }
            (None, Some(issue)) => (self.observer)(Progress::Ignored(&project.name, &issue.key)),
            (None, None) => {}
        }
        Ok(())
    }
}

/// The first error of a poll that need not end it.
struct Trouble(Option<Error>);

impl Trouble {
    /// Whether the call worked. An error that every further call would meet too is passed on.
    fn note(&mut self, result: Result<(), Error>) -> Result<bool, Error> {
        match result {
            Ok(()) => Ok(true),
            Err(error @ Error::Remote(Fault::RateLimited { .. } | Fault::SignIn(_))) => Err(error),
            Err(error) => {
                self.0.get_or_insert(error);
                Ok(false)
            }
        }
    }
}
