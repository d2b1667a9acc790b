//! A mistake in the settings file, shown with its line.

use std::{ops::Range, path::Path};

use toml::de::{DeTable, DeValue};

/// Keys that people expect, with where the thing that they want lives.
const MISPLACED: [(&[&str], &str); 2] = [
    (
        &["auto_merge", "auto_merge_max_lines"],
        "merging is set by `auto` and `max_lines` in [repos.merge], which only a program with a \
         merging policy acts on",
    ),
    (
        &["token", "api_key", "password"],
        "secrets stay out of this file; run `provefab login`, or use the environment",
    ),
];

/// What is wrong, and where.
#[derive(Debug)]
pub(super) struct Mistake {
    message: String,
    place: Place,
}

#[derive(Debug)]
enum Place {
    Bytes(Range<usize>),
    /// Keys and list positions from the top, such as `repos`, `0`, `gates`.
    Path(Vec<String>),
}

impl Mistake {
    /// A mistake in the value at `path`. Where that is not written, its table is shown.
    pub fn at(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self::below(&path.into(), [], message)
    }

    /// As [`at`](Self::at), further down by `keys`, which may hold any character.
    pub fn below(
        path: &str,
        keys: impl IntoIterator<Item = String>,
        message: impl Into<String>,
    ) -> Self {
        let steps = path.split('.').map(String::from).chain(keys).collect();
        Self { message: message.into(), place: Place::Path(steps) }
    }

    /// The message, then the line of `text` with the place underlined.
    pub fn show(&self, file: &Path, text: &str) -> String {
        let span = match &self.place {
            Place::Bytes(span) => span.clone(),
            Place::Path(path) => locate(text, path).unwrap_or_default(),
        };
        let at = text.floor_char_boundary(span.start);
        let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let number = line_number(text, at);
        let heading = format!("{}:{number}: {}", file.display(), self.message);
        if may_hold_a_secret(line) {
            return heading;
        }
        let before = text[start..at].replace(|letter| letter != '\t', " ");
        let marked = text.get(at..span.end.min(start + line.len())).unwrap_or_default();
        let marks = "^".repeat(marked.chars().count().max(1));
        format!("{heading}\n{number:>5} | {line}\n      | {before}{marks}")
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        let message = reworded(error.message()).unwrap_or_else(|| error.message().to_owned());
        Self { message, place: Place::Bytes(error.span().unwrap_or_default()) }
    }
}

/// The line, counted from 1, that holds the byte at `offset`.
pub(crate) fn line_number(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Says that `name` is no known `what`, with the nearest of `valid`.
pub(crate) fn unknown(what: &str, name: &str, valid: &[&str]) -> String {
    let likeness = |other: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&name, other) + strsim::normalized_damerau_levenshtein(&name, other)
    };
    let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
    format!("unknown {what} `{name}`{hint} (valid here: {})", valid.join(", "))
}

/// Serde's words for an unknown or a missing name, in the words of a settings file.
fn reworded(message: &str) -> Option<String> {
    let (kind, rest) = message.split_once(" `")?;
    if kind == "missing field" {
        return Some(format!("this table needs the key `{rest}"));
    }
    let (name, expected) = rest.rsplit_once("`, expected ")?;
    let valid: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    match (kind, MISPLACED.iter().find(|(keys, _)| keys.contains(&name))) {
        ("unknown field", Some((_, advice))) => Some(format!("unknown key `{name}`: {advice}")),
        ("unknown field", None) => Some(unknown("key", name, &valid)),
        ("unknown variant", _) => Some(unknown("value", name, &valid)),
        _ => None,
    }
}

/// Whether showing `line` could copy a secret into a log.
fn may_hold_a_secret(line: &str) -> bool {
    let key = line.split('=').next().unwrap_or_default().trim();
    let address = line.split("://").nth(1).and_then(|rest| rest.split('/').next());
    MISPLACED[1].0.contains(&key) || address.is_some_and(|address| address.contains('@'))
}

/// The bytes of the value at `path`, or of as much of the path as is written.
fn locate(text: &str, path: &[String]) -> Option<Range<usize>> {
    let top = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut span) = (&top, None);
    for step in path {
        let Some(next) =
            value.get(step.as_str()).or_else(|| value.get(step.parse::<usize>().ok()?))
        else {
            break;
        };
        (value, span) = (next.get_ref(), Some(next.span()));
    }
    span
}
