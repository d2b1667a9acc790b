//! What can be told from paths and syntax alone. Nothing here reads a file or runs a program.
//!
//! Paths are relative to the repository's root, with `/` between their parts. Lines count from 1.
#![allow(unused_variables, dead_code)]

use std::{collections::BTreeSet, ops::RangeInclusive};

use provefab_core::evidence::{FindingKind, Span};

/// One programming language.
pub trait Language: Sync {
    /// `rust`, `python`, `javascript`, `typescript` or `go`.
    fn name(&self) -> &'static str;
}

/// The language that `path` is written in, where it is one of those built in.
pub fn language_of(path: &str) -> Option<&'static dyn Language> {
    todo!()
}

/// What a file is for, which decides the side that it is taken from in each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Code of the product, in any programming language. Rust source may hold inline tests.
    Source,
    /// A file that runners look for tests in.
    Test,
    /// Fixtures, helpers, mocks and snapshots.
    TestSupport,
    /// Settings of a test runner, and files that it loads by itself, such as `conftest.py`.
    RunnerSettings,
    /// A file that may hold both dependencies and runner keys, such as `package.json`.
    Manifest,
    /// A dependency lock or a list of requirements.
    Lock,
    /// Prose and its pictures.
    Docs,
    /// Anything else: data, templates, CI.
    Other,
}

/// Tells each path's [`Role`].
#[derive(Clone, Debug, Default)]
pub struct Roles {}

impl Roles {
    /// The conventional roles, with every path that matches one of `test_paths` on the tests' side.
    pub fn new(test_paths: &[String]) -> Result<Self, globset::Error> {
        todo!()
    }

    /// Notes whether `path` is compiled only for tests, as a Rust `#[cfg(test)] mod x;` file is.
    /// `read` gives the text of other files on the same side. Call it for each changed path.
    pub fn learn(&mut self, path: &str, read: &dyn Fn(&str) -> Option<String>) {
        todo!()
    }

    /// What `path` is for.
    pub fn of(&self, path: &str) -> Role {
        todo!()
    }
}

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
    /// Another test's `only` keeps it from running.
    Shadowed,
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
}

impl Test {
    /// Whether a runner's `id` names this test or one of its cases: `m::tests::a`, `f.py::C::test_a[1]`,
    /// `f.C.test_a`, `suite > title`, `suite title` or `TestA/case`. The file is not compared.
    pub fn is_named_by(&self, id: &str) -> bool {
        todo!()
    }
}

/// When a changed line takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The variable that names the file to which each probe appends its id and a line feed, once in
/// each process. Without it, probes do nothing.
pub const REACH_VARIABLE: &str = "PROVEFAB_REACH";

/// The message of every planted failure.
pub const PLANTED: &str = "provefab planted failure";

/// A file whose changed statements announce that they ran. Its lines keep their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probed {
    /// The new text.
    pub text: String,
    /// Each probe's id, with the changed lines that it stands for. A line that can hold no probe,
    /// as in a `const fn`, is in none.
    pub probes: Vec<(u32, Vec<u32>)>,
}

/// One small break of a changed line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// What is replaced.
    pub span: Span,
    /// The same, in bytes.
    pub bytes: std::ops::Range<usize>,
    /// Its family, such as `boundary`.
    pub operator: &'static str,
    /// What stands there instead.
    pub replacement: String,
}

/// A file without some of its items. The other lines keep their numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pruned {
    /// The new text.
    pub text: String,
    /// The tests that went.
    pub tests: Vec<Test>,
}

/// A parsed file.
#[derive(Clone, Debug)]
pub struct Code {}

impl Code {
    /// Parses `text`, or gives `None` where `path` is in no language built in.
    pub fn parse(path: &str, text: impl Into<String>) -> Option<Self> {
        todo!()
    }

    /// Its path.
    pub fn path(&self) -> &str {
        todo!()
    }

    /// Its text.
    pub fn text(&self) -> &str {
        todo!()
    }

    /// Its language.
    pub fn language(&self) -> &'static dyn Language {
        todo!()
    }

    /// The first line that does not parse.
    pub fn syntax_error(&self) -> Option<u32> {
        todo!()
    }

    /// Its tests, in order.
    pub fn tests(&self) -> &[Test] {
        todo!()
    }

    /// A hash of its syntax, without formatting, comments or quotes.
    pub fn fingerprint(&self) -> u64 {
        todo!()
    }

    /// A hash of its inline tests and what supports them, or `None` where it has none.
    pub fn inline_tests_fingerprint(&self) -> Option<u64> {
        todo!()
    }

    /// Its text with the inline tests of `other` in place of its own; with none, without tests.
    pub fn with_tests_of(&self, other: Option<&Self>) -> String {
        todo!()
    }

    /// Its text without the tests, helpers or imported names that a compiler's errors point at, each
    /// given as line and column. `None` where nothing can go. In source, only inline tests can.
    pub fn without_items_at(&self, places: &[(u32, u32)], role: Role) -> Option<Pruned> {
        todo!()
    }

    /// Its text with a failure at the start of each of `tests`.
    pub fn with_failure_in(&self, tests: &[&Test]) -> String {
        todo!()
    }

    /// Its text with one more test, which always fails, and that test. `None` where it has no test
    /// to take the style from.
    pub fn with_failing_test(&self) -> Option<(String, Test)> {
        todo!()
    }

    /// The lines that differ from `old`, in order.
    pub fn changed_lines(&self, old: Option<&Self>) -> Vec<ChangedLine> {
        todo!()
    }

    /// Its text with probes for `lines`, numbered from `first_id`.
    pub fn with_probes(&self, lines: &[ChangedLine], first_id: u32) -> Probed {
        todo!()
    }

    /// The mutants of `lines`, in order.
    pub fn mutations(&self, lines: &[ChangedLine]) -> Vec<Mutation> {
        todo!()
    }

    /// Its text with `mutation` made.
    pub fn mutated(&self, mutation: &Mutation) -> String {
        todo!()
    }

    /// `mutation` as a unified diff that `git apply` takes.
    pub fn patch(&self, mutation: &Mutation) -> String {
        todo!()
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
        todo!()
    }
}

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
    todo!()
}

/// A finding that needs no run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxFinding {
    /// What it is about.
    pub kind: FindingKind,
    /// The file.
    pub path: String,
    /// The line.
    pub line: Option<u32>,
    /// What was seen, in a sentence.
    pub detail: String,
    /// The test that it is about, as it was on the old side.
    pub test: Option<Test>,
}

/// Every finding that the two sides show, except `special_case`.
pub fn syntax_findings(files: &[ChangedFile]) -> Vec<SyntaxFinding> {
    todo!()
}

/// Where new source in `files` singles out an input of one of the `proving` tests.
pub fn special_cases(files: &[ChangedFile], proving: &[Located<'_>]) -> Vec<SyntaxFinding> {
    todo!()
}
