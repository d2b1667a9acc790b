//! Faults that a test queues for a fake's coming calls.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Fault;

/// The queued faults of one fake, and the calls that it has had. A call is named as its trait
/// method is, such as `"ensure_comment"`.
#[derive(Debug, Default)]
pub struct Faults(Mutex<Script>);

#[derive(Debug, Default)]
struct Script {
    queued: Vec<Queued>,
    calls: Vec<&'static str>,
}

#[derive(Debug)]
struct Queued {
    call: Option<&'static str>,
    takes_effect: bool,
    fault: Fault,
}

impl Faults {
    /// The next call, whichever it is, has no effect and returns `fault`.
    pub fn fail_next(&self, fault: Fault) {
        lock(&self.0).queued.push(Queued { call: None, takes_effect: false, fault });
    }

    /// The next `call` has no effect and returns `fault`.
    pub fn fail(&self, call: &'static str, fault: Fault) {
        lock(&self.0).queued.push(Queued { call: Some(call), takes_effect: false, fault });
    }

    /// The next `call` takes effect, yet returns [`Fault::Unknown`].
    pub fn lose_answer(&self, call: &'static str) {
        let fault = Fault::Unknown(format!("the answer to {call} was lost"));
        lock(&self.0).queued.push(Queued { call: Some(call), takes_effect: true, fault });
    }

    /// How many queued faults no call has met yet.
    pub fn pending(&self) -> usize {
        lock(&self.0).queued.len()
    }

    /// Every call so far, in order.
    pub fn calls(&self) -> Vec<&'static str> {
        lock(&self.0).calls.clone()
    }

    pub(super) fn run<T>(
        &self,
        call: &'static str,
        effect: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut script = lock(&self.0);
        script.calls.push(call);
        let due = script.queued.iter().position(|queued| queued.call.is_none_or(|c| c == call));
        match due.map(|index| script.queued.remove(index)) {
            None => effect(),
            Some(Queued { takes_effect: true, fault, .. }) => effect().and(Err(fault)),
            Some(Queued { fault, .. }) => Err(fault),
        }
    }
}

/// A failed assertion elsewhere must not hide behind a poisoned lock.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
