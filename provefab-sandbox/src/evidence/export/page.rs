//! A report as one HTML page, which loads nothing and runs no script.

use askama::Template;
use provefab_core::evidence::{Expect, Mutant, ProofStatus, Report, Severity, Verdict};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    report: &'a Report,
}

/// The report as one self-contained page, light or dark as the reader prefers.
pub fn html(report: &Report) -> String {
    Page { report }.to_string()
}

impl Page<'_> {
    /// The verdict's sign, its word and its colour's class.
    fn verdict(&self) -> (&str, &str, &str) {
        match self.report.verdict {
            Verdict::Pass => ("✓", "Pass", "good"),
            Verdict::Fail => ("✕", "Fail", "bad"),
            Verdict::Inconclusive => ("?", "Inconclusive", "unsure"),
        }
    }

    /// The proof's word, its colour's class and its meaning.
    fn proof(&self) -> (&str, &str, &str) {
        let needed = |class| if self.report.expect == Expect::Fix { class } else { "plain" };
        match self.report.before_after.status {
            ProofStatus::Proven => {
                ("proven", "good", "A test fails on the old code and passes on the new.")
            }
            ProofStatus::Weak => (
                "weak",
                needed("unsure"),
                "Tests fail on the old code only for want of a new name.",
            ),
            ProofStatus::NotProven => (
                "not proven",
                needed("bad"),
                "No test fails on the old code and passes on the new.",
            ),
            ProofStatus::NotApplicable => ("not applicable", needed("bad"), "No source changed."),
            ProofStatus::Inconclusive => ("inconclusive", "unsure", "The runs could not tell."),
        }
    }

    fn findings_class(&self) -> &str {
        match self.report.findings.iter().map(|finding| finding.severity).min() {
            None if self.report.unfinished.is_empty() => "good",
            severity => class_of(&severity.unwrap_or(Severity::Notice)),
        }
    }

    fn mutants_class(&self) -> &str {
        match (self.report.under_minimum_score, self.report.caught()) {
            (true, _) => "bad",
            (false, 1..) if self.report.survivors().is_empty() => "good",
            _ => "plain",
        }
    }
}

fn class_of(severity: &Severity) -> &'static str {
    match severity {
        Severity::Blocking => "bad",
        Severity::Review => "unsure",
        Severity::Notice => "plain",
    }
}

/// The lines of a mutant's patch below its header, each with its colour's class.
fn patch_lines(mutant: &Mutant) -> Vec<(&'static str, String)> {
    let patch = mutant.patch.for_terminal();
    let lines = patch.lines().skip_while(|line| !line.starts_with("@@")).skip(1);
    let class = |line: &str| match line.as_bytes().first() {
        Some(b'-') => "old",
        Some(b'+') => "new",
        _ => "same",
    };
    lines.filter(|line| !line.starts_with('\\')).map(|line| (class(line), line.into())).collect()
}
