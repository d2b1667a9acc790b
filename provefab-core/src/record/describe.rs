//! Entries in words, for a terminal.

use std::fmt;

use super::{Detail, Entry};
use crate::{
    answer::Answer,
    ports::{classifier::Ratings, gates::GateResult},
    render::{cost, count, seconds, tokens},
    text::{self, Untrusted},
};

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        let details = text::for_terminal(&self.details().join("\n"));
        details.lines().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

impl Entry {
    /// The entry in one line that is safe for a terminal.
    pub fn headline(&self) -> String {
        let line = match &self.detail {
            Detail::Transition { state, reason } => format!("{state}: {reason}"),
            Detail::Acted { by, act } => format!("{} {act}", by.raw()),
            Detail::Rated { ratings } => rated(ratings),
            Detail::Baseline { results } => format!("baseline: {}", tally(results)),
            Detail::Routed { stage, model, tier, why } => {
                format!("{stage} goes to {model} ({tier}): {why}")
            }
            Detail::Ran { run } => {
                let took =
                    format!("{} by {} took {}", run.stage, run.model, seconds(&run.duration));
                let parts = [Some(took), tokens(&run.usage), cost(run)];
                parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
            }
            Detail::Answered { answer } => answered(answer),
            Detail::Snapshot { files } => {
                format!("snapshot: {} changed", count(files.len(), "file"))
            }
            Detail::Gates { results } => format!("gates: {}", tally(results)),
            Detail::Triaged { blame } => {
                format!(
                    "the failure is put down to: {} (confidence {:.2})",
                    blame.value, blame.confidence
                )
            }
            Detail::Evidence { report } => format!(
                "evidence: {}; before and after: {}; {}; {} of {} caught",
                report.verdict,
                report.before_after.status,
                count(report.findings.len(), "finding"),
                report.caught(),
                count(report.caught() + report.survivors().len(), "mutant")
            ),
            Detail::Reproduced { run } => format!("the reproduction {}", run.exit),
            Detail::Published { branch, url: Some(url) } => format!("published {branch} as {url}"),
            Detail::Published { branch, url: None } => format!("published {branch}"),
            Detail::Trouble { message } | Detail::Decided { message } => message.clone(),
        };
        Untrusted::from(line).one_line()
    }

    fn details(&self) -> Vec<String> {
        match &self.detail {
            Detail::Baseline { results } | Detail::Gates { results } => {
                results.iter().map(gate).collect()
            }
            Detail::Snapshot { files } => files
                .iter()
                .map(|file| format!("{} +{} -{}", file.path.one_line(), file.added, file.removed))
                .collect(),
            Detail::Evidence { report } => {
                let reasons = report.reasons.iter().map(Untrusted::one_line);
                let tests = report
                    .before_after
                    .tests
                    .iter()
                    .map(|it| format!("fails before: {}", it.id.one_line()));
                let findings = report
                    .findings
                    .iter()
                    .map(|it| format!("{} {}: {}", it.id, it.kind, it.detail.one_line()));
                let survivors = report
                    .survivors()
                    .into_iter()
                    .map(|it| format!("survivor: {}:{}", it.path.one_line(), it.span.line));
                reasons.chain(tests).chain(findings).chain(survivors).collect()
            }
            Detail::Reproduced { run } => vec![run.excerpt.raw().to_owned()],
            Detail::Answered { answer } => {
                let mut lines: Vec<_> = answer.summary().raw().lines().map(String::from).collect();
                match answer {
                    Answer::Plan(plan) => {
                        lines.extend(plan.files.iter().map(|path| format!("file: {}", path.raw())));
                        lines.extend(
                            plan.reproduction.iter().map(|run| format!("run: {}", run.raw())),
                        );
                    }
                    Answer::Review(review) => lines.extend(
                        review
                            .findings
                            .iter()
                            .map(|it| format!("{}: {}", it.severity, it.text.raw())),
                    ),
                    Answer::Implementation(_) | Answer::Declined(_) => {}
                }
                lines
            }
            _ => Vec::new(),
        }
    }
}

fn rated(ratings: &Ratings) -> String {
    format!(
        "rated a {} of {} scope: difficulty {:.1} (confidence {:.2}), plan depth {:.1}, \
         review risk {:.1}, underspecified {:.2}",
        ratings.kind.value,
        ratings.scope.value,
        ratings.difficulty.value,
        ratings.difficulty.confidence,
        ratings.plan_depth.value,
        ratings.review_risk.value,
        ratings.underspecified
    )
}

fn answered(answer: &Answer) -> String {
    match answer {
        Answer::Plan(plan) => format!("plan: {}", plan.kind),
        Answer::Implementation(_) => "the implementer is done".into(),
        Answer::Review(review) => {
            format!("review: {}, {}", review.verdict, count(review.findings.len(), "finding"))
        }
        Answer::Declined(_) => "the agent made no change".into(),
    }
}

fn tally(results: &[GateResult]) -> String {
    let passed = results.iter().filter(|result| result.passed()).count();
    format!("{passed} of {} passed", results.len())
}

fn gate(result: &GateResult) -> String {
    let (command, took) = (&result.command, seconds(&result.run.duration));
    match (result.passed(), result.flaky) {
        (true, false) => format!("{command}: passed in {took}"),
        (true, true) => format!("{command}: failed once, then passed in {took}"),
        (false, _) => {
            format!("{command}: {} after {took}\n{}", result.run.exit, result.run.excerpt.raw())
        }
    }
}
