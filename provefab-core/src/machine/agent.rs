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
    task::{Cause, Effect, Said, Step},
    text::Untrusted,
};

impl Turn<'_> {
    /// The stage that the present step runs, if it runs one.
    pub fn stage(&self) -> Option<Stage> {
        match self.task.pass.step {
            Step::Plan => Some(Stage::Plan),
            Step::Implement => Some(Stage::Implement),
            Step::Review => Some(Stage::Review),
            _ => None,
        }
    }

    pub fn agent_ended(
        &mut self,
        stage: Stage,
        model: &Model,
        snapshot: &Snapshot,
        end: Result<StageEnd, Fault>,
        left: Option<Result<Change, Refusal>>,
    ) {
        let (limits, who) = (self.cx.limits, format!("the {stage} stage on {}", model.id));
        if let Ok(StageEnd::Answered(answer)) = end {
            self.task.pass.mishap = None;
            self.record(Detail::Answered { answer: answer.clone() });
            return self.answered(stage, model, snapshot, answer, left);
        }
        // Half-done work is kept for the run that follows, and is checked only when that one ends.
        if let Some(Ok(change)) =
            left.filter(|left| left.as_ref().is_ok_and(|it| it.snapshot != *snapshot))
        {
            self.keep(change);
        }
        match end {
            Ok(StageEnd::Answered(_)) => {}
            Err(fault) => self.model_faulted(model, &fault),
            Ok(StageEnd::TimedOut) => {
                let why =
                    format!("{who} timed out after {} (`stage_timeout`)", limits.stage_timeout);
                self.stop(Cause::Stuck, why, String::new());
            }
            Ok(StageEnd::OutOfTurns) => {
                let why = format!(
                    "{who} used all {} of its turns (`max_turns`)",
                    limits.max_turns.of(stage)
                );
                self.stop(Cause::Stuck, why, String::new());
            }
            Ok(StageEnd::Malformed(why)) => {
                self.mishap(&format!("{who} gave no valid answer"), why)
            }
            Ok(StageEnd::Aborted(why)) => self.mishap(&format!("{who} broke off"), why),
        }
    }

    fn answered(
        &mut self,
        stage: Stage,
        model: &Model,
        snapshot: &Snapshot,
        answer: Answer,
        left: Option<Result<Change, Refusal>>,
    ) {
        let corrects = self.task.pass.change.is_some();
        match (stage, answer, left) {
            (Stage::Plan, Answer::Plan(plan), _) => self.planned(plan),
            (Stage::Implement, Answer::Implementation(done), Some(left)) => {
                self.implemented(done.summary, left);
            }
            // In a correction, "nothing to change" disputes the findings; it does not undo the change.
            (
                Stage::Implement,
                Answer::Declined(Declined { outcome: Declination::NoChange, summary }),
                Some(left),
            ) if corrects => {
                self.implemented(summary, left);
            }
            (Stage::Review, Answer::Review(review), _) => {
                self.reviewed(model, &snapshot.tree, review)
            }
            (Stage::Plan | Stage::Implement, Answer::Declined(declined), _) => {
                self.declined(declined)
            }
            _ => self.mishap(
                &format!("{} gave no valid answer", model.id),
                "it is not one for this stage".into(),
            ),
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
            self.task.brief.questions.push(question);
        }
    }
}
