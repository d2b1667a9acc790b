//! A parsed file, and one file of a change on both sides.

use std::{fmt, ops::Range, sync::OnceLock};

use super::{Language, Node, Role, Shape, Test, language_of, syntax::Tree};

/// A parsed file.
///
/// ```
/// use provefab_sandbox::evidence::language::Code;
///
/// let old = Code::parse("age.py", "def adult(age):\n    return age > 18\n").unwrap();
/// let new = Code::parse("age.py", "def adult(age):\n    return age >= 18  # fixed\n").unwrap();
/// let changed = new.changed_lines(Some(&old));
/// assert_eq!(changed[0].line, 2);
/// assert!(new.mutations(&changed).iter().any(|mutation| mutation.replacement == ">"));
/// ```
#[derive(Clone)]
pub struct Code {
    path: String,
    text: String,
    language: &'static dyn Language,
    pub(super) tree: Tree,
    line_starts: Vec<usize>,
    tests: OnceLock<Vec<Test>>,
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code").field("path", &self.path).finish_non_exhaustive()
    }
}

impl Code {
    /// Parses `text`, or gives `None` where `path` is in no language built in.
    pub fn parse(path: &str, text: impl Into<String>) -> Option<Self> {
        let (language, text) = (language_of(path)?, text.into());
        let tree = Tree::parse(language.grammar(), &text)?;
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Some(Self { path: path.into(), text, language, tree, line_starts, tests: OnceLock::new() })
    }

    /// Its path.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its language.
    pub fn language(&self) -> &'static dyn Language {
        self.language
    }

    /// The first line that does not parse.
    pub fn syntax_error(&self) -> Option<u32> {
        let is_gap = |line| self.language.is_grammar_gap(&self.text[self.line_bytes(line)]);
        let lines = self.tree.errors.iter().map(|at| self.line_at(at.start)..=self.line_at(at.end));
        lines.filter(|lines| !lines.clone().any(is_gap)).map(|lines| *lines.start()).next()
    }

    /// Its tests, in order.
    pub fn tests(&self) -> &[Test] {
        self.tests.get_or_init(|| Test::all_in(self))
    }

    /// A hash of its syntax, without formatting, comments or quotes.
    pub fn fingerprint(&self) -> u64 {
        self.root().hash()
    }

    /// The modules that it imports, as [`Language::imports`] gives them.
    pub fn imports(&self) -> Vec<Vec<String>> {
        self.language.imports(&self.path, self.root())
    }

    /// The innermost named function at `line`: its scopes and name, and its first line.
    pub fn function_at(&self, line: u32) -> Option<(Vec<String>, u32)> {
        fn name(node: Node<'_>) -> Option<Node<'_>> {
            match node.shape() {
                Shape::Function => node.field("name"),
                Shape::Scope => node.field("name").or_else(|| node.field("type")?.tokens().next()),
                Shape::Lambda => node.parent().and_then(|to| to.bound_name().or(to.field("key"))),
                _ => None,
            }
        }
        let mut tokens = self.nodes_in(self.line_bytes(line)).filter(|node| node.is_leaf());
        let function = tokens.find_map(|token| {
            token.upwards().find(|node| node.is_callable() && name(*node).is_some())
        })?;
        let receiver =
            function.field("receiver").and_then(|it| it.walk().find(|it| it.is(Shape::Type)));
        let names = function.upwards().filter_map(name).chain(receiver);
        let mut names: Vec<_> = names.map(Node::value).collect();
        names.reverse();
        Some((names, function.line()))
    }

    /// Whether `test`, which is one of its own, holds the identifier `name`.
    pub fn mentions(&self, test: &Test, name: &str) -> bool {
        self.node(test.node).tokens().any(|token| token.text() == name)
    }

    /// The text of each outermost statement or definition.
    pub(crate) fn items(&self) -> impl Iterator<Item = &str> {
        self.root().children().map(|item| item.text())
    }

    pub(super) fn line_at(&self, byte: usize) -> u32 {
        self.line_starts.partition_point(|start| *start <= byte) as u32
    }

    /// The bytes of `line` with its line end. Past the last line there are none.
    pub(super) fn line_bytes(&self, line: u32) -> Range<usize> {
        let start = |index: usize| self.line_starts.get(index).copied().unwrap_or(self.text.len());
        start((line as usize).saturating_sub(1))..start(line as usize)
    }

    /// What stands before `byte` on its line.
    pub(super) fn line_before(&self, byte: usize) -> &str {
        &self.text[self.line_bytes(self.line_at(byte)).start..byte]
    }
}

/// One file of a change, on both sides.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    /// Its path.
    pub path: String,
    /// What it is for.
    pub role: Role,
    /// Its old text, unless it is new or binary.
    pub old_text: Option<String>,
    /// Its new text, unless it is deleted or binary.
    pub new_text: Option<String>,
    /// The old side, where it is in a language built in.
    pub old: Option<Code>,
    /// The new side, likewise.
    pub new: Option<Code>,
}

impl ChangedFile {
    /// Parses both sides of `path`.
    pub fn new(path: &str, role: Role, old: Option<String>, new: Option<String>) -> Self {
        let parse = |text: &Option<String>| Code::parse(path, text.as_deref()?);
        Self {
            path: path.into(),
            role,
            old: parse(&old),
            new: parse(&new),
            old_text: old,
            new_text: new,
        }
    }
}
