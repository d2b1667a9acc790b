//! Lines up the four runs test by test, across renames and moves.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use provefab_core::evidence::{FindingKind, Outcome, TestEdit, TestHistory, Trials};

use super::{
    change::Change,
    language::{Located, SyntaxFinding, Test, TestPair, pair_tests},
    locate::fit,
    runner::{Results, TestId},
    sides::Side,
};

/// One test, with what each run said about it.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// Its id among the new tests, or its old one where it is not among them.
    pub(super) id: TestId,
    old_id: TestId,
    pub(super) history: TestHistory,
    /// How it failed, by [`Side`].
    pub(super) failures: [String; 4],
    /// Its path and code in the old tree, where the change edits that file.
    pub(super) was: Option<(String, Test)>,
}

impl Entry {
    pub(super) fn id_on(&self, side: Side) -> &TestId {
        if side.has_new_tests() { &self.id } else { &self.old_id }
    }

    pub(super) fn trials(&mut self, side: Side) -> &mut Trials {
        let TestHistory { baseline, after, replay, before, .. } = &mut self.history;
        match side {
            Side::Baseline => baseline,
            Side::After => after,
            Side::Replay => replay,
            Side::Before => before,
        }
    }

    pub(super) fn failure(&self, side: Side) -> &str {
        &self.failures[side as usize]
    }

    /// Notes one more run on `side`, if that reported the test.
    pub(super) fn note(&mut self, side: Side, results: &Results) -> bool {
        let ids = [self.id_on(side), &self.id, &self.old_id];
        // A test that moved with its module is found under the source's name for it.
        let ids = if matches!(side, Side::Replay | Side::Before) { &ids[..] } else { &ids[..1] };
        let Some(result) = ids.iter().find_map(|id| results.tests.get(*id)) else { return false };
        self.push(side, result.outcome, &result.text);
        true
    }

    fn push(&mut self, side: Side, outcome: Outcome, failure: &str) {
        self.trials(side).0.push(outcome);
        if self.failure(side).is_empty() {
            self.failures[side as usize] = failure.into();
        }
    }
}

/// Every test that any of the four `runs` reported.
pub(super) fn entries(
    change: &Change,
    runs: [&Results; 4],
    syntax: &[SyntaxFinding],
) -> Vec<Entry> {
    let pairs = pair_tests(&change.files);
    let ids = |one: Side, other: Side| -> BTreeSet<&TestId> {
        runs[one as usize].tests.keys().chain(runs[other as usize].tests.keys()).collect()
    };
    let (old, new) = (ids(Side::Baseline, Side::Baseline), ids(Side::After, Side::After));
    // The mixed runs know of further tests only where a whole side did not build or finish.
    let is_whole =
        |side: Side| runs[side as usize].is_complete() && runs[side as usize].broken.is_empty();
    let old = if is_whole(Side::Baseline) { old } else { ids(Side::Baseline, Side::Replay) };
    let new = if is_whole(Side::After) { new } else { ids(Side::After, Side::Before) };
    let (was, is) = (index(&old, &pairs, |pair| pair.old), index(&new, &pairs, |pair| pair.new));
    let renamed = renames(&old, &new, &was, &is);
    let taken: BTreeSet<_> = renamed.values().collect();
    let (mut families, mut running) = (BTreeSet::new(), BTreeSet::<usize>::new());
    for (id, _) in
        runs[Side::After as usize].tests.iter().filter(|(_, it)| it.outcome != Outcome::Skipped)
    {
        families.insert(id.family());
        running.extend(is.get(id));
    }

    // Without its code at hand, a test is taken to be there still only if its whole file is left out.
    let files: BTreeSet<_> = families.iter().map(|id| &id.file).collect();
    let is_gone = |id: &TestId| {
        (is_edited(change, id) || files.contains(&id.file))
            && change.find(id).is_none_or(|it| !it.is_sure)
    };
    let lost = old.difference(&new).filter(|id| !taken.contains(id));
    let all = new.iter().chain(lost).map(|&id| {
        let old_id = renamed.get(id).copied().unwrap_or(id);
        let pair = is.get(id).or(was.get(old_id));
        let before = was.get(old_id).and_then(|at| pairs[*at].old);
        let edit = match (pair.map(|at| pairs[*at]), old.contains(old_id), new.contains(id)) {
            (Some(TestPair { old: Some(old), new: None }), _, false) => {
                let hidden = |it: &SyntaxFinding| {
                    it.kind == FindingKind::TestDisabled && it.test.as_ref() == Some(old.test)
                };
                if syntax.iter().any(hidden) { TestEdit::Changed } else { TestEdit::Removed }
            }
            (_, _, false)
                if families.contains(&id.family())
                    || pair.is_some_and(|at| running.contains(at)) =>
            {
                TestEdit::Removed
            }
            (None, _, false) if is_gone(id) => TestEdit::Removed,
            (Some(TestPair { old: Some(old), new: Some(new) }), true, _) => {
                if old.test.fingerprint == new.test.fingerprint {
                    TestEdit::Kept
                } else {
                    TestEdit::Changed
                }
            }
            (None, false, _) if !is_whole(Side::Baseline) => TestEdit::Kept,
            (Some(TestPair { old: Some(old), new: Some(new) }), false, _)
                if old.test.fingerprint == new.test.fingerprint && !is_whole(Side::Baseline) =>
            {
                TestEdit::Kept
            }
            (_, false, _) => TestEdit::Added,
            (_, true, _) => TestEdit::Kept,
        };
        let mut entry = Entry {
            id: id.clone(),
            old_id: old_id.clone(),
            history: TestHistory { edit, ..TestHistory::default() },
            failures: Default::default(),
            was: before.map(|it| (it.code.path().into(), it.test.clone())),
        };
        for side in Side::ALL {
            let belongs = match side.has_new_tests() {
                true => edit != TestEdit::Removed && (side == Side::After || new.contains(id)),
                false => edit != TestEdit::Added,
            };
            if belongs && !entry.note(side, runs[side as usize]) {
                let place = pair.and_then(|at| {
                    if side.has_new_tests() { pairs[*at].new } else { pairs[*at].old }
                });
                note_unbuilt(&mut entry, side, runs[side as usize], place);
            }
        }
        entry
    });
    all.collect()
}

