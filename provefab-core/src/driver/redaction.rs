//! Takes secrets out of each event before the machine sees it, and so out of all that is stored,
//! posted or put into a later prompt.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{machine::Event, text::Redactor};

/// Fields that are run, parsed or looked up again, and so must stay exact. All come from the
/// settings, from git or from the tracker's own numbering.
const EXACT: [&str; 11] = [
    "command",
    "branch",
    "id",
    "key",
    "revision",
    "commit",
    "tree",
    "base",
    "head",
    "at",
    "edited_at",
];

pub(super) fn redacted(event: Event, redactor: &Redactor) -> Event {
    match event {
        Event::IssueSeen(issue) => Event::IssueSeen(clean(issue, redactor)),
        Event::Added(issue) => Event::Added(clean(issue, redactor)),
        Event::PullSeen(pull, replies) => Event::PullSeen(pull, clean(replies, redactor)),
        Event::Finished(job, result) => Event::Finished(job, clean(result, redactor)),
        Event::Sent(effect, Err(fault)) => Event::Sent(effect, Err(clean(fault, redactor))),
        other => other,
    }
}

fn clean<T: Serialize + DeserializeOwned>(value: T, redactor: &Redactor) -> T {
    let mut json = serde_json::to_value(&value).expect("events have only text as keys");
    if walk(&mut json, redactor) {
        serde_json::from_value(json).expect("only free text has changed")
    } else {
        value
    }
}

/// Whether anything was replaced.
fn walk(json: &mut Value, redactor: &Redactor) -> bool {
    let inside: Box<dyn Iterator<Item = &mut Value>> = match json {
        // A bare word such as `approve` names a variant.
        Value::String(text) if text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_')) => {
            return false;
        }
        Value::String(text) => {
            let Cow::Owned(redacted) = redactor.redact(text) else { return false };
            *text = redacted;
            return true;
        }
        Value::Array(items) => Box::new(items.iter_mut()),
        Value::Object(fields) => Box::new(
            fields
                .iter_mut()
                .filter(|(name, _)| !EXACT.contains(&name.as_str()))
                .map(|(_, value)| value),
        ),
        _ => return false,
    };
    inside.fold(false, |changed, value| walk(value, redactor) | changed)
}
