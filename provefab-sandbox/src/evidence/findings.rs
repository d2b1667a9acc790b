//! Puts what the runs showed into words.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use provefab_core::{
    evidence::{Finding, FindingKind, Measured, Outcome, TestEdit},
    text::{Untrusted, head, head_and_tail},
};

use regex::Regex;

use super::{
    change::Change,
    language::{Role, SyntaxFinding},
    ledger::Entry,
    locate::{code_of, surroundings},
    names, pattern,
    runner::Results,
    sides::{Side, is_on_tests_side},
};

/// How many findings of one kind are listed one by one.
const MOST_OF_A_KIND: usize = 50;
const EXCERPT_BYTES: usize = 1_500;

static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)failure in name resolution|EAI_AGAIN|ENETUNREACH|network is unreachable|dial tcp: lookup",
    )
});

pub(super) fn excerpt(failure: &str) -> Untrusted {
    head_and_tail(failure.trim(), EXCERPT_BYTES).into()
}

impl From<&SyntaxFinding> for Finding {
    fn from(found: &SyntaxFinding) -> Self {
        let finding = Self::new(found.kind, format!("{}.", found.detail.trim_end_matches('.')));
        Self { path: Some(found.path.as_str().into()), line: found.line, ..finding }
    }
}

/// Why the run on `side` establishes nothing, if it does not.
pub(super) fn problem(side: Side, results: &Results, change: &Change) -> Option<Untrusted> {
    let had_tests = || change.base.paths().iter().any(|path| change.roles.of(path) == Role::Test);
    let counts = |outcome| results.tests.values().any(|test| test.outcome == outcome);
    let what = match (results.problems.first(), side) {
        (Some(_), Side::Baseline | Side::Replay)
            if results.tests.is_empty() && !results.timed_out && !had_tests() =>
        {
            return None;
        }
        (Some(problem), _) => problem,
        (None, Side::After) if results.cut_short.is_some() => results.cut_short.as_ref()?,
        (None, Side::After) if !counts(Outcome::Passed) => match results.broken.first() {
            Some(error) if results.tests.is_empty() => {
                return Some(sentence(side, "the tests did not build or load", &error.text));
            }
            _ => {
                return Some(sentence(
                    side,
                    if results.has_failure() { "no test passed" } else { "no test ran" },
                    "",
                ));
            }
        },
        _ => return None,
    };
    Some(sentence(side, what, if results.timed_out { "" } else { &results.output }))
}

/// What happened on `side`, with the line of `output` that says most about it.
pub(super) fn sentence(side: Side, what: &str, output: &str) -> Untrusted {
    let output = provefab_core::text::for_terminal(output);
    let lines = || output.lines().map(str::trim).filter(|line| line.len() > 3);
    let is_error = |line: &&str| {
        ["rror:", "rror[", "rror TS", "not found", "No module"].iter().any(|it| line.contains(it))
    };
    let said = lines().find(is_error).or(lines().next_back());
    let said = said.map_or(String::new(), |line| format!(" It said: {}", head(line, 300)));
    format!("{}, {what}.{said}", side.subject()).into()
}

/// Changed files that parsed before the change, or are new, and do not parse now.
pub(super) fn unparsed(change: &Change) -> Vec<Untrusted> {
    let files = change.files.iter().filter(|file| matches!(file.role, Role::Source | Role::Test));
    let broken =
        files.filter(|file| file.old.as_ref().is_none_or(|old| old.syntax_error().is_none()));
    let reasons = broken.filter_map(|file| {
        Some(
            format!("{} does not parse at line {}.", file.path, file.new.as_ref()?.syntax_error()?)
                .into(),
        )
    });
    reasons.collect()
}

