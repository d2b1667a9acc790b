//! A service's answer, read in full.

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use provefab_core::{
    Fault,
    text::{self, Untrusted},
};
use reqwest::{StatusCode, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::Value;

const REASON_BYTES: usize = 300;

#[derive(Debug)]
pub(crate) struct Answer {
    /// The request, as messages name it.
    pub call: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub wrote: bool,
    pub redirected: bool,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The time on the service's clock, or else on ours.
    pub fn date(&self) -> Timestamp {
        let date = self.header("date").map(|date| DateTimeParser::new().parse_timestamp(date));
        date.and_then(Result::ok).unwrap_or_else(Timestamp::now)
    }

    /// The answer, if it is a success.
    pub fn accepted(self) -> Result<Self, Fault> {
        if self.status.is_success() { Ok(self) } else { Err(self.into()) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(|error| {
            self.unsure(format!("cannot read the answer to {}: {}", self.call, brief(&error)))
        })
    }

    /// What the service gave as its reason, on one short line.
    pub fn reason(&self) -> String {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let errors = json["errors"].as_array().into_iter().flatten();
        let details = errors.flat_map(|e| [e, &e["field"], &e["code"], &e["type"], &e["message"]]);
        let words: Vec<_> =
            [&json["message"]].into_iter().chain(details).filter_map(Value::as_str).collect();
        brief(&words.join(": "))
    }

    /// Whether the reason holds these lower-case words.
    pub fn says(&self, words: &str) -> bool {
        self.reason().to_lowercase().contains(words)
    }

    pub fn complaint(&self) -> String {
        match self.reason() {
            reason if reason.is_empty() => format!("{} gave {}", self.call, self.status),
            reason => format!("{} gave {}: {reason}", self.call, self.status),
        }
    }

    /// The fault for an answer that does not say what became of the request.
    pub fn unsure(&self, message: String) -> Fault {
        if self.wrote { Fault::Unknown(message) } else { Fault::Transient(message) }
    }
}

fn brief(words: &impl ToString) -> String {
    text::head(&Untrusted::from(words.to_string()).one_line(), REASON_BYTES)
}

impl From<Answer> for Fault {
    fn from(refusal: Answer) -> Self {
        let advice = match refusal.status {
            StatusCode::FORBIDDEN => "; check the token's rights on the repository",
            StatusCode::NOT_FOUND => "; check the name, and that the token may see the repository",
            _ => "",
        };
        Self::Permanent(format!("{}{advice}", refusal.complaint()))
    }
}
