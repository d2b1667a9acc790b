//! Review: approvals as the policy asks, and rounds of correction.

use super::Turn;
use crate::{
    answer::{ChangeKind, Review, ReviewFinding, ReviewSeverity},
    ids::TreeId,
    ports::review_policy::ChangeFacts,
    render,
    settings::{Model, Tier},
    task::{Approval, Cause, Finding, Step},
};

impl Turn<'_> {
    pub fn facts(&self) -> ChangeFacts {
        let pass = &self.task.pass;
        ChangeFacts {
            repo: self.task.repo.clone(),
            kind: pass.plan.as_ref().map_or(ChangeKind::Chore, |plan| plan.kind),
            files: pass.change.as_ref().map(|change| change.files.clone()).unwrap_or_default(),
        }
    }

    /// The lowest tier for the next approval that the policy asks for.
    pub fn missing_approval(&self) -> Option<Tier> {
        self.cx.policy.approvals(&self.facts()).get(self.task.pass.approvals.len()).copied()
    }

    pub fn seek_approval(&mut self) {
        self.task.pass.step =
            if self.missing_approval().is_some() { Step::Review } else { Step::Seal };
    }

    pub fn reviewed(&mut self, model: &Model, tree: &TreeId, review: Review) {
        let approves = review.approves();
        let Review { summary, mut findings, .. } = review;
        if !approves && findings.iter().all(|it| it.severity != ReviewSeverity::Blocking) {
            let text = if summary.is_blank() {
                "The reviewer asks for changes.".into()
            } else {
                summary.clone()
            };
            let severity = ReviewSeverity::Blocking;
            findings.push(ReviewFinding { severity, text, path: None, line: None, rule: None });
        }
        for said in findings {
            let number = self.task.findings.len() + 1;
            self.task.findings.push(Finding { number, tree: tree.clone(), said });
        }
        let (pass, most) = (&mut self.task.pass, self.cx.limits.review_rounds);
        if approves {
            let (tree, family) = (tree.clone(), model.family());
            pass.approvals.push(Approval { tree, model: model.id.clone(), family, summary });
            return self.seek_approval();
        }
        // Each correction gets the gates' retries anew.
        (pass.rounds, pass.failures, pass.step) = (pass.rounds + 1, 0, Step::Implement);
        if pass.rounds > most {
            let rounds = render::count(most as usize, "round");
            let why = format!(
                "the reviewer still asks for changes after {rounds} of correction (`review_rounds`)"
            );
            let details = render::findings(&self.task.blocking_findings());
            self.stop(Cause::DeadEnd, why, details);
        }
    }
}
