//! Who authorizes what: which label, which text and which comments count.

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Turn;
use crate::{
    command::Command,
    input_limits::ISSUE_BYTES,
    ports::tracker::{Act, Issue, Person, Reply, Rights},
    settings::RepoSettings,
    task::{Brief, Cause, Objection, Said, State, Step},
};

pub(super) fn trusts(repo: &RepoSettings, person: Option<&Person>, needs: Rights) -> bool {
    person.is_some_and(|person| {
        let listed =
            |users: &Vec<String>| users.iter().any(|it| it.eq_ignore_ascii_case(&person.login));
        person.rights >= needs && repo.allowed_users.as_ref().is_none_or(listed)
    })
}

fn trusted_label<'a>(repo: &RepoSettings, issue: &'a Issue) -> Option<&'a Act> {
    issue.labelled.as_ref().filter(|act| trusts(repo, act.by.as_ref(), Rights::Triage))
}

/// Whether the issue is open and a trusted person set its label. Only then does it get a task.
pub fn is_authorized(repo: &RepoSettings, issue: &Issue) -> bool {
    issue.open && trusted_label(repo, issue).is_some()
}

pub(super) fn login(act: &Act) -> &str {
    act.by.as_ref().map_or("somebody", |person| &person.login)
}

fn digest(issue: &Issue) -> String {
    let parts = Sha256::new().chain_update(issue.title.raw()).chain_update([0]);
    hex::encode(parts.chain_update(issue.body.raw()).finalize())
}

fn said(reply: &Reply, accepted: bool) -> Said {
    let (id, at) = (reply.posted.id.clone(), reply.posted.at);
    Said { id, by: login(&reply.posted).into(), at, text: reply.body.visible(), accepted }
}

