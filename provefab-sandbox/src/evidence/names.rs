//! Failures that only say that a name is missing, which any new function, module or option causes.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use regex::Regex;

use super::{
    change::Change,
    language::{Effect, Role},
    pattern,
    runner::Broken,
    sides::Overlay,
};

/// How each language says that it has no such name. The name is the one group that matches.
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)
        cannot\ import\ name\ '(\w+)' | No\ module\ named\ '(?:\w+\.)*(\w+)' | name\ '(\w+)'\ is\ not\ defined
        | (?:module\ '[\w.]+'|type\ object\ '\w+'|'[^N]\w*'\ object|'N[^o]\w*'\ object|'No[^n]\w*'\ object)
          \ has\ no\ attribute\ '(\w+)'
        | does\ not\ have\ the\ attribute\ '(\w+)' | unexpected\ keyword\ argument\ '(\w+)'
        | (\w+)\(\)\ takes\ .*\ (?:was|were)\ given | (\w+)\(\)\ missing\ \d+\ required
        | ([\w$]+)\)?\ is\ not\ (?:a\ function|a\ constructor|defined)
        | export\ named\ ['"]([\w$]+) | Named\ export\ '([\w$]+)'
        | (?:Cannot\ find\ (?:module|package)|Failed\ to\ (?:load\ url|resolve\ import))
          \ ['"]?(?:[^'"\s]*/)?([\w$-]+)
        | TS\d+:\ (?:.*\ has\ no\ exported\ member(?:\ named)?|Property|Cannot\ find\ name)\ '([\w$]+)'
        | undefined:\ (?:\w+\.)?(\w+) | no\ field\ or\ method\ (\w+)
        | (?:cannot\ find\ [\w\ ,]+|unresolved\ imports?|no\ [\w\ ]+\ named|undeclared\ [\w\ ]+)\ `(?:\w+::)*(\w+)`
        "#,
    )
});
/// How an assertion fails that looked for a name and found nothing.
static FOUND_NOTHING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"hasattr|getattr|undefined|\bdir\("));
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^\s*(?:(?:export|default|pub(?:\(\w+\))?|async|static)\s+)*
        (?:(?:def|class|function\*?|const|let|var|fn|func|static)\s+([\w$]+)
          | (?:(?:module\.)?exports\.)?([\w$]+)\s*(?::[^=]+)?=[^=])",
    )
});
/// A text in quotes, a word or a sign, but not the punctuation that formatters add and drop.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[\w$]+|[^\s,;]"#));
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"([^\s"'(]+\.(?:py|[cm]?[jt]sx?))(?:", line |:|\()(\d+)(?:[:,](\d+))?"#)
});

/// The names that `failure` says are missing.
pub(super) fn missing_in(failure: &str) -> Vec<&str> {
    let found = MISSING.captures_iter(failure);
    found.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.as_str())).collect()
}

/// Where `name` stands in `text` as a whole word.
pub(super) fn occurrences<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let starts = text.match_indices(name).map(|(at, _)| at);
    starts.filter(move |at| {
        !text[..*at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word)
    })
}

/// The places in tests that keep them from being compiled or loaded.
pub(super) fn blamed_places(
    error: &Broken,
    change: &Change,
    overlay: &Overlay,
) -> Vec<(String, u32, u32)> {
    if matches!(error.scope.runner, "cargo" | "go") {
        return error.places.clone();
    }
    let is_test = |path: &&str| {
        matches!(change.roles.of(path), Role::Test | Role::TestSupport | Role::RunnerSettings)
    };
    let frames = FRAME.captures_iter(&error.text).filter_map(|frame| {
        let shown = Path::new(frame.get(1)?.as_str());
        let paths = overlay.0.keys().map(String::as_str).chain([error.scope.file.as_str()]);
        let path = paths
            .filter(is_test)
            .find(|it| shown.ends_with(it) || Path::new(it).ends_with(shown))?;
        Some((path, frame[2].parse().ok()?, frame.get(3).and_then(|it| it.as_str().parse().ok())))
    });
    let frames: Vec<(&str, u32, Option<u32>)> = frames.collect();
    if error.text.contains("error TS") {
        return frames
            .iter()
            .map(|(path, line, column)| ((*path).into(), *line, column.unwrap_or(1)))
            .collect();
    }
    // Python lists the innermost call last, and JavaScript first.
    let innermost = frames.iter().rfind(|frame| frame.0.ends_with(".py")).or(frames.first());
    let (path, line, _) = innermost.copied().unwrap_or((&error.scope.file, 1, None));
    let (Some(text), Some(name)) = (overlay.text(change, path), missing_in(&error.text).pop())
    else {
        return Vec::new();
    };
    let mut lines = text.lines().zip(1..).skip(line.saturating_sub(1) as usize);
    let found = lines.find_map(|(text, line)| {
        Some((
            path.into(),
            line,
            text[..occurrences(text, name).last()?].chars().count() as u32 + 1,
        ))
    });
    found.into_iter().collect()
}

