//! The plain mutation engine: rewrites one file, and runs the tests in a view of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use provefab_core::{
    Fault,
    evidence::{Mutant, MutantStatus, Outcome, TestEdit},
};
use tokio::time::{Instant, timeout_at};

use super::{
    bench::{Bench, Run},
    engine::Engine,
    language::{Code, Mutation},
    ledger::Entry,
    proof::Probes,
    runner::TestId,
    sides::Overlay,
};

/// A mutant's run may take this many times as long as the unmutated one, and this much more.
const SLOWER: u32 = 3;
const GRACE: Duration = Duration::from_secs(2);

/// The tests that judge each mutant.
struct Judges<'a> {
    /// Those that pass steadily on the unmutated code.
    green: BTreeSet<&'a TestId>,
    /// The change's own, which run first.
    first: Vec<&'a TestId>,
    /// Whether any failure is a mutant's doing, so that a run may stop at the first.
    bail: bool,
    timeout: Duration,
}

/// Every mutant of the changed lines. Unless `can_run`, none is tried.
pub(super) async fn mutants(
    engine: &Engine,
    after: &Overlay,
    entries: &[Entry],
    took: Duration,
    can_run: bool,
) -> Result<Vec<Mutant>, Fault> {
    let changed = engine.change.changed_code().filter(|_| engine.settings.max_mutants > 0);
    let all = changed
        .flat_map(|(_, code, lines)| code.mutations(lines).into_iter().map(move |it| (code, it)));
    let all: Vec<_> = all.collect();
    let mut statuses = vec![MutantStatus::Untested; all.len()];
    if can_run && !all.is_empty() {
        let deadline = Instant::now() + engine.settings.mutation_timeout.0;
        let judging = judge_all(engine, after, entries, took, &all, &mut statuses);
        timeout_at(deadline, judging).await.unwrap_or(Ok(()))?;
    }
    let mutants = all.iter().zip(statuses).map(|((code, mutation), status)| Mutant {
        path: code.path().into(),
        span: mutation.span,
        operator: mutation.operator.into(),
        replacement: mutation.replacement.as_str().into(),
        status,
        patch: code.patch(mutation).into(),
    });
    Ok(mutants.collect())
}

async fn judge_all(
    engine: &Engine,
    after: &Overlay,
    entries: &[Entry],
    took: Duration,
    all: &[(&Code, Mutation)],
    statuses: &mut [MutantStatus],
) -> Result<(), Fault> {
    let probes = Probes::new(&engine.change, after);
    let mut bench = Bench::new(engine, "coverage", probes.overlay.clone());
    let covered = bench.run(&[], false).await?;
    bench.close().await?;
    let green = entries
        .iter()
        .filter(|entry| entry.history.after.is_green() && !entry.history.baseline.is_unsteady());
    let own =
        green.clone().filter(|it| it.history.edit != TestEdit::Kept || it.history.notices_change());
    let judges = Judges {
        green: green.map(|entry| &entry.id).collect(),
        first: own.map(|entry| &entry.id).collect(),
        bail: entries.iter().all(|it| {
            it.history.after.is_idle()
                || it.history.after.is_green() && !it.history.baseline.is_unsteady()
        }),
        timeout: (took.max(covered.duration) * SLOWER + GRACE).min(engine.timeout),
    };
    // Where no probe fired at all, they may have been unable to.
    let is_sound = !covered.reached.is_empty()
        && judges.green.iter().all(|id| covered.results.outcome(id).is_some());

    let places: Vec<_> = all.iter().map(|(code, it)| (code.path(), it.span.line)).collect();
    let mut chosen = sample_order(&places);
    chosen.retain(|&at| {
        let probe = probes.at.get(&(places[at].0.into(), places[at].1));
        let is_missed = is_sound && probe.is_some_and(|probe| !covered.reached.contains(probe));
        statuses[at] = if is_missed { MutantStatus::NoCoverage } else { MutantStatus::Untested };
        !is_missed
    });
    chosen.truncate(engine.settings.max_mutants);
    let (total, judges) = (chosen.len(), &judges);
    let runs = chosen.into_iter().enumerate().map(|(done, at)| async move {
        engine.tell(format!("trying mutant {} of {total}", done + 1));
        let (code, mutation) = &all[at];
        let mut overlay = after.clone();
        overlay.write(&engine.change, code.path(), code.mutated(mutation));
        (at, judges.judge(Bench::new(engine, "mutant", overlay)).await)
    });
    let mut runs = stream::iter(runs.collect::<Vec<_>>()).buffer_unordered(engine.jobs);
    while let Some((at, status)) = runs.next().await {
        statuses[at] = status?;
    }
    Ok(())
}

impl Judges<'_> {
    async fn judge(&self, mut bench: Bench<'_>) -> Result<MutantStatus, Fault> {
        bench.timeout = self.timeout;
        let mut status = MutantStatus::Survived;
        if !self.first.is_empty() && self.first.len() < self.green.len() {
            status = self.status(&bench.run(&self.first, self.bail).await?, &self.first);
        }
        if matches!(status, MutantStatus::Survived | MutantStatus::Inconclusive) {
            let all = Vec::from_iter(self.green.iter().copied());
            status = self.status(&bench.run(&[], self.bail).await?, &all);
        }
        bench.close().await?;
        Ok(status)
    }

    fn status(&self, run: &Run, asked: &[&TestId]) -> MutantStatus {
        let results = &run.results;
        let mut errors =
            results.broken.iter().filter(|error| asked.iter().any(|id| error.covers(id)));
        let error = errors.next();
        if self.green.iter().any(|id| results.outcome(id) == Some(Outcome::Failed)) {
            MutantStatus::Killed
        } else if results.timed_out {
            MutantStatus::Timeout
        } else if let Some(error) = error {
            let is_refused = !error.places.is_empty()
                || ["SyntaxError", "error TS"].iter().any(|it| error.text.contains(it));
            if is_refused { MutantStatus::Invalid } else { MutantStatus::Killed }
        } else if run.unbuilt {
            MutantStatus::Invalid
        } else if asked.iter().all(|id| results.outcome(id).is_some_and(|it| !it.is_red())) {
            MutantStatus::Survived
        } else {
            MutantStatus::Inconclusive
        }
    }
}

/// The order in which mutants at `places` are tried, so that any start of it is spread over the
/// changed lines: one from each line, far apart, before a second from any.
fn sample_order(places: &[(&str, u32)]) -> Vec<usize> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    places.iter().enumerate().for_each(|(at, place)| lines.entry(place).or_default().push(at));
    let ranked = lines.into_values().enumerate().flat_map(|(line, mutants)| {
        mutants.into_iter().enumerate().map(move |(rank, at)| (rank, line.reverse_bits(), at))
    });
    BTreeSet::from_iter(ranked).into_iter().map(|(.., at)| at).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sample_is_spread_over_the_lines() {
        let places = [1, 1, 1, 2, 3, 3, 4].map(|line| ("a.py", line));
        assert_eq!(super::sample_order(&places), [0, 4, 3, 6, 1, 5, 2]);
    }
}
