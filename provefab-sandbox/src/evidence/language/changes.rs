//! Which lines really changed: a diff of syntax, blind to formatting and comments.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{Code, Node, Shape, syntax::hash_of};

/// Past it, a diff is coarser and names more lines.
const DIFF_TIME: Duration = Duration::from_secs(5);

/// When a changed line takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// When a function is called. A probe can show that it ran.
    Call,
    /// When the file is loaded or compiled: constants, tables, imports, types, signatures.
    Load,
    /// It only sets a version.
    Version,
}

/// A line of the new side that differs in more than formatting and comments, outside tests.
/// Where code was only deleted, it is a line beside the gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChangedLine {
    /// The line.
    pub line: u32,
    /// When it takes effect.
    pub effect: Effect,
}

/// A token, or the end of a construct: nesting is part of the meaning, in Python above all.
struct Step<'a> {
    hash: u64,
    line: u32,
    node: Node<'a>,
}

impl Code {
    /// The lines that differ from `old`, in order.
    pub fn changed_lines(&self, old: Option<&Self>) -> Vec<ChangedLine> {
        let (old, new) = (old.map(Self::steps).unwrap_or_default(), self.steps());
        let mut lines = BTreeMap::new();
        let mut note = |step: &Step| {
            let effect = effect_of(step.node);
            let known = lines.entry(step.line).or_insert(effect);
            *known = effect.min(*known);
        };
        // Whole lines first, since a diff of tokens alone would pair up strays from far apart.
        let ((old_lines, old_starts), (new_lines, new_starts)) = (by_line(&old), by_line(&new));
        let deadline = Some(Instant::now() + DIFF_TIME);
        let diff = |old: &[u64], new: &[u64]| {
            let steps = capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
            steps.into_iter().map(|op| op.as_tag_tuple()).filter(|op| op.0 != DiffTag::Equal)
        };
        let hashes = |steps: &[Step]| steps.iter().map(|step| step.hash).collect::<Vec<_>>();
        for (_, gone, come) in diff(&old_lines, &new_lines).collect::<Vec<_>>() {
            let from = new_starts[come.start];
            let gone = hashes(&old[old_starts[gone.start]..old_starts[gone.end]]);
            for (_, _, come) in diff(&gone, &hashes(&new[from..new_starts[come.end]])) {
                let come = from + come.start..from + come.end;
                if come.is_empty() {
                    new.get(come.start).or(new.last()).into_iter().for_each(&mut note);
                }
                new[come].iter().for_each(&mut note);
            }
        }
        lines.into_iter().map(|(line, effect)| ChangedLine { line, effect }).collect()
    }

    /// The nodes that start on `lines`, outside inline tests.
    pub(super) fn nodes_on<'a>(&'a self, lines: &[ChangedLine]) -> Vec<Node<'a>> {
        let is_test = self.inline_test_filter();
        let nodes = lines.iter().flat_map(|changed| self.nodes_in(self.line_bytes(changed.line)));
        nodes.filter(|node| !is_test(*node)).collect()
    }

    fn steps(&self) -> Vec<Step<'_>> {
        let is_test = self.inline_test_filter();
        let (mut steps, mut open) = (Vec::<Step>::new(), Vec::<Node>::new());
        for node in
            self.root().walk().skip(1).filter(|node| !is_test(*node)).map(Some).chain([None])
        {
            while let Some(ended) =
                open.pop_if(|last| !node.is_some_and(|node| last.contains(node)))
            {
                let line = steps.last().map_or(1, |last| last.line);
                steps.push(Step { hash: hash_of(ended.kind()), line, node: ended });
            }
            let Some(node) = node else { break };
            if !node.is_leaf() {
                open.extend(Some(node).filter(|node| !is_wrapping(*node)));
            } else if node.hash() != 0
                && (node.is_named() || !node.parent().is_some_and(is_wrapping))
            {
                steps.push(Step { hash: node.hash(), line: node.line(), node });
            }
        }
        steps
    }
}

/// Whether it is only brackets that a formatter may add or drop.
fn is_wrapping(node: Node<'_>) -> bool {
    node.first().is_some_and(|only| only.hash() == node.hash())
}

/// A hash of each line, and where each line starts among `steps`, with their end last.
fn by_line(steps: &[Step]) -> (Vec<u64>, Vec<usize>) {
    let (mut hashes, mut starts) = (Vec::new(), vec![0]);
    for line in steps.chunk_by(|a, b| a.line == b.line) {
        starts.push(starts[hashes.len()] + line.len());
        hashes.push(hash_of(line.iter().map(|step| step.hash).collect::<Vec<_>>()));
    }
    (hashes, starts)
}

fn effect_of(node: Node<'_>) -> Effect {
    let sets_version = |above: Node| {
        let name = above.bound_name().or(above.field("key").filter(|_| above.is(Shape::Pair)));
        name.is_some_and(|name| {
            let name = name.value().to_ascii_lowercase();
            matches!(
                name.trim_matches('_'),
                "version" | "version_info" | "version_tuple" | "release"
            ) && above.walk().all(|part| !part.is(Shape::Call))
        })
    };
    if node.function().is_some() {
        Effect::Call
    } else if node.upwards().any(sets_version) || node.children().take(2).any(sets_version) {
        Effect::Version
    } else {
        Effect::Load
    }
}
