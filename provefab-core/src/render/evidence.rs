//! An evidence report as Markdown, for a pull request and for `verify --report`.

use askama::Template;

use super::{count, filled};
use crate::{
    evidence::{Expect, Finding, Mutant, MutantStatus, ProofStatus, Report},
    text::{Untrusted, code_block, code_span},
};

/// The most items in each list, and the room for each, so that a report fits a pull request.
const SHOWN: usize = 10;
const ITEM_BYTES: usize = 700;

#[derive(Template)]
#[template(path = "forge/evidence.md", escape = "none")]
struct Evidence<'a> {
    report: &'a Report,
}

impl Evidence<'_> {
    fn with_status(&self, status: MutantStatus) -> usize {
        self.report.mutants.iter().filter(|mutant| mutant.status == status).count()
    }
}

/// What a report measured, as Markdown without a heading or the verdict: the tests that failed
/// before and pass now, the findings, and the mutants with each survivor's patch.
pub fn evidence_markdown(report: &Report) -> String {
    filled(Evidence { report })
}

fn first<T>(items: &[T]) -> &[T] {
    &items[..items.len().min(SHOWN)]
}

fn rest(all: usize) -> String {
    if all > SHOWN { format!("- and {} more\n", all - SHOWN) } else { String::new() }
}

fn line(text: &Untrusted) -> String {
    text.excerpt(ITEM_BYTES).inert_line()
}

fn name(text: &Untrusted) -> String {
    code_span(text.excerpt(ITEM_BYTES).raw())
}

fn patch(mutant: &Mutant) -> String {
    code_block(mutant.patch.excerpt(ITEM_BYTES * 2).raw(), "diff")
}

/// One finding as an item of a list.
pub(super) fn finding(finding: &Finding) -> String {
    let place = finding
        .path
        .as_ref()
        .map(|path| format!(", {}", code_span(&super::place(path.raw(), finding.line))));
    let (id, kind) = (Untrusted::from(&*finding.id).inert_line(), finding.kind);
    format!(
        "- **{id}** `{kind}` ({}{}): {}",
        finding.severity,
        place.unwrap_or_default(),
        line(&finding.detail)
    )
}

/// Why a pull request with this report must be a draft: the word for its title, and a sentence.
pub(super) fn shortfall(report: &Report) -> Option<(&'static str, &'static str)> {
    let status = report.before_after.status;
    if report.is_unproven_fix() {
        Some(("Unproven", "Unproven fix: no test fails before this change and passes after it."))
    } else if !report.unfinished.is_empty()
        || (status == ProofStatus::Inconclusive && report.expect == Expect::Fix)
    {
        Some((
            "Unproven",
            "Unproven: the evidence is inconclusive, because the test runs could not tell.",
        ))
    } else if report.under_minimum_score {
        Some(("Weak tests", "Weak tests: they catch fewer mutants than `min_mutation_score` asks."))
    } else {
        None
    }
}

/// The first sentence of a pull request with this report.
pub(super) fn headline(report: &Report) -> String {
    let tests = report.before_after.tests.len();
    let (fail, pass) = if tests == 1 { ("fails", "passes") } else { ("fail", "pass") };
    match (shortfall(report), report.before_after.status) {
        (Some((_, sentence)), _) => sentence.into(),
        (None, ProofStatus::Proven) => {
            format!(
                "Proven: {} {fail} before this change and {pass} after it.",
                count(tests, "test")
            )
        }
        (None, ProofStatus::Weak) if report.expect == Expect::Fix => {
            "Weakly proven: the new tests fail on the old code only for want of a new name.".into()
        }
        (None, ProofStatus::Weak) => {
            format!("Tested: {} {pass} on the new code.", count(tests, "new test"))
        }
        (None, _) => "No test that passed before this change fails after it.".into(),
    }
}
