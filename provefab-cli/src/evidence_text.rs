//! Evidence and analyses as a terminal shows them.

use provefab_core::{
    evidence::{Finding, MutantStatus, Report, Severity, Verdict},
    render::count,
    text::{Untrusted, head},
};
use provefab_sandbox::evidence::{
    analysis::Analysis,
    export::{findings_tally, mutants_tally, place_of},
};

use crate::terminal::{ATTENTION, BAD, GOOD, QUIET, STRONG, Text};

/// The most items of a list that leads are drawn from. Findings are all shown.
const SHOWN: usize = 10;
const EXCERPT_LINES: usize = 8;
const LINE_BYTES: usize = 200;

/// The lines of `verify`. The verdict is last, where the eye lands.
pub(crate) fn report(report: &Report) -> Vec<Text> {
    let proof = &report.before_after;
    let mut lines = vec![heading("Before and after", proof.status.to_string().replace('_', " "))];
    list(&mut lines, &proof.tests, |test| vec![format!("  {}", test.id.one_line()).into()]);
    findings(&mut lines, &report.findings);
    lines.push(heading("Mutants", mutants_tally(report)));
    list(&mut lines, &report.survivors(), |mutant| {
        let fate =
            if mutant.status == MutantStatus::Survived { "survived" } else { "no test runs it" };
        let title = format!(
            "  {}:{} {}, {fate}",
            mutant.path.one_line(),
            mutant.span.line,
            mutant.operator
        );
        let hunk = mutant.patch.raw().lines().skip_while(|line| !line.starts_with("@@"));
        let changed =
            hunk.filter(|line| line.starts_with(['-', '+'])).take(EXCERPT_LINES).map(|line| {
                let style = if line.starts_with('-') { BAD } else { GOOD };
                Text::from("    ").styled(
                    style,
                    format_args!("{} {}", &line[..1], head(line[1..].trim(), LINE_BYTES)),
                )
            });
        [title.into()].into_iter().chain(changed).collect()
    });
    let style = match report.verdict {
        Verdict::Pass => GOOD,
        Verdict::Fail => BAD,
        Verdict::Inconclusive => ATTENTION,
    };
    let took = report.timings.get("total").map(|seconds| format!(" ({seconds:.1} s)"));
    let verdict = Text::default().styled(style.bold(), report.verdict.to_string().to_uppercase());
    lines.extend([Text::default(), verdict.styled(QUIET, took.unwrap_or_default())]);
    lines.extend(report.reasons.iter().map(|reason| format!("  {}", reason.one_line()).into()));
    lines
}

/// The lines of `analyze`.
pub(crate) fn analysis(analysis: &Analysis) -> Vec<Text> {
    if analysis.files.is_empty() {
        return vec!["Nothing differs from the base; name an earlier one with --base.".into()];
    }
    let changed =
        [count(analysis.files.len(), "file"), count(analysis.functions.len(), "function")];
    let mut lines = vec![heading("Changed", changed.join(", "))];
    for (file, line) in analysis.files.iter().filter_map(|file| Some((file, file.syntax_error?))) {
        lines.push(
            Text::default()
                .styled(BAD, format_args!("  {}:{line} does not parse", file.path.one_line())),
        );
    }
    for function in &analysis.functions {
        let place = &function.place;
        let named = match function.tests.len() {
            0 => "no test names it".into(),
            tests => format!("named by {}", count(tests, "test")),
        };
        let text = Text::from(format!(
            "  {}:{} {}",
            place.path.one_line(),
            place.line,
            place.name.one_line()
        ));
        lines.push(text.styled(QUIET, format_args!(" ({named})")));
    }
    lines.push(heading("Reached by", count(analysis.tests.len(), "test file")));
    list(&mut lines, &analysis.tests, |path| vec![format!("  {}", path.one_line()).into()]);
    findings(&mut lines, &analysis.findings);
    lines.push(
        Text::default().styled(QUIET, "\nNothing was run; `provefab verify` runs the tests."),
    );
    lines
}

fn heading(name: &str, tally: String) -> Text {
    Text::default().styled(STRONG, name).plain(format_args!(": {tally}"))
}

fn list<T>(lines: &mut Vec<Text>, items: &[T], show: impl Fn(&T) -> Vec<Text>) {
    lines.extend(items.iter().take(SHOWN).flat_map(show));
    if items.len() > SHOWN {
        let more = items.len() - SHOWN;
        lines.push(
            Text::default().styled(QUIET, format_args!("  and {more} more; --json lists all")),
        );
    }
}

fn findings(lines: &mut Vec<Text>, findings: &[Finding]) {
    lines.push(heading("Findings", findings_tally(findings)));
    for finding in findings {
        let style = match finding.severity {
            Severity::Blocking => BAD,
            Severity::Review => ATTENTION,
            Severity::Notice => QUIET,
        };
        let kind = format!("{} ({})", finding.kind, finding.severity);
        let title = Text::from(format!("  {} ", finding.id)).styled(style, kind);
        lines.push(title.plain(format_args!(" {}", place_of(finding))));
        lines.push(format!("    {}", finding.detail.one_line()).into());
        let excerpt = finding.excerpt.as_ref().map(Untrusted::for_terminal).unwrap_or_default();
        let quoted = excerpt.lines().filter(|line| !line.trim().is_empty()).take(EXCERPT_LINES);
        lines.extend(quoted.map(|line| {
            Text::default().styled(QUIET, format_args!("    | {}", head(line, LINE_BYTES)))
        }));
    }
}
