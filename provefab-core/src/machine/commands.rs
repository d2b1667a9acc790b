//! Carries out people's commands, each once.

use jiff::Timestamp;

use super::{
    Turn,
    authorize::{login, trusts},
};
use crate::{
    command::Command,
    input_limits::EXCERPT_BYTES,
    ports::tracker::Reply,
    task::{Cause, Effect},
};

impl Turn<'_> {
    /// Obeys the new commands of trusted people. A label set at `relabelled` overrules a
    /// cancellation from before it.
    pub fn obey_replies(&mut self, replies: &[Reply], relabelled: Option<Timestamp>) {
        for (place, reply) in replies.iter().enumerate() {
            let Reply { posted, key, body, .. } = reply;
            if key.is_some() || self.task.brief.obeyed.contains(&posted.id) {
                continue;
            }
            for command in Command::find(body) {
                self.task.brief.obeyed.insert(posted.id.clone());
                let overruled =
                    command == Command::Cancel && relabelled.is_some_and(|at| posted.at < at);
                if overruled || !trusts(self.cx.repo, posted.by.as_ref(), command.needs()) {
                    continue;
                }
                if command == Command::Accept {
                    self.accept_answers(replies[..place].iter(), posted.at);
                }
                self.obey(command, login(posted));
            }
        }
    }

    pub fn obey(&mut self, command: Command, by: &str) {
        let cause = self.task.cause();
        if cause == Some(Cause::Merged) {
            return;
        }
        self.acted(by, format!("said /provefab {}", command.name()));
        match command {
            Command::Accept => {}
            Command::Cancel => self.cancel(&format!("cancelled by {by}")),
            Command::Retry(_) if !self.task.brief.wanted => {
                self.trouble("no new pass starts while the issue is closed or without its label");
            }
            Command::Retry(feedback) => {
                if !feedback.is_blank() {
                    self.task.brief.feedback.push(feedback.excerpt(EXCERPT_BYTES));
                }
                self.retry();
            }
            Command::Push if cause == Some(Cause::WorkflowHold) => {
                self.task.pass.push_allowed = self.task.pass.snapshot().map(|it| it.tree);
                self.task.halt = None;
            }
            Command::Push => {}
        }
    }

    pub fn cancel(&mut self, why: &str) {
        if self.task.state().is_finished() {
            return;
        }
        let outbox = &mut self.task.outbox;
        // Whether an unsent label reached the issue is unknown, so it is taken off either way.
        let marked = outbox.effects.iter().any(|it| matches!(it.effect, Effect::Mark(_)));
        outbox.effects.clear();
        // The wait was for an effect that is gone, unless the service itself asked for it.
        outbox.backoff.take_if(|backoff| !backoff.strict);
        if marked {
            outbox.push(Effect::Mark(None));
        }
        self.stop(Cause::Cancelled, why, String::new());
    }
}
