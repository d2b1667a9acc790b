//! A report as a file: Markdown, one self-contained page, or the format of mutation testing tools.

mod mutation_report;
mod page;

pub use mutation_report::mutation_report;
pub use page::html;
use provefab_core::{
    evidence::{Finding, MutantStatus, Report, Severity},
    render::{count, evidence_markdown},
};

/// The report as Markdown, with the verdict first.
pub fn markdown(report: &Report) -> String {
    let reasons: String =
        report.reasons.iter().map(|it| format!("- {}\n", it.inert_line())).collect();
    let (base, tree) = (report.bindings.base.as_str(), report.bindings.tree.as_str());
    let measured = evidence_markdown(report);
    let verdict = report.verdict;
    format!(
        "# Evidence: {verdict}\n\n{reasons}\n{}\n\nBase `{base}`, tree `{tree}`.\n",
        measured.trim()
    )
}

/// The findings in a few words, such as `1 blocking, 2 to review`.
pub fn findings_tally(findings: &[Finding]) -> String {
    let of = |severity| {
        Some(findings.iter().filter(|it| it.severity == severity).count()).filter(|it| *it > 0)
    };
    let parts = [
        of(Severity::Blocking).map(|number| format!("{number} blocking")),
        of(Severity::Review).map(|number| format!("{number} to review")),
        of(Severity::Notice).map(|number| count(number, "notice")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// The mutants in a few words, such as `7 of 8 caught`.
pub fn mutants_tally(report: &Report) -> String {
    let (caught, missed) = (report.caught(), report.survivors().len());
    let open = [MutantStatus::Untested, MutantStatus::Inconclusive];
    match (caught + missed, report.mutants.iter().filter(|it| open.contains(&it.status)).count()) {
        (0, _) => "none tried".into(),
        (judged, 0) => format!("{caught} of {judged} caught"),
        (judged, open) => format!("{caught} of {judged} caught, {open} without a result"),
    }
}

/// A finding's file and line, such as `src/cart.rs:7`, or nothing.
pub fn place_of(finding: &Finding) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    finding.path.as_ref().map(|path| path.one_line() + &line).unwrap_or_default()
}
