//! Tests that are gone, switched off, or check less than they did.

use std::collections::{HashMap, HashSet};

use provefab_core::evidence::FindingKind;

use super::{
    SyntaxFinding,
    checks::{Check, Reach, Strength, checks_in},
    quoted,
};
use crate::evidence::language::{
    ChangedFile, Code, Located, Marker, Node, Role, Shape, pair_tests,
};

pub(super) fn findings(files: &[ChangedFile]) -> Vec<SyntaxFinding> {
    let pairs = pair_tests(files);
    let gains = std::cell::LazyCell::new(|| Gains::of(files));
    let mut findings = Vec::new();
    for (old, new) in pairs.iter().filter_map(|pair| Some((pair.old?, pair.new))) {
        if old.test.markers.contains(&Marker::Skip) {
            continue;
        }
        let found = match new {
            None => gains.removal(old),
            Some(new) => disabling(old, new).or_else(|| {
                let weakened = (old.test.fingerprint != new.test.fingerprint)
                    .then(|| gains.weakening(old, new));
                Some((FindingKind::AssertionRemoved, weakened??))
            }),
        };
        if let Some((kind, what)) = found {
            let place = new.unwrap_or(old);
            let detail = format!("Test {} {what}", quoted(&old.test.title()));
            let finding = SyntaxFinding::new(
                kind,
                place.code.path(),
                Some(*place.test.lines.start()),
                detail,
            );
            findings.push(SyntaxFinding { test: Some(old.test.clone()), ..finding });
        }
    }
    findings
}

fn disabling(old: Located, new: Located) -> Option<(FindingKind, String)> {
    let what = new.test.markers.difference(&old.test.markers).find_map(|marker| match marker {
        Marker::Skip => Some("is now skipped"),
        Marker::ExpectedFailure => Some("is now expected to fail"),
        Marker::Shadowed => Some("is now shadowed by another test"),
        // Only a run tells whether a condition holds.
        Marker::SkipIf | Marker::Only => None,
    });
    Some((FindingKind::TestDisabled, what?.into()))
}

/// What the tests' side has more of than before, where assertions may have moved to.
struct Gains<'a> {
    /// For each piece of syntax, how many more there are now.
    surplus: HashMap<u64, i32>,
    /// The assertions of each function on the new side, by its name.
    helpers: HashMap<&'a str, Node<'a>>,
    /// The bodies of all functions on the new side that are no tests.
    other_bodies: HashSet<u64>,
    /// The tokens of the tests, tables and helpers that are new or edited.
    edited_words: HashSet<u64>,
}

impl<'a> Gains<'a> {
    fn of(files: &'a [ChangedFile]) -> Self {
        let mut gains = Self {
            surplus: HashMap::new(),
            helpers: HashMap::new(),
            other_bodies: HashSet::new(),
            edited_words: HashSet::new(),
        };
        let test_nodes = |code: &'a Code, role| {
            let is_inline = code.inline_test_filter();
            code.root().walk().filter(move |node| role != Role::Source || is_inline(*node))
        };
        for file in files {
            for (code, weight) in [(&file.old, -1), (&file.new, 1)] {
                for node in code.iter().flat_map(|code| test_nodes(code, file.role)) {
                    *gains.surplus.entry(node.hash()).or_default() += weight;
                }
            }
        }
        for (file, code) in files.iter().filter_map(|file| Some((file, file.new.as_ref()?))) {
            let runs_tests = file.role == Role::Test || code.language().name() == "rust";
            let tests: HashSet<_> =
                code.tests().iter().filter(|_| runs_tests).map(|test| test.body).collect();
            for function in code.root().walk().filter(|node| node.is_callable()) {
                let Some(body) = function.field("body").filter(|body| !tests.contains(&body.index))
                else {
                    continue;
                };
                gains.other_bodies.insert(body.hash());
                let name = function.field("name").or_else(|| function.parent()?.bound_name());
                gains.helpers.extend(name.map(|name| (name.text(), body)));
            }
            let is_new =
                |node: &Node| gains.surplus.get(&node.hash()).is_some_and(|more| *more > 0);
            let holds_cases = |it: &Node| {
                it.is_callable() || it.is(Shape::Collection) || it.kind() == "token_tree"
            };
            let is_suite = |node: &Node| {
                code.tests()
                    .iter()
                    .any(|test| node.contains(code.node(test.node)) && node.index != test.node)
            };
            let edited = test_nodes(code, file.role)
                .filter(holds_cases)
                .filter(is_new)
                .filter(|it| !is_suite(it));
            let words: Vec<_> = edited.flat_map(Node::tokens).map(Node::hash).collect();
            gains.edited_words.extend(words);
        }
        gains
    }

    fn removal(&self, old: Located) -> Option<(FindingKind, String)> {
        let body = old.code.node(old.test.body);
        if self.other_bodies.contains(&body.hash()) && body.tokens().nth(3).is_some() {
            return Some((
                FindingKind::TestDisabled,
                "is still there, but no runner finds it".into(),
            ));
        }
        let checks = checks_in(body);
        let mut cases = body.tokens().filter(|it| is_case(*it)).peekable();
        let is_merged = !checks.is_empty() && checks.iter().all(|check| self.has_moved(check))
            || cases.peek().is_some() && cases.all(|it| self.edited_words.contains(&it.hash()));
        (!is_merged).then(|| (FindingKind::TestRemoved, "is gone".into()))
    }

    /// Whether the tests' side has as many of `check` as it had.
    fn has_moved(&self, check: &Check) -> bool {
        self.surplus.get(&check.whole.hash()).is_some_and(|more| *more >= 0)
    }

    /// How `new` checks less than `old`.
    fn weakening(&self, old: Located, new: Located) -> Option<String> {
        let (before, after) = (old.code.node(old.test.body), new.code.node(new.test.body));
        let (mut lost, mut gained) = (Vec::new(), checks_in(after));
        for check in checks_in(before)
            .into_iter()
            .filter(|it| it.reach < Reach::Never && it.strength > Strength::Vacuous)
        {
            let twins =
                gained.iter().enumerate().filter(|(_, it)| it.node.hash() == check.node.hash());
            let twin =
                twins.min_by_key(|(_, it)| (it.reach != check.reach, it.reach)).map(|(at, _)| at);
            match twin.map(|at| gained.remove(at).reach) {
                Some(Reach::Swallowed) => {
                    return Some(format!("now swallows the failure of {}", quote(&check)));
                }
                Some(Reach::Never) => {
                    return Some(format!("never reaches {} any more", quote(&check)));
                }
                Some(reach) if reach > check.reach => {
                    return Some(format!("may now pass over {}", quote(&check)));
                }
                Some(_) => {}
                None if self.has_moved(&check) => {}
                None => lost.push(check),
            }
        }
        gained.retain(|check| check.reach < Reach::Never);
        if let Some((was, is)) = lost.iter().find_map(|was| Some((was, looser(was, &gained)?))) {
            return Some(format!("now checks {} where it checked {}", quote(is), quote(was)));
        }
        gained.retain(|check| check.strength > Strength::Vacuous);

        let known: HashSet<_> = before.walk().map(Node::hash).collect();
        let through_helpers: usize = after
            .walk()
            .filter(|it| it.is(Shape::Call))
            .filter(|call| !known.contains(&call.hash()))
            .map(|call| match self.helpers.get(call.called()) {
                Some(helper) => {
                    checks_in(*helper).iter().filter(|it| it.reach < Reach::Never).count()
                }
                None => usize::from(
                    ["check", "verify", "expect", "test", "compare", "ensure"]
                        .iter()
                        .any(|it| call.called().to_lowercase().starts_with(it)),
                ),
            })
            .sum();
        let replacements = gained.len() + through_helpers;
        if replacements > 0 {
            // Several assertions may have become the rows of a table, or one comparison of a whole.
            lost.retain(|check| {
                check.node.tokens().any(|it| is_case(it) && !self.edited_words.contains(&it.hash()))
            });
        }
        let fewer = lost.len().checked_sub(replacements).filter(|fewer| *fewer > 0)?;
        let others = if fewer > 1 { format!(" and {} more", fewer - 1) } else { String::new() };
        Some(format!("no longer checks {}{others}", quote(lost.last()?)))
    }
}

