//! The plan, and its reproduction before and after the change.

use super::Turn;
use crate::{answer::Plan, ports::sandbox::Finished, record::Detail, task::Step};

impl Turn<'_> {
    pub fn planned(&mut self, plan: Plan) {
        let pass = &mut self.task.pass;
        if !pass.red.is_empty() && !plan.fixes_baseline {
            return self.await_green_base();
        }
        pass.plan = Some(plan);
        pass.step =
            if pass.reproduction().is_some() { Step::ReproduceBefore } else { Step::Implement };
    }

    /// A model wrote the command, so its result is advice and decides nothing.
    pub fn reproduced(&mut self, run: Finished) {
        self.record(Detail::Reproduced { run: run.clone() });
        let pass = &mut self.task.pass;
        if pass.step == Step::ReproduceBefore {
            (pass.reproduced_before, pass.step) = (Some(run), Step::Implement);
        } else {
            pass.reproduced_after = Some(run);
            self.check_further();
        }
    }
}
