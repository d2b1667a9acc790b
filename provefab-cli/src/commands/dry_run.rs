//! `provefab run --dry-run`: how each labelled issue would be routed. It writes nothing anywhere.

use provefab_core::{ByStage, Preview, Provefab, text};

use crate::{
    failure::{Failure, Result, exit},
    terminal::{self, ATTENTION, QUIET, STRONG, Text},
};

const TITLE_BYTES: usize = 100;

/// A repository that cannot be read does not hide the others.
pub(super) async fn run(provefab: &Provefab, projects: &[String], json: bool) -> Result<u8> {
    let (mut code, mut issues) = (exit::SUCCESS, 0);
    for project in projects {
        match provefab.preview(project).await {
            Ok(previews) => {
                issues += previews.len();
                previews
                    .iter()
                    .try_for_each(|it| if json { terminal::print_json(it) } else { print(it) })?;
            }
            Err(error) => {
                let failure = Failure::from(error);
                terminal::complain(format_args!("{project}: {failure}"));
                code = failure.exit_code();
            }
        }
    }
    terminal::note(format_args!(
        "Labelled issues: {issues}. This was a dry run, and changed nothing."
    ));
    Ok(code)
}

fn print(Preview { repo, issue, title, tiers, models, note, .. }: &Preview) -> Result<()> {
    let mut lines = Text::from(format_args!("{repo}#{issue}  "))
        .styled(STRONG, text::head(&title.one_line(), TITLE_BYTES));
    let ByStage { plan, implement, review } = models;
    for (stage, tier, model) in [
        ("plan", tiers.plan, plan),
        ("implement", tiers.implement, implement),
        ("review", tiers.review, review),
    ] {
        lines = lines.styled(QUIET, format_args!("\n  {stage:9}  {tier:8}  "));
        lines = lines.plain(model.as_deref().unwrap_or("no model"));
    }
    terminal::print(
        note.iter().fold(lines, |lines, note| lines.styled(ATTENTION, format_args!("\n  {note}"))),
    )
}
