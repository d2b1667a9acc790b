//! Takes known secrets and token-shaped text out of a stream, wherever its chunks happen to end.

use std::cmp::Reverse;

use memchr::memmem;
use provefab_core::{Fault, text};
use regex::bytes::{NoExpand, Regex};

/// A shorter value, such as `1`, is no secret, and redacting it would garble everything.
const SHORTEST: usize = 4;
/// A line or a key that grows past this is let out in parts.
const MOST_HELD: usize = 64 * 1024;
/// No token is longer.
const LONGEST_TOKEN: usize = 8 * 1024;

/// Replaces each secret, as it is or as JSON spells it, and each token by a mark.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Option<Regex>,
    longest: usize,
    held: Vec<u8>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Result<Self, Fault> {
        let mut forms = Vec::new();
        for secret in secrets {
            let json = serde_json::Value::from(secret).to_string();
            forms.extend([secret.to_owned(), json[1..json.len() - 1].to_owned()]);
            // A key of several lines is also printed line by line.
            forms.extend(secret.lines().map(|line| line.trim().to_owned()));
        }
        forms.retain(|form| form.len() >= SHORTEST);
        forms.sort_by_key(|form| Reverse(form.len()));
        forms.dedup();
        let Some(longest) = forms.first().map(String::len) else { return Ok(Self::default()) };
        let pattern = forms.iter().map(|form| regex::escape(form)).collect::<Vec<_>>().join("|");
        // The library's error would quote the secrets.
        let secrets = Regex::new(&pattern)
            .map_err(|_| Fault::Permanent("a secret variable is too long to be redacted".into()))?;
        Ok(Self { secrets: Some(secrets), longest, held: Vec::new() })
    }

    /// As much of the stream as cannot be the start of a secret: its complete lines, as a rule. An
    /// empty chunk ends it.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        let end = if chunk.is_empty() { self.held.len() } else { self.safe_end() };
        let clean = self.whole(&self.held[..end]);
        self.held.drain(..end);
        clean
    }

    fn safe_end(&self) -> usize {
        let held = &self.held[..];
        let line_start = |end: usize| memchr::memrchr(b'\n', &held[..end]).map_or(0, |at| at + 1);
        let mut end = line_start(held.len());
        while let Some(key) = open_key(&held[..end]) {
            end = line_start(key);
        }
        if held.len() - end <= MOST_HELD + self.longest {
            return end;
        }
        let latest = held.len() - self.longest.max(LONGEST_TOKEN);
        let parts_words = |byte: &u8| !byte.is_ascii_graphic() || b"\",".contains(byte);
        let end = held[latest..].iter().position(parts_words).map_or(latest, |at| latest + at);
        // A known secret may have any character in it.
        let end = end.min(held.len() - self.longest);
        let secrets = self.secrets.iter().flat_map(|secrets| secrets.find_iter(held));
        secrets.take_while(|found| found.start() < end).last().map_or(end, |it| it.end().max(end))
    }

    fn whole(&self, bytes: &[u8]) -> Vec<u8> {
        let mark = NoExpand(text::REDACTED.as_bytes());
        let known = self.secrets.as_ref().map(|secrets| secrets.replace_all(bytes, mark));
        let bytes = known.as_deref().unwrap_or(bytes);
        let shapes = text::Redactor::default();
        let mut clean = Vec::with_capacity(bytes.len());
        for part in bytes.utf8_chunks() {
            clean.extend_from_slice(shapes.redact(part.valid()).as_bytes());
            clean.extend_from_slice(part.invalid());
        }
        clean
    }
}

/// Where a private key starts whose lines go on to the end of `lines`.
fn open_key(lines: &[u8]) -> Option<usize> {
    const HEADER_END: &[u8] = b"PRIVATE KEY-----";
    let start = memmem::rfind(lines, b"-----BEGIN ")?;
    let body = start + memmem::find(&lines[start..], HEADER_END)? + HEADER_END.len();
    let of_a_key = |byte: &u8| {
        byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace() || b"+/=".contains(byte)
    };
    lines[body..].iter().all(of_a_key).then_some(start)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn streamed(text: &str, step: usize) -> String {
        let mut redactor = Redactor::new(["abab", "ababc.", "in two"].into_iter()).unwrap();
        let chunks = text.as_bytes().chunks(step).chain([&b""[..]]);
        String::from_utf8(chunks.flat_map(|chunk| redactor.push(chunk)).collect()).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn chunks_make_no_difference(
            text in "(abab|ababc.|a|b|é| |\n| ghp_Z{36} |-----BEGIN PRIVATE KEY-----\n(Z{64}\n){2}-----END PRIVATE KEY-----){0,12}",
            step in 1..40_usize,
        ) {
            let clean = streamed(&text, step);
            prop_assert_eq!(&clean, &streamed(&text, usize::MAX));
            prop_assert!(!clean.contains("abab") && !clean.contains('Z'));
        }
    }

    #[test]
    fn an_endless_line_is_let_out_between_its_secrets() {
        let unit = format!("in two,\"ghp_{}\",", "Z".repeat(36));
        let expected = "[redacted],\"[redacted]\",".repeat(4000);
        for step in [1000, 4099, 70_001] {
            assert!(streamed(&unit.repeat(4000), step) == expected, "chunks of {step}");
        }
    }
}