impl Turn<'_> {
    pub fn issue_seen(&mut self, issue: Option<&Issue>) {
        if self.task.cause() == Some(Cause::Merged) {
            return;
        }
        let Some(issue) = issue else { return self.withdrawn("the issue no longer exists") };
        self.task.brief.revision.clone_from(&issue.revision);
        let label = trusted_label(self.cx.repo, issue);
        let authority = &self.task.brief.authority;
        if !issue.open {
            return self.withdrawn("the issue was closed");
        }
        if label.is_none() && (authority.label.is_some() || !authority.added) {
            self.task.brief.authority = Default::default();
            return self.withdrawn("the label was removed");
        }
        let new_label = label.filter(|act| authority.label.as_ref() != Some(&act.id));
        self.task.brief.wanted = true;
        // The task may have been stopped since it asked, if only by the label's coming off.
        let asked = self.task.brief.awaits_answer();

        let rewritten = self.task.brief.digest != digest(issue);

        self.judge_edits(issue, new_label);
        if let Some(act) = new_label {
            self.task.brief.authority.label = Some(act.id.clone());
            self.acted(login(act), "set the label");
            if asked {
                self.accept_answers(issue.replies.iter(), act.at);
            }
            self.resume();
        }
        self.obey_replies(&issue.replies, new_label.map(|act| act.at));
        self.take_text(issue);

        let Brief { conversation, heard, .. } = &self.task.brief;
        let answer = conversation.iter().rfind(|said| !heard.contains(&said.id));
        if self.task.cause() == Some(Cause::Question) && (answer.is_some() || rewritten) {
            let by = answer.map_or("a person".into(), |said| said.by.raw().to_owned());
            if self.task.brief.objection.is_none() {
                self.acted(&by, "answered");
            }
            self.resume();
        }
        self.object();
    }

    /// The operator's word authorizes the issue as it stands, with or without a label.
    pub fn added(&mut self, issue: &Issue) {
        let label = trusted_label(self.cx.repo, issue).map(|act| act.id.clone());
        let brief = &mut self.task.brief;
        if brief.digest.is_empty() {
            brief.obeyed.extend(issue.replies.iter().map(|reply| reply.posted.id.clone()));
        }
        (brief.authority.added, brief.authority.label) = (true, label);
        (brief.wanted, brief.objection, brief.digest) = (true, None, digest(issue));
        brief.edits.extend(issue.edits.iter().map(|edit| edit.id.clone()));
        self.acted("the operator", "added the issue");
        self.resume();
        self.issue_seen(Some(issue));
    }

    fn withdrawn(&mut self, why: &str) {
        self.task.brief.wanted = false;
        if self.task.state() != State::PrOpen && !self.task.state().is_finished() {
            let cause = self.task.cause();
            self.cancel(why);
            self.task.pass.withdrawn_from = cause.filter(|cause| cause.awaits_label());
        }
    }

    /// Objects if the text has changed since it was authorized, other than by a trusted person.
    fn judge_edits(&mut self, issue: &Issue, new_label: Option<&Act>) {
        let (repo, brief) = (self.cx.repo, &mut self.task.brief);
        let harmless =
            |by: Option<&Person>| trusts(repo, by.or(issue.author.as_ref()), Rights::Triage);
        let unseen: Vec<_> =
            issue.edits.iter().filter(|it| !brief.edits.contains(&it.id)).collect();
        // A tracker without a history reports an edit by nobody wherever it cannot rule one out.
        let intact = brief.objection != Some(Objection::Edited) && brief.digest == digest(issue);
        let real = unseen.iter().filter(|edit| edit.by.is_some() || !intact);
        // Times are coarse, so an unseen edit at the label's own moment counts as a later one.
        let mut later = real.filter(|edit| new_label.is_none_or(|act| edit.at >= act.at));
        let unexplained = new_label.is_none() && unseen.is_empty() && brief.digest != digest(issue);
        if later.any(|edit| !harmless(edit.by.as_ref())) || (unexplained && !harmless(None)) {
            brief.objection = Some(Objection::Edited);
        } else if new_label.is_some() {
            brief.objection = None;
        }
        brief.edits.extend(unseen.iter().map(|edit| edit.id.clone()));
        brief.digest = digest(issue);
    }

    /// Lets other people's comments since the last question count, as they stood at `at`.
    pub fn accept_answers<'r>(&mut self, replies: impl Iterator<Item = &'r Reply>, at: Timestamp) {
        let (repo, brief) = (self.cx.repo, &mut self.task.brief);
        let replies: Vec<_> = replies.collect();
        // The tracker's own order says what came after the question, whatever the clocks say.
        let question = brief.questions.last().and_then(|asked| {
            replies
                .iter()
                .position(|it| it.key.as_ref().is_some_and(|key| key.as_str() == asked.id))
        });
        for reply in &replies[question.unwrap_or(0)..] {
            let stood = reply.posted.at <= at && reply.edited_at.is_none_or(|edited| edited < at);
            if stood
                && reply.key.is_none()
                && !trusts(repo, reply.posted.by.as_ref(), Rights::Triage)
            {
                brief.conversation.retain(|said| said.id != reply.posted.id);
                brief.conversation.push(said(reply, true));
            }
        }
    }

    /// Takes over the visible text of the issue and of the comments that count.
    fn take_text(&mut self, issue: &Issue) {
        let (repo, brief) = (self.cx.repo, &mut self.task.brief);
        if brief.objection == Some(Objection::Edited) {
            return;
        }
        let mut bytes = issue.title.raw().len() + issue.body.raw().len();
        let mut conversation = Vec::new();
        for reply in issue.replies.iter().filter(|reply| reply.key.is_none()) {
            let accepted =
                brief.conversation.iter().find(|it| it.accepted && it.id == reply.posted.id);
            let trusted = trusts(repo, reply.posted.by.as_ref(), Rights::Triage);
            let bare_command = || {
                reply.body.raw().trim().lines().count() == 1
                    && !Command::find(&reply.body).is_empty()
            };
            let counted = accepted
                .cloned()
                .or_else(|| (trusted && !bare_command()).then(|| said(reply, false)));
            bytes += counted.as_ref().map_or(0, |said| said.text.raw().len());
            conversation.extend(counted.filter(|said| !said.text.is_blank()));
        }
        brief.objection = (bytes > ISSUE_BYTES).then_some(Objection::TooLarge(bytes));
        if brief.objection.is_none() {
            (brief.title, brief.body) = (issue.title.visible_title(), issue.body.visible());
            brief.conversation = conversation;
        }
    }

    /// Stops work in progress if the issue cannot be worked on as it stands.
    pub fn object(&mut self) -> bool {
        let Some(objection) = self.task.brief.objection else { return false };
        let idle = self.task.halt.as_ref().is_some_and(|halt| halt.until.is_none());
        if idle || self.task.pass.step == Step::Tend {
            return true;
        }
        match objection {
            Objection::Edited => {
                let why = "the issue was edited after it was labelled, and not by a trusted person";
                self.stop(Cause::Edited, why, String::new());
            }
            Objection::TooLarge(bytes) => {
                let (size, limit) = (bytes.div_ceil(1024), ISSUE_BYTES / 1024);
                let why = format!(
                    "the issue with its answers is too large: {size} KB, past the limit of {limit} KB"
                );
                self.stop(Cause::DeadEnd, why, String::new());
            }
        }
        true
    }
}
