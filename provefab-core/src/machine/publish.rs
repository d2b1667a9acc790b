//! Publishing exactly the tree that passed: the last look at the issue, the hold, push and proposal.

use super::Turn;
use crate::{
    evidence::{Report, Severity},
    ids::CommitId,
    ports::{
        forge::{Proposal, Pull},
        gates::GateResult,
        review_policy::AfterOpen,
        tracker::Issue,
        workspace::{Base, Change, Pushed},
    },
    record::Detail,
    render::{self, comments},
    task::{Approval, Cause, Effect, OpenedPull, Pass, Step},
    text::Untrusted,
};

/// A change that may be published. It can be built only when the gates, the evidence and the
/// approvals name the snapshot's own tree.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Publishable<'a> {
    /// What it is made against.
    pub base: &'a Base,
    /// The change.
    pub change: &'a Change,
    /// Its commit.
    pub commit: &'a CommitId,
    /// The gates, all passed.
    pub gates: &'a [GateResult],
    /// The evidence, with no blocking finding; `None` where it is turned off.
    pub evidence: Option<&'a Report>,
    /// The approvals.
    pub approvals: &'a [Approval],
}

impl<'a> Publishable<'a> {
    /// The pass's change, if it has passed every gate and has `approvals` approvals.
    pub fn new(pass: &'a Pass, approvals: usize) -> Option<Self> {
        let (change, gated) = (pass.change.as_ref()?, pass.gated.as_ref()?);
        let tree = &change.snapshot.tree;
        let passed = gated.tree == *tree && gated.results.iter().all(GateResult::passed);
        let approved = pass.approvals.iter().all(|approval| approval.tree == *tree);
        let evidence = pass.report();
        let blocked =
            evidence.is_some_and(|report| !report.findings_of(Severity::Blocking).is_empty());
        let proved = pass.proved.as_ref()?.tree == *tree && !blocked;
        (passed && proved && approved && pass.approvals.len() >= approvals).then_some(Self {
            base: pass.base.as_ref()?,
            change,
            commit: pass.commit.as_ref()?,
            gates: &gated.results,
            evidence,
            approvals: &pass.approvals,
        })
    }
}

/// What a forge's CI runs, with the repository's secrets, as soon as it is pushed.
const WORKFLOWS: [&str; 6] = [
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab-ci.yml",
    ".circleci",
];

/// Whether the change touches a workflow, or puts a link where a folder of workflows would be.
pub(crate) fn touches_workflows(pass: &Pass) -> bool {
    let files = pass.change.iter().flat_map(|change| &change.files);
    files.map(|file| file.path.raw().to_ascii_lowercase()).any(|path| {
        let path = std::path::Path::new(&path);
        WORKFLOWS
            .iter()
            .any(|it| path.starts_with(it) || std::path::Path::new(it).starts_with(path))
    })
}

/// The parts of a diff that are about hidden top-level entries, where all workflows live.
fn workflow_diff(diff: &Untrusted) -> Untrusted {
    let mut shown = false;
    let lines = diff.raw().split_inclusive('\n').filter(|line| {
        if let Some(names) = line.strip_prefix("diff --git ") {
            shown = names.contains("a/.") || names.contains("b/.");
        }
        shown
    });
    lines.collect::<String>().into()
}

impl Turn<'_> {
    pub fn sealed(&mut self, issue: Option<&Issue>, commit: CommitId, diff: Option<Untrusted>) {
        // An earlier commit of this tree may have been pushed already.
        self.task.pass.commit.get_or_insert(commit);
        self.issue_seen(issue);
        let pass = &self.task.pass;
        if self.task.halt.is_some() || pass.step != Step::Seal {
            return;
        }
        let allowed = pass.push_allowed == pass.snapshot().map(|snapshot| snapshot.tree);
        if self.cx.repo.hold_workflow_changes && touches_workflows(pass) && !allowed {
            let why = "the change edits CI workflows, which a push would run with the repository's secrets";
            let details = comments::held_diff(&workflow_diff(&diff.unwrap_or_default()));
            return self.stop(Cause::WorkflowHold, why, details);
        }
        self.publish(|change, branch| Effect::Push(branch, change.commit.clone()));
    }

    /// Queues one step of publishing, or goes back for whatever the change lacks.
    fn publish(&mut self, effect: impl FnOnce(Publishable<'_>, String) -> Effect) {
        let (task, approvals) = (&self.task, self.cx.policy.approvals(&self.facts()).len());
        let Some(change) = Publishable::new(&task.pass, approvals) else {
            (self.task.pass.gated, self.task.pass.proved) = (None, None);
            return self.check_further();
        };
        let suffix = task.pass.number + task.pass.taken_branches;
        let named = || render::branch_name(&task.brief.key, &task.brief.title, suffix);
        let effect = effect(change, task.pass.branch.clone().unwrap_or_else(named));
        self.task.outbox.push(effect);
        self.task.pass.step = Step::Push;
    }

    pub fn pushed(&mut self, branch: String, pushed: Pushed) {
        if pushed == Pushed::Taken {
            self.decide(format!("{branch} exists with other commits, and is left alone"));
            self.task.pass.branch = None;
            self.task.pass.taken_branches += 1;
            self.task.pass.step = Step::Seal;
            return;
        }
        self.task.pass.branch = Some(branch);
        let task = self.task.clone();
        let unmerged =
            self.cx.repo.merge.auto && self.cx.policy.after_open(&self.facts()) == AfterOpen::Leave;
        self.publish(|change, branch| {
            Effect::Propose(render::proposal(&task, change, branch, unmerged))
        });
    }

    pub fn proposed(&mut self, proposal: Proposal, pull: &Pull) {
        self.note_pull(pull, proposal.body);
        self.task.pass.step = Step::Tend;
        self.post(comments::proposed(pull));
        self.alert = true;
        self.label_risks();
        self.task.outbox.push(Effect::Release);
        if proposal.draft_warning.is_none()
            && self.cx.policy.after_open(&self.facts()) == AfterOpen::Merge
        {
            self.task.outbox.push(Effect::Merge(pull.number, proposal.commit));
        }
        self.pull_seen(pull, &[]);
    }

    fn label_risks(&mut self) {
        let risks: Vec<_> = self.task.pass.risks.iter().map(|risk| risk.category.clone()).collect();
        let mut stale = std::mem::replace(&mut self.task.outbox.risks, risks.clone());
        stale.retain(|category| !risks.contains(category));
        if !risks.is_empty() || !stale.is_empty() {
            self.task.outbox.push(Effect::Risks(risks, stale));
        }
    }

    /// Makes `pull` the task's pull request, and closes the one that it replaces.
    pub fn note_pull(&mut self, pull: &Pull, body: String) {
        let (number, url) = (pull.number, pull.url.clone());
        if let Some(old) = self.task.open_pull().map(|old| old.number).filter(|old| *old != number)
        {
            self.task.outbox.push(Effect::Close(old));
        }
        let branch = pull.branch.clone().unwrap_or_default();
        self.record(Detail::Published { branch, url: url.clone() });
        self.task.pull = Some(OpenedPull { number, url, state: pull.state.clone(), body });
    }
}
