//! A syntax tree in terms that all languages share. No other module walks tree-sitter's own.
//!
//! Nodes lie in one list, each before its descendants, so no walk recurses however deep the code nests.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
};

use super::Code;

mod node;

pub use node::Node;

/// What a node is, whatever its grammar calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A function or method with a name.
    Function,
    /// A function that is an expression.
    Lambda,
    /// A class, module, trait or `impl`.
    Scope,
    /// A list of statements.
    Block,
    /// An `if`, with its `condition`.
    If,
    /// A conditional expression.
    Choice,
    /// An arm of a `match` or `switch`.
    Case,
    /// Any loop.
    Loop,
    /// A `try` with its handlers.
    Try,
    /// One such handler.
    Catch,
    /// `return`.
    Return,
    /// `throw` or `raise`.
    Throw,
    /// `break` or `continue`.
    Jump,
    /// Python's `assert`.
    Assert,
    /// An expression that stands as a statement.
    Statement,
    /// A declaration or an assignment.
    Binding,
    /// An assignment with an operator, or `++`.
    Update,
    /// A call of a function, constructor or macro.
    Call,
    /// An operator between operands.
    Binary,
    /// An operator before its operand.
    Unary,
    /// `a.b` or `a::b`.
    Member,
    /// A list, tuple, set, map or record.
    Collection,
    /// A key with its value.
    Pair,
    /// Parentheses that only group.
    Group,
    /// An identifier.
    Name,
    /// A string or a character.
    Text,
    /// A regular expression.
    Pattern,
    /// A number.
    Number,
    /// True or false.
    Bool,
    /// The absent value.
    Null,
    /// An import.
    Import,
    /// A type, which never runs.
    Type,
    /// An attribute or a decorator.
    Attribute,
    /// A comment. None is kept in the tree.
    Comment,
    /// Anything else.
    Other,
}

/// A tree-sitter grammar, with the shape of each kind of node.
pub struct Grammar {
    language: tree_sitter::Language,
    shapes: Vec<Shape>,
}

impl Grammar {
    /// `shapes` lists the kinds of each shape, set apart by spaces.
    pub(super) fn new(language: tree_sitter::Language, shapes: &[(Shape, &str)]) -> Self {
        let kinds = shapes.iter().flat_map(|(shape, kinds)| {
            kinds.split_ascii_whitespace().map(move |kind| (kind, *shape))
        });
        let by_kind: std::collections::HashMap<_, _> = kinds.collect();
        let shape = |id| {
            let kind = language.node_kind_for_id(id).filter(|_| language.node_kind_is_named(id));
            kind.and_then(|kind| by_kind.get(kind).copied()).unwrap_or(Shape::Other)
        };
        let shapes = (0..language.node_kind_count() as u16).map(shape).collect();
        Self { language, shapes }
    }
}

#[derive(Clone, Debug)]
struct Entry {
    kind: &'static str,
    field: &'static str,
    shape: Shape,
    named: bool,
    bytes: Range<u32>,
    parent: u32,
    /// The index after its last descendant.
    after: u32,
    hash: u64,
}

/// The nodes of one file.
#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    entries: Vec<Entry>,
    pub(super) comments: Vec<Range<usize>>,
    /// What the grammar could not read, or found missing.
    pub(super) errors: Vec<Range<usize>>,
}

impl Tree {
    pub(super) fn parse(grammar: &'static Grammar, text: &str) -> Option<Self> {
        u32::try_from(text.len()).ok()?;
        let mut parser = tree_sitter::Parser::new();
        parser.set_language(&grammar.language).ok()?;
        let parsed = parser.parse(text, None)?;
        let (mut tree, mut cursor, mut open) = (Self::default(), parsed.walk(), Vec::new());
        loop {
            let field =
                cursor.field_id().and_then(|id| grammar.language.field_name_for_id(id.get()));
            let parent = open.last().copied().unwrap_or(0);
            if let Some(index) = tree.add(grammar, cursor.node(), field.unwrap_or(""), parent) {
                if !is_atom(tree.entries[index].shape, cursor.node()) && cursor.goto_first_child() {
                    open.push(index as u32);
                    continue;
                }
                tree.close(index, text);
            }
            while !cursor.goto_next_sibling() {
                let Some(index) = open.pop() else { return Some(tree) };
                cursor.goto_parent();
                tree.close(index as usize, text);
            }
        }
    }

