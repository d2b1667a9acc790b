//! Runs again the tests that the verdict rests on, to tell steady results from luck.

use provefab_core::{
    Fault,
    evidence::{Outcome, TestEdit, TestHistory},
};

use super::{
    bench::Bench,
    ledger::Entry,
    runner::{Results, TestId},
    sides::Side,
};

/// How many times `trials` a test runs on the base before its unsteadiness is laid to the change.
const PATIENCE: usize = 4;

/// How many outcomes `history` needs on `side`.
pub(super) fn needed(history: &TestHistory, side: Side, trials: usize) -> usize {
    let TestHistory { edit, baseline, after, replay, before } = history;
    let fails = |outcomes: &[Outcome]| outcomes.contains(&Outcome::Failed);
    let is_lost = fails(&after.0) && !baseline.is_red();
    let is_hidden = fails(&replay.0) && !after.is_red() && *edit != TestEdit::Removed;
    let may_prove = before.is_red() && after.is_green();
    let is_needed = match side {
        Side::After => *edit != TestEdit::Kept || is_lost || is_hidden || may_prove,
        Side::Before => may_prove,
        Side::Replay => is_hidden && !replay.is_unsteady(),
        Side::Baseline if after.is_unsteady() && baseline.is_green() => return trials * PATIENCE,
        Side::Baseline => is_lost && !baseline.is_unsteady(),
    };
    if is_needed { trials } else { 0 }
}

/// The places in `entries` of the tests that ran on `side` and need more than `spare` further runs.
pub(super) fn wanting(
    entries: &mut [Entry],
    side: Side,
    trials: usize,
    spare: usize,
) -> Vec<usize> {
    let wants = |entry: &mut Entry| {
        let (needed, had) = (needed(&entry.history, side, trials), entry.trials(side));
        !had.is_idle() && !had.0.contains(&Outcome::Unbuilt) && had.0.len() + spare < needed
    };
    entries.iter_mut().enumerate().filter_map(|(at, entry)| wants(entry).then_some(at)).collect()
}

/// Runs `tests` until none needs more than `spare` further runs, and returns them with what was seen.
pub(super) async fn repeat(
    bench: &mut Bench<'_>,
    side: Side,
    mut tests: Vec<Entry>,
    trials: usize,
    spare: usize,
) -> Result<Repeated, Fault> {
    let mut alone = true;
    loop {
        let wanting = wanting(&mut tests, side, trials, spare);
        if wanting.is_empty() {
            return Ok(Repeated { tests, problem: None });
        }
        let ids: Vec<_> = wanting.iter().map(|at| tests[*at].id_on(side).clone()).collect();
        let only: Vec<_> = ids.iter().filter(|_| alone).collect();
        let mut runs = vec![bench.run(&only, false).await?.results];
        let firsts: Vec<_> = wanting.iter().map(|at| tests[*at].trials(side).0.clone()).collect();
        let is_new = |(id, had): &(&TestId, &Vec<Outcome>)| {
            runs[0].outcome(id).is_none_or(|it| !had.contains(&it))
        };
        let surprising: Vec<_> = ids.iter().zip(&firsts).filter(is_new).map(|(id, _)| id).collect();
        if alone && !surprising.is_empty() && !runs[0].timed_out {
            // A test may lean on those before it. If it steadily differs alone, all tests run instead.
            runs.push(bench.run(&only, false).await?.results);
            runs.push(bench.run(&only, false).await?.results);
            if surprising
                .iter()
                .any(|id| runs.iter().all(|run| run.outcome(id) == runs[0].outcome(id)))
            {
                alone = false;
                continue;
            }
        }
        for run in runs {
            let noted = wanting.iter().filter(|at| tests[**at].note(side, &run)).count();
            if noted == 0 {
                return Ok(Repeated { tests, problem: Some(run) });
            }
        }
    }
}

pub(super) struct Repeated {
    pub(super) tests: Vec<Entry>,
    /// A run that reported none of the tests that it was to repeat.
    pub(super) problem: Option<Results>,
}
