//! Dollars of API-key spend. A run reserves an estimate before it starts, and settles when it ends.

use super::{Turn, claims::DAY};
use crate::{
    answer::Stage,
    money::Usd,
    ports::{
        store::{Claim, ClaimId},
        worker::Usage,
    },
    settings::Model,
    task::{Job, Running},
};

/// The name under which spend is counted, in millionths of a dollar.
pub(crate) const SPEND: &str = "usd";

/// A generous guess at a run's tokens, with its cached input counted at a tenth.
fn expected_usage(stage: Stage) -> Usage {
    let (input, output) = if stage.writes() { (150_000, 12_000) } else { (60_000, 4_000) };
    Usage { input, output, ..Usage::default() }
}

impl Turn<'_> {
    pub fn left_today(&self) -> Usd {
        self.cx.limits.max_usd_per_day.less(Usd::from_micros(self.held(SPEND).amount))
    }

    pub fn left_for_task(&self) -> Usd {
        self.cx.limits.max_usd_per_task.less(self.task.counts.spent)
    }

    /// Reserves for the job with this number. The last run under a cap reserves what is left.
    pub fn reserve(&mut self, stage: Stage, model: &Model, job: u32) -> Usd {
        let Some(price) = model.billed_price() else { return Usd::ZERO };
        let amount =
            price.of(&expected_usage(stage)).min(self.left_today()).min(self.left_for_task());
        self.claims.push(Claim {
            id: ClaimId { name: SPEND.into(), tag: job },
            amount: amount.micros(),
            limit: Some(self.cx.limits.max_usd_per_day.micros()),
            until: Some(DAY.after(self.cx.now)),
        });
        amount
    }

    /// Replaces the running job's reservation with `amount`.
    pub fn charge(&mut self, running: &Running, amount: Usd) {
        if amount == running.reserved {
            return;
        }
        let (id, until) =
            (ClaimId { name: SPEND.into(), tag: running.number }, DAY.after(running.started_at));
        self.releases
            .push((id.clone(), if self.cx.now < until { running.reserved.micros() } else { 0 }));
        if amount > Usd::ZERO && self.cx.now < until {
            self.claims.push(Claim {
                id,
                amount: amount.micros(),
                limit: None,
                until: Some(until),
            });
        }
    }

    /// Counts the tokens that a running job reports, and has it stopped at a cap.
    pub fn used(&mut self, number: u32, usage: Usage) {
        let Some(mut running) = self.task.job.take_if(|running| running.number == number) else {
            return;
        };
        running.usage += usage;
        if let Job::Agent { model, .. } = &running.job
            && let Some(cost) = model.billed_price().map(|price| price.of(&running.usage))
            && cost >= running.reserved
        {
            self.charge(&running, cost);
            running.reserved = cost;
            running.capped |= cost >= self.left_for_task() || self.left_today() == Usd::ZERO;
        }
        self.task.job = Some(running);
    }
}