    fn add(
        &mut self,
        grammar: &'static Grammar,
        node: tree_sitter::Node,
        field: &'static str,
        parent: u32,
    ) -> Option<usize> {
        let shape_of = |node: tree_sitter::Node| {
            grammar.shapes.get(usize::from(node.kind_id())).copied().unwrap_or(Shape::Other)
        };
        let shape = shape_of(node);
        if node.is_error() || node.is_missing() {
            self.errors.push(node.byte_range());
        }
        // A string that stands alone in Python is documentation.
        let is_docstring = shape == Shape::Statement
            && node.child_count() == 1
            && node.child(0).is_some_and(|only| {
                only.child(0).is_some_and(|quote| quote.kind() == "string_start")
            });
        if shape == Shape::Comment || is_docstring {
            self.comments.push(node.byte_range());
            return None;
        }
        self.entries.push(Entry {
            kind: grammar.language.node_kind_for_id(node.kind_id()).unwrap_or("ERROR"),
            field,
            shape,
            named: node.is_named(),
            bytes: node.start_byte() as u32..node.end_byte() as u32,
            parent,
            after: 0,
            hash: 0,
        });
        Some(self.entries.len() - 1)
    }

    /// Hashes a node whose descendants are all there. Layout has the hash 0.
    fn close(&mut self, index: usize, text: &str) {
        let after = self.entries.len();
        self.entries[index].after = after as u32;
        let entry = &self.entries[index];
        let own = &text[entry.bytes.start as usize..entry.bytes.end as usize];
        let hash = if after == index + 1 {
            match entry.shape {
                Shape::Text => hash_of(("text", unquoted(own))),
                Shape::Number => hash_of(own.to_ascii_lowercase().replace('_', "")),
                _ if matches!(entry.kind, "," | ";" | "(" | ")" | "`" | "string_end") => 0,
                _ if entry.kind == "string_start" || own.trim().is_empty() => 0,
                Shape::Block => 0,
                _ if entry.kind == "jsx_text" => {
                    hash_of(own.split_whitespace().collect::<String>())
                }
                _ if index == 0 => 0,
                _ => hash_of(own.replace('\r', "")),
            }
        } else {
            let children = || {
                let next =
                    |at: &usize| Some(self.entries[*at].after as usize).filter(|at| *at < after);
                std::iter::successors(Some(index + 1), next).map(|at| &self.entries[at])
            };
            let mut named = children().filter(|child| child.named && child.hash != 0);
            match (named.next(), named.next()) {
                (Some(only), None) if self.only_wraps(entry, only) => only.hash,
                _ => {
                    let parts = children().map(|child| child.hash).filter(|hash| *hash != 0);
                    hash_of((entry.kind, parts.collect::<Vec<_>>()))
                }
            }
        };
        self.entries[index].hash = hash;
    }

    /// Whether a formatter may add or drop `entry` around its `only` child.
    fn only_wraps(&self, entry: &Entry, only: &Entry) -> bool {
        match entry.kind {
            "formal_parameters" | "required_parameter" => true,
            "block" => {
                matches!(
                    self.entries[entry.parent as usize].kind,
                    "match_arm" | "closure_expression"
                ) && only.shape != Shape::Statement
            }
            _ => entry.shape == Shape::Group,
        }
    }
}

/// Whether a literal is kept as one token, which a string is unless it holds code.
fn is_atom(shape: Shape, node: tree_sitter::Node) -> bool {
    let is_code =
        |part: tree_sitter::Node| matches!(part.kind(), "interpolation" | "template_substitution");
    match shape {
        Shape::Text => !node.children(&mut node.walk()).any(is_code),
        _ => matches!(shape, Shape::Number | Shape::Bool | Shape::Pattern),
    }
}

/// A string literal's content, the same under any quotes and line ends.
fn unquoted(literal: &str) -> String {
    let body = literal.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim_matches('#');
    let quotes = if body.len() >= 6 && (body.starts_with("\"\"\"") || body.starts_with("'''")) {
        3
    } else {
        1
    };
    let content = body.get(quotes..body.len().saturating_sub(quotes)).unwrap_or(body);
    content.replace("\\\"", "\"").replace("\\'", "'").replace('\r', "")
}

pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Code {
    pub(super) fn root(&self) -> Node<'_> {
        self.node(0)
    }

    pub(super) fn node(&self, index: usize) -> Node<'_> {
        Node { code: self, index }
    }

    /// The nodes that start within `bytes`, each before its descendants.
    pub(super) fn nodes_in(&self, bytes: Range<usize>) -> impl Iterator<Item = Node<'_>> {
        let from = |byte| self.tree.entries.partition_point(|it| (it.bytes.start as usize) < byte);
        (from(bytes.start)..from(bytes.end)).map(|index| self.node(index))
    }
}