/// Whether the change could have taken the test `id` out, as opposed to keeping it from running.
fn is_edited(change: &Change, id: &TestId) -> bool {
    matches!(id.runner, "cargo" | "go") || id.file.is_empty() || change.edits.contains_key(&id.file)
}

/// Notes that a test which `side` has, and did not report, was kept from running by an error.
fn note_unbuilt(entry: &mut Entry, side: Side, results: &Results, place: Option<Located>) {
    let errors = || results.broken.iter().filter(|error| error.covers(entry.id_on(side)));
    let is_own = |(path, line, _): &(String, u32, u32)| {
        place.is_some_and(|it| it.code.path() == path && it.test.lines.contains(line))
    };
    let error = errors().find(|error| error.places.iter().any(is_own)).or(errors().next());
    if let Some(text) = error.map(|error| error.text.clone()) {
        entry.push(side, Outcome::Unbuilt, &text);
    } else if matches!(side, Side::Replay | Side::Before) && entry.id.runner == "cargo" {
        let own = if side == Side::Replay { &entry.history.baseline } else { &entry.history.after };
        let is_edited = matches!(entry.history.edit, TestEdit::Added | TestEdit::Changed);
        if is_edited && own.is_green() && results.is_complete() {
            entry.push(side, Outcome::Unbuilt, "Its module does not exist on this side.");
        }
    }
}

/// For each of `ids` whose code lies in a changed file, its place among `pairs`.
fn index<'a>(
    ids: &BTreeSet<&'a TestId>,
    pairs: &[TestPair<'a>],
    side: fn(&TestPair<'a>) -> Option<Located<'a>>,
) -> HashMap<&'a TestId, usize> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (at, located) in pairs.iter().enumerate().filter_map(|(at, pair)| Some((at, side(pair)?))) {
        files.entry(located.code.path()).or_default().push((at, located.test));
    }
    let place = |id: &'a TestId| {
        let files = files.iter().filter(|(path, _)| id.runner().may_hold(id, path));
        let fits = files.flat_map(|(path, tests)| {
            tests.iter().filter_map(move |(at, test)| Some((fit(id, path, test)?, *at)))
        });
        Some((id, fits.max()?.1))
    };
    ids.iter().copied().filter_map(place).collect()
}

/// What an id, with the place of its code among the pairs, has in common with its other name.
type Sign<'a> = &'a dyn Fn(&TestId, Option<&usize>) -> Option<String>;

/// The old id of each new one that is only a new name for it.
fn renames<'a>(
    old: &BTreeSet<&'a TestId>,
    new: &BTreeSet<&'a TestId>,
    was: &HashMap<&TestId, usize>,
    is: &HashMap<&TestId, usize>,
) -> BTreeMap<&'a TestId, &'a TestId> {
    let (mut gone, mut come): (Vec<_>, Vec<_>) =
        (old.difference(new).collect(), new.difference(old).collect());
    let case = |id: &TestId| {
        let (whole, family) = (id.name.join("/"), id.family().name.join("/"));
        whole.strip_prefix(&family).unwrap_or_default().to_owned()
    };
    let own_name =
        |id: &TestId| id.name.concat().rsplit("::").next().unwrap_or_default().to_owned();
    // From the surest sign to the least. The last two serve tests that syntax does not show.
    let keys: [Sign; 5] = [
        &|id, pair| Some(format!("{} {:?}", pair?, id.name.last())),
        &|id, pair| Some(format!("{} {}", pair?, case(id))),
        &|_, pair| Some(pair?.to_string()),
        &|id, pair| {
            pair.is_none().then(|| {
                id.name.last().filter(|_| id.target != "--doc").cloned().unwrap_or(own_name(id))
            })
        },
        &|id, pair| pair.is_none().then(|| format!("{} {}", id.file, id.target)),
    ];
    let mut renamed = BTreeMap::new();
    for key in keys {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        for id in &gone {
            waiting.entry(key(id, was.get(*id))).or_default().push_back(**id);
        }
        come.retain(|id| {
            let twin =
                key(id, is.get(*id)).and_then(|key| waiting.get_mut(&Some(key))?.pop_front());
            twin.map(|twin| renamed.insert(**id, twin)).is_none()
        });
        let taken: BTreeSet<_> = renamed.values().copied().collect();
        gone.retain(|id| !taken.contains(*id));
    }
    renamed
}
