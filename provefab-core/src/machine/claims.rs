//! What spans tasks, as named claims: model slots, the day's runs, pauses, places for pull requests.
//!
//! A step checks each claim against what is held. The store checks it again in the step's
//! transaction, so a lost race only means that the step is computed anew.

use jiff::Timestamp;

use super::Turn;
use crate::{
    money::Usd,
    ports::store::{Claim, ClaimId, Held},
    settings::{Model, Period},
    task::{Job, Running, State},
};

/// A slot is leased, so that a process that dies frees it by itself.
const LEASE: Period = Period::seconds(30);
const RENEWAL: Period = Period::seconds(10);
pub(super) const DAY: Period = Period::minutes(24 * 60);
/// The name under which agent runs are counted.
pub(crate) const RUNS: &str = "runs";

pub(super) fn pause_name(model: &Model) -> String {
    format!("pause/{}", model.sign_in())
}

fn slot_id(model: &Model, job: u32) -> ClaimId {
    ClaimId { name: format!("slot/{}", model.id), tag: job }
}

impl Turn<'_> {
    /// What is held under `name` once this step's releases and claims are applied.
    pub fn held(&self, name: &str) -> Held {
        let mut held = self.cx.held.get(name).copied().unwrap_or_default();
        for (_, amount) in self.releases.iter().filter(|(id, _)| id.name == name) {
            held.amount = held.amount.saturating_sub(*amount);
        }
        for claim in self.claims.iter().filter(|claim| claim.id.name == name) {
            held.amount += claim.amount;
            held.frees_at = held.frees_at.into_iter().chain(claim.until).min();
        }
        held
    }

    /// Holds `amount` under `name` until `until`, whatever else is held.
    pub fn hold(&mut self, name: String, amount: u64, until: Timestamp) {
        let id = ClaimId { name, tag: self.task.counts.jobs };
        self.claims.push(Claim { id, amount, limit: None, until: Some(until) });
    }

    fn take_one(&mut self, id: ClaimId, limit: u32, until: Option<Timestamp>) {
        self.claims.push(Claim { id, amount: 1, limit: Some(limit.into()), until });
    }

    pub fn slots_taken(&self, model: &Model) -> u64 {
        self.held(&slot_id(model, 0).name).amount
    }

    /// Takes a slot of `model` and one of the day's runs for the job with this number.
    pub fn claim_run(&mut self, model: &Model, job: u32) {
        let now = self.cx.now;
        self.take_one(slot_id(model, job), model.max_concurrency, Some(LEASE.after(now)));
        let run = ClaimId { name: RUNS.into(), tag: job };
        self.take_one(run, self.cx.limits.max_stage_runs_per_day, Some(DAY.after(now)));
    }

    pub fn renew_job(&mut self) {
        let now = self.cx.now;
        let Some(running) = &mut self.task.job else { return };
        if let Job::Agent { model, .. } = &running.job
            && now >= RENEWAL.after(running.renewed_at)
        {
            running.renewed_at = now;
            let id = slot_id(model, running.number);
            self.claims.push(Claim { id, amount: 1, limit: None, until: Some(LEASE.after(now)) });
        }
    }

    pub fn release_slot(&mut self, model: &Model, running: &Running) {
        let counts = self.cx.now < LEASE.after(running.renewed_at);
        self.releases.push((slot_id(model, running.number), counts.into()));
    }

    /// Gives back the step, the day's run and the dollars of a job that never reached a model.
    pub fn refund_unused_run(&mut self) {
        let unused = |running: &mut Running| running.usage == Default::default();
        let Some(mut running) = self.task.job.take_if(unused) else { return };
        self.task.counts.steps = self.task.counts.steps.saturating_sub(1);
        if matches!(running.job, Job::Agent { .. }) {
            let counts = self.cx.now < DAY.after(running.started_at);
            self.releases.push((ClaimId { name: RUNS.into(), tag: running.number }, counts.into()));
            self.charge(&running, Usd::ZERO);
            running.reserved = Usd::ZERO;
        }
        self.task.job = Some(running);
    }

    fn pull_place(&self) -> ClaimId {
        ClaimId { name: format!("pulls/{}", self.task.repo), tag: 0 }
    }

    /// Takes one of the repository's places for a pull request, before any work is paid for.
    pub fn take_pull_place(&mut self) -> bool {
        if self.task.holds_pull_place || self.cx.repo.foreground {
            return true;
        }
        let (id, limit) = (self.pull_place(), self.cx.limits.max_open_prs);
        self.task.holds_pull_place = self.held(&id.name).amount < limit.into();
        if self.task.holds_pull_place {
            self.take_one(id, limit, None);
        }
        self.task.holds_pull_place
    }

    pub fn free_pull_place(&mut self) {
        let state = self.task.state();
        let working = self.task.halt.is_none() || state == State::Waiting;
        let watched = self.task.open_pull().is_some() && state != State::Cancelled;
        if self.task.holds_pull_place && !working && !watched {
            self.task.holds_pull_place = false;
            let id = self.pull_place();
            self.claims.retain(|claim| claim.id != id);
            self.releases.push((id, 1));
        }
    }
}
