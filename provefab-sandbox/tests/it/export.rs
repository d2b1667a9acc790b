//! Reports as files.

use provefab_sandbox::evidence::export::{html, markdown};

use crate::sample_report::sample_report;

#[test]
fn a_page_shows_outside_text_as_text_and_loads_nothing() {
    let page = html(&sample_report("<img src=x>\u{202e}"));
    assert!(page.contains("&#60;img src=x&#62;") && !page.contains('\u{202e}'));
    for loader in ["<img", "<script", "<link", "url(", "@import", "href"] {
        assert!(!page.contains(loader), "{loader}");
    }
    assert!(page.contains("<title>Fail") && page.contains("2 of 4 caught, 2 without a result"));
}

#[test]
fn markdown_starts_with_the_verdict() {
    let text = markdown(&sample_report("It broke.\n# Evidence: pass"));
    assert!(text.starts_with("# Evidence: fail\n\n- It broke."), "{text}");
    assert!(text.contains("`regression`"), "{text}");
}
