//! The people who act on the fakes, and the clock that dates what they do.

use jiff::{SignedDuration, Timestamp};

use crate::ports::tracker::{Act, Person, Rights};

/// Somebody who may push.
pub fn maintainer() -> Person {
    Person { login: "maintainer".into(), rights: Rights::Write }
}

/// Somebody who may manage issues, and not push.
pub fn triager() -> Person {
    Person { login: "triager".into(), rights: Rights::Triage }
}

/// Somebody who may only read and comment.
pub fn stranger() -> Person {
    Person { login: "stranger".into(), rights: Rights::Read }
}

/// Numbers and dates acts. Each is a second after the last, unless a test sets `next`.
#[derive(Debug, Default)]
pub(super) struct Acts {
    pub next: Timestamp,
    count: u64,
}

impl Acts {
    pub fn by(&mut self, person: Option<&Person>) -> Act {
        let at = self.next;
        self.next += SignedDuration::from_secs(1);
        self.count += 1;
        Act { id: format!("act-{}", self.count), by: person.cloned(), at }
    }
}
