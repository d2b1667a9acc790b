//! Everything that Provefab writes for people and for models. Long texts are in `templates/`.

mod branch;
pub(crate) mod comments;
mod evidence;
pub(crate) mod prompts;
mod pull;

use std::time::Duration;

use jiff::Timestamp;

pub use branch::branch_name;
pub use evidence::evidence_markdown;
pub(crate) use pull::{commit_message, proposal};

use crate::{
    ports::{gates::GateResult, worker::Usage},
    task::{Finding, Setback, StageRun},
    text::{Untrusted, code_block, code_span},
};

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0.4 s`, `12 s`, `3 min 5 s`.
pub fn seconds(duration: &Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1} s", duration.as_secs_f64()),
        whole @ 10..120 => format!("{whole} s"),
        whole => format!("{} min {} s", whole / 60, whole % 60),
    }
}

/// `path:line`, or the path alone.
pub(crate) fn place(path: &str, line: Option<u32>) -> String {
    line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}"))
}

pub(crate) fn moment(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// `None` for a run that reported none.
pub(crate) fn tokens(usage: &Usage) -> Option<String> {
    let input = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    let counted = format!("{input} tokens in ({} cached), {} out", usage.cache_read, usage.output);
    (*usage != Usage::default()).then_some(counted)
}

/// `None` for a run whose cost is not known.
pub(crate) fn cost(run: &StageRun) -> Option<String> {
    run.cost.map(|cost| match (run.billed, run.usage == Usage::default()) {
        (false, _) => format!("not billed ({cost} at list price)"),
        (true, true) => format!("{cost} (estimated)"),
        (true, false) => cost.to_string(),
    })
}

/// Inline code that may stand in a table's cell.
fn cell(text: &str) -> String {
    code_span(text).replace('|', "\\|")
}

fn listed<'a>(items: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 10;
    let more = items.len().checked_sub(SHOWN).filter(|more| *more > 0);
    let spans = items.take(SHOWN).map(code_span);
    spans.chain(more.map(|more| format!("{more} more"))).collect::<Vec<_>>().join(", ")
}

pub(crate) fn commands(results: &[GateResult]) -> String {
    listed(results.iter().map(|result| result.command.as_str()))
}

pub(crate) fn paths(paths: &[Untrusted]) -> String {
    listed(paths.iter().map(Untrusted::raw))
}

/// Each failed command with its output, as Markdown.
pub(crate) fn failures(results: &[GateResult]) -> String {
    let blocks = results.iter().map(|GateResult { command, run, .. }| {
        let output = code_block(run.excerpt.raw(), "text");
        format!("{} {}:\n\n{output}", code_span(command), run.exit)
    });
    blocks.collect::<Vec<_>>().join("\n\n")
}

/// Review findings as a Markdown list.
pub(crate) fn findings(findings: &[&Finding]) -> String {
    let items = findings.iter().map(|finding| {
        let place =
            finding.place().map(|place| format!(", {}", code_span(place.excerpt(300).raw())));
        let (number, said) = (finding.number, &finding.said);
        let text = said.text.excerpt(2_000).inert_line();
        let rule = said.rule.as_ref().map(|rule| format!(", rule {}", rule.inert_line()));
        format!(
            "- **F{number}** ({}{}{}): {text}",
            said.severity,
            place.unwrap_or_default(),
            rule.unwrap_or_default()
        )
    });
    items.collect::<Vec<_>>().join("\n")
}

pub(crate) fn setback_line(setback: &Setback) -> String {
    match setback {
        Setback::Gates(failed) => format!("the change fails {}", commands(failed)),
        Setback::Protected(changed) => format!("the change edits the protected {}", paths(changed)),
        Setback::Evidence(findings) => {
            let kinds: std::collections::BTreeSet<_> =
                findings.iter().map(|it| it.kind.to_string()).collect();
            format!("the evidence blocks the change: {}", listed(kinds.iter().map(String::as_str)))
        }
    }
}

pub(crate) fn setback_details(setback: &Setback) -> String {
    match setback {
        Setback::Gates(failed) => failures(failed),
        Setback::Protected(_) => String::new(),
        Setback::Evidence(findings) => {
            findings.iter().map(evidence::finding).collect::<Vec<_>>().join("\n")
        }
    }
}

/// A template fails only when a value cannot be displayed, and all of ours can.
fn filled(template: impl askama::Template) -> String {
    template.render().expect("a template that renders").trim_end().to_owned()
}
