//! `provefab analyze`: what a change touches and what its syntax shows, without running it.

use provefab_core::settings::Limits;
use provefab_sandbox::{LocalClone, evidence::analysis::analyze};

use crate::{
    args::Change,
    assembly, evidence_text,
    failure::Result,
    home::Home,
    origin,
    settings::{Repo, Settings},
    terminal,
};

pub(super) async fn run(home: Home, change: Change) -> Result<()> {
    let (clone, repo, _) = locate(&home, &change).await?;
    // Without a home it only works more slowly.
    let _ = home.create();
    let policy = repo.and_then(|repo| repo.evidence);
    let analysis = analyze(&clone, &change.base, policy, &home.path().join("imports")).await?;
    match change.json {
        true => terminal::print_json(&analysis),
        false => evidence_text::analysis(&analysis).into_iter().try_for_each(terminal::print),
    }
}

/// The checkout that `change` names, its entry in the settings if it has one, and their limits.
pub(super) async fn locate(
    home: &Home,
    change: &Change,
) -> Result<(LocalClone, Option<Repo>, Limits)> {
    let clone = LocalClone::find(&assembly::git(), &change.repo).await?;
    let settings = Settings::load(&home.settings())?;
    let repo = match settings.as_ref().filter(|it| !it.repos.is_empty()) {
        Some(settings) => origin::repo_of(settings, clone.root(), clone.origin().await?.as_deref()),
        None => None,
    };
    Ok((clone, repo, settings.map(|it| it.limits).unwrap_or_default()))
}
