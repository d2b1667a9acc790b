//! What the file tools do to a file's text.

use serde::Deserialize;

/// Room for the line that says where to continue.
const NOTE_BYTES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Replacement {
    pub old_text: String,
    pub new_text: String,
}

/// Whole lines from line `offset` on, within `limit` lines and, but for the first, within `bytes`.
pub(super) fn page(
    text: &str,
    offset: Option<usize>,
    limit: Option<usize>,
    bytes: usize,
) -> String {
    let first = offset.unwrap_or(1).max(1);
    let mut page = String::new();
    for (shown, line) in text.split_inclusive('\n').skip(first - 1).enumerate() {
        let full = page.len() + line.len() + NOTE_BYTES > bytes;
        if shown > 0 && (full || limit.is_some_and(|limit| shown >= limit)) {
            return format!("{page}[More follows: continue with offset {}]", first + shown);
        }
        page += line;
    }
    if page.is_empty() { format!("[The file has {} lines]", text.lines().count()) } else { page }
}

/// `text` after each edit in turn. Models write LF, so in a file with CRLF that is tried as well.
pub(super) fn edited(mut text: String, edits: &[Replacement]) -> Result<String, String> {
    let crlf = |part: &str| part.replace("\r\n", "\n").replace('\n', "\r\n");
    for (edit, number) in edits.iter().zip(1..) {
        let (old, new) = match crlf(&edit.old_text) {
            old if text.contains("\r\n") && text.contains(&old) => (old, crlf(&edit.new_text)),
            _ => (edit.old_text.clone(), edit.new_text.clone()),
        };
        let problem = match (text.find(&old), text.rfind(&old)) {
            (Some(first), Some(last)) if first == last => {
                text.replace_range(first..first + old.len(), &new);
                continue;
            }
            (None, _) => "is not in the file. Read the file again",
            _ => "is in the file more than once. Include more of the lines around it",
        };
        return Err(format!("Nothing was changed: the oldText of edit {number} {problem}."));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str, old: &str, new: &str) -> Result<String, String> {
        edited(text.into(), &[Replacement { old_text: old.into(), new_text: new.into() }])
    }

    #[test]
    fn an_edit_keeps_line_ends_and_the_byte_order_mark() {
        assert_eq!(edit("\u{feff}a\r\nb\r\n", "a\nb", "x\ny").unwrap(), "\u{feff}x\r\ny\r\n");
        assert_eq!(edit("a\r\nb\r\n", "b", "b\nc").unwrap(), "a\r\nb\r\nc\r\n");
        assert_eq!(edit("a\nb\n", "b", "b\nc").unwrap(), "a\nb\nc\n");
    }

    #[test]
    fn an_edit_needs_exactly_one_match() {
        assert!(edit("aaa", "aa", "b").unwrap_err().contains("more than once"));
        assert!(edit("a", "", "b").unwrap_err().contains("more than once"));
        assert!(edit("a", "z", "b").unwrap_err().contains("not in the file"));
    }

    #[test]
    fn a_page_says_where_the_next_one_starts() {
        let text = "one\ntwo\nthree\n";
        assert_eq!(
            page(text, Some(2), Some(1), 1000),
            "two\n[More follows: continue with offset 3]"
        );
        assert_eq!(page(text, None, None, 1), "one\n[More follows: continue with offset 2]");
        assert_eq!(page(text, Some(9), None, 1000), "[The file has 3 lines]");
    }
}
