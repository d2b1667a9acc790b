//! What can be told from paths and syntax alone. Nothing here reads a file or runs a program.
//!
//! Paths are relative to the repository's root, with `/` between their parts. Lines count from 1.

mod changes;
mod code;
mod findings;
#[cfg(feature = "go")]
mod go;
mod inline;
#[cfg(feature = "javascript")]
mod javascript;
mod mutation;
mod operators;
mod pairing;
mod probe;
#[cfg(feature = "python")]
mod python;
mod rewrite;
mod role;
#[cfg(feature = "rust")]
mod rust;
mod syntax;
mod test;

use std::ops::Range;

pub use changes::{ChangedLine, Effect};
pub use code::{ChangedFile, Code};
pub use findings::{SyntaxFinding, special_cases, syntax_findings};
pub use mutation::Mutation;
pub use pairing::{Located, TestPair, pair_tests};
pub use probe::{Probed, REACH_VARIABLE};
use rewrite::Edit;
pub use rewrite::{PLANTED, Pruned};
pub use role::{Role, Roles};
use syntax::{Grammar, Node, Shape};
use test::Declared;
pub use test::{Marker, Test};

/// One programming language: what the shared logic of [`Code`] cannot know.
pub trait Language: Sync {
    /// `rust`, `python`, `javascript`, `typescript` or `go`.
    fn name(&self) -> &'static str;

    /// The endings of its files' names, without the dot.
    fn extensions(&self) -> &'static [&'static str];

    /// Its parser's tables, with the shape of each kind of node.
    fn grammar(&self) -> &'static Grammar;

    /// Whether runners look for tests in a file of this name, given whether a folder of tests holds it.
    fn is_test_file(&self, path: &str, among_tests: bool) -> bool;

    /// Whether `line`, which the grammar cannot read, is valid all the same.
    fn is_grammar_gap(&self, _line: &str) -> bool {
        false
    }

    /// The tests under `root`, in order.
    fn tests<'a>(&self, root: Node<'a>) -> Vec<Declared<'a>>;

    /// The items of a source file that are compiled only for its tests.
    fn inline_tests<'a>(&self, _root: Node<'a>) -> Vec<Node<'a>> {
        Vec::new()
    }

    /// Makes `test` fail before it does anything else.
    fn plant(&self, test: &Declared<'_>) -> Vec<Edit>;

    /// Adds a failing test in the style of `neighbour`, with `planted` in its name.
    fn failing_test(&self, neighbour: &Declared<'_>) -> Option<Edit>;

    /// What stands where a statement was dropped.
    fn empty_statement(&self) -> &'static str {
        ""
    }

    /// Announces `id` when `site` runs. The site is a statement, or a function's only expression.
    /// `first_id` is unique to the file.
    fn probe(&self, site: Node<'_>, id: u32, first_id: u32) -> Option<Vec<Edit>>;

    /// What the probes numbered `ids` need elsewhere in the file.
    fn probe_support(&self, _root: Node<'_>, _ids: Range<u32>) -> Vec<Edit> {
        Vec::new()
    }

    /// What makes `condition` always have `value`.
    fn forced(&self, _condition: &str, value: bool) -> String {
        value.to_string()
    }

    /// Plain values that `function` could return.
    fn plain_results(&self, function: Node<'_>) -> &'static [&'static str];

    /// Matches a line, without its white space and with `"` for quotes, that asks whether it is under test.
    fn test_awareness(&self) -> &'static str;

    /// The modules that the file at `path` imports, each as the parts of a path without its ending.
    /// One that starts with an empty part is given from the repository's root.
    fn imports(&self, path: &str, root: Node<'_>) -> Vec<Vec<String>>;
}

const LANGUAGES: &[&dyn Language] = &[
    #[cfg(feature = "rust")]
    &rust::Rust,
    #[cfg(feature = "python")]
    &python::Python,
    #[cfg(feature = "javascript")]
    &javascript::Script::Plain,
    #[cfg(feature = "typescript")]
    &javascript::Script::Typed,
    #[cfg(feature = "typescript")]
    &javascript::Script::TypedWithMarkup,
    #[cfg(feature = "go")]
    &go::Go,
];

/// The language that `path` is written in, where it is one of those built in.
pub fn language_of(path: &str) -> Option<&'static dyn Language> {
    let (_, extension) = path.rsplit_once('.')?;
    LANGUAGES.iter().copied().find(|language| language.extensions().contains(&extension))
}

/// The folder of `path`, empty at the root, and its file's name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($($part:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($part),+)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
use pattern;

/// Whether `word` is in `list`, whose words are set apart by spaces.
fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each == word)
}
