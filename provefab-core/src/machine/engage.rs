//! Finds a model for a stage and claims its run, or says why the task must wait.

use jiff::Timestamp;

use super::{
    Turn,
    budget::SPEND,
    claims::{RUNS, pause_name},
};
use crate::{
    answer::Stage,
    money::Usd,
    record::Detail,
    render::moment,
    routing::{self, Availability, Need, Route},
    settings::{Model, Period, Tier},
    task::Cause,
};

/// How often a busy task looks for itself. A release in its own process wakes it sooner.
const LOOK_AGAIN: Period = Period::seconds(15);

impl<'a> Turn<'a> {
    /// What `stage` needs of a model now.
    fn need(&self, stage: Stage) -> Need {
        let pass = &self.task.pass;
        let mut need = Need::of(stage, self.task.ratings.as_ref(), pass.escalated);
        if stage == Stage::Review {
            let senior = |model: &Model| {
                model.tier == Tier::Frontier && pass.authors.last() != Some(&model.family())
            };
            let highest =
                if self.cx.models.iter().any(senior) { Tier::Frontier } else { Tier::Standard };
            for risk in &pass.risks {
                need.raise(
                    risk.reviewer.min(highest),
                    &format!("the risk category {}", risk.category),
                );
            }
            need.raise(self.missing_approval().unwrap_or(Tier::Fast), "the review policy");
            need.other_than = pass.authors.clone();
            need.approved = pass.approvals.iter().map(|approval| approval.model.clone()).collect();
        }
        need
    }

    pub fn candidates(&self, stage: Stage) -> Vec<&'a Model> {
        routing::candidates(self.cx.models, &self.need(stage), self.cx.prefer)
    }

    fn availability(&self, model: &Model) -> Availability {
        let billed = model.billed_price().is_some();
        if billed && self.left_for_task() == Usd::ZERO {
            Availability::TaskSpent
        } else if self.task.dead_sign_ins.contains(&model.sign_in()) {
            Availability::SignedOut
        } else if let Some(until) = self.held(&pause_name(model)).frees_at {
            Availability::Paused(until)
        } else if billed && self.left_today() == Usd::ZERO {
            Availability::DaySpent
        } else if self.slots_taken(model) >= model.max_concurrency.into() {
            Availability::Busy
        } else {
            Availability::Free
        }
    }

    /// The model for the job with this number, or `None` with the task halted.
    pub fn engage(&mut self, stage: Stage) -> Option<Model> {
        let (runs, limits) = (self.held(RUNS), self.cx.limits);
        if runs.amount >= limits.max_stage_runs_per_day.into() {
            let most = limits.max_stage_runs_per_day;
            let why =
                format!("{most} agent runs in 24 hours is the limit of `max_stage_runs_per_day`");
            self.over_budget(why, runs.frees_at);
            return None;
        }
        let need = self.need(stage);
        match routing::route(self.cx.models, &need, self.cx.prefer, |model| {
            self.availability(model)
        }) {
            Route::To(model, why) => {
                self.note_transition();
                self.record(Detail::Routed {
                    stage,
                    model: model.id.clone(),
                    tier: model.tier,
                    why,
                });
                return Some(model.clone());
            }
            Route::Wait(model, availability) => self.await_model(model, availability),
            Route::Nowhere => {
                let why = "no model is configured: add a `[[models]]` entry";
                self.stop(Cause::Stuck, why, String::new());
            }
        }
        None
    }

    fn await_model(&mut self, Model { id, .. }: &Model, availability: Availability) {
        let limits = self.cx.limits;
        match availability {
            Availability::Free | Availability::Busy => {
                self.busy(format!("{id} is busy with another task"), None)
            }
            Availability::Paused(until) => {
                self.busy(
                    format!("{id} is at its usage limit until {}", moment(until)),
                    Some(until),
                );
            }
            Availability::DaySpent => {
                let cap = limits.max_usd_per_day;
                let why = format!(
                    "the budget of {cap} in 24 hours is spent or reserved (`max_usd_per_day`)"
                );
                self.over_budget(why, self.held(SPEND).frees_at);
            }
            Availability::SignedOut => self.await_sign_in(format!("{id} is not signed in")),
            Availability::TaskSpent => {
                let (spent, cap) = (self.task.counts.spent, limits.max_usd_per_task);
                let why = format!(
                    "the task has cost {spent}, and its budget is {cap} (`max_usd_per_task`)"
                );
                self.stop(Cause::Stuck, why, String::new());
            }
        }
    }

    /// A run in another process may give back what it has reserved, long before anything expires.
    fn over_budget(&mut self, why: String, frees_at: Option<Timestamp>) {
        let look_again = Period::minutes(5).after(self.cx.now);
        self.busy(why, Some(frees_at.map_or(look_again, |at| at.min(look_again))));
    }

    pub fn busy(&mut self, why: String, frees_at: Option<Timestamp>) {
        self.wait(Cause::Busy, why, frees_at.unwrap_or(LOOK_AGAIN.after(self.cx.now)));
    }
}
