//! Finds the code of a test that a runner has named.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    change::Change,
    language::{Code, Located, Role, Test},
    runner::TestId,
};

/// A test of the new tree.
#[derive(Clone)]
pub(super) struct Found {
    pub(super) code: Arc<Code>,
    /// Every test of the file that could be meant. There is at least one.
    pub(super) tests: Vec<Test>,
    /// Whether the name is the runner's in full, with no part computed at run time.
    pub(super) is_sure: bool,
}

impl Found {
    pub(super) fn located(&self) -> Located<'_> {
        Located { code: &self.code, test: &self.tests[0] }
    }

    pub(super) fn text(&self) -> String {
        code_of(self.code.text(), &self.tests[0])
    }
}

/// The lines of `test` in its `file`.
pub(super) fn code_of(file: &str, test: &Test) -> String {
    let own = file.lines().zip(1..).filter(|(_, line)| test.lines.contains(line));
    own.map(|(text, _)| format!("{text}\n")).collect()
}

/// How well `test` in the file at `path` fits `id`, where it does at all.
pub(super) fn fit(id: &TestId, path: &str, test: &Test) -> Option<(bool, usize)> {
    let runner = id.runner();
    (runner.may_hold(id, path) && runner.names(id, path, test)).then(|| {
        let is_literal = !test.name.iter().any(|part| part.contains('*'));
        let is_whole = runner.separator() != " > " || id.name.starts_with(&test.name);
        (is_literal && is_whole, test.name.iter().map(String::len).sum())
    })
}

impl Change {
    /// The test of the new tree that `id` names.
    pub(super) fn find(&self, id: &TestId) -> Option<Found> {
        let is_own_file = !id.file.is_empty() && !matches!(id.runner, "cargo" | "go");
        let paths: Vec<_> = if is_own_file {
            vec![id.file.as_str()]
        } else {
            let holds_tests =
                |path: &&str| id.runner == "cargo" || self.roles.of(path) == Role::Test;
            self.paths().filter(|path| id.runner().may_hold(id, path)).filter(holds_tests).collect()
        };
        let mut fits = Vec::new();
        for code in paths.into_iter().filter_map(|path| self.code(path)) {
            let each =
                code.tests().iter().filter_map(|test| Some((fit(id, code.path(), test)?, test)));
            fits.extend(each.map(|(fit, test)| (fit, code.clone(), test.clone())));
        }
        let (best, code, _) = fits.iter().max_by_key(|(fit, ..)| *fit)?.clone();
        fits.retain(|(fit, ..)| *fit == best);
        let is_sure = best.0 && fits.iter().all(|(_, other, _)| other.path() == code.path());
        fits.retain(|(_, other, _)| other.path() == code.path());
        Some(Found { code, tests: fits.into_iter().map(|(.., test)| test).collect(), is_sure })
    }
}

/// The lines of a test file outside its tests, short of those that cannot do anything.
pub(super) fn surroundings(code: &Code) -> BTreeSet<&str> {
    let lines = code.text().lines().zip(1..);
    let outside =
        lines.filter(|(_, line)| !code.tests().iter().any(|test| test.lines.contains(line)));
    let inert = ["import ", "from ", "use ", "package ", "#", "//", "describe(", "class "];
    let lines =
        outside.map(|(text, _)| text.trim()).filter(|text| text.contains(char::is_alphanumeric));
    lines.filter(|text| !inert.iter().any(|start| text.starts_with(start))).collect()
}