impl Change {
    /// How often `name` stands in the changed source, paths included, on the old and the new side.
    fn uses(&self, name: &str) -> (usize, usize) {
        let files =
            self.files.iter().filter(|file| matches!(file.role, Role::Source | Role::Manifest));
        files.fold((0, 0), |(old, new), file| {
            let count = |text: &Option<String>| {
                let counts = |text| occurrences(text, name).count();
                text.as_deref().map_or(0, |text| counts(text) + counts(&file.path))
            };
            (old + count(&file.old_text), new + count(&file.new_text))
        })
    }

    /// Whether the test with this `code` failed on the old source only for want of a new name.
    /// A bug may show as a missing name too, but then it is not one that the test itself uses.
    pub(super) fn wants_new_name(&self, code: &str, failure: &str, dropped: &[&str]) -> bool {
        let is_wanted = |name: &&str| {
            let (old, new) = self.uses(name);
            let is_signature = failure.contains(&format!("{name}() "));
            let is_used = code.is_empty() || occurrences(code, name).next().is_some();
            dropped.contains(name) || is_used && (new > old || is_signature && new > 0)
        };
        missing_in(failure).iter().any(is_wanted)
            || FOUND_NOTHING.is_match(failure) && self.defines_name_in(code)
    }

    /// Whether `code` uses a name that the change defines for the first time.
    pub(super) fn defines_name_in(&self, code: &str) -> bool {
        self.changed_code().any(|(_, source, changed)| {
            let lines: Vec<_> = source.text().lines().collect();
            let changed = changed
                .iter()
                .filter_map(|it| Some((it.effect, *lines.get(it.line as usize - 1)?)));
            let outermost = changed
                .filter(|(effect, line)| *effect != Effect::Call || !line.starts_with([' ', '\t']));
            let mut names = outermost.filter_map(|(_, line)| self.new_name_defined_by(line));
            names.any(|name| occurrences(code, name).next().is_some())
        })
    }

    /// The name that `source` starts by defining, unless the old source has it too.
    pub(super) fn new_name_defined_by<'a>(&self, source: &'a str) -> Option<&'a str> {
        let name = DEFINITION.captures(source)?.iter().skip(1).flatten().next()?.as_str();
        (self.uses(name).0 == 0).then_some(name)
    }

    /// Whether an old test failed on the new source only because a name now lies elsewhere.
    pub(super) fn moved_name_in(&self, failure: &str, dropped: &[&str]) -> bool {
        let names = missing_in(failure);
        let is_file = |name: &str| {
            let mut gone = self
                .files
                .iter()
                .filter(|file| file.role == Role::Source && file.new_text.is_none());
            gone.any(|file| occurrences(&file.path, name).next().is_some())
        };
        let is_moved = |name: &&str| self.uses(name).1 > 0 || is_file(name);
        // Once the import of a module is dropped, every name that came from it is missing.
        !names.is_empty()
            && (names.iter().all(is_moved) || dropped.iter().any(|name| is_file(name)))
    }
}

/// Whether the code of a test, from `old` to `new`, only followed the source in renaming some of the
/// `missing` names. It then checks what it did.
pub(super) fn follows_renaming(change: &Change, old: &str, new: &str, missing: &[&str]) -> bool {
    let [old, new] =
        [old, new].map(|code| Vec::from_iter(TOKEN.find_iter(code).map(|it| it.as_str())));
    let pairs = || old.iter().zip(&new).filter(|(was, is)| was != is);
    let is_new = |name| matches!(change.uses(name), (old, new) if new > old);
    let renamed: BTreeMap<_, _> =
        pairs().filter(|(was, is)| missing.contains(was) && is_new(is)).collect();
    // Messages tend to quote the name.
    let follows = |(was, is): (&&str, &&str)| {
        renamed
            .iter()
            .any(|(from, to)| was.replace(**from, to) == *is && (was == *from || was.contains('(')))
    };
    old.len() == new.len() && !renamed.is_empty() && pairs().all(follows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_names_what_is_missing() {
        for (failure, name) in [
            ("ImportError: cannot import name 'tidy' from 'slug'", Some("tidy")),
            ("ModuleNotFoundError: No module named 'slug.tidy'", Some("tidy")),
            ("AttributeError: module 'slug' has no attribute 'tidy'", Some("tidy")),
            ("AttributeError: 'NoneType' object has no attribute 'strip'", None),
            ("TypeError: f() got an unexpected keyword argument 'tidy'", Some("tidy")),
            ("TypeError: (0 , slug_1.tidy) is not a function", Some("tidy")),
            ("does not provide an export named 'tidy'", Some("tidy")),
            ("Error: Cannot find module '../src/tidy.js'", Some("tidy")),
            ("./a_test.go:3:1: undefined: slug.Tidy", Some("Tidy")),
            ("error[E0425]: cannot find function `tidy` in this scope", Some("tidy")),
            ("AssertionError: 1 != 2", None),
        ] {
            assert_eq!(missing_in(failure).pop(), name, "{failure}");
        }
    }
}
