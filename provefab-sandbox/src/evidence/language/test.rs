//! A test as its file shows it, and how it is told from a runner's id.

use std::{
    collections::{BTreeSet, HashSet},
    ops::RangeInclusive,
};

use super::{Code, Node, syntax::hash_of};

/// How a test is kept from counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Marker {
    /// It is skipped or ignored.
    Skip,
    /// It is skipped under a condition.
    SkipIf,
    /// It is expected to fail.
    ExpectedFailure,
    /// It keeps the other tests of its file from running.
    Only,
    /// Another test's `only`, or a later test of the same name, keeps it from running.
    Shadowed,
}

impl Marker {
    /// The marker of a test that is skipped when `condition` holds.
    pub(super) fn skip_if(condition: Option<bool>) -> Option<Self> {
        condition.map_or(Some(Self::SkipIf), |holds| holds.then_some(Self::Skip))
    }

    /// The marker that `call`, which skips the test that it runs in, gives to `test`.
    pub(super) fn of_skipping(call: Node<'_>, test: Node<'_>) -> Self {
        let mut above = call.upwards().take_while(|node| *node != test);
        let conditional = above.any(|node| {
            node.condition().is_some_and(|condition| condition.constant() != Some(true))
                || matches!(node.shape(), super::Shape::Catch | super::Shape::Case)
        });
        if conditional { Self::SkipIf } else { Self::Skip }
    }
}

/// A test as its language finds it.
pub struct Declared<'a> {
    pub(super) name: Vec<String>,
    /// The function, or the call that registers it.
    pub(super) node: Node<'a>,
    /// What runs.
    pub(super) body: Node<'a>,
    /// What else decides its result, such as a table of cases.
    pub(super) inputs: Vec<Node<'a>>,
    pub(super) markers: BTreeSet<Marker>,
}

/// A test, as its file shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test {
    /// Its modules, classes or suites within the file, then its own name. Parts of a name that are
    /// computed at run time are `*`.
    pub name: Vec<String>,
    /// Its lines, attributes and decorators included.
    pub lines: RangeInclusive<u32>,
    /// A hash of its syntax, without formatting, comments, quotes, markers or its own name.
    pub fingerprint: u64,
    /// Its markers and those of its suites.
    pub markers: BTreeSet<Marker>,
    pub(super) node: usize,
    pub(super) body: usize,
}

impl Test {
    pub(super) fn all_in(code: &Code) -> Vec<Self> {
        let declared = code.language().tests(code.root());
        let any_only = declared.iter().any(|test| test.markers.contains(&Marker::Only));
        let mut definitions = HashSet::new();
        let tests = declared.into_iter().rev().map(|mut test| {
            let redefined = code.language().name() == "python"
                && !definitions.insert((test.name.clone(), holder(test.node)));
            if redefined || any_only && !test.markers.contains(&Marker::Only) {
                test.markers.insert(Marker::Shadowed);
            }
            let inputs: Vec<_> = test.inputs.iter().map(|input| input.hash()).collect();
            Self {
                name: test.name,
                lines: code.line_at(test.node.extent().start)..=*test.node.lines().end(),
                fingerprint: hash_of((test.body.hash(), inputs)),
                markers: test.markers,
                node: test.node.index,
                body: test.body.index,
            }
        });
        let mut tests: Vec<_> = tests.collect();
        tests.reverse();
        tests
    }

    /// Its name on one line, for people.
    pub fn title(&self) -> String {
        self.name.join(" > ")
    }

    /// Whether a runner's `id` names this test or one of its cases: `m::tests::a`, `f.py::C::test_a[1]`,
    /// `f.C.test_a`, `suite > title`, `suite title` or `TestA/case`. The file is not compared.
    pub fn is_named_by(&self, id: &str) -> bool {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let mut pieces = self.name.iter().flat_map(|part| {
            part.split('*').enumerate().map(|(index, piece)| (index > 0, piece.trim()))
        });
        let Some((_, first)) = pieces.next() else { return false };
        let pieces: Vec<_> = pieces.collect();
        let is_identifier = self.name.last().is_some_and(|own| own.chars().all(is_word));
        id.match_indices(first).any(|(at, _)| {
            if !first.is_empty() && id[..at].ends_with(is_word) {
                return false;
            }
            let mut rest = &id[at + first.len()..];
            for (index, (after_wildcard, piece)) in pieces.iter().enumerate() {
                let skipped = match (after_wildcard, index + 1 == pieces.len()) {
                    (true, true) => rest.rfind(piece),
                    (true, false) => rest.find(piece),
                    (false, _) => (0..=rest.len().min(4)).find(|at| {
                        let gap = rest
                            .get(..*at)
                            .is_some_and(|gap| gap.chars().all(|c| " >:./›".contains(c)));
                        gap && rest[*at..].starts_with(piece)
                    }),
                };
                let Some(skipped) = skipped else { return false };
                rest = &rest[skipped + piece.len()..];
            }
            let is_case = ["[", "/", " (", " [", "::case_", " - should panic"];
            rest.trim_end().is_empty()
                || rest.starts_with(" > ")
                || is_identifier
                    && is_case.iter().any(|start| rest.starts_with(start))
                    && !is_path(rest)
        })
    }
}

/// Whether the rest of an id shows that its start was a folder, and no test.
fn is_path(rest: &str) -> bool {
    rest.starts_with('/') && rest.contains("::")
}

/// The block that a definition lies in.
fn holder(node: Node<'_>) -> Option<usize> {
    node.upwards().find(|above| above.is(super::Shape::Block)).map(|block| block.index)
}
