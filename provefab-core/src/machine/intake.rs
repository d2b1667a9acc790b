//! Intake: an issue that somebody is already fixing is left to them, and a vague one gets a question.

use std::sync::LazyLock;

use regex::Regex;

use super::Turn;
use crate::{
    Fault,
    answer::{Declination, Declined},
    ports::{classifier::Ratings, forge::Pull},
    record::Detail,
    task::{Cause, Step, Task},
    text::{CLOSING_WORD, Untrusted, prose},
};

impl Turn<'_> {
    pub fn taken_in(
        &mut self,
        pulls: &[Pull],
        ratings: Option<Result<Ratings, Fault>>,
        answered: Option<f64>,
    ) {
        let own = self.task.pull.as_ref().map(|pull| pull.number);
        let rival = pulls.iter().find(|pull| Some(pull.number) != own && fixes(pull, &self.task));
        if let Some(rival) = rival.filter(|_| self.task.brief.yields_to_rivals(self.cx.repo)) {
            let link = rival.url.clone().unwrap_or_else(|| format!("#{}", rival.number));
            let why = format!("an open pull request already says that it fixes this issue: {link}");
            return self.stop(Cause::Rival, why, format!("See #{}.", rival.number));
        }
        self.task.ratings = match ratings {
            Some(Ok(ratings)) => {
                self.record(Detail::Rated { ratings: ratings.clone() });
                Some(ratings)
            }
            Some(Err(fault)) => {
                self.trouble(unrated(&fault));
                self.task.pass.unrated = true;
                None
            }
            None => None,
        };
        let odds = self.task.ratings.as_ref().map_or(0.0, |ratings| ratings.underspecified);
        // A person who restarts the task without answering has decided that the issue says enough.
        let question = match (self.task.brief.questions.len(), answered) {
            (0, _) => Some(FIRST_QUESTION),
            (1, Some(answered)) if answered < 0.5 => Some(SECOND_QUESTION),
            _ => None,
        };
        match question.filter(|_| odds > self.cx.thresholds.underspecified) {
            Some(question) => {
                self.declined(Declined { outcome: Declination::Question, summary: question.into() })
            }
            None => self.task.pass.step = Step::Baseline,
        }
    }
}

const FIRST_QUESTION: &str = "This issue says too little to start on. What should happen, and what \
    happens now? An example, with its input and the result that you expect, would settle it.";
const SECOND_QUESTION: &str = "That still leaves the change open. Could you give one concrete \
    example: what you do, what you get, and what you should get instead?";

pub(crate) fn unrated(fault: &Fault) -> String {
    crate::task::reason(format!("the issue is not rated, so every stage runs on standard: {fault}"))
}

/// Whether the pull request uses a closing word on the task's issue, outside code and comments.
fn fixes(pull: &Pull, task: &Task) -> bool {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?i)\b{CLOSING_WORD}:?\s+([\w./:#-]*\d)\b")).expect("a valid pattern")
    });
    let Some(reference) = &task.brief.reference else { return false };
    let names = [
        Some(reference.clone()),
        Some(format!("{}{reference}", task.repo)),
        task.brief.url.clone(),
    ];
    let claims = |text: &Untrusted| {
        CLAIM
            .captures_iter(&prose(text.raw()))
            .any(|claim| names.iter().flatten().any(|name| name.eq_ignore_ascii_case(&claim[1])))
    };
    claims(&pull.title) || claims(&pull.body)
}
