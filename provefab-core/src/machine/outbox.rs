//! What follows when an effect has been tried.

use super::{Turn, faults::SHORT_WAIT};
use crate::{
    Fault,
    task::{Backoff, Cause, Effect, Receipt, reason},
};

impl Turn<'_> {
    pub fn sent(&mut self, number: u32, result: Result<Receipt, Fault>) {
        let outbox = &mut self.task.outbox;
        let Some(effect) = outbox.effects.front().filter(|it| it.number == number) else {
            // It was withdrawn while in flight. A pull request exists all the same.
            if let Ok(Receipt::Proposed(pull)) = result {
                self.note_pull(&pull, pull.body.raw().to_owned());
            }
            return;
        };
        let effect = effect.effect.clone();
        let receipt = match result {
            Ok(receipt) => receipt,
            Err(fault) => return self.not_sent(&effect, &fault),
        };
        outbox.effects.pop_front();
        outbox.backoff = None;
        match (effect, receipt) {
            (Effect::Push(branch, _), Receipt::Pushed(pushed)) => self.pushed(branch, pushed),
            (Effect::Propose(proposal), Receipt::Proposed(pull)) => self.proposed(proposal, &pull),
            _ => {}
        }
    }

    pub fn retry_outbox_early(&mut self) {
        if let Some(backoff) = &mut self.task.outbox.backoff {
            backoff.try_now = !backoff.strict;
        }
    }

    fn not_sent(&mut self, effect: &Effect, fault: &Fault) {
        let (now, delays) = (self.cx.now, &self.cx.limits.retry_delays);
        let essential = matches!(effect, Effect::Push(..) | Effect::Propose(_));
        let last = self.task.outbox.backoff.take();
        let mut count = last.as_ref().map_or(0, |last| last.count);
        let until = match (fault, &last) {
            (Fault::Permanent(message), _) if essential => {
                return self.stop(Cause::Stuck, message, String::new());
            }
            (Fault::Permanent(message), _) => {
                self.task.outbox.effects.pop_front();
                return self.trouble(format!("an update was refused and is dropped: {message}"));
            }
            (Fault::RateLimited { until, .. }, _) => self.reset_time(*until),
            (Fault::SignIn(_), _) => SHORT_WAIT.after(now),
            // A try before its time costs nothing.
            (_, Some(last)) if now < last.until => last.until,
            // Sending looks before it acts, so an unknown outcome is settled at once.
            (Fault::Unknown(_), None) => now,
            _ => {
                let delay = delays.get(count as usize);
                if delay.is_none() && essential {
                    return self.out_of_retries(&fault.to_string());
                }
                count += 1;
                // Comments and labels are never given up for a passing fault.
                delay
                    .copied()
                    .unwrap_or(delays.iter().fold(SHORT_WAIT, |a, b| a.max(*b)))
                    .after(now)
            }
        };
        let why = reason(fault.to_string());
        if last.is_none_or(|last| last.reason != why) {
            self.trouble(why.clone());
        }
        let strict = matches!(fault, Fault::RateLimited { .. });
        self.task.outbox.backoff =
            Some(Backoff { reason: why, count, until, strict, try_now: false });
    }
}
