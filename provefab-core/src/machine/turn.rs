//! One step in the making, and what every phase uses to record, stop and speak.

use jiff::Timestamp;

use super::{Context, Transition};
use crate::{
    ids::CommentKey,
    ports::store::{Claim, ClaimId},
    record::{Detail, Entry},
    render::comments,
    task::{Cause, Effect, Halt, Mark, State, Step, Task, reason},
};

pub(super) struct Turn<'a> {
    pub task: Task,
    pub cx: Context<'a>,
    pub releases: Vec<(ClaimId, u64)>,
    pub claims: Vec<Claim>,
    pub alert: bool,
    entries: Vec<Entry>,
    /// The status that the record last showed, if the task has a record.
    noted: Option<(State, String)>,
    /// The status that the step began with.
    before: (State, String),
}

impl<'a> Turn<'a> {
    pub fn new(task: Task, cx: Context<'a>) -> Self {
        let before = task.status();
        let noted = (!task.brief.digest.is_empty()).then(|| before.clone());
        let (releases, claims, entries) = (Vec::new(), Vec::new(), Vec::new());
        Self { task, cx, releases, claims, alert: false, entries, noted, before }
    }

    pub fn record(&mut self, detail: Detail) {
        let pass = &self.task.pass;
        let snapshot = pass.snapshot();
        self.entries.push(Entry {
            at: self.cx.now,
            tag: detail.tag(),
            pass: pass.number,
            commit: pass.commit.clone().or_else(|| snapshot.as_ref().map(|it| it.base.clone())),
            tree: snapshot.map(|snapshot| snapshot.tree),
            detail,
        });
    }

    pub fn decide(&mut self, message: impl Into<String>) {
        self.record(Detail::Decided { message: reason(message) });
    }

    pub fn trouble(&mut self, message: impl Into<String>) {
        self.record(Detail::Trouble { message: reason(message) });
    }

    /// Records what a person did, which also starts the count of unattended steps anew.
    pub fn acted(&mut self, by: &str, act: impl Into<String>) {
        self.task.counts.steps = 0;
        self.record(Detail::Acted { by: by.into(), act: act.into() });
    }

    pub fn note_transition(&mut self) {
        let status = self.task.status();
        if self.noted.as_ref() != Some(&status) {
            self.noted = Some(status.clone());
            self.record(Detail::Transition { state: status.0, reason: status.1 });
        }
    }

    /// Posts a new comment, so that people are notified.
    pub fn post(&mut self, body: String) {
        let key = self.new_key();
        self.task.outbox.push(Effect::Comment(key, body));
    }

    fn new_key(&self) -> CommentKey {
        self.cx.entropy.wrapping_add(self.task.outbox.queued.into()).into()
    }

    /// Ends the running job, and withdraws whatever would still publish the change.
    pub fn drop_work(&mut self) {
        self.end_job();
        self.task.outbox.effects.retain(|queued| !queued.effect.publishes());
        if self.task.pass.step == Step::Push {
            self.task.pass.step = Step::Seal;
        }
    }

    /// Stops until a person acts, and says so on the issue.
    pub fn stop(&mut self, cause: Cause, why: impl Into<String>, details: String) {
        self.drop_work();
        let halt = Halt { cause, reason: reason(why), details, until: None };
        if cause != Cause::Merged {
            self.post(comments::halted(&halt));
        }
        self.alert = !matches!(cause, Cause::Cancelled | Cause::Merged);
        self.task.halt = Some(halt);
        self.task.outbox.push(Effect::Release);
    }

    /// Waits, to go on by itself at `until`.
    pub fn wait(&mut self, cause: Cause, why: impl Into<String>, until: Timestamp) {
        let (reason, details) = (reason(why), String::new());
        self.task.halt = Some(Halt { cause, reason, details, until: Some(until) });
    }

    /// Tells people why the task waits, with `details`.
    pub fn announce_wait(&mut self, details: String) {
        let Some(halt) = &mut self.task.halt else { return };
        halt.details = details;
        let body = comments::halted(halt);
        self.post(body);
        self.alert = true;
    }

    /// Brings the record, the progress comment, the label and the claims in line with the state.
    pub fn finish(mut self) -> Transition {
        self.note_transition();
        self.free_pull_place();
        let (state, reason) = self.task.status();
        let changed =
            state != self.before.0 || (state == State::Waiting && reason != self.before.1);
        let working = self.task.halt.is_none() && state != State::Queued;
        if changed && (working || self.task.progress.is_some()) {
            let fresh = self.new_key();
            let key = self.task.progress.get_or_insert(fresh).clone();
            self.task.outbox.push(Effect::Comment(key, comments::progress(&self.task)));
        }
        let in_pr = (state == State::PrOpen).then_some(Mark::InPr);
        let mark = self.task.cause().map_or(in_pr, Cause::mark);
        if mark != self.task.outbox.mark {
            self.task.outbox.mark = mark;
            self.task.outbox.push(Effect::Mark(mark));
        }
        Transition {
            task: self.task,
            entries: self.entries,
            releases: self.releases.into_iter().map(|(id, _)| id).collect(),
            claims: self.claims,
            alert: self.alert,
        }
    }
}
