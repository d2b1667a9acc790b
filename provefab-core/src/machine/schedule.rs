//! Starts and ends jobs.

use super::Turn;
use crate::{
    answer::Stage,
    money::Usd,
    ports::worker::Usage,
    record::Detail,
    task::{Cause, Halt, Job, Running, StageRun, Step},
};

impl Turn<'_> {
    pub fn start_next_job(&mut self, early: bool) {
        let due = self.task.starts_at().is_some_and(|at| at <= self.cx.now);
        let early = early && self.task.cause().is_some_and(Cause::may_end_early);
        if !self.cx.may_start || !(due || early) {
            return;
        }
        let waited = self.task.halt.take();
        if waited.is_some() {
            self.task.dead_sign_ins.clear();
        }
        if let Some(job) = self.next_job() {
            let (number, now) = (self.task.counts.jobs + 1, self.cx.now);
            (self.task.counts.jobs, self.task.counts.steps) = (number, self.task.counts.steps + 1);
            let mut reserved = Usd::ZERO;
            if let Job::Agent { stage, model, .. } = &job {
                self.claim_run(model, number);
                reserved = self.reserve(*stage, model, number);
            }
            let (started_at, renewed_at, usage) = (now, now, Usage::default());
            self.task.job = Some(Running {
                number,
                job,
                started_at,
                renewed_at,
                usage,
                reserved,
                capped: false,
            });
        } else if !due && same_wait(waited.as_ref(), self.task.halt.as_ref()) {
            self.task.halt = waited;
        }
    }

    /// The job for the present step, or `None` with the task halted.
    fn next_job(&mut self) -> Option<Job> {
        let limits = self.cx.limits;
        if self.object() {
            return None;
        }
        if self.task.counts.steps >= limits.max_drive_steps {
            let why = format!(
                "it took {} steps with no word from a person, the limit of `max_drive_steps`",
                limits.max_drive_steps
            );
            self.stop(Cause::Stuck, why, String::new());
            return None;
        }
        if !self.take_pull_place() {
            let why = format!(
                "{} pull requests are open or in the making, the limit of `max_open_prs`",
                limits.max_open_prs
            );
            self.busy(why, None);
            return None;
        }
        let pass = &self.task.pass;
        let (snapshot, stage) = match (pass.step, pass.snapshot(), pass.reproduction()) {
            (Step::Intake, ..) => return Some(Job::Intake),
            (Step::Push | Step::Tend, ..) => return None,
            (Step::Baseline, ..) | (_, None, _) => return Some(Job::Baseline),
            (Step::ReproduceBefore | Step::ReproduceAfter, Some(snapshot), command) => {
                return Some(Job::Reproduce(snapshot, command.cloned().unwrap_or_default()));
            }
            (Step::Gates, Some(snapshot), _) => return Some(Job::Gates(snapshot)),
            (Step::Prove, Some(snapshot), _) => {
                return Some(Job::Prove(snapshot, self.expectation()));
            }
            (Step::Seal, Some(snapshot), _) => return Some(Job::Seal(snapshot)),
            (Step::Plan, Some(snapshot), _) => (snapshot, Stage::Plan),
            (Step::Implement, Some(snapshot), _) => (snapshot, Stage::Implement),
            (Step::Review, Some(snapshot), _) => (snapshot, Stage::Review),
        };
        let model = self.engage(stage)?;
        Some(Job::Agent { stage, model: Box::new(model), snapshot })
    }

    /// Ends the running job, however far it got, and accounts for it.
    pub fn end_job(&mut self) -> Option<Running> {
        let running = self.task.job.take()?;
        if let Job::Agent { stage, model, .. } = &running.job {
            self.release_slot(model, &running);
            let billed = model.billed_price().is_some();
            let cost = match running.usage == Usage::default() {
                true => billed.then_some(running.reserved),
                false => model.price().map(|price| price.of(&running.usage)),
            };
            let charged = cost.filter(|_| billed).unwrap_or_default();
            self.charge(&running, charged);
            self.task.counts.spent = self.task.counts.spent + charged;
            let duration = self.cx.now.duration_since(running.started_at);
            let run = StageRun {
                pass: self.task.pass.number,
                stage: *stage,
                model: model.id.clone(),
                family: model.family(),
                usage: running.usage,
                cost,
                billed,
                duration: duration.try_into().unwrap_or_default(),
            };
            self.task.runs.push(run.clone());
            self.record(Detail::Ran { run });
        }
        Some(running)
    }

    /// Moves on to the first check that the change has not passed yet.
    pub fn check_further(&mut self) {
        let pass = &self.task.pass;
        self.task.pass.step = if pass.gated.is_none() {
            Step::Gates
        } else if pass.reproduction().is_some() && pass.reproduced_after.is_none() {
            Step::ReproduceAfter
        } else if pass.proved.is_none() {
            Step::Prove
        } else if self.missing_approval().is_some() {
            Step::Review
        } else {
            Step::Seal
        };
    }

    pub fn interrupted(&mut self) {
        if self.end_job().is_some() {
            self.trouble("the step was interrupted, and starts anew from the last snapshot");
        }
    }
}

fn same_wait(before: Option<&Halt>, after: Option<&Halt>) -> bool {
    before.map(|halt| &halt.reason) == after.map(|halt| &halt.reason)
}
