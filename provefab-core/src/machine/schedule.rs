//! Starts and ends jobs.

use jiff::Timestamp;

use super::{Turn, claims::RUNS};
use crate::{
    answer::Stage,
    ports::worker::Usage,
    record::Detail,
    render::moment,
    routing::{self, Availability, Need, Route},
    settings::{Model, Period, Tier},
    task::{Cause, Halt, Job, Running, StageRun, Step},
};

/// How often a busy task looks for itself. A release in its own process wakes it sooner.
const LOOK_AGAIN: Period = Period::seconds(15);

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
        let number = self.task.counts.jobs + 1;
        if let Some(job) = self.next_job(number) {
            self.task.counts.jobs = number;
            self.task.counts.steps += 1;
            let (now, usage) = (self.cx.now, Usage::default());
            self.task.job = Some(Running { number, job, started_at: now, renewed_at: now, usage });
        } else if !due && same_wait(waited.as_ref(), self.task.halt.as_ref()) {
            self.task.halt = waited;
        }
    }

    /// The job for the present step, or `None` with the task halted.
    fn next_job(&mut self, number: u32) -> Option<Job> {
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
            (Step::Seal, Some(snapshot), _) => return Some(Job::Seal(snapshot)),
            (Step::Plan, Some(snapshot), _) => (snapshot, Stage::Plan),
            (Step::Implement, Some(snapshot), _) => (snapshot, Stage::Implement),
            (Step::Review, Some(snapshot), _) => (snapshot, Stage::Review),
        };
        let model = self.engage(stage, number)?;
        Some(Job::Agent { stage, model: Box::new(model), snapshot })
    }

    /// What `stage` needs of a model now.
    pub fn need(&self, stage: Stage) -> Need {
        let mut need = Need { tier: Tier::Standard, other_than: Vec::new(), approved: Vec::new() };
        match stage {
            Stage::Plan => {}
            Stage::Implement if self.task.pass.failures >= 2 => need.tier = need.tier.up(),
            Stage::Implement => {}
            Stage::Review => {
                need.tier = need.tier.max(self.missing_approval().unwrap_or(Tier::Fast));
                need.other_than = self.task.implementers().map(|run| run.family.clone()).collect();
                need.approved =
                    self.task.pass.approvals.iter().map(|it| it.model.clone()).collect();
            }
        }
        need
    }

    /// Chooses a model and claims its run, or halts.
    fn engage(&mut self, stage: Stage, job: u32) -> Option<Model> {
        let (runs, most) = (self.held(RUNS), self.cx.limits.max_stage_runs_per_day);
        if runs.amount >= most.into() {
            let why =
                format!("{most} agent runs in 24 hours is the limit of `max_stage_runs_per_day`");
            self.busy(why, runs.frees_at);
            return None;
        }
        match routing::route(self.cx.models, &self.need(stage), |model| self.availability(model)) {
            Route::To(model, why) => {
                self.claim_run(model, job);
                self.note_transition();
                self.record(Detail::Routed {
                    stage,
                    model: model.id.clone(),
                    tier: model.tier,
                    why,
                });
                return Some(model.clone());
            }
            Route::Wait(model, Availability::Paused(Some(until))) => {
                let why = format!("{} is at its usage limit until {}", model.id, moment(until));
                self.busy(why, Some(until));
            }
            Route::Wait(model, Availability::Paused(None)) => {
                self.await_sign_in(format!("{} is not signed in", model.id));
            }
            Route::Wait(model, _) => {
                self.busy(format!("{} is busy with another task", model.id), None)
            }
            Route::Nowhere => {
                self.stop(
                    Cause::Stuck,
                    "no model is configured: add a `[[models]]` entry",
                    String::new(),
                );
            }
        }
        None
    }

    fn busy(&mut self, why: String, frees_at: Option<Timestamp>) {
        self.wait(Cause::Busy, why, frees_at.unwrap_or(LOOK_AGAIN.after(self.cx.now)));
    }

    pub fn used(&mut self, number: u32, usage: Usage) {
        if let Some(running) = self.task.job.as_mut().filter(|running| running.number == number) {
            running.usage += usage;
        }
    }

    /// Ends the running job, however far it got, and accounts for it.
    pub fn end_job(&mut self) -> Option<Job> {
        let running = self.task.job.take()?;
        if let Job::Agent { stage, model, .. } = &running.job {
            self.release_slot(model, &running);
            let run = StageRun {
                pass: self.task.pass.number,
                stage: *stage,
                model: model.id.clone(),
                family: model.family(),
                usage: running.usage,
                duration: self
                    .cx
                    .now
                    .duration_since(running.started_at)
                    .try_into()
                    .unwrap_or_default(),
            };
            self.task.runs.push(run.clone());
            self.record(Detail::Ran { run });
        }
        Some(running.job)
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
