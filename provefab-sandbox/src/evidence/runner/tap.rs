//! Any runner that prints the Test Anything Protocol.

use std::sync::LazyLock;

use provefab_core::evidence::Outcome;
use regex::Regex;

use super::{Place, Results, Runner};
use crate::evidence::pattern;

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^( *)(not )?ok\b *\d* *(?:- )?(.*?) *(?:# *((?i:skip|todo)).*|# time=.*)?$")
});
static PLAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^1\.\.(\d+)"));

pub(super) struct Tap;

/// One `ok` or `not ok` line.
struct Point {
    depth: usize,
    name: Vec<String>,
    outcome: Outcome,
    text: String,
}

impl Runner for Tap {
    fn name(&self) -> &'static str {
        "tap"
    }

    fn read(&self, report: &str, place: &Place, results: &mut Results) {
        if !report.contains("TAP version") && !PLAN.is_match(report) {
            return;
        }
        let (mut points, mut outermost) = (Vec::<Point>::new(), 0);
        for line in report.lines() {
            let Some(found) = POINT.captures(line) else {
                if let Some(last) = points.last_mut().filter(|last| last.outcome.is_red()) {
                    last.text += &format!("{line}\n");
                }
                continue;
            };
            let (depth, name) = (found[1].len(), found[3].to_owned());
            let mut outcome = match (found.get(4), found.get(2)) {
                (Some(_), _) => Outcome::Skipped,
                (None, Some(_)) => Outcome::Failed,
                (None, None) => Outcome::Passed,
            };
            // Subtests come before the line that names them, and their failures are their own.
            for child in points.iter_mut().rev().take_while(|point| point.depth > depth) {
                child.name.insert(0, name.clone());
                if child.outcome.is_red() && outcome.is_red() {
                    outcome = Outcome::Passed;
                }
            }
            outermost += usize::from(depth == 0);
            points.push(Point { depth, name: vec![name], outcome, text: String::new() });
        }
        let plans = PLAN.captures_iter(report).map(|plan| plan[1].parse::<usize>().ok());
        let planned = plans.reduce(|sum, plan| sum?.checked_add(plan?)).flatten();
        if planned != Some(outermost) || report.contains("\nBail out!") {
            results.problems.push("the TAP output does not match its plan".into());
        }
        for Point { name, outcome, text, .. } in points {
            results.add(place.id(self, "", name, ""), outcome, &text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{outcomes, read},
        *,
    };

    #[test]
    fn subtests_are_named_after_their_parent() {
        let report =
            "TAP version 14\n    not ok 1 - x\n    1..1\nnot ok 1 - a # time=3ms\nok 2 b # SKIP\n";
        let results = read(&Tap, &format!("{report}1..2\n"));
        assert_eq!(outcomes(&results), [" a Passed", " a|x Failed", " b Skipped"]);
        assert!(results.is_complete());
        assert!(!read(&Tap, report).is_complete());
        assert!(!read(&Tap, &format!("{report}1..3\n")).is_complete());
    }
}
