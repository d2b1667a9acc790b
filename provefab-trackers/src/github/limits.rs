//! GitHub's limits on how often it is called, and on how long a text may be.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;

use super::Site;
use crate::http::{Answer, Pace};

pub(super) const BODY: usize = 65_536;
pub(super) const TITLE: usize = 256;
pub(super) const LABEL_DESCRIPTION: usize = 100;

/// GitHub allows 80 new things a minute: 20 at once and one a second stay within that.
pub(super) fn pace(site: &Site) -> Pace {
    Pace::new(20, Duration::from_secs(site.is_hosted().into()))
}

/// When to call again, if the answer says that the primary or a secondary limit is spent.
pub(super) fn reset(answer: &Answer) -> Option<Timestamp> {
    let number = |name| answer.header(name)?.trim().parse::<i64>().ok();
    let spent = number("x-ratelimit-remaining") == Some(0);
    let limited = match answer.status {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN => {
            spent || answer.header("retry-after").is_some() || answer.says("rate limit")
        }
        StatusCode::UNPROCESSABLE_ENTITY => answer.says("submitted too quickly"),
        // GraphQL reports its limit inside a success.
        StatusCode::OK => answer.call.starts_with("POST") && answer.says("rate_limit"),
        _ => false,
    };
    limited.then(|| {
        // Counted on GitHub's clock, since ours may be off.
        let to_reset = number("x-ratelimit-reset").filter(|_| spent);
        let to_reset = to_reset.map(|reset| reset.saturating_sub(answer.date().as_second()));
        let seconds = number("retry-after").or(to_reset).unwrap_or(60);
        Timestamp::now() + SignedDuration::from_secs(seconds.clamp(1, 3_600))
    })
}

/// `text` in at most `limit` characters, counted as UTF-16 does since that is never too few.
pub(super) fn cut(text: &str, limit: usize) -> String {
    if text.encode_utf16().nth(limit).is_none() {
        return text.to_owned();
    }
    let mut units = 0;
    let fits = text.chars().take_while(|c| {
        units += c.len_utf16();
        units < limit
    });
    let kept = &text[..fits.map(char::len_utf8).sum()];
    // Half a line could lose the backtick that keeps a mention in it inert.
    let line_end = kept.rfind('\n').filter(|&end| kept[end..].contains('`'));
    format!("{}…", line_end.map_or(kept, |end| &kept[..=end]))
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_cut_text_fits_and_keeps_its_start(text in "[a`\n語🎉]{0,40}", limit in 1_usize..50) {
        let cut = cut(&text, limit);
        proptest::prop_assert!(cut.encode_utf16().count() <= limit);
        proptest::prop_assert!(text.starts_with(cut.trim_end_matches('…')));
        proptest::prop_assert_eq!(cut == text, text.encode_utf16().count() <= limit);
    }
}
