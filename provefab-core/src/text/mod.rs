//! Outside text, and the only ways to put it into a prompt, a page or a terminal.

mod markdown;
mod redactor;
mod visible;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use markdown::{CLOSING_WORD, prose, prose_lines, without_closing_words};
pub use markdown::{code_block, code_span};
pub use redactor::{REDACTED, Redactor};

/// Text written by a person, a model or a repository's code.
///
/// It has no `Display`: each use names the place that the text is going to.
///
/// ```
/// use provefab_core::text::Untrusted;
///
/// let summary = Untrusted::from("Thanks @octocat, fixes #7");
/// assert_eq!(summary.inert_line(), "Thanks `@octocat`, fixes issue `#7`");
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Untrusted(String);

impl Untrusted {
    /// The text as it arrived, for comparing, measuring and parsing.
    pub fn raw(&self) -> &str {
        &self.0
    }

    /// Whether it holds nothing but white space.
    pub fn is_blank(&self) -> bool {
        self.0.trim().is_empty()
    }

    /// What a person saw when this Markdown was rendered: no HTML comments outside code, and no
    /// invisible characters other than those that a script or an emoji needs.
    pub fn visible(&self) -> Self {
        Self(visible::without_invisible(&visible::without_hidden_markdown(&self.0)))
    }

    /// As [`visible`](Self::visible), for a title, which is not Markdown: `[Bug]: Crash` defines no link.
    pub fn visible_title(&self) -> Self {
        Self(visible::without_invisible(&visible::without_closed_comments(&self.0)))
    }

    /// For a prompt: the text inside a fence that it cannot close.
    pub fn fenced(&self) -> String {
        markdown::fence(&self.0, "data")
    }

    /// For a comment or a pull request: a quotation that cannot mention people, close issues, load
    /// images or pose as a section.
    pub fn inert_quote(&self) -> String {
        markdown::quote(&self.for_terminal())
    }

    /// As [`inert_quote`](Self::inert_quote), on one line and without the quotation mark.
    pub fn inert_line(&self) -> String {
        markdown::inert(&self.one_line())
    }

    /// For a commit message or a pull request's title, which are not Markdown but are still read
    /// for mentions and closing words: one line with both defused.
    pub fn plain_line(&self) -> String {
        markdown::defuse_plain(&self.one_line())
    }

    /// For a terminal: the text without control sequences.
    pub fn for_terminal(&self) -> String {
        for_terminal(&self.0)
    }

    /// For a terminal, on one line.
    pub fn one_line(&self) -> String {
        self.for_terminal().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// At most `bytes` of it: the head and the tail, with the cut marked.
    pub fn excerpt(&self, bytes: usize) -> Self {
        Self(head_and_tail(&self.0, bytes))
    }
}

impl From<String> for Untrusted {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Untrusted {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `text` without escape sequences, control characters other than line feed and tab, or the
/// characters that reorder a line.
pub fn for_terminal(text: &str) -> String {
    visible::without_controls(text)
}

/// The line that stands where `bytes` of output were left out.
pub fn cut_mark(bytes: u64) -> String {
    format!("\n[... {bytes} bytes cut ...]\n")
}

/// `text` in at most `bytes`: a quarter from its head and the rest from its tail, where a failure
/// is usually reported.
pub fn head_and_tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let Some(room) = bytes.checked_sub(cut_mark(text.len() as u64).len()) else {
        return head(text, bytes);
    };
    let head = text.floor_char_boundary(room / 4);
    let tail = text.ceil_char_boundary(text.len() - (room - head));
    format!("{}{}{}", &text[..head], cut_mark((tail - head) as u64), &text[tail..])
}

/// `text` in at most `bytes`, cut on a character boundary, with an ellipsis where it was cut.
pub fn head(text: &str, bytes: usize) -> String {
    const ELLIPSIS: &str = "…";
    match bytes.checked_sub(ELLIPSIS.len()) {
        _ if text.len() <= bytes => text.to_owned(),
        Some(room) => format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(room)]),
        None => String::new(),
    }
}
