//! Reads what a repository's maintainers tell agents, always from the base commit.

use crate::{
    Fault,
    answer::Stage,
    ids::CommitId,
    ports::workspace::Workspace,
    render::prompts::Guidance,
    rules::{InvalidRules, RULES_FILE, Rule},
    task::Pass,
};

/// Longer notes are cut, so that they leave room for the job.
const NOTES_BYTES: usize = 48 * 1024;

pub(super) async fn rules(
    workspace: &dyn Workspace,
    base: &CommitId,
) -> Result<Result<Vec<Rule>, InvalidRules>, Fault> {
    Ok(workspace.read(base, RULES_FILE).await?.map_or(Ok(Vec::new()), |file| Rule::parse(&file)))
}

/// The planner gets every rule; the others get those for the files that are planned or changed.
pub(super) async fn for_stage(
    workspace: &dyn Workspace,
    base: &CommitId,
    stage: Stage,
    pass: &Pass,
) -> Result<Guidance, Fault> {
    let mut rules = rules(workspace, base).await?.unwrap_or_default();
    let changed = || pass.change.iter().flat_map(|change| &change.files).map(|file| &file.path);
    let planned = || pass.plan.iter().flat_map(|plan| &plan.files);
    rules.retain(|rule| match stage {
        Stage::Plan => true,
        Stage::Implement => rule.applies_to(planned().chain(changed())),
        Stage::Review => rule.applies_to(changed()),
    });
    let notes = match workspace.read(base, "AGENTS.md").await? {
        Some(notes) => Some(notes),
        None => workspace.read(base, "CLAUDE.md").await?,
    };
    Ok(Guidance { rules, notes: notes.map(|notes| notes.excerpt(NOTES_BYTES)) })
}
