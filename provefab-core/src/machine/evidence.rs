//! The evidence step: what a report sends back, and what it leaves for the reviewer and the reader.

use super::Turn;
use crate::{
    answer::ChangeKind,
    evidence::{Expect, MutantStatus, ProofStatus, Report, Severity},
    ids::TreeId,
    record::Detail,
    task::{Proved, Setback, Step},
};

/// A task keeps this many of the mutants that were never tried. Their number is all that is shown.
const UNTESTED_KEPT: usize = 2_000;

impl Turn<'_> {
    /// A fix is expected when the plan or the classifier says bugfix.
    pub fn expectation(&self) -> Expect {
        let planned = self.task.pass.plan.as_ref().map(|plan| plan.kind);
        let rated = self.task.ratings.as_ref().map(|ratings| ratings.kind.value);
        if [planned, rated].contains(&Some(ChangeKind::Bugfix)) { Expect::Fix } else { Expect::Any }
    }

    pub fn proved(&mut self, tree: TreeId, report: Option<Box<Report>>) {
        let Some(mut report) = report else {
            self.task.pass.proved = Some(Proved { tree, report: None });
            return self.check_further();
        };
        let mut untested = 0;
        report.mutants.retain_mut(|mutant| {
            if !mutant.status.is_missed() {
                (mutant.patch, mutant.replacement) = Default::default();
            }
            untested += usize::from(mutant.status == MutantStatus::Untested);
            mutant.status != MutantStatus::Untested || untested <= UNTESTED_KEPT
        });
        self.record(Detail::Evidence { report: report.clone() });
        let blocking: Vec<_> =
            report.findings_of(Severity::Blocking).into_iter().cloned().collect();
        let pass = &mut self.task.pass;
        let unproven = report.is_unproven_fix() && report.testable && !pass.sent_unproven;
        let survivors = !report.survivors().is_empty() && report.testable && !pass.sent_survivors;
        pass.proved = Some(Proved { tree, report: Some(report) });
        if !blocking.is_empty() {
            self.send_back(Setback::Evidence(blocking));
        } else if unproven || survivors {
            (pass.sent_unproven, pass.sent_survivors) =
                (pass.sent_unproven || unproven, pass.sent_survivors || survivors);
            (pass.strengthening, pass.step) = (true, Step::Implement);
            self.decide(match unproven {
                true => "no test proves the fix, so it goes back once",
                false => "some mutants survive, so they go back once as leads for better tests",
            });
        } else {
            self.check_further();
        }
    }
}

impl Report {
    /// Whether a fix was expected, the runs ended, and no test notices the change.
    pub fn is_unproven_fix(&self) -> bool {
        self.expect == Expect::Fix
            && matches!(
                self.before_after.status,
                ProofStatus::NotProven | ProofStatus::NotApplicable
            )
    }
}
