//! The baseline: no model is paid for a base that cannot be checked.

use super::{Turn, claims::DAY};
use crate::{
    ports::{
        gates::{Baseline, GateResult},
        sandbox::Exit,
        workspace::Base,
    },
    record::Detail,
    render,
    settings::Period,
    task::{Cause, Effect, Step},
    text::Untrusted,
};

/// How often a task that waits for a green base fetches it.
const FETCH_AGAIN: Period = Period::minutes(1);

impl Turn<'_> {
    /// Invalid rules stop nothing, and are reported wherever the task is.
    pub fn note_rules(&mut self, invalid: Option<Untrusted>) {
        if let Some(why) = invalid.as_ref().filter(|_| invalid != self.task.pass.invalid_rules) {
            self.trouble(format!("the repository's rules are not applied: {}", why.raw()));
        }
        self.task.pass.invalid_rules = invalid;
    }

    pub fn baselined(&mut self, base: Base, baseline: Baseline) {
        let pass = &mut self.task.pass;
        let moved = pass.base.as_ref() != Some(&base);
        (pass.base, pass.recheck_red) = (Some(base), false);
        let results = match baseline {
            Baseline::Ran(results) => results,
            Baseline::SetupFailed(result) => {
                self.record(Detail::Baseline { results: vec![result.clone()] });
                return self.cannot_check("set-up fails on the untouched base:", &result);
            }
        };
        if moved || results.iter().all(GateResult::passed) {
            self.record(Detail::Baseline { results: results.clone() });
        }
        let gates = &self.cx.repo.gates;
        let optional = |command: &str| gates.iter().any(|it| it.optional && it.command == command);
        let (left_out, kept): (Vec<_>, Vec<_>) =
            results.into_iter().partition(|result| !result.passed() && optional(&result.command));
        // These are the shell's codes for a program that is missing or cannot be executed.
        if let Some(result) = kept.iter().find(|it| matches!(it.run.exit, Exit::Code(126 | 127))) {
            return self.cannot_check("a gate cannot run on the untouched base:", result);
        }
        if kept.is_empty() {
            let why = "no gate is left to check a change with: name one that passes on the base";
            return self.stop(Cause::Stuck, why, render::failures(&left_out));
        }
        if moved && !left_out.is_empty() {
            self.decide(format!(
                "left out, as already red on the base: {}",
                render::commands(&left_out)
            ));
        }
        let pass = &mut self.task.pass;
        pass.left_out = left_out.into_iter().map(|result| result.command).collect();
        pass.gates = kept.iter().map(|result| result.command.clone()).collect();
        pass.red = kept.into_iter().filter(|result| !result.passed()).collect();
        if pass.red_since.is_some() && !pass.red.is_empty() {
            self.task.counts.steps = self.task.counts.steps.saturating_sub(1);
            return self.await_green_base();
        }
        (pass.red_since, pass.step) = (None, Step::Plan);
    }

    fn cannot_check(&mut self, what: &str, result: &GateResult) {
        let results = std::slice::from_ref(result);
        let why = format!("{what} {} {}", render::commands(results), result.run.exit);
        self.stop(Cause::Stuck, why, render::failures(results));
    }

    pub fn await_green_base(&mut self) {
        let (now, pass) = (self.cx.now, &mut self.task.pass);
        let first = pass.red_since.is_none();
        let since = *pass.red_since.get_or_insert(now);
        pass.step = Step::Baseline;
        let (why, details) = (pass.red_base_reason(), render::failures(&pass.red));
        if now >= DAY.after(since) {
            return self.stop(Cause::DeadEnd, format!("{why}, and has for a day"), details);
        }
        self.wait(Cause::RedBase, why, FETCH_AGAIN.after(now));
        if first {
            self.announce_wait(details);
            self.task.outbox.push(Effect::Release);
        }
    }
}
