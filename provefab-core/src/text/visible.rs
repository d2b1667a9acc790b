//! Removes what a reader could not see: hidden Markdown, invisible characters, terminal controls.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use regex::{Captures, Regex};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Most text is this plain, and a short run then need not build the patterns for the rest.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'\n' | b'\t' | b' '..=b'~'))
}

pub(super) fn without_controls(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:\x1b\[|\x{9b})[0-?]*[ -/]*[@-~]",
            r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?",
            r"|\x1b[ -/]*[0-~]",
            r"|[\p{Cc}\x{2028}-\x{202e}\x{2066}-\x{2069}--\n\t]",
        ))
    });
    CONTROL.replace_all(text, "").into_owned()
}

/// Drops the HTML comments of a plain line that are outside backticks.
pub(super) fn without_closed_comments(line: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)(`[^`]*`)|<!--.*?-->"));
    COMMENT.replace_all(line, "$1").into_owned()
}

/// Drops HTML comments outside code, and link definitions and footnotes that nothing uses, which
/// render as nothing and are Markdown's other ways to write a comment.
pub(super) fn without_hidden_markdown(text: &str) -> String {
    // An HTML parser reads `<?...>` and `<!...>` as comments too.
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)|<[?!][^>]*(?:>|\z)"));
    // As on a forge: a table's bar ends inline code, and so decides what is a comment.
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let mut events = Parser::new_ext(text, options).into_offset_iter();
    let mut footnotes = Vec::new();
    let (mut html, mut used) = (Vec::new(), std::collections::BTreeSet::new());
    for (event, range) in events.by_ref() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => html.push(range),
            Event::Start(Tag::Link { link_type, id, .. } | Tag::Image { link_type, id, .. })
                if link_type != LinkType::Inline =>
            {
                used.insert(id.to_lowercase());
            }
            Event::Start(Tag::FootnoteDefinition(label)) => {
                footnotes.push((format!("^{}", label.to_lowercase()), range));
            }
            // A footnote could cite itself, so only the text around them counts.
            Event::FootnoteReference(label)
                if footnotes.last().is_none_or(|(_, note)| !note.contains(&range.start)) =>
            {
                used.insert(format!("^{}", label.to_lowercase()));
            }
            _ => {}
        }
    }
    let definitions = events.reference_definitions().iter();
    let mut hidden: Vec<Range<usize>> = definitions
        .filter(|(label, _)| !used.contains(&label.to_lowercase()))
        .map(|(_, definition)| definition.span.clone())
        .collect();
    // Of several with one label, one is shown.
    hidden.extend(footnotes.into_iter().filter(|(label, _)| !used.remove(label)).map(|it| it.1));
    let mut scanned = 0;
    for range in html {
        // A comment that its block leaves open hides the blocks after it as well.
        scanned = scanned.max(range.start);
        while let Some(comment) = text
            .get(scanned..range.end)
            .and_then(|rest| COMMENT.find(rest))
            .and_then(|opening| COMMENT.find_at(text, scanned + opening.start()))
        {
            scanned = comment.end();
            hidden.push(comment.range());
        }
    }
    hidden.sort_by_key(|range| range.start);
    let (mut kept, mut from) = (String::with_capacity(text.len()), 0);
    for range in hidden {
        kept.push_str(&text[from..range.start.max(from)]);
        from = from.max(range.end);
    }
    kept.push_str(&text[from..]);
    // Only the first definition of a label is listed, so a repeat shows once that one is gone.
    static DEFINITION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^ {0,3}\[(?://|comment|_)\]: *(?:#|<>).*$"));
    if kept.len() == text.len() { kept } else { DEFINITION.replace_all(&kept, "").into_owned() }
}

/// Drops invisible characters, except one joiner, selector or direction mark beside the
/// non-ASCII character that needs it, and the tags that spell a regional flag.
pub(super) fn without_invisible(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"[\p{Default_Ignorable_Code_Point}\x{fff9}-\x{fffb}\p{Cc}--\n\t]+")
    });
    static NEEDED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\A(?:\x{1f3f4}\x{e0067}\x{e0062}[\x{e0061}-\x{e007a}]{3}\x{e007f}",
            r"|[0-9#*]\x{fe0f}",
            r"|[\p{Emoji}--\p{ASCII}](?:\x{fe0f}?\x{200d}|[\x{fe0e}\x{fe0f}])",
            r"|\p{Han}\p{Variation_Selector}",
            r"|\p{Mongolian}[\x{180b}-\x{180f}]",
            r"|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\x{200b}",
            r"|[\p{L}\p{M}--\p{Latin}\p{Cyrillic}\p{Greek}][\x{200c}-\x{200f}\x{61c}\x{34f}])\z",
        ))
    });
    let kept = RUN.replace_all(text, |found: &Captures<'_>| {
        let run = found.get_match();
        let needed = text[..run.start()]
            .char_indices()
            .next_back()
            .is_some_and(|(before, _)| NEEDED.is_match(&text[before..run.end()]));
        if needed { run.as_str().to_owned() } else { String::new() }
    });
    kept.into_owned()
}
