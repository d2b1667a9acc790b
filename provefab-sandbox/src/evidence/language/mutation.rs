//! Mutants of changed lines: which code may be broken, and each break as a patch.

use std::{
    fmt::Write,
    ops::{Range, RangeInclusive},
};

use provefab_core::evidence::Span;

use super::{ChangedLine, Code, Edit, Effect, Node, Shape, is_among, operators, pattern};

const CONTEXT_LINES: u32 = 3;

/// One small break of a changed line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// What is replaced.
    pub span: Span,
    /// The same, in bytes.
    pub bytes: Range<usize>,
    /// Its family, such as `boundary`.
    pub operator: &'static str,
    /// What stands there instead.
    pub replacement: String,
}

impl Code {
    /// The mutants of `lines`, in order.
    pub fn mutations(&self, lines: &[ChangedLine]) -> Vec<Mutation> {
        let lines: Vec<_> =
            lines.iter().copied().filter(|it| it.effect != Effect::Version).collect();
        let exclusions = self.exclusions();
        let nodes = self
            .nodes_on(&lines)
            .into_iter()
            .filter(|node| !exclusions.iter().any(|(_, lines)| lines.contains(&node.line())));
        let breaks = nodes.flat_map(|node| {
            let breaks = operators::breaks_of(node);
            if breaks.is_empty() || is_arid(node) { Vec::new() } else { breaks }
        });
        let mut mutations: Vec<_> = breaks
            .filter(|(_, edit)| self.text()[edit.bytes.clone()] != edit.text)
            .map(|(operator, Edit { bytes, text })| Mutation {
                span: self.span(&bytes),
                bytes: bytes.clone(),
                operator,
                replacement: self.set_apart(&bytes, text),
            })
            .collect();
        let key = |it: &Mutation| (it.bytes.start, it.bytes.end, it.replacement.clone());
        mutations.sort_by_key(key);
        mutations.dedup_by_key(|it| key(it));
        mutations
    }

    /// Its text with `mutation` made.
    pub fn mutated(&self, mutation: &Mutation) -> String {
        self.edited(vec![Edit {
            bytes: mutation.bytes.clone(),
            text: mutation.replacement.clone(),
        }])
    }

    /// `mutation` as a unified diff that `git apply` takes.
    pub fn patch(&self, mutation: &Mutation) -> String {
        let (text, Span { line, end_line, .. }) = (self.text(), mutation.span);
        let first = line.saturating_sub(CONTEXT_LINES).max(1);
        let changed = self.line_bytes(line).start..self.line_bytes(end_line).end;
        let before = &text[self.line_bytes(first).start..changed.start];
        let after = &text[changed.end..self.line_bytes(end_line + CONTEXT_LINES).end];
        let (head, tail) = (changed.start..mutation.bytes.start, mutation.bytes.end..changed.end);
        let new = [&text[head], &mutation.replacement, &text[tail]].concat();
        let (mut hunk, mut old_count, mut new_count) = (String::new(), 0, 0);
        for (sign, part) in [(' ', before), ('-', &text[changed]), ('+', &new), (' ', after)] {
            for line in part.split_inclusive('\n') {
                let unended =
                    if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                let _ = write!(hunk, "{sign}{line}{unended}");
                old_count += u32::from(sign != '+');
                new_count += u32::from(sign != '-');
            }
        }
        let (old, new) = (patch_name("a", self.path()), patch_name("b", self.path()));
        format!("--- {old}\n+++ {new}\n@@ -{first},{old_count} +{first},{new_count} @@\n{hunk}")
    }

    /// Each marker that keeps code from being mutated: its line, and the lines that it covers.
    pub(super) fn exclusions(&self) -> Vec<(u32, RangeInclusive<u32>)> {
        let comments = || self.tree.comments.iter().map(|at| (at, &self.text()[at.clone()]));
        let mut found = Vec::new();
        for (at, comment) in
            comments().filter(|(_, text)| text.contains("mut") || text.contains("Stryker"))
        {
            let marker = pattern!(
                r"^\W+(?:.*#\s*)?(?:(?:pragma|provefab): ?no mutate|nomutest|Stryker disable)(.*)"
            );
            let Some(rest) = marker.captures(comment).and_then(|found| found.get(1)) else {
                continue;
            };
            let (line, rest) = (self.line_at(at.start), rest.as_str().trim());
            let construct = |line| {
                let first = self
                    .nodes_in(self.line_bytes(line))
                    .find(|it| it.index > 0 && !it.is(Shape::Block));
                first.map_or(line, |node| *node.lines().end())
            };
            let stands_alone = self.line_before(at.start).trim().is_empty();
            let last = if rest.starts_with("next-line") {
                line + 1
            } else if comment.contains("Stryker") || rest.starts_with("start") {
                let mut later = comments().filter(|(other, _)| other.start > at.start);
                let end = later
                    .find(|(_, it)| it.contains("Stryker restore") || it.contains("no mutate end"));
                end.map_or(u32::MAX, |(end, _)| self.line_at(end.start))
            } else if rest.starts_with("end") {
                continue;
            } else if stands_alone {
                construct(line + 1)
            } else if rest.starts_with("block") {
                construct(line)
            } else {
                line
            };
            found.push((line, line..=last));
        }
        for marker in self.root().walk().filter(|node| node.is(Shape::Attribute)) {
            if ["mutants::skip", "gamma::skip", "mutest::skip"]
                .iter()
                .any(|it| marker.text().contains(it))
            {
                let later = std::iter::successors(marker.next(), |it| it.next());
                let mut covered =
                    later.filter(|it| !it.is(Shape::Attribute) && !marker.text().starts_with("#!"));
                found.extend(
                    covered.next().or(marker.parent()).map(|item| (marker.line(), item.lines())),
                );
            }
        }
        found
    }

