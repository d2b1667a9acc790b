//! The files of the four runs.

use std::{collections::BTreeMap, path::Path};

use super::{
    change::Change,
    disguise,
    language::{ChangedFile, Code, Role},
    manifest,
};
use crate::{
    git::{Content, Edit},
    tree::FILE,
};

/// One of the four runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Baseline,
    After,
    Replay,
    Before,
}

impl Side {
    pub(super) const ALL: [Self; 4] = [Self::Baseline, Self::After, Self::Replay, Self::Before];

    pub(super) fn has_new_tests(self) -> bool {
        matches!(self, Self::After | Self::Before)
    }

    pub(super) fn name(self) -> &'static str {
        ["baseline", "after", "replay", "before"][self as usize]
    }

    /// The run, as a sentence names it.
    pub(super) fn subject(self) -> &'static str {
        [
            "On the base",
            "With the change",
            "With the new source and the old tests",
            "With the old source and the new tests",
        ][self as usize]
    }
}

/// What stands at each of some paths, in place of what the new tree has there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Overlay(pub(super) BTreeMap<String, Option<Content>>);

impl Overlay {
    pub(super) fn text(&self, change: &Change, path: &str) -> Option<String> {
        self.0.get(path).map_or_else(|| change.base.text(path), super::change::text_of)
    }

    pub(super) fn write(&mut self, change: &Change, path: &str, text: String) {
        let present = self.0.get(path).cloned().unwrap_or_else(|| change.base.content(path));
        let content = Content { mode: present.map_or(FILE, |file| file.mode), bytes: text.into() };
        self.0.insert(path.into(), Some(content));
    }
}

/// The files of each run, by [`Side`]. Runs that cannot differ get equal ones.
pub(super) fn overlays(change: &Change, commands: &[String]) -> [Overlay; 4] {
    let whole = |side: fn(&Edit) -> &Option<Content>| {
        Overlay(
            change.edits.iter().map(|(path, edit)| (path.clone(), side(edit).clone())).collect(),
        )
    };
    let (baseline, after) = (whole(|edit| &edit.old), whole(|edit| &edit.new));
    let [replay, mut before] = [true, false].map(|new_source| mixed(change, commands, new_source));
    let is_like = |one: &Overlay, other: &Overlay| {
        let mut files =
            change.files.iter().filter(|file| file.role != Role::Docs || had_doctests(file));
        files.all(|file| one.0[&file.path] == other.0[&file.path])
    };
    if is_like(&before, &baseline) {
        return [baseline.clone(), after.clone(), after, baseline];
    } else if is_like(&replay, &baseline) || !touches_product(change) {
        return [baseline.clone(), after.clone(), baseline, after];
    }
    disguise::as_new(change, &mut before);
    [baseline, after, replay, before]
}

/// The source of one side with the tests of the other.
fn mixed(change: &Change, commands: &[String], new_source: bool) -> Overlay {
    let mut overlay = Overlay::default();
    for (file, edit) in change.files.iter().zip(change.edits.values()) {
        let (source, tests) = ordered(new_source, &edit.old, &edit.new);
        let content = match file.role {
            Role::Docs if had_doctests(file) => tests,
            // No test proves anything by reading prose, and prose may hold examples that run.
            Role::Docs => &edit.new,
            _ if is_on_tests_side(file, commands) && has_project(change, file, new_source) => tests,
            _ => source,
        };
        overlay.0.insert(file.path.clone(), content.clone());
        if let Some(text) = spliced(file, new_source) {
            overlay.write(change, &file.path, text);
        }
    }
    overlay
}

/// Whether prose held Python examples, which are expectations that replay must see as they were.
fn had_doctests(file: &ChangedFile) -> bool {
    let lines = || file.old_text.iter().flat_map(|text| text.lines());
    lines().any(|line| line.trim_start().starts_with(">>> "))
}

/// The source's side of a pair, and then the tests' side.
fn ordered<T>(new_source: bool, old: T, new: T) -> (T, T) {
    if new_source { (new, old) } else { (old, new) }
}

/// Whether `file` is a test, supports one, or is a script through which `commands` run them.
pub(super) fn is_on_tests_side(file: &ChangedFile, commands: &[String]) -> bool {
    let words = commands.iter().flat_map(|command| command.split_whitespace());
    let mut words = words.map(|word| word.trim_start_matches("./"));
    let is_script =
        file.path.contains("test") && file.path.contains('.') || file.path == "manage.py";
    matches!(file.role, Role::Test | Role::TestSupport | Role::RunnerSettings)
        || words.any(|word| {
            word == file.path && is_script || (word, &*file.path) == ("make", "Makefile")
        })
}

/// Whether the project that `file` lies in exists on the source's side. Tests without their
/// project's manifest would break the workspace around them.
fn has_project(change: &Change, file: &ChangedFile, new_source: bool) -> bool {
    !Path::new(&file.path).ancestors().skip(1).any(|folder| {
        ["Cargo.toml", "go.mod"].iter().any(|name| {
            let path = folder.join(name).to_string_lossy().into_owned();
            let missing = |edit: &Edit| ordered(new_source, &edit.old, &edit.new).0.is_none();
            change.roles.of(&path) == Role::Manifest && change.edits.get(&path).is_some_and(missing)
        })
    })
}

/// The text of a file that holds a part of each side.
fn spliced(file: &ChangedFile, new_source: bool) -> Option<String> {
    match file.role {
        // Python's doctests stand in docstrings.
        Role::Source if file.path.ends_with(".py") => {
            let (old, new) = (file.old.as_ref()?, file.new.as_ref()?);
            let texts = Some([old.text(), new.text()])
                .filter(|it| it.iter().any(|text| text.contains(">>>")))?;
            disguise::with_comments_of(&file.path, texts, &new.changed_lines(Some(old)), new_source)
        }
        Role::Source => {
            let (source, tests) = ordered(new_source, file.old.as_ref(), file.new.as_ref());
            let differ = source?.inline_tests_fingerprint()
                != tests.and_then(Code::inline_tests_fingerprint);
            differ.then(|| source.map(|source| source.with_tests_of(tests)))?
        }
        Role::Manifest | Role::Lock => {
            let (source, tests) = ordered(new_source, &file.old_text, &file.new_text);
            let name = file.path.rsplit('/').next()?;
            manifest::merged(name, source.as_deref()?, tests.as_deref().unwrap_or(empty(name)))
        }
        _ => None,
    }
}

fn empty(manifest: &str) -> &'static str {
    if manifest.ends_with(".json") { "{}" } else { "" }
}

/// Whether anything differs besides tests and prose. A comment may be a directive, so it counts.
fn touches_product(change: &Change) -> bool {
    let product = |code: &Option<Code>| {
        let text = code.as_ref()?.with_tests_of(None);
        Some(text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n"))
    };
    !change.lines.is_empty()
        || change.files.iter().any(|file| match file.role {
            Role::Source => !file.path.ends_with(".rs") || product(&file.old) != product(&file.new),
            role => matches!(role, Role::Manifest | Role::Lock | Role::Other),
        })
}
