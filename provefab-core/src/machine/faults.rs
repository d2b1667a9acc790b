//! What follows when a job could not be done: a wait, another model, or a person.

use jiff::Timestamp;

use super::{
    Turn,
    claims::{DAY, pause_name},
};
use crate::{
    Fault,
    answer::Stage,
    render::{count, moment},
    settings::{Model, Period},
    task::{Cause, Effect},
};

/// The wait for a rate limit that names no reset, and between tries of a dead login.
pub(super) const SHORT_WAIT: Period = Period::minutes(2);

impl Turn<'_> {
    pub fn faulted(&mut self, fault: &Fault) {
        let now = self.cx.now;
        match fault {
            Fault::Transient(message) | Fault::Unknown(message) => {
                let faults = self.task.counts.faults as usize;
                self.task.counts.faults += 1;
                match self.cx.limits.retry_delays.get(faults) {
                    Some(delay) => self.back_off(message, delay.after(now)),
                    None => self.out_of_retries(message),
                }
            }
            Fault::RateLimited { until, message } => {
                self.back_off(message, self.reset_time(*until))
            }
            Fault::SignIn(message) => {
                self.await_sign_in(message.clone());
                self.report_sign_in(&self.task.repo.to_string(), message);
            }
            Fault::Permanent(message) => self.stop(Cause::Stuck, message, String::new()),
        }
    }

    /// A sign-in's own trouble costs no attempt, and another sign-in may take the stage at once.
    pub fn model_faulted(&mut self, stage: Stage, model: &Model, fault: &Fault) {
        match fault {
            Fault::RateLimited { until, message } => {
                self.trouble(format!("{}: {message}", model.id));
                self.pause(model, until.filter(|until| *until > self.cx.now));
            }
            Fault::SignIn(message) => {
                self.task.dead_sign_ins.push(model.sign_in());
                self.report_sign_in(&model.sign_in(), message);
                let dead = &self.task.dead_sign_ins;
                if self.candidates(stage).iter().any(|other| !dead.contains(&other.sign_in())) {
                    self.trouble(format!("{}: {message}", model.id));
                } else {
                    self.await_sign_in(message.clone());
                }
            }
            _ => self.faulted(fault),
        }
    }

    pub fn out_of_retries(&mut self, message: &str) {
        let tries = count(self.cx.limits.retry_delays.len() + 1, "attempt");
        self.stop(Cause::Stuck, format!("{message} ({tries}; see `retry_delays`)"), String::new());
    }

    pub fn reset_time(&self, until: Option<Timestamp>) -> Timestamp {
        until.filter(|until| *until > self.cx.now).unwrap_or(SHORT_WAIT.after(self.cx.now))
    }

    fn back_off(&mut self, message: &str, until: Timestamp) {
        self.wait(
            Cause::Backoff,
            format!("{message}; the next try is at {}", moment(until)),
            until,
        );
        self.task.outbox.push(Effect::Release);
    }

    pub fn await_sign_in(&mut self, message: String) {
        self.wait(Cause::SignIn, message, SHORT_WAIT.after(self.cx.now));
    }

    /// Reports a dead login once a day, on the first issue that meets it.
    fn report_sign_in(&mut self, login: &str, message: &str) {
        let name = format!("reported/{login}");
        if !self.cx.repo.foreground && self.held(&name).amount == 0 {
            self.hold(name, 1, DAY.after(self.cx.now));
            self.post(crate::render::comments::signed_out(message));
            self.alert = true;
        }
    }

    /// Pauses the sign-in until its reset, or else for 15 minutes, doubling to 4 hours.
    fn pause(&mut self, model: &Model, reset: Option<Timestamp>) {
        if self.held(&pause_name(model)).amount > 0 {
            return;
        }
        let until = reset.unwrap_or_else(|| {
            // The last pause's length is held a little longer than that pause.
            let last = format!("paused-for/{}", model.sign_in());
            let minutes = (self.held(&last).amount * 2).clamp(15, 240);
            self.hold(last, minutes, Period::minutes(minutes + 10).after(self.cx.now));
            Period::minutes(minutes).after(self.cx.now)
        });
        self.hold(pause_name(model), 1, until);
    }
}
