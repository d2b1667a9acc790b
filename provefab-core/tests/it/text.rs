//! Outside text stays text, and the parsers take anything.

use std::sync::LazyLock;

use proptest::prelude::*;
use provefab_core::{
    answer::{Answer, Stage},
    command::Command,
    render::branch_name,
    settings::Period,
    text::{Untrusted, code_block, head, head_and_tail},
};
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::world::seeded;

/// Text made of what Markdown, forges and terminals react to.
fn hostile() -> impl Strategy<Value = String> {
    let parts = vec![
        "`",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        "    ",
        " ",
        "\\",
        "# ",
        "> ",
        "- ",
        "1. ",
        "---",
        "===",
        "|",
        "@owner",
        "@org/team",
        "#12",
        "GH-3",
        "a/b#4",
        "Fixes ",
        "closes: ",
        "**",
        "_",
        "![a](b)",
        "[a]: b",
        "<img src=x>",
        "<!--",
        "-->",
        "https://e.example/x",
        "www.e.example",
        "&#64;x",
        "\x1b[31m",
        "\x1b]0;t\x07",
        "\u{202e}",
        "\u{200b}",
        "é",
        "漢",
        "word",
        "/provefab ",
        "retry",
        "cancel",
    ];
    prop::collection::vec(prop::sample::select(parts), 0..14).prop_map(|parts| parts.concat())
}

fn assert_inert(markdown: &str) {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"@\w|#\d|GH-\d|https?://\w|www\.\w", r"(?i)\b(fixes|closes):?\s+`*(\w+/\w+)?#\d"]
            .map(|pattern| Regex::new(pattern).unwrap())
    });
    let [active, closing] = &*PATTERNS;
    assert!(!closing.is_match(markdown), "{markdown:?}");
    for event in pulldown_cmark::TextMergeStream::new(Parser::new_ext(markdown, Options::all())) {
        match event {
            Event::Text(text) => assert!(!active.is_match(&text), "{text:?} in {markdown:?}"),
            Event::Start(Tag::Paragraph | Tag::BlockQuote(None) | Tag::List(None) | Tag::Item)
            | Event::End(_)
            | Event::Code(_)
            | Event::SoftBreak => {}
            other => panic!("{other:?} in {markdown:?}"),
        }
    }
}

proptest! {
    #![proptest_config(seeded(1_500))]

    #[test]
    fn model_text_is_inert_in_markdown(text in hostile()) {
        let text = Untrusted::from(text);
        assert_inert(&text.inert_line());
        assert_inert(&text.inert_quote());
        prop_assert!(text.inert_quote().lines().all(|line| line.starts_with('>')));
    }

    #[test]
    fn no_text_closes_its_fence(text in hostile()) {
        for fenced in [code_block(&text, "text"), Untrusted::from(text).fenced()] {
            let page = format!("{fenced}\n\nafter");
            let starts = Parser::new(&page).filter(|event| matches!(event, Event::Start(_))).count();
            prop_assert_eq!(starts, 2);
        }
    }

    #[test]
    fn a_terminal_gets_no_controls(text in prop_oneof![hostile(), any::<String>()]) {
        let shown = Untrusted::from(text).for_terminal();
        assert!(shown.chars().all(|c| matches!(c, '\n' | '\t') || !c.is_control() && c != '\u{202e}'));
    }

    #[test]
    fn cuts_stay_within_their_room(text in any::<String>(), room in 0..90_usize) {
        prop_assert!(head(&text, room).len() <= room && head_and_tail(&text, room).len() <= room);
    }

    #[test]
    fn any_title_gives_a_valid_branch(title in prop_oneof![hostile(), any::<String>()], pass in 1..4_u32) {
        let branch = branch_name("ENG-7", &title.into(), pass);
        let words = branch.strip_prefix("provefab/ENG-7-").unwrap();
        prop_assert!(branch.len() < 80 && words.split('-').all(|word| !word.is_empty()));
        prop_assert!(words.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
    }

    #[test]
    fn fenced_text_gives_no_command(text in hostile()) {
        Command::find(&text.as_str().into());
        prop_assert_eq!(Command::find(&code_block(&text, "").into()), []);
    }

    #[test]
    fn no_stray_text_is_an_answer(text in prop_oneof![hostile(), any::<String>()]) {
        prop_assert!(Answer::parse(Stage::Review, &text).is_err());
    }

    #[test]
    fn periods_read_back(seconds in 0..400_000_u64) {
        let period = Period::seconds(seconds);
        prop_assert_eq!(period.to_string().parse(), Ok(period));
    }
}

#[test]
fn only_what_a_reader_sees_is_kept() {
    let needed = "👩‍💻 ❤️ 1️⃣ 🏴󠁧󠁢󠁳󠁣󠁴󠁿 می‌خواهم क्‍ष 葛󠄀 e\u{301}";
    for (text, seen) in [
        (needed, needed),
        ("a<!-- hidden -->b", "ab"),
        ("a\r\n<!--\r\nhidden\r\n\r\nmore\r\n-->\r\nb", "a\n\nb"),
        ("a\n\n<!-- never closed\n\nhidden", "a\n\n"),
        ("<div><!-- open\n\nhidden --></div>b", "<div></div>b"),
        ("a <?hidden?> b", "a  b"),
        ("a\n\n[^x]: hidden words[^x]\n", "a\n\n"),
        ("a[^x]\n\n[^x]: shown words", "a[^x]\n\n[^x]: shown words"),
        ("a|b|c\n-|-|-\n`|<!-- hidden -->|`", "a|b|c\n-|-|-\n`||`"),
        ("a\n\n[//]: # (hidden)\n[//]: # (again)", "a\n\n\n"),
        ("[used]\n\n[used]: https://e.example", "[used]\n\n[used]: https://e.example"),
        ("`<!-- code -->`\n```\n<!-- code -->\n```", "`<!-- code -->`\n```\n<!-- code -->\n```"),
        ("a\u{200b}b\u{200d}c\u{202e}d\u{feff}\u{e0068}\u{e0069}", "abcd"),
        ("😀\u{fe00}\u{fe01}\u{e0100}!", "😀!"),
    ] {
        assert_eq!(Untrusted::from(text).visible().raw(), seen, "{text:?}");
    }
}

#[test]
fn commands_are_read_as_people_type_them() {
    for (text, commands) in [
        ("/provefab accept\r\n/provefab Push.", vec![Command::Accept, Command::Push]),
        (
            "Thanks!\n\n  /provefab retry: use *a*\nfold",
            vec![Command::Retry("use *a*\nfold".into())],
        ),
        ("> quoted\n/provefab cancel", vec![]),
        ("    /provefab cancel", vec![]),
        ("<!--\n/provefab cancel\n-->", vec![]),
        ("/provefabcancel\n/provefab cancelled", vec![]),
    ] {
        assert_eq!(Command::find(&text.into()), commands, "{text:?}");
    }
}
