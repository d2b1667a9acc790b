//! Tells which test of the new side each test of the old side became.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{ChangedFile, Code, Role, Test, syntax::hash_of};

/// The share of their words that two tests must have in common to be one, renamed and edited.
const LIKENESS: f64 = 0.6;
/// Past this many comparisons, tests that were both renamed and edited count as removed and added.
const MOST_COMPARISONS: usize = 250_000;

/// A test and its file.
#[derive(Clone, Copy, Debug)]
pub struct Located<'a> {
    /// The file.
    pub code: &'a Code,
    /// The test.
    pub test: &'a Test,
}

/// One test on both sides. With no `old` it is new; with no `new` it is removed.
#[derive(Clone, Copy, Debug)]
pub struct TestPair<'a> {
    /// What it was.
    pub old: Option<Located<'a>>,
    /// What it is.
    pub new: Option<Located<'a>>,
}

/// Every test of `files`, paired across edits, renames and moves.
pub fn pair_tests(files: &[ChangedFile]) -> Vec<TestPair<'_>> {
    let (mut old, mut new) = (tests_of(files, |file| &file.old), tests_of(files, |file| &file.new));
    let mut pairs = Vec::new();
    let keys: [fn(&Located) -> u64; 5] = [
        |it| hash_of((it.code.path(), &it.test.name, it.test.fingerprint)),
        |it| hash_of((it.code.path(), &it.test.name)),
        |it| hash_of((it.test.name.last(), it.test.fingerprint)),
        |it| it.test.fingerprint,
        |it| hash_of(it.test.name.last()),
    ];
    for key in keys {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        new.iter()
            .enumerate()
            .for_each(|(at, test)| waiting.entry(key(test)).or_default().push_back(at));
        let twins = old
            .iter()
            .enumerate()
            .filter_map(|(at, test)| Some((at, waiting.get_mut(&key(test))?.pop_front()?)));
        let twins = twins.collect();
        take(twins, &mut old, &mut new, &mut pairs);
    }
    if old.len() * new.len() <= MOST_COMPARISONS {
        take(alike(&old, &new), &mut old, &mut new, &mut pairs);
    }
    pairs.extend(old.into_iter().map(|old| TestPair { old: Some(old), new: None }));
    pairs.extend(new.into_iter().map(|new| TestPair { old: None, new: Some(new) }));
    pairs
}

fn tests_of<'a>(
    files: &'a [ChangedFile],
    side: fn(&ChangedFile) -> &Option<Code>,
) -> Vec<Located<'a>> {
    let codes = files.iter().filter_map(|file| {
        side(file).as_ref().filter(|code| {
            file.role == Role::Test || code.language().name() == "rust" && file.role == Role::Source
        })
    });
    codes.flat_map(|code| code.tests().iter().map(move |test| Located { code, test })).collect()
}

/// Moves `twins`, given by their places in `old` and `new`, into `pairs`.
fn take<'a>(
    twins: Vec<(usize, usize)>,
    old: &mut Vec<Located<'a>>,
    new: &mut Vec<Located<'a>>,
    pairs: &mut Vec<TestPair<'a>>,
) {
    pairs.extend(
        twins.iter().map(|(was, is)| TestPair { old: Some(old[*was]), new: Some(new[*is]) }),
    );
    let (were, are): (HashSet<_>, HashSet<_>) = twins.into_iter().unzip();
    for (tests, taken) in [(old, were), (new, are)] {
        *tests = (tests.iter().enumerate())
            .filter(|(at, _)| !taken.contains(at))
            .map(|(_, it)| *it)
            .collect();
    }
}

/// Pairs the tests that are most alike.
fn alike(old: &[Located], new: &[Located]) -> Vec<(usize, usize)> {
    let words = |it: &Located| -> HashSet<u64> {
        it.code
            .node(it.test.body)
            .tokens()
            .filter(|token| token.is_named())
            .map(|it| it.hash())
            .collect()
    };
    let (old, new): (Vec<_>, Vec<_>) =
        (old.iter().map(words).collect(), new.iter().map(words).collect());
    let mut scores = Vec::new();
    for (was, before) in old.iter().enumerate() {
        for (is, after) in new.iter().enumerate() {
            let shared = before.intersection(after).count();
            let likeness = 2.0 * shared as f64 / (before.len() + after.len()) as f64;
            scores.extend((likeness >= LIKENESS).then_some((likeness, was, is)));
        }
    }
    scores.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut were, mut are) = (HashSet::new(), HashSet::new());
    scores.retain(|(_, was, is)| !are.contains(is) && were.insert(*was) && are.insert(*is));
    scores.into_iter().map(|(_, was, is)| (was, is)).collect()
}
