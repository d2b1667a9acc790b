//! Writes outside text into Markdown so that it stays text.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

pub(super) fn fence(text: &str, info: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{info}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `text` as a fenced block in `language` that it cannot close, without control sequences.
pub fn code_block(text: &str, language: &str) -> String {
    fence(&super::for_terminal(text), language)
}

/// `text` as inline code on one line that it cannot close, without control sequences.
pub fn code_span(text: &str) -> String {
    let text = super::for_terminal(text).replace(['\n', '\t'], " ");
    let text = if text.trim().is_empty() { " " } else { text.trim() };
    let ticks = backticks(text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// What a forge reads as a reference to an issue.
const REFERENCE: &str = r"(?-u:(?:[\w.-]+/[\w.-]+)?#\d+|GH-\d+)|https?://[^\s`]+";

/// The words with which a pull request or a commit closes an issue.
pub(crate) const CLOSING_WORD: &str = r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)";

/// A closing word is matched on the raw text, inside code too, so it must be kept apart from the
/// reference that follows it.
pub(crate) fn without_closing_words(text: &str) -> String {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?i)({CLOSING_WORD})[:\s]*(`*(?:{REFERENCE}))"))
            .expect("a valid pattern")
    });
    CLOSING.replace_all(text, "$1 issue $2").into_owned()
}

pub(super) fn defuse_plain(line: &str) -> String {
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\B@(\w)").expect("a valid pattern"));
    MENTION.replace_all(&without_closing_words(line), "@ $1").into_owned()
}

/// One line in which only inline code has a meaning. Mentions, references and addresses become code.
pub(super) fn inert(line: &str) -> String {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let code = format!(r"(?:`[^`]+`|(?-u:@[\w/-]+)|{REFERENCE}|www\.[^\s`]+)+");
        Regex::new(&format!(r"(?i)(?<code>{code})|[\\`*_\[\]<>#|~&$]|^[-+=]|^[0-9]+[.)]"))
            .expect("a valid pattern")
    });
    let line = without_closing_words(line.trim());
    let escaped = ACTIVE.replace_all(&line, |found: &Captures<'_>| match found.name("code") {
        Some(code) => code_span(&code.as_str().replace('`', "")),
        // Between letters an underscore has no meaning, and names read better without a backslash.
        None if &found[0] == "_" && within_word(&line, found.get_match().start()) => "_".into(),
        None => {
            let (digits, mark) = found[0].split_at(found[0].len() - 1);
            format!("{digits}\\{mark}")
        }
    });
    escaped.into_owned()
}

fn within_word(line: &str, at: usize) -> bool {
    let letter = |c: char| c.is_ascii_alphanumeric();
    line[..at].ends_with(letter) && line[at + 1..].starts_with(letter)
}

pub(super) fn quote(text: &str) -> String {
    let text = without_closing_words(text.trim());
    let quoted = text.lines().map(|line| match line.trim().strip_prefix("- ") {
        Some(item) => format!("> - {}", inert(item)),
        None => format!("> {}", inert(line)).trim_end().to_owned(),
    });
    quoted.collect::<Vec<_>>().join("\n")
}

/// The offset of each line that starts as the author's own prose: not code, a quotation or HTML.
pub(crate) fn prose_lines(text: &str) -> Vec<usize> {
    let mut nested = 0_usize;
    let mut starts = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => nested += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => nested -= 1,
            Event::Text(_) if nested == 0 => {
                let before = text[..range.start].trim_end_matches(' ');
                if before.is_empty() || before.ends_with('\n') {
                    starts.push(range.start);
                }
            }
            _ => {}
        }
    }
    starts
}

/// The words of a Markdown text, without its code and its HTML.
pub(crate) fn prose(text: &str) -> String {
    let mut in_code = false;
    let mut words = String::new();
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => words.push_str(&text),
            _ => words.push(' '),
        }
    }
    words
}
