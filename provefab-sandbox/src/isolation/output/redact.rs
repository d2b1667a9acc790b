//! Takes known secrets out of a stream, wherever its chunks happen to end.

use std::{borrow::Cow, cmp::Reverse};

use provefab_core::Fault;
use regex::bytes::{NoExpand, Regex};

const MARK: &[u8] = b"[redacted]";

/// A shorter value, such as `1`, is no secret, and redacting it would garble everything.
const SHORTEST: usize = 4;

/// Replaces each secret, as it is or as JSON spells it, by a mark.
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

    /// `text`, which is complete, without secrets.
    pub fn whole<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.secrets
            .as_ref()
            .map_or(text.into(), |secrets| secrets.replace_all(text, NoExpand(MARK)))
    }

    /// As much of the stream as can no longer be the start of a secret. An empty chunk ends it.
    pub fn push<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(secrets) = &self.secrets else { return chunk.into() };
        self.held.extend_from_slice(chunk);
        let unsure = if chunk.is_empty() { 0 } else { self.longest - 1 };
        let sure = self.held.len().saturating_sub(unsure);
        let last = secrets.find_iter(&self.held).take_while(|found| found.start() < sure).last();
        let end = last.map_or(sure, |found| found.end().max(sure));
        let clean = self.whole(&self.held[..end]).into_owned();
        self.held.drain(..end);
        clean.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn chunks_make_no_difference(text in "(abab|ababc.|a|b|c| ){0,40}", step in 1..9_usize) {
            let mut redactor = Redactor::new(["abab", "ababc."].into_iter()).unwrap();
            let chunks = text.as_bytes().chunks(step).chain([&b""[..]]);
            let streamed: Vec<u8> = chunks.flat_map(|chunk| redactor.push(chunk).into_owned()).collect();
            prop_assert_eq!(&streamed, &*redactor.whole(text.as_bytes()));
            prop_assert!(!String::from_utf8_lossy(&streamed).contains("abab"));
        }
    }
}
