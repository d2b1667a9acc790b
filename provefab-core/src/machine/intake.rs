//! Intake: an issue that somebody is already fixing is left to them.

use std::sync::LazyLock;

use regex::Regex;

use super::Turn;
use crate::{
    Fault,
    ports::{classifier::Ratings, forge::Pull},
    record::Detail,
    task::{Cause, Step, Task},
    text::{CLOSING_WORD, Untrusted, prose},
};

impl Turn<'_> {
    pub fn taken_in(&mut self, pulls: &[Pull], ratings: Option<Result<Ratings, Fault>>) {
        let own = self.task.pull.as_ref().map(|pull| pull.number);
        let rival = pulls.iter().find(|pull| Some(pull.number) != own && fixes(pull, &self.task));
        if let Some(rival) = rival.filter(|_| !self.task.brief.authority.added) {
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
                self.trouble(format!("the issue is not rated, so it runs on standard: {fault}"));
                None
            }
            None => None,
        };
        self.task.pass.step = Step::Baseline;
    }
}

/// Whether the pull request uses a closing word on the task's issue, outside code and comments.
fn fixes(pull: &Pull, task: &Task) -> bool {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?i){CLOSING_WORD}:?\s+([\w./:#-]*\d)\b")).expect("a valid pattern")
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
