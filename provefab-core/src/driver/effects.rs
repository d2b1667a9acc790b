//! Sends one effect through the traits.

use std::sync::Arc;

use super::Project;
use crate::{
    Fault,
    ids::{IssueId, TaskId},
    task::{Effect, Mark, Receipt, risk_label},
};

pub(super) async fn send(
    project: Arc<Project>,
    task: TaskId,
    issue: IssueId,
    effect: Effect,
) -> Result<Receipt, Fault> {
    let Project { tracker, forge, workspace, settings, .. } = &*project;
    match effect {
        Effect::Push(branch, commit) => {
            return workspace.push(&branch, &commit).await.map(Receipt::Pushed);
        }
        Effect::Propose(proposal) => {
            return forge
                .ensure_pull(&proposal)
                .await
                .map(|pull| Receipt::Proposed(Box::new(pull)));
        }
        Effect::Comment(key, body) => tracker.ensure_comment(&issue, &key, &body).await?,
        Effect::Mark(wanted) => {
            let name = |mark: Mark| mark.label(&settings.label).name;
            let add: Vec<_> = wanted.into_iter().map(name).collect();
            let others = Mark::ALL.into_iter().filter(|mark| Some(*mark) != wanted);
            tracker.ensure_labels(&issue, &add, &others.map(name).collect::<Vec<_>>()).await?;
        }
        Effect::Risks(add, remove) => {
            let names = |all: Vec<String>| {
                all.iter().map(|it| risk_label(&settings.label, it).name).collect::<Vec<_>>()
            };
            tracker.ensure_labels(&issue, &names(add), &names(remove)).await?;
        }
        Effect::Merge(number, head) => forge.merge(number, &head).await?,
        Effect::Close(number) => forge.close(number).await?,
        Effect::Release => workspace.release(task).await?,
    }
    Ok(Receipt::Done)
}