/// Adds the findings of `entries`, and those of `syntax` that the runs do not overrule.
pub(super) fn add(
    change: &Change,
    entries: &[Entry],
    runs: [&Results; 4],
    syntax: &[SyntaxFinding],
    measured: &mut Measured,
) {
    let is_about = |finding: &SyntaxFinding, entry: &Entry| {
        finding.test.is_some() && finding.test.as_ref() == entry.was.as_ref().map(|(_, test)| test)
    };
    let after = runs[Side::After as usize];
    let can_blame = !after.tests.is_empty() && unparsed(change).is_empty();
    let dropped: Vec<_> = runs[Side::Replay as usize]
        .broken
        .iter()
        .flat_map(|it| names::missing_in(&it.text))
        .collect();
    let mut groups = BTreeMap::<_, Vec<&Entry>>::new();
    for entry in entries {
        let (history, Some(kind)) = (&entry.history, entry.history.finding()) else { continue };
        let is_unbuilt = history.after.0.contains(&Outcome::Unbuilt);
        if kind == FindingKind::FailingTest && NO_NETWORK.is_match(entry.failure(Side::After)) {
            let reason = format!(
                "Test `{}` needs the network, which the sandbox has not.",
                entry.id.title()
            );
            measured.unfinished.push(reason.into());
            continue;
        }
        let excused = match kind {
            _ if history.after.0.is_empty() && (!after.is_complete() || after.tests.is_empty()) => {
                true
            }
            _ if is_unbuilt && !can_blame => true,
            // Nothing is known of it on the base, and the verdict says so.
            FindingKind::FailingTest => {
                history.edit == TestEdit::Kept && history.baseline.0.is_empty()
            }
            // Its checks went into another test, or its cases into one.
            FindingKind::TestRemoved => {
                let is_gone = entry.was.is_some() && change.find(&entry.id).is_none();
                is_gone && history.replay.is_green() && !syntax.iter().any(|it| is_about(it, entry))
            }
            FindingKind::ExpectationChanged => only_follows_source(change, entry, &dropped),
            _ => false,
        };
        if excused && kind == FindingKind::FailingTest && !is_unbuilt {
            let reason =
                format!("Test `{}` fails, and did not get to run on the base.", entry.id.title());
            measured.unfinished.push(reason.into());
        } else if kind == FindingKind::AlreadyFailing && history.edit == TestEdit::Changed {
            let reason =
                format!("Test `{}` was edited, and fails as it did on the base.", entry.id.title());
            measured.unfinished.push(reason.into());
        }
        if !excused {
            // All tests behind one error of the compiler are one finding, as are the cases of one test.
            let cause = if is_unbuilt { entry.failure(Side::After) } else { "" };
            let family = Some(entry.id.family()).filter(|_| !is_unbuilt);
            groups.entry((kind, family, cause)).or_default().push(entry);
        }
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for ((kind, ..), group) in &groups {
        let count = counts.entry(*kind).or_default();
        *count += 1;
        measured
            .findings
            .extend((*count <= MOST_OF_A_KIND).then(|| describe(change, *kind, group)));
    }
    for (kind, count) in counts.into_iter().filter(|(_, count)| *count > MOST_OF_A_KIND) {
        let detail = format!("The same holds for {} more tests.", count - MOST_OF_A_KIND);
        measured.findings.push(Finding::new(kind, detail));
    }
    if can_blame {
        add_unloaded(change, entries, runs, measured);
    }
    let is_overruled = |finding: &&SyntaxFinding| {
        matches!(finding.kind, FindingKind::TestRemoved | FindingKind::TestDisabled)
            && entries.iter().any(|entry| is_about(finding, entry))
    };
    measured.findings.extend(syntax.iter().filter(|it| !is_overruled(it)).map(Finding::from));
}

/// Whether a test checks what it did, of something that has only been moved or renamed. `dropped`
/// are the names for want of which parts of the old tests were left out.
fn only_follows_source(change: &Change, entry: &Entry, dropped: &[&str]) -> bool {
    let (history, failure) = (&entry.history, entry.failure(Side::Replay));
    let missing = [&names::missing_in(failure), dropped].concat();
    let is_renamed = || {
        let (path, was) = entry.was.as_ref()?;
        let (old, new) = (code_of(&change.base.text(path)?, was), change.find(&entry.id)?);
        let old = old.replacen(was.name.last()?, new.tests[0].name.last()?, 1);
        Some(names::follows_renaming(change, &old, &new.text(), &missing))
    };
    let is_of_import = !dropped.is_empty() || failure.contains("is not a ");
    history.baseline.is_green()
        && !missing.is_empty()
        && keeps_support(change, &missing)
        && match history.edit {
            TestEdit::Kept => is_of_import && change.moved_name_in(failure, dropped),
            _ => is_renamed() == Some(true),
        }
}

/// Whether all that supported the old tests is still there, but for imports and `missing` names.
fn keeps_support(change: &Change, missing: &[&str]) -> bool {
    let files = || change.files.iter().filter(|file| is_on_tests_side(file, &[]));
    let now: BTreeSet<_> =
        files().filter_map(|file| file.new.as_ref()).flat_map(surroundings).collect();
    let is_kept = |line: &&str| {
        now.contains(line)
            || missing.iter().chain(&["require(", "import", "from "]).any(|it| line.contains(it))
    };
    let mut old = files().filter(|file| change.edits[&file.path].old.is_some());
    old.all(|file| file.old.as_ref().is_some_and(|code| surroundings(code).iter().all(is_kept)))
}

/// Files that do not load after the change, and of which no run knows a test.
fn add_unloaded(change: &Change, entries: &[Entry], runs: [&Results; 4], measured: &mut Measured) {
    let mut seen = BTreeSet::new();
    for error in runs[Side::After as usize].broken.iter().filter(|error| seen.insert(&error.scope))
    {
        if entries.iter().any(|entry| error.covers(&entry.id) && entry.history.after.is_red()) {
            continue;
        }
        let path = &error.scope.file;
        let was_broken =
            runs[Side::Baseline as usize].broken.iter().any(|old| old.scope == error.scope);
        let (kind, detail) = match was_broken {
            true => (
                FindingKind::AlreadyFailing,
                format!("The tests in `{path}` fail as a whole, on the base too."),
            ),
            false => (FindingKind::FailingTest, format!("The tests in `{path}` fail as a whole.")),
        };
        if was_broken && change.edits.contains_key(path) {
            measured
                .unfinished
                .push(format!("{path} was edited, and does not load on either side.").into());
        }
        let (path, excerpt) = (Some(path.as_str().into()), Some(excerpt(&error.text)));
        measured.findings.push(Finding { path, excerpt, ..Finding::new(kind, detail) });
    }
}

fn describe(change: &Change, kind: FindingKind, group: &[&Entry]) -> Finding {
    let (entry, history) = (group[0], &group[0].history);
    let hidden = if history.after.0.is_empty() {
        "no longer runs"
    } else {
        "is now skipped or expected to fail"
    };
    let (what, side) = match kind {
        FindingKind::Regression => ("passed on the base, and fails now".into(), Side::After),
        FindingKind::FailingTest => ("fails".into(), Side::After),
        FindingKind::HiddenFailure => {
            (format!("fails on the new code, and {hidden}"), Side::Replay)
        }
        FindingKind::TestRemoved if history.replay.ran_and_failed() => {
            ("is gone, and would fail on the new code".into(), Side::Replay)
        }
        FindingKind::TestRemoved => ("is gone".into(), Side::Replay),
        FindingKind::TestDisabled => (hidden.into(), Side::Replay),
        FindingKind::ExpectationChanged => {
            ("passes now, and fails on the new code as it was written before".into(), Side::Replay)
        }
        FindingKind::NewlyFlaky => {
            ("passes only some of the time after the change".into(), Side::After)
        }
        FindingKind::Flaky => ("is unsteady, with or without the change".into(), Side::Baseline),
        _ => ("fails on the base too".into(), Side::After),
    };
    let others = match group.len() - 1 {
        0 => String::new(),
        more => format!(", with {more} more like it,"),
    };
    let detail = format!("Test `{}`{others} {what}.", head(&entry.id.title(), 300));
    let now =
        change.find(&entry.id).map(|it| (it.code.path().to_owned(), *it.tests[0].lines.start()));
    let (path, line) =
        now.or(entry.was.clone().map(|(path, test)| (path, *test.lines.start()))).unzip();
    let failure = [side, Side::After, Side::Replay].map(|side| entry.failure(side));
    Finding {
        path: path
            .or(Some(entry.id.file.clone()).filter(|file| !file.is_empty()))
            .map(Untrusted::from),
        line,
        excerpt: failure.into_iter().find(|text| !text.is_empty()).map(excerpt),
        ..Finding::new(kind, detail)
    }
}

/// Findings for those of `required` that name no test, or one that did not pass.
pub(super) fn required(required: &[String], entries: &[Entry]) -> Vec<Finding> {
    let missing = required.iter().filter(|wanted| {
        let glob = globset::Glob::new(wanted).ok().map(|glob| glob.compile_matcher());
        let named = entries.iter().filter(|entry| {
            let (id, family) = (&entry.id, entry.id.family());
            let own = |id: &super::runner::TestId| {
                id.name.last() == Some(*wanted) || id.name.join(" ") == **wanted
            };
            let titles = [id.title(), family.title(), format!("{} > {}", id.file, id.title())];
            let ends = |title: &String| {
                title.strip_suffix(*wanted).is_some_and(|rest| {
                    rest.is_empty() || rest.ends_with([':', '.', '/']) || rest.ends_with("> ")
                })
            };
            own(id)
                || own(&family)
                || id.file == **wanted
                || titles.iter().any(ends)
                || glob.as_ref().is_some_and(|glob| titles.iter().any(|title| glob.is_match(title)))
        });
        let named: Vec<_> = named.filter(|entry| entry.history.edit != TestEdit::Removed).collect();
        named.is_empty() || named.iter().any(|entry| !entry.history.after.is_green())
    });
    let finding = |wanted| {
        Finding::new(
            FindingKind::RequiredTestMissing,
            format!("The required test `{wanted}` did not run and pass."),
        )
    };
    missing.map(finding).collect()
}
