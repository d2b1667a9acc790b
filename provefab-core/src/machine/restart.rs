//! Going on after a stop, and starting again from the base.

use super::Turn;
use crate::{
    money::Usd,
    render,
    task::{Cause, Counts, Pass, Setback, Step},
};

impl Turn<'_> {
    /// A person asks a halted task to go on: from where it stopped if that makes sense, and
    /// otherwise from the base.
    pub fn resume(&mut self) {
        let number = self.task.pass.number;
        match self.task.pass.withdrawn_from.take().or(self.task.cause()) {
            None | Some(Cause::Merged | Cause::WorkflowHold) => {}
            Some(Cause::Backoff | Cause::Busy | Cause::SignIn | Cause::RedBase | Cause::Stuck) => {
                (self.task.pass.mishap, self.task.pass.recheck_red) = (None, true);
                (self.task.counts.faults, self.task.counts.spent) = (0, Usd::ZERO);
                self.task.dead_sign_ins.clear();
                self.task.halt = None;
            }
            // The text is new, but nothing has failed, so the pass keeps its number.
            Some(Cause::Question | Cause::Edited) if self.task.pass.branch.is_none() => {
                self.begin_anew(number);
            }
            Some(_) => self.retry(),
        }
    }

    /// A person asks for a new pass.
    pub fn retry(&mut self) {
        let begun = self.task.pass.change.is_some() || self.task.implementers().next().is_some();
        self.begin_anew(self.task.pass.number + u32::from(begun));
    }

    fn begin_anew(&mut self, number: u32) {
        self.drop_work();
        self.task.pass = Pass { recheck_red: true, ..Pass::new(number) };
        self.task.counts = Counts { jobs: self.task.counts.jobs, ..Counts::default() };
        self.task.dead_sign_ins.clear();
        self.task.halt = None;
    }

    /// This pass has failed: tries another from the base, or gives up.
    pub fn abandon_pass(&mut self, setback: Setback) {
        let (why, most) = (render::setback_line(&setback), self.cx.limits.max_auto_passes);
        if self.task.counts.extra_passes + 1 >= most {
            let passes = render::count(most as usize, "attempt");
            let why = format!("{why}, after {passes} from the base (`max_auto_passes`)");
            return self.stop(Cause::GaveUp, why, render::setback_details(&setback));
        }
        self.decide(format!("{why}; a new pass starts from the base"));
        self.task.counts.extra_passes += 1;
        let earlier = Some(setback);
        let (unrated, number) = (self.task.pass.unrated, self.task.pass.number + 1);
        self.task.pass = Pass { step: Step::Baseline, earlier, unrated, ..Pass::new(number) };
    }
}
