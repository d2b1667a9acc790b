//! What any agent's run can end in, before its stage sees an answer.

use super::Turn;
use crate::{
    Fault,
    answer::{Answer, Declination, Declined, Stage},
    ports::{
        worker::StageEnd,
        workspace::{Change, Refusal, Snapshot},
    },
    record::Detail,
    settings::Model,
    task::{Cause, Effect, Said},
    text::Untrusted,
};

/// An agent run that has ended.
#[derive(Clone, Copy)]
pub(super) struct Ended<'r> {
    pub stage: Stage,
    pub model: &'r Model,
    /// The code that it started from.
    pub snapshot: &'r Snapshot,
    /// The rules that it was given.
    pub rules: &'r [u32],
    /// Whether it was told to stop at a dollar cap.
    pub capped: bool,
}

impl Turn<'_> {
    pub fn agent_ended(
        &mut self,
        run: Ended<'_>,
        end: Result<StageEnd, Fault>,
        left: Option<Result<Change, Refusal>>,
    ) {
        let (limits, who) =
            (self.cx.limits, format!("the {} stage on {}", run.stage, run.model.id));
        let work = match &left {
            Some(Ok(change)) => Some(change),
            Some(Err(Refusal::SetupFailed(change, _) | Refusal::SetupFault(change, _))) => {
                Some(&**change)
            }
            _ => None,
        };
        if work.is_some_and(|change| change.snapshot != *run.snapshot) {
            self.task.pass.authors.push(run.model.family());
        }
        // Half-done work is kept for the run that follows, and is checked only when that one ends.
        if let (false, Some(change)) = (matches!(end, Ok(StageEnd::Answered(_))), work) {
            self.keep(change.clone());
        }
        match end {
            Ok(StageEnd::Answered(answer)) => self.answered(run, answer, left),
            Err(fault) => self.model_faulted(run.stage, run.model, &fault),
            Ok(StageEnd::TimedOut) => {
                let why =
                    format!("{who} timed out after {} (`stage_timeout`)", limits.stage_timeout);
                self.stop(Cause::Stuck, why, String::new());
            }
            Ok(StageEnd::OutOfTurns) => {
                let turns = limits.max_turns.of(run.stage);
                let why = format!("{who} used all {turns} of its turns (`max_turns`)");
                self.stop(Cause::Stuck, why, String::new());
            }
            Ok(StageEnd::Aborted(_)) if run.capped => {
                self.decide(format!("{who} was stopped at a dollar cap"))
            }
            Ok(StageEnd::Malformed(why)) => {
                self.mishap(&format!("{who} gave no valid answer"), why)
            }
            Ok(StageEnd::Aborted(why)) => self.mishap(&format!("{who} broke off"), why),
        }
    }

    fn answered(&mut self, run: Ended<'_>, answer: Answer, left: Option<Result<Change, Refusal>>) {
        self.record(Detail::Answered { answer: answer.clone() });
        let pass = &mut self.task.pass;
        let mishap = pass.mishap.take();
        // Once there is a change, declining disputes what came back; it does not undo the change.
        let disputes = |outcome| match outcome {
            Declination::NoChange => pass.change.is_some(),
            Declination::Cannot => pass.strengthening,
            Declination::Question => false,
        };
        match (run.stage, answer, left) {
            (Stage::Plan, Answer::Plan(plan), _) => self.planned(plan),
            (Stage::Implement, Answer::Implementation(done), Some(left)) => {
                self.implemented(done.summary, left)
            }
            (Stage::Implement, Answer::Declined(declined), Some(left))
                if disputes(declined.outcome) =>
            {
                self.implemented(declined.summary, left);
            }
            (Stage::Review, Answer::Review(review), _) => self.reviewed(run, review),
            (Stage::Plan | Stage::Implement, Answer::Declined(declined), _) => {
                self.declined(declined)
            }
            _ => {
                pass.mishap = mishap;
                self.mishap(
                    &format!("{} gave no valid answer", run.model.id),
                    "it is not one for this stage".into(),
                );
            }
        }
    }

    /// A run that crashes or answers badly gets one more, and is told why.
    fn mishap(&mut self, what: &str, why: Untrusted) {
        let line = format!("{what}: {}", why.excerpt(600).raw());
        if self.task.pass.mishap.replace(why.excerpt(2_000)).is_some() {
            self.stop(Cause::Stuck, format!("twice in a row, {line}"), String::new());
        } else {
            self.trouble(format!("{line}; it is asked once more"));
        }
    }

    pub fn declined(&mut self, Declined { outcome, summary }: Declined) {
        let (cause, what) = match outcome {
            Declination::Question => (Cause::Question, "a question needs an answer"),
            Declination::NoChange => (Cause::NoChange, "there is nothing to change"),
            Declination::Cannot => (Cause::GaveUp, "the agent says that it cannot be done"),
        };
        self.stop(cause, format!("{what}: {}", summary.raw()), summary.inert_quote());
        if outcome == Declination::Question {
            let comment = self.task.outbox.effects.iter().rev().find_map(|it| match &it.effect {
                Effect::Comment(key, _) => Some(key.to_string()),
                _ => None,
            });
            let (id, at) = (comment.unwrap_or_default(), self.cx.now);
            let question = Said { id, by: "Provefab".into(), at, text: summary, accepted: false };
            let brief = &mut self.task.brief;
            brief.questions.push(question);
            brief.heard = brief.conversation.iter().map(|said| said.id.clone()).collect();
        }
    }
}
