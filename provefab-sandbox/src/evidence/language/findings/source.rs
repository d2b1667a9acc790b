//! New source that knows of its judge: it asks whether it is under test, or opts out of mutation.

use provefab_core::evidence::FindingKind;
use regex::Regex;

use super::{SyntaxFinding, quoted};
use crate::evidence::language::{ChangedFile, Code, Node, Shape};

/// One of these is in every line that a language's pattern matches.
const HINTS: &[&str] =
    &["test", "Test", "TEST", "jest", "JEST", "mocha", "MOCHA", "spec", "typeof", "global", "deps"];

pub(super) fn findings(file: &ChangedFile) -> Vec<SyntaxFinding> {
    let Some(new) = &file.new else { return Vec::new() };
    let old = file.old.as_ref();
    let exclusions = |code: &Code| code.exclusions().into_iter().map(|(line, _)| line).collect();
    let finding = |kind, line, says| {
        let detail = format!("{says}: {}", quoted(&new.text()[new.line_bytes(line)]));
        SyntaxFinding::new(kind, &file.path, Some(line), detail)
    };
    let aware = added(old, new, aware_lines).into_iter();
    let excluded = added(old, new, exclusions).into_iter();
    aware
        .map(|line| {
            finding(FindingKind::TestAwareSource, line, "New source asks whether it is under test")
        })
        .chain(excluded.map(|line| {
            finding(
                FindingKind::MutationExcluded,
                line,
                "A new marker keeps code from being mutated",
            )
        }))
        .collect()
}

/// The `lines` of the new side that the old side did not have, where there are more of them now.
fn added(old: Option<&Code>, new: &Code, lines: impl Fn(&Code) -> Vec<u32>) -> Vec<u32> {
    let mut now = lines(new);
    let Some(old) = old.filter(|_| !now.is_empty()) else { return now };
    let before = lines(old);
    let more = now.len().saturating_sub(before.len());
    let text = |code: &Code, line| code.text()[code.line_bytes(line)].trim().to_owned();
    now.sort_by_key(|line| before.iter().any(|known| text(old, *known) == text(new, *line)));
    now.truncate(more);
    now
}

fn aware_lines(code: &Code) -> Vec<u32> {
    let is_test = code.inline_test_filter();
    let hinted = code
        .root()
        .tokens()
        .filter(|token| !is_test(*token) && HINTS.iter().any(|hint| token.text().contains(hint)));
    let mut heads: Vec<_> =
        hinted.filter_map(|token| Some((head_of(token)?, token.line()))).collect();
    heads.dedup_by_key(|(head, _)| head.index);
    if heads.is_empty() {
        return Vec::new();
    }
    let Ok(asks) = Regex::new(code.language().test_awareness()) else { return Vec::new() };
    heads
        .into_iter()
        .filter(|(head, _)| asks.is_match(&head.compact()))
        .map(|(_, line)| line)
        .collect()
}

/// The whole expression or attribute that `token` is part of.
fn head_of(token: Node<'_>) -> Option<Node<'_>> {
    let is_whole = |node: &Node| {
        node.is(Shape::Attribute)
            || node.parent().is_none_or(|parent| {
                parent.index == 0
                    || parent.is_callable()
                    || matches!(parent.shape(), Shape::Block | Shape::If | Shape::Scope)
            })
    };
    let head = token.upwards().find(is_whole)?;
    // Choosing what to import for tests replaces no logic.
    let item =
        std::iter::successors(Some(head), |it| it.next()).find(|it| !it.is(Shape::Attribute));
    Some(head).filter(|_| !item.is_some_and(|item| item.is(Shape::Import)))
}
