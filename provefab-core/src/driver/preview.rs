//! A dry run: how each labelled issue would be rated and routed. It writes nothing anywhere.

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{Error, Project, Provefab};
use crate::{
    answer::Stage,
    ids::{IssueId, Slug},
    machine::{Event, is_authorized},
    ports::classifier::Ratings,
    routing::{self, Need},
    settings::Tier,
    task::Task,
    text::Untrusted,
};

/// How many issues are read and rated at once. A classifier keeps to its service's limits by itself.
const AT_ONCE: usize = 32;

/// One value for each stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ByStage<T> {
    /// For the planner.
    pub plan: T,
    /// For the implementer.
    pub implement: T,
    /// For the reviewer.
    pub review: T,
}

/// What would happen to one issue. It serializes to the fields that `run --dry-run --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// Its repository.
    pub repo: Slug,
    /// What people call it.
    pub issue: String,
    /// Its title.
    pub title: Untrusted,
    /// The tier that each stage would ask for, before any risk category raises the review's.
    pub tiers: ByStage<Tier>,
    /// The model that each would get if none were busy or paused.
    pub models: ByStage<Option<String>>,
    /// The classifier's ratings.
    pub ratings: Option<Ratings>,
    /// What else there is to know: that it would stop or get a question, or why it is not rated.
    pub note: Option<String>,
}

impl Provefab {
    /// Rates and routes every issue of `project` whose label a trusted person set, oldest first.
    pub async fn preview(&self, project: &str) -> Result<Vec<Preview>, Error> {
        let project = self.project(project)?;
        let parts = self.parts();
        let (listed, ()) = tokio::join!(
            project.tracker.labelled(&project.settings.label),
            self.refresh_prices(&parts)
        );
        let previews = stream::iter(listed.map_err(Error::Remote)?)
            .map(|it| self.preview_issue(&project, it.id));
        let previews: Vec<_> = previews.buffered(AT_ONCE).try_collect().await?;
        Ok(previews.into_iter().flatten().collect())
    }

    async fn preview_issue(
        &self,
        project: &Project,
        id: IssueId,
    ) -> Result<Option<Preview>, Error> {
        let (parts, settings) = (self.parts(), &project.settings);
        let issue = project.tracker.issue(&id, &settings.label).await.map_err(Error::Remote)?;
        let Some(issue) = issue.filter(|issue| is_authorized(settings, issue)) else {
            return Ok(None);
        };
        let fresh = Task::new(settings.slug.clone(), &issue);
        let seen = Event::IssueSeen(Some(Box::new(issue)));
        let task = self.step(&project.name, fresh, seen, false).await?.0.task;
        let rated = match (&task.halt, &parts.classifier) {
            (Some(halt), _) => Err(Some(format!("it would stop: {}", halt.reason))),
            (None, None) => Err(None),
            (None, Some(classifier)) => {
                let rated = classifier.rate(&task.brief.title, &task.brief.whole_text()).await;
                rated.map_err(|fault| Some(crate::machine::unrated(&fault)))
            }
        };
        let vague = |ratings: &Ratings| ratings.underspecified > parts.thresholds.underspecified;
        let note = match &rated {
            Ok(ratings) => vague(ratings).then(|| "it is vague, and would get a question".into()),
            Err(note) => note.clone(),
        };
        let (ratings, catalogue) = (rated.ok(), parts.catalogue());
        let [plan, implement, mut review] = [Stage::Plan, Stage::Implement, Stage::Review]
            .map(|stage| Need::of(stage, ratings.as_ref(), false));
        let best =
            |need: &Need| routing::candidates(&catalogue, need, parts.prefer).first().copied();
        review.other_than.extend(best(&implement).map(|model| model.family()));
        let id = |need: &Need| best(need).map(|model| model.id.clone());
        Ok(Some(Preview {
            repo: task.repo,
            issue: task.brief.key,
            title: task.brief.title,
            tiers: ByStage { plan: plan.tier, implement: implement.tier, review: review.tier },
            models: ByStage { plan: id(&plan), implement: id(&implement), review: id(&review) },
            ratings,
            note,
        }))
    }
}
