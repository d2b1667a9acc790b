//! The prompts for the three stages. All outside text is fenced as data.

use askama::Template;

use super::filled;
use crate::{
    answer::Stage,
    ports::worker::Attachment,
    task::{Finding, Setback, Task},
    text::{Untrusted, code_span},
};

/// A longer diff goes to the reviewer as a file.
const INLINE_DIFF_BYTES: usize = 150 * 1024;
const DIFF_FILE: &str = "change.diff";

#[derive(Template)]
#[template(path = "prompts/plan.md", escape = "none")]
struct Plan<'a> {
    task: &'a Task,
}

#[derive(Template)]
#[template(path = "prompts/implement.md", escape = "none")]
struct Implement<'a> {
    task: &'a Task,
}

#[derive(Template)]
#[template(path = "prompts/review.md", escape = "none")]
struct Review<'a> {
    task: &'a Task,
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
    data(format!("{}{}", place.unwrap_or_default(), finding.said.text.raw()))
}

fn changed_files(task: &Task) -> String {
    let files = task.pass.change.iter().flat_map(|change| &change.files);
    let lines =
        files.map(|file| format!("{} +{} -{}", file.path.one_line(), file.added, file.removed));
    Untrusted::from(lines.collect::<Vec<_>>().join("\n")).excerpt(INLINE_DIFF_BYTES / 10).fenced()
}

/// The prompt for `stage`, and the files that go with it. Only a review uses `diff`.
pub(crate) fn prompt(task: &Task, stage: Stage, diff: Untrusted) -> (String, Vec<Attachment>) {
    match stage {
        Stage::Plan => (filled(Plan { task }), Vec::new()),
        Stage::Implement => (filled(Implement { task }), Vec::new()),
        Stage::Review if diff.raw().len() <= INLINE_DIFF_BYTES => {
            (filled(Review { task, diff: Some(diff) }), Vec::new())
        }
        Stage::Review => (
            filled(Review { task, diff: None }),
            vec![Attachment { name: DIFF_FILE, content: diff }],
        ),
    }
}
