//! The implementer's snapshot, and the ladder that a failed attempt climbs.

use super::Turn;
use crate::{
    answer::{Declination, Declined, Stage},
    input_limits::{CHANGE_BYTES, CHANGE_FILES},
    ports::workspace::{Change, Refusal},
    record::Detail,
    render,
    task::{Cause, Setback, Step},
    text::Untrusted,
};

/// The first attempt, one retry, and one more a tier up.
const ATTEMPTS: u32 = 3;

impl Turn<'_> {
    pub fn implemented(&mut self, summary: Untrusted, left: Result<Change, Refusal>) {
        let change = match left {
            Ok(change) => change,
            Err(refusal) => return self.refused(refusal),
        };
        if change.files.is_empty() {
            self.task.pass.change = None;
            return self.declined(Declined { outcome: Declination::NoChange, summary });
        }
        let tree = change.snapshot.tree.clone();
        let described = !self.keep(change) && !self.task.pass.summary.is_blank();
        let pass = &mut self.task.pass;
        pass.strengthening = false;
        // The summary goes into the pull request, so an excuse for changing nothing must not replace it.
        if described {
            pass.rebuttal = Some(summary);
        } else {
            (pass.summary, pass.rebuttal) = (summary, None);
        }
        let Some((_, setback)) = pass.failed_trees.iter().find(|(failed, _)| *failed == tree)
        else {
            pass.setback = None;
            return self.check_further();
        };
        let setback = setback.clone();
        self.decide("this tree has failed before, which is no progress");
        // Only a stronger model is worth another try at the same failure.
        let (before, pass) = (self.candidates(Stage::Implement), self.task.pass.number);
        self.climb(setback.clone());
        let retries = self.task.pass.number == pass && self.task.halt.is_none();
        if retries && before == self.candidates(Stage::Implement) {
            self.abandon_pass(setback);
        }
    }

    /// Makes `change` the pass's code, and says whether it is new. If so, whatever was measured or
    /// approved belongs to another tree.
    pub fn keep(&mut self, change: Change) -> bool {
        let (pass, files) = (&mut self.task.pass, change.files.clone());
        if pass.snapshot().as_ref() == Some(&change.snapshot) {
            return false;
        }
        pass.change = Some(change).filter(|change| !change.files.is_empty());
        pass.risks = self.cx.repo.risk.assess(&files);
        (pass.gated, pass.reproduced_after, pass.proved, pass.commit) = (None, None, None, None);
        (pass.summary, pass.blame) = (Untrusted::default(), None);
        pass.approvals.clear();
        self.record(Detail::Snapshot { files });
        let risks: Vec<_> = self.task.pass.risks.iter().map(|risk| &*risk.category).collect();
        if !risks.is_empty() {
            self.decide(format!("risk categories: {}", risks.join(", ")));
        }
        true
    }

    fn refused(&mut self, refusal: Refusal) {
        match refusal {
            Refusal::Protected(paths) => {
                let setback = Setback::Protected(paths);
                self.decide(format!("{}, and is discarded", render::setback_line(&setback)));
                self.climb(setback);
            }
            Refusal::SetupFailed(change, result) => {
                self.keep(*change);
                self.climb(Setback::Gates(vec![result]));
            }
            Refusal::SetupFault(change, fault) => {
                self.keep(*change);
                // The run that ended has reset the count of faults, so waiting could go on for ever.
                self.stop(
                    Cause::Stuck,
                    format!("set-up could not run on the change: {fault}"),
                    String::new(),
                );
            }
            Refusal::Secret(paths) => {
                let why = format!(
                    "the change holds one of Provefab's own secrets in {}, and is discarded: replace that secret",
                    render::paths(&paths)
                );
                self.stop(Cause::DeadEnd, why, String::new());
            }
            Refusal::TooLarge { files, bytes, largest } => {
                let why = format!(
                    "the change is too large: {files} files and {} MB, where the limits are \
                     {CHANGE_FILES} files and {} MB; the largest are {}",
                    bytes >> 20,
                    CHANGE_BYTES >> 20,
                    render::paths(&largest)
                );
                self.stop(Cause::DeadEnd, why, String::new());
            }
        }
    }

    /// Sends the present tree back, and remembers that it failed.
    pub fn send_back(&mut self, setback: Setback) {
        let pass = &mut self.task.pass;
        pass.failed_trees.extend(pass.snapshot().map(|snapshot| (snapshot.tree, setback.clone())));
        self.climb(setback);
    }

    fn climb(&mut self, setback: Setback) {
        let pass = &mut self.task.pass;
        pass.failures += 1;
        pass.escalated |= pass.failures + 1 >= ATTEMPTS;
        if pass.failures >= ATTEMPTS {
            self.abandon_pass(setback);
        } else {
            (pass.setback, pass.step) = (Some(setback), Step::Implement);
        }
    }
}
