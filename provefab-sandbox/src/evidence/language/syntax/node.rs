//! One node of a syntax tree, and the questions that are asked of it in every language.

use std::{
    iter::successors,
    ops::{Range, RangeInclusive},
};

use super::{Code, Entry, Shape, unquoted};

/// A place in the syntax of a [`Code`].
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(crate) code: &'a Code,
    pub(crate) index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.code, other.code)
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.code.tree.entries[self.index]
    }

    /// The grammar's name for it.
    pub(crate) fn kind(self) -> &'static str {
        self.entry().kind
    }

    pub(crate) fn shape(self) -> Shape {
        self.entry().shape
    }

    pub(crate) fn is(self, shape: Shape) -> bool {
        self.shape() == shape
    }

    /// Its part in its parent, such as `condition`, or nothing.
    pub(crate) fn part(self) -> &'static str {
        self.entry().field
    }

    /// Equal for equal syntax, whatever the formatting, comments and quotes.
    pub(crate) fn hash(self) -> u64 {
        self.entry().hash
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub(crate) fn start(self) -> usize {
        self.entry().bytes.start as usize
    }

    pub(crate) fn end(self) -> usize {
        self.entry().bytes.end as usize
    }

    pub(crate) fn text(self) -> &'a str {
        &self.code.text()[self.bytes()]
    }

    pub(crate) fn line(self) -> u32 {
        self.code.line_at(self.start())
    }

    pub(crate) fn lines(self) -> RangeInclusive<u32> {
        self.line()..=self.code.line_at(self.end().saturating_sub(1).max(self.start()))
    }

    pub(crate) fn is_named(self) -> bool {
        self.entry().named
    }

    pub(crate) fn is_leaf(self) -> bool {
        self.entry().after as usize == self.index + 1
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        (self.index..self.entry().after as usize).contains(&other.index)
    }

    pub(crate) fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.code.node(self.entry().parent as usize))
    }

    /// Itself, its parent and so on.
    pub(crate) fn upwards(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |node| node.parent())
    }

    /// Itself and all below it, in order.
    pub(crate) fn walk(self) -> impl DoubleEndedIterator<Item = Self> {
        (self.index..self.entry().after as usize).map(move |index| self.code.node(index))
    }

    /// Its tokens, without those that only lay code out.
    pub(crate) fn tokens(self) -> impl Iterator<Item = Self> {
        self.walk().filter(|node| node.is_leaf() && node.hash() != 0)
    }

    /// Its children, keywords and punctuation included.
    pub(crate) fn parts(self) -> impl Iterator<Item = Self> {
        successors((!self.is_leaf()).then(|| self.code.node(self.index + 1)), |node| node.next())
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.parts().filter(|node| node.is_named())
    }

    pub(crate) fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.parts().find(|node| node.part() == name)
    }

    /// The text of a field, or nothing.
    pub(crate) fn field_text(self, name: &str) -> &'a str {
        self.field(name).map_or("", Self::text)
    }

    pub(crate) fn next(self) -> Option<Self> {
        let after = self.entry().after;
        (after < self.parent()?.entry().after).then(|| self.code.node(after as usize))
    }

    pub(crate) fn previous(self) -> Option<Self> {
        let parent = self.parent()?;
        self.code.node(self.index - 1).upwards().find(|node| node.parent() == Some(parent))
    }

    /// Its earlier siblings, nearest first.
    pub(crate) fn earlier(self) -> impl Iterator<Item = Self> {
        successors(self.previous(), |node| node.previous())
    }

    /// The attributes or decorators that stand before it.
    pub(crate) fn attributes(self) -> impl Iterator<Item = Self> {
        self.earlier()
            .take_while(|node| node.is(Shape::Attribute) && !node.text().starts_with("#!"))
    }

    /// Its bytes with those of its attributes.
    pub(crate) fn extent(self) -> Range<usize> {
        self.attributes().last().unwrap_or(self).start()..self.end()
    }

    /// Itself without the parentheses around it.
    pub(crate) fn bare(self) -> Self {
        successors(Some(self), |node| node.first().filter(|_| node.is(Shape::Group)))
            .last()
            .unwrap_or(self)
    }

    pub(crate) fn is_literal(self) -> bool {
        matches!(self.shape(), Shape::Text | Shape::Number | Shape::Bool | Shape::Null)
            && self.is_leaf()
    }

    pub(crate) fn is_callable(self) -> bool {
        matches!(self.shape(), Shape::Function | Shape::Lambda)
    }

    /// A string's content, or any other node's text.
    pub(crate) fn value(self) -> String {
        if self.is(Shape::Text) { unquoted(self.text()) } else { self.text().to_owned() }
    }

    /// Its text without white space or comments, and with `"` for quotes.
    pub(crate) fn compact(self) -> String {
        self.walk().filter(|node| node.is_leaf()).map(Self::spelling).collect()
    }

    /// A token as [`compact`](Self::compact) writes it.
    pub(crate) fn spelling(self) -> std::borrow::Cow<'a, str> {
        if self.is(Shape::Text) {
            format!("\"{}\"", self.value()).into()
        } else {
            self.text().into()
        }
    }

    /// What a call calls, such as `self.check`.
    pub(crate) fn callee(self) -> &'a str {
        self.first().filter(|_| self.is(Shape::Call)).map_or("", Self::text)
    }

    /// The last name of the [`callee`](Self::callee).
    pub(crate) fn called(self) -> &'a str {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        self.callee().rsplit(|c| !is_word(c)).next().unwrap_or_default()
    }

    /// A call's arguments. Those of a Rust macro are bare tokens.
    pub(crate) fn arguments(self) -> impl Iterator<Item = Self> {
        self.children().skip(1).last().into_iter().flat_map(Self::children)
    }

    /// The token of an operator.
    pub(crate) fn operator(self) -> Option<Self> {
        self.parts().find(|node| !node.is_named())
    }

    pub(crate) fn operator_kind(self) -> &'static str {
        self.operator().map_or("", Self::kind)
    }

    /// What an `if`, a conditional expression or a `while` asks.
    pub(crate) fn condition(self) -> Option<Self> {
        let unnamed = || match (self.shape(), self.kind()) {
            (Shape::Choice, _) => self.children().nth(1),
            (_, "if_clause") => self.first(),
            _ => None,
        };
        self.field("condition").or_else(unnamed)
    }

    /// What runs when its condition holds, or its case is chosen.
    pub(crate) fn consequence(self) -> Option<Self> {
        match self.shape() {
            Shape::Case => self.field("body").or_else(|| self.children().last()),
            _ => self
                .field("consequence")
                .or_else(|| self.first().filter(|_| self.is(Shape::Choice))),
        }
    }

    /// The value of a condition that needs no run to tell.
    pub(crate) fn constant(self) -> Option<bool> {
        let plain = |node: Self| match node.bare() {
            node if node.is_literal() => {
                let falsy = matches!(&*node.value(), "false" | "False" | "0" | "");
                Some(!falsy && !node.is(Shape::Null))
            }
            _ => None,
        };
        let node = self.bare();
        let operands: Vec<_> = node.children().take(3).collect();
        match (node.shape(), node.operator_kind(), &operands[..]) {
            (Shape::Unary, "!" | "not", [only]) => plain(*only).map(|value| !value),
            (Shape::Binary, "&&" | "and", _) => {
                operands.iter().filter_map(|it| plain(*it)).find(|it| !it)
            }
            (Shape::Binary, "||" | "or", _) => {
                operands.iter().filter_map(|it| plain(*it)).find(|it| *it)
            }
            (Shape::Binary, sign, [left, right]) if left.is_literal() && right.is_literal() => {
                let order =
                    left.text().parse::<f64>().ok()?.partial_cmp(&right.text().parse().ok()?)?;
                Some(
                    order.is_eq() && sign.contains('=') && !sign.contains('!')
                        || order.is_lt() && sign.contains(['<', '!'])
                        || order.is_gt() && sign.contains(['>', '!']),
                )
            }
            _ => plain(node),
        }
    }

    /// Whether it is one of a list of statements.
    pub(crate) fn is_statement(self) -> bool {
        let in_list = |parent: Self| {
            parent.is(Shape::Block) || parent.is(Shape::Case) && self.part() == "body"
        };
        self.is_named()
            && !matches!(self.shape(), Shape::Attribute | Shape::Case)
            && !matches!(self.kind(), "statement_list" | "label" | "line_continuation")
            && self.parent().is_some_and(in_list)
    }

    /// The innermost function whose body holds it.
    pub(crate) fn function(self) -> Option<Self> {
        let bodies = self.upwards().filter(|node| node.part() == "body");
        bodies.filter_map(Self::parent).find(|node| node.is_callable())
    }

    /// The name that a binding gives its value to.
    pub(crate) fn bound_name(self) -> Option<Self> {
        let target =
            ["name", "left", "pattern", "property"].iter().find_map(|part| self.field(part));
        target.filter(|_| self.is(Shape::Binding))?.tokens().filter(|it| it.is(Shape::Name)).last()
    }
}
