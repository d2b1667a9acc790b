//! After the pull request opens: its merge, its closing, and commands in its conversation.

use super::Turn;
use crate::{
    ports::{
        forge::{Pull, PullState},
        tracker::Reply,
    },
    task::{Cause, Step},
};

impl Turn<'_> {
    pub fn pull_seen(&mut self, pull: &Pull, replies: &[Reply]) {
        let merged = self.task.cause() == Some(Cause::Merged);
        let own = self.task.pull.as_mut().filter(|own| own.number == pull.number);
        let Some(own) = own.filter(|_| !merged) else { return };
        own.state = pull.state.clone();
        if let PullState::Merged(commit) = &pull.state {
            let landed =
                commit.as_ref().map(|it| format!(" as {}", it.short())).unwrap_or_default();
            return self.stop(
                Cause::Merged,
                format!("its pull request was merged{landed}"),
                String::new(),
            );
        }
        self.obey_replies(replies, None);
        if pull.state == PullState::Closed && self.task.pass.step == Step::Tend {
            self.cancel("its pull request was closed without a merge");
        }
        self.object();
    }
}
