//! The prompts for the three stages. All outside text is fenced as data.

use askama::Template;

use super::filled;
use crate::{
    answer::Stage,
    evidence::{self, ProofStatus, Report, Severity},
    ports::{classifier::Blame, worker::Attachment},
    rules::Rule,
    task::{Finding, Setback, Task},
    text::{Untrusted, code_span},
};

/// A longer diff goes to the reviewer as a file.
const INLINE_DIFF_BYTES: usize = 150 * 1024;
const DIFF_FILE: &str = "change.diff";

/// The most measured findings, tests or mutants in one list.
const MOST_ITEMS: usize = 25;

/// What a repository's maintainers tell one stage.
pub(crate) struct Guidance {
    /// The rules that apply.
    pub rules: Vec<Rule>,
    /// `AGENTS.md`, or else `CLAUDE.md`.
    pub notes: Option<Untrusted>,
}

#[derive(Template)]
#[template(path = "prompts/plan.md", escape = "none")]
struct Plan<'a> {
    task: &'a Task,
    guidance: &'a Guidance,
}

#[derive(Template)]
#[template(path = "prompts/implement.md", escape = "none")]
struct Implement<'a> {
    task: &'a Task,
    guidance: &'a Guidance,
}

#[derive(Template)]
#[template(path = "prompts/review.md", escape = "none")]
struct Review<'a> {
    task: &'a Task,
    guidance: &'a Guidance,
    diff: Option<Untrusted>,
}

fn data(text: String) -> String {
    Untrusted::from(text).fenced()
}

fn lines(items: &[Untrusted]) -> String {
    data(items.iter().map(Untrusted::one_line).collect::<Vec<_>>().join("\n"))
}

fn finding(finding: &Finding) -> String {
    let place = finding.place().map(|place| format!("{}\n", place.one_line()));
    let rule = finding.said.rule.as_ref().map(|rule| format!("\nRule: {}", rule.raw()));
    data(format!(
        "{}{}{}",
        place.unwrap_or_default(),
        finding.said.text.raw(),
        rule.unwrap_or_default()
    ))
}

fn measured(finding: &evidence::Finding) -> String {
    let place =
        finding.path.as_ref().map(|path| super::place(&path.one_line(), finding.line).into());
    let parts = place.iter().chain([&finding.detail]).chain(&finding.excerpt);
    data(parts.map(|part| part.excerpt(2_000).raw().to_owned()).collect::<Vec<_>>().join("\n"))
}

fn proving(report: &Report) -> String {
    let tests = report.before_after.tests.iter().take(MOST_ITEMS);
    lines(&tests.map(|test| test.id.clone()).collect::<Vec<_>>())
}

fn rule(rule: &Rule) -> String {
    data(format!("R{}: {}\n{}", rule.number, rule.summary.raw(), rule.text.raw()))
}

fn changed_files(task: &Task) -> String {
    let files = task.pass.change.iter().flat_map(|change| &change.files);
    let lines =
        files.map(|file| format!("{} +{} -{}", file.path.one_line(), file.added, file.removed));
    Untrusted::from(lines.collect::<Vec<_>>().join("\n")).excerpt(INLINE_DIFF_BYTES / 10).fenced()
}

/// The prompt for `stage`, and the files that go with it. Only a review uses `diff`.
pub(crate) fn prompt(
    task: &Task,
    stage: Stage,
    guidance: &Guidance,
    diff: Untrusted,
) -> (String, Vec<Attachment>) {
    match stage {
        Stage::Plan => (filled(Plan { task, guidance }), Vec::new()),
        Stage::Implement => (filled(Implement { task, guidance }), Vec::new()),
        Stage::Review if diff.raw().len() <= INLINE_DIFF_BYTES => {
            (filled(Review { task, guidance, diff: Some(diff) }), Vec::new())
        }
        Stage::Review => (
            filled(Review { task, guidance, diff: None }),
            vec![Attachment { name: DIFF_FILE, content: diff }],
        ),
    }
}