/// Whether a token is an input or an expected value, and no message.
fn is_case(token: Node<'_>) -> bool {
    let is_message = || {
        token.text().contains("%v")
            || token
                .upwards()
                .take(3)
                .any(|it| it.called().starts_with("Error") || it.called().starts_with("Fatal"))
    };
    token.is(Shape::Number) || token.is(Shape::Text) && !is_message()
}

fn quote(check: &Check) -> String {
    quoted(check.node.text())
}

/// The one of `gained` that looks at what `was` did, if all that do pin less down.
fn looser<'a, 'b>(was: &Check, gained: &'b [Check<'a>]) -> Option<&'b Check<'a>> {
    let is_subject =
        |operand: &&String| operand.starts_with(|c: char| c.is_alphabetic() || "_&*".contains(c));
    let subject =
        was.operands.iter().filter(is_subject).max_by_key(|operand| operand.contains('('));
    let same_subject = |is: &&Check| {
        is.operands
            .iter()
            .any(|operand| was.operands.iter().filter(is_subject).any(|it| it == operand))
            || subject.is_some_and(|it| it.contains('(') && is.node.compact().contains(it.as_str()))
            || was.node.callee() == is.node.callee()
                && was.node.called().to_lowercase().contains("raises")
    };
    let mut heirs = gained.iter().filter(same_subject).peekable();
    let first = *heirs.peek()?;
    heirs.all(|is| is.strength < was.strength || tolerates_more(was.node, is.node)).then_some(first)
}

/// Whether the two differ only in a tolerance, which has grown.
fn tolerates_more(was: Node<'_>, is: Node<'_>) -> bool {
    let text = was.text().to_ascii_lowercase();
    let counts_digits = text.contains("places") || text.contains("tobecloseto");
    let has_tolerance = counts_digits
        || ["approx", "delta", "abs(", "closeto", "epsilon", "tol="]
            .iter()
            .any(|it| text.contains(it));
    let number = |node: Node| node.text().replace('_', "").parse::<f64>().ok();
    let mut differences = was.tokens().zip(is.tokens()).filter(|(a, b)| a.hash() != b.hash());
    let is_last =
        |token: Node| was.tokens().filter(|it| it.is(Shape::Number)).last() == Some(token);
    match (differences.next(), differences.next()) {
        (Some((a, b)), None)
            if has_tolerance
                && is_last(a)
                && was.tokens().filter(|it| it.is(Shape::Number)).count() > 1 =>
        {
            number(a).zip(number(b)).is_some_and(|(a, b)| (b > a) != counts_digits)
        }
        _ => false,
    }
}
