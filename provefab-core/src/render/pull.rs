//! The pull request's text and its commit's message. What was measured stands apart from what a
//! model claims, which is always a quotation.

use askama::Template;

use super::{cell, cost, count, evidence, filled, paths, seconds, tokens};
use crate::{
    evidence::Severity,
    machine::Publishable,
    money::Usd,
    ports::forge::Proposal,
    task::{Finding, Task},
    text::{self, code_span},
};

/// A model's words get this much room each, so that they never push a measured section out.
const CLAIM_BYTES: usize = 6_000;
const MOST_FINDINGS: usize = 12;

#[derive(Template)]
#[template(path = "forge/pull.md", escape = "none")]
struct PullText<'a> {
    task: &'a Task,
    change: Publishable<'a>,
    /// Whether the repository asks for a merge that will not happen.
    unmerged: bool,
}

impl PullText<'_> {
    /// Whether every approval comes from a family that wrote none of the change.
    fn cross_reviewed(&self) -> bool {
        !self.change.approvals.iter().any(|it| self.task.pass.authors.contains(&it.family))
    }

    /// The measured findings that the reviewer accepted, which a maintainer should read first.
    fn to_judge(&self) -> Vec<String> {
        let findings =
            self.change.evidence.iter().flat_map(|report| report.findings_of(Severity::Review));
        findings.map(evidence::finding).collect()
    }

    fn billed(&self) -> Option<Usd> {
        let costs = self.task.runs.iter().filter(|run| run.billed).filter_map(|run| run.cost);
        costs.reduce(|sum, cost| sum + cost)
    }

    fn flaky(&self) -> bool {
        self.change.gates.iter().any(|gate| gate.flaky)
    }

    fn size(&self) -> String {
        let files = &self.change.change.files;
        let added: u64 = files.iter().map(|file| u64::from(file.added)).sum();
        let removed: u64 = files.iter().map(|file| u64::from(file.removed)).sum();
        format!("{}, +{added} −{removed}", count(files.len(), "file"))
    }

    /// The latest findings: those on this tree that do not block it, or the blocking ones before.
    fn findings(&self, blocking: bool) -> String {
        let tree = &self.change.change.snapshot.tree;
        let wanted =
            |it: &&Finding| if blocking { it.blocks() } else { !it.blocks() && it.tree == *tree };
        let all: Vec<_> = self.task.findings.iter().filter(wanted).collect();
        let (earlier, shown) = all.split_at(all.len().saturating_sub(MOST_FINDINGS));
        let more = format!("\n- and {} in the task's log", count(earlier.len(), "earlier one"));
        super::findings(shown) + if earlier.is_empty() { "" } else { &more }
    }
}

fn title(task: &Task) -> String {
    let title = text::head(&task.brief.title.plain_line(), 200);
    if title.is_empty() { format!("Change for issue {}", task.brief.key) } else { title }
}

/// Paths, test names and patches are a model's words too. They stand as code, but a squashed
/// merge makes a commit message of the text, where a closing word counts in code as well.
fn closing_only_its_issue(task: &Task, body: &str) -> String {
    let Some(reference) = &task.brief.reference else { return text::without_closing_words(body) };
    let own = format!("\nFixes {reference}\n");
    body.split(&own).map(text::without_closing_words).collect::<Vec<_>>().join(&own)
}

pub(crate) fn proposal(
    task: &Task,
    change: Publishable<'_>,
    branch: String,
    unmerged: bool,
) -> Proposal {
    Proposal {
        branch,
        commit: change.commit.clone(),
        base: change.base.branch.clone(),
        title: title(task),
        body: closing_only_its_issue(task, &filled(PullText { task, change, unmerged })),
        draft_warning: change
            .evidence
            .and_then(evidence::shortfall)
            .map(|(word, _)| format!("[{word}]")),
    }
}

/// The issue's title and a reference to it. A model's words stay out: a forge acts on commit
/// messages, for example by skipping CI.
pub(crate) fn commit_message(task: &Task) -> String {
    let subject = title(task).replace('[', "(").replace(']', ")");
    match &task.brief.reference {
        Some(reference) => format!("{subject}\n\nFixes {reference}\n"),
        None => format!("{subject}\n"),
    }
}
