//! Review: approvals as the policy asks, and rounds of correction.

use super::{Turn, agent::Ended};
use crate::{
    answer::{ChangeKind, Review, ReviewFinding, ReviewSeverity, ReviewVerdict},
    evidence::Severity,
    ports::{review_policy::ChangeFacts, workspace::Snapshot},
    render,
    settings::Tier,
    task::{Approval, Cause, Finding, Step},
};

impl Turn<'_> {
    pub fn facts(&self) -> ChangeFacts {
        let pass = &self.task.pass;
        ChangeFacts {
            repo: self.task.repo.clone(),
            kind: pass.plan.as_ref().map_or(ChangeKind::Chore, |plan| plan.kind),
            files: pass.change.as_ref().map(|change| change.files.clone()).unwrap_or_default(),
            risks: pass.risks.clone(),
            evidence: pass.report().cloned(),
            merge: self.cx.repo.merge.clone(),
        }
    }

    /// The lowest tier for the next approval that the policy asks for.
    pub fn missing_approval(&self) -> Option<Tier> {
        self.cx.policy.approvals(&self.facts()).get(self.task.pass.approvals.len()).copied()
    }

    pub fn reviewed(&mut self, run: Ended<'_>, review: Review) {
        let Ended { model, snapshot: Snapshot { tree, .. }, .. } = run;
        let Review { verdict, summary, mut findings, accepted } = review;
        let objection = |text, path, line| ReviewFinding {
            severity: ReviewSeverity::Blocking,
            text,
            path,
            line,
            rule: None,
        };
        let named = |id: &str| accepted.iter().any(|it| it.raw().trim().eq_ignore_ascii_case(id));
        let to_judge = self.task.pass.report().map(|report| report.findings_of(Severity::Review));
        for open in to_judge.into_iter().flatten().filter(|finding| !named(&finding.id)) {
            let text = format!(
                "The reviewer did not accept this measured finding ({}): {}",
                open.kind,
                open.detail.raw()
            );
            findings.push(objection(text.into(), open.path.clone(), open.line));
        }
        let blocked = findings.iter().any(|finding| finding.severity == ReviewSeverity::Blocking);
        if verdict == ReviewVerdict::Changes && !blocked {
            let text = if summary.is_blank() {
                "The reviewer asks for changes.".into()
            } else {
                summary.clone()
            };
            findings.push(objection(text, None, None));
        }
        let approves = verdict == ReviewVerdict::Approve && !blocked;
        for mut said in findings {
            let cited = said
                .rule
                .as_ref()
                .and_then(|rule| rule.raw().trim().trim_start_matches(['R', 'r']).parse().ok());
            said.rule = cited
                .filter(|number| run.rules.contains(number))
                .map(|number| format!("R{number}").into());
            let number = self.task.findings.len() + 1;
            self.task.findings.push(Finding { number, tree: tree.clone(), said });
        }
        let (pass, most) = (&mut self.task.pass, self.cx.limits.review_rounds);
        if approves {
            let (tree, family) = (tree.clone(), model.family());
            pass.approvals.push(Approval { tree, model: model.id.clone(), family, summary });
            return self.check_further();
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