    /// `text` with a space wherever it would run into a word beside `bytes`, as in `if(a)`.
    fn set_apart(&self, bytes: &Range<usize>, text: String) -> String {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let before = self.text()[..bytes.start].ends_with(is_word) && text.starts_with(is_word);
        let after = self.text()[bytes.end..].starts_with(is_word) && text.ends_with(is_word);
        format!("{}{text}{}", if before { " " } else { "" }, if after { " " } else { "" })
    }

    fn span(&self, bytes: &Range<usize>) -> Span {
        let column = |byte| self.line_before(byte).chars().count() as u32 + 1;
        Span {
            line: self.line_at(bytes.start),
            column: column(bytes.start),
            end_line: self.line_at(bytes.end),
            end_column: column(bytes.end),
        }
    }
}

/// A path as git writes it in a diff's header.
fn patch_name(side: &str, path: &str) -> String {
    if path.contains(|c: char| c.is_ascii_control() || c == '"' || c == '\\') {
        let escaped = path.chars().map(|c| match c {
            '"' | '\\' => format!("\\{c}"),
            _ if c.is_ascii_control() => format!("\\{:03o}", c as u8),
            _ => c.into(),
        });
        format!("\"{side}/{}\"", escaped.collect::<String>())
    } else {
        format!("{side}/{path}{}", if path.contains(' ') { "\t" } else { "" })
    }
}

/// Whether no test should pin `node`: types, imports, logging, hints, and the wording of errors.
fn is_arid(node: Node<'_>) -> bool {
    let is_wording = node.is(Shape::Text);
    node.upwards().any(|above| match above.shape() {
        Shape::Type | Shape::Import | Shape::Attribute | Shape::Assert => true,
        Shape::Statement => {
            above.first().is_some_and(|only| is_arid_call(only) || only.is(Shape::Text))
        }
        Shape::Call => is_arid_call(above) || is_wording && makes_error(above),
        Shape::Throw => is_wording,
        Shape::Binding => {
            above.bound_name().is_some_and(|name| is_among(name.text(), "__all__ __slots__"))
        }
        Shape::If => is_arid_branch(above),
        _ => {
            is_among(above.kind(), "macro_definition ERROR export_clause") || above.part() == "tag"
        }
    })
}

fn is_arid_call(call: Node<'_>) -> bool {
    const HINTS: &str = "sleep Sleep with_capacity reserve shrink_to_fit Grow require debug_assert \
        debug_assert_eq debug_assert_ne dbg eprintln eprint unreachable todo unimplemented TypeVar getLogger";
    const LEVELS: &str = "trace debug info warn warning error exception critical log logf print printf println \
        debugf infof warnf errorf";
    const LOGGERS: &str = "log logger logging console slog tracing warnings klog glog logrus";
    if !call.is(Shape::Call) {
        return false;
    }
    let callee = call.callee();
    let owner = callee.rsplit(['.', ':']).filter(|part| !part.is_empty()).nth(1);
    let is_level = is_among(&call.called().to_ascii_lowercase(), LEVELS);
    is_among(call.called(), HINTS)
        || match owner {
            Some(owner) => {
                is_level && is_among(&owner.trim_matches('_').to_ascii_lowercase(), LOGGERS)
            }
            None => {
                is_among(callee, "debug trace")
                    || call.kind() == "macro_invocation" && is_among(callee, "info warn error")
            }
        }
}

/// Whether `call` builds an error from a message.
pub(super) fn makes_error(call: Node<'_>) -> bool {
    let name = call.called();
    is_among(name, "Err Errorf panic expect bail anyhow context Wrap Wrapf")
        || ["Error", "Exception", "Warning"].iter().any(|end| name.ends_with(end))
        || call.callee() == "errors.New"
}

/// Whether an `if` only guards logging, or code that never runs under test.
fn is_arid_branch(branch: Node<'_>) -> bool {
    let asks = branch.condition().map_or("", Node::text);
    let only_logs = |body: Node| {
        let body = body.first().filter(|list| list.kind() == "statement_list").unwrap_or(body);
        body.first().is_some()
            && body.children().all(|it| is_arid_call(it) || it.first().is_some_and(is_arid_call))
    };
    asks.starts_with("__name__")
        || asks.ends_with("TYPE_CHECKING")
        || branch.field("alternative").is_none() && branch.consequence().is_some_and(only_logs)
}
