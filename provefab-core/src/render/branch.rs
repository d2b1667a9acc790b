//! Branch names that are valid for any title.

use crate::text::Untrusted;

const SLUG_BYTES: usize = 48;

/// `provefab/<key>-<slug of the title>`, with `-r<pass>` after the first pass.
///
/// ```
/// use provefab_core::render::branch_name;
///
/// assert_eq!(branch_name("7", &"Crash in ../x.lock".into(), 1), "provefab/7-crash-in-x-lock");
/// assert_eq!(branch_name("7", &"?!".into(), 2), "provefab/7-change-r2");
/// ```
pub fn branch_name(key: &str, title: &Untrusted, pass: u32) -> String {
    let key = slug(key).unwrap_or_else(|| "issue".into());
    let title = slug(title.raw()).unwrap_or_else(|| "change".into()).to_ascii_lowercase();
    let suffix = if pass > 1 { format!("-r{pass}") } else { String::new() };
    format!("provefab/{key}-{title}{suffix}")
}

/// The first whole words of `text` in ASCII letters and digits, joined by hyphens.
fn slug(text: &str) -> Option<String> {
    let ascii = deunicode::deunicode_with_tofu(&text[..text.floor_char_boundary(1_000)], " ");
    let mut words =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let first = words.next()?;
    let mut slug = first[..first.len().min(SLUG_BYTES)].to_owned();
    for word in words {
        if slug.len() + 1 + word.len() > SLUG_BYTES {
            break;
        }
        slug = format!("{slug}-{word}");
    }
    Some(slug)
}
