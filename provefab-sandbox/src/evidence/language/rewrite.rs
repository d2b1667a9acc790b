//! Rewrites of test files: planting failures, and dropping what does not compile.

use std::ops::Range;

use super::{Code, Node, Role, Shape, Test};

/// The message of every planted failure.
pub const PLANTED: &str = "provefab planted failure";

/// New text for a stretch of a file.
pub struct Edit {
    pub(super) bytes: Range<usize>,
    pub(super) text: String,
}

impl Edit {
    pub(super) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self { bytes: at..at, text: text.into() }
    }

    pub(super) fn around(node: Node<'_>, before: String, after: &str) -> Vec<Self> {
        vec![Self::insert(node.start(), before), Self::insert(node.end(), after)]
    }
}

/// A file without some of its items. The other lines keep their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pruned {
    /// The new text.
    pub text: String,
    /// The tests that went.
    pub tests: Vec<Test>,
}

impl Code {
    /// Its text with a failure at the start of each of `tests`.
    pub fn with_failure_in(&self, tests: &[&Test]) -> String {
        let declared = self.language().tests(self.root());
        let chosen =
            declared.iter().filter(|it| tests.iter().any(|test| test.node == it.node.index));
        self.edited(chosen.flat_map(|test| self.language().plant(test)).collect())
    }

    /// Its text with one more test, which always fails, and that test. `None` where it has no test
    /// that runs to take the style from.
    pub fn with_failing_test(&self) -> Option<(String, Test)> {
        let declared = self.language().tests(self.root());
        let mut running: Vec<_> = (self.tests().iter().zip(&declared))
            .filter(|(test, _)| test.markers.iter().all(|marker| *marker == super::Marker::Only))
            .collect();
        running.sort_by_key(|(test, declared)| {
            (test.title().contains('*'), std::cmp::Reverse(declared.node.index))
        });
        let edit =
            running.iter().find_map(|(_, neighbour)| self.language().failing_test(neighbour))?;
        let line = self.line_at(edit.bytes.start);
        let planted = Self::parse(self.path(), self.edited(vec![edit]))?;
        let is_new = |test: &&Test| {
            *test.lines.start() >= line && test.title().to_lowercase().contains("planted")
        };
        Some((planted.text().into(), planted.tests().iter().find(is_new)?.clone()))
    }

    /// Its text without the tests, helpers or imported names that a compiler's errors point at, each
    /// given as line and column. `None` where nothing can go. In source, only inline tests can.
    pub fn without_items_at(&self, places: &[(u32, u32)], role: Role) -> Option<Pruned> {
        let is_inline = self.inline_test_filter();
        let tokens = places.iter().filter_map(|(line, column)| self.token_at(*line, *column));
        let tokens = tokens.filter(|token| role != Role::Source || is_inline(*token));
        let edits: Vec<_> = tokens.filter_map(|token| self.removal(token)).collect();
        let is_gone = |test: &&Test| {
            edits.iter().any(|edit| edit.bytes.contains(&self.node(test.node).start()))
        };
        let tests = self.tests().iter().filter(is_gone).cloned().collect();
        (!edits.is_empty()).then(|| Pruned { text: self.edited(edits), tests })
    }

    /// The token at a column, or else the last one before it, or else the line's first.
    fn token_at(&self, line: u32, column: u32) -> Option<Node<'_>> {
        let bytes = self.line_bytes(line);
        let at = self.text()[bytes.clone()].char_indices().nth(column.saturating_sub(1) as usize);
        let at = at.map_or(bytes.end, |(at, _)| bytes.start + at);
        let tokens = || self.nodes_in(bytes.clone()).filter(|node| node.is_leaf());
        tokens().take_while(|token| token.start() <= at).last().or_else(|| tokens().next())
    }

    fn removal(&self, token: Node<'_>) -> Option<Edit> {
        let is_listed = |node: &Node| {
            node.is_named()
                && node.parent().is_some_and(|list| match list.kind() {
                    "use_list" | "named_imports" | "import_spec_list" => true,
                    "import_from_statement" => {
                        node.part() == "name"
                            && list.parts().filter(|it| it.part() == "name").count() > 1
                    }
                    _ => false,
                })
        };
        if let Some(name) = token.upwards().find(is_listed) {
            let comma =
                [name.next(), name.previous()].into_iter().flatten().find(|it| it.kind() == ",");
            let comma = comma
                .filter(|it| it.start() > name.start() || name.part() == "name")
                .unwrap_or(name);
            return Some(
                self.blank(name.start().min(comma.start())..name.end().max(comma.end()), ""),
            );
        }
        let is_item = |node: &Node| {
            node.parent().is_some_and(|list| {
                list.parent()
                    .is_none_or(|holder| holder.kind() == "mod_item" && list.part() == "body")
            })
        };
        let test = self
            .tests()
            .iter()
            .rev()
            .map(|test| self.node(test.node))
            .find(|test| test.extent().contains(&token.start()));
        let item = test.or_else(|| token.upwards().filter(|node| node.is_named()).find(is_item))?;
        let item = std::iter::successors(Some(item), |it| it.next())
            .find(|it| !it.is(Shape::Attribute))?;
        (item.kind() != "package_clause")
            .then(|| self.blank(item.extent(), self.language().empty_statement()))
    }

    /// Leaves of `bytes` only their line ends, after `filler`. Documentation goes with its item.
    pub(super) fn blank(&self, mut bytes: Range<usize>, filler: &str) -> Edit {
        bytes.start = self.documentation_start(bytes.start);
        let breaks = self.text()[bytes.clone()].matches('\n').count();
        Edit { bytes, text: format!("{filler}{}", "\n".repeat(breaks)) }
    }

    /// Where the doc comments of the item at `start` begin. Rust refuses them without their item.
    pub(super) fn documentation_start(&self, mut start: usize) -> usize {
        let earlier =
            &self.tree.comments[..self.tree.comments.partition_point(|it| it.end <= start)];
        for comment in earlier.iter().rev() {
            let text = &self.text()[comment.clone()];
            let is_outer = text.starts_with("///") || text.starts_with("/**");
            if !is_outer || !self.text()[comment.end..start].trim().is_empty() {
                break;
            }
            start = comment.start;
        }
        start
    }

    /// Its text with `edits` made. Of two that overlap, the one that starts first counts.
    pub(super) fn edited(&self, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|edit| (edit.bytes.start, !edit.bytes.is_empty()));
        let (mut text, mut done) = (String::with_capacity(self.text().len()), 0);
        for edit in edits {
            if edit.bytes.start >= done {
                text += &self.text()[done..edit.bytes.start];
                text += &edit.text;
            }
            done = done.max(edit.bytes.end);
        }
        text + &self.text()[done..]
    }
}
