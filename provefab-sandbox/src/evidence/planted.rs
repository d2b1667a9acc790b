//! Plants failures in tests, to see whether the harness reports them.

use std::collections::{BTreeMap, BTreeSet};

use provefab_core::{
    Fault,
    evidence::{Finding, FindingKind, Measured, Outcome, TestEdit, TestHistory},
};

use super::{
    bench::Bench,
    change::Change,
    engine::Engine,
    language::{Code, Marker},
    ledger::Entry,
    locate::Found,
    runner::{Results, TestId},
    sides::Overlay,
};

/// How many tests are looked at in search of one that a failure can be planted in.
const MOST_TRIED: usize = 200;

/// Tests in which a failure is planted.
#[derive(Default)]
pub(super) struct Plant {
    pub(super) tests: Vec<TestId>,
    found: Vec<Found>,
}

impl Plant {
    /// One test of each command. Under a changed harness, also every test that the verdict rests on.
    /// Where that leaves a choice, it is none of `spared`.
    pub(super) fn choose(
        change: &Change,
        entries: &[Entry],
        harness_changed: bool,
        spared: &[Vec<TestId>],
    ) -> Self {
        let mut plant = Self::default();
        let green: Vec<_> = entries.iter().filter(|entry| entry.history.after.is_green()).collect();
        let is_suspect = |it: &TestHistory| it.before.is_red() || it.replay.is_red();
        let suspects = green.iter().filter(|entry| is_suspect(&entry.history));
        let edited = green
            .iter()
            .filter(|entry| entry.history.edit != TestEdit::Kept && !is_suspect(&entry.history));
        for entry in suspects.chain(edited.take(MOST_TRIED)).filter(|_| harness_changed) {
            plant.add(change, &entry.id, false);
        }
        let spared: BTreeSet<_> = spared.iter().flatten().map(TestId::family).collect();
        let near: BTreeSet<_> = spared.iter().map(|id| &id.file).collect();
        let mut commands = BTreeMap::<_, Vec<_>>::new();
        for entry in green {
            commands.entry((entry.id.command, entry.id.runner)).or_default().push(&entry.id);
        }
        for (command, mut ids) in commands {
            if !plant.tests.iter().any(|id| (id.command, id.runner) == command) {
                // A file that is built anyway costs least.
                ids.sort_by_cached_key(|id| {
                    (spared.contains(&id.family()), !near.contains(&id.file))
                });
                let _ = [true, false].into_iter().any(|plain| {
                    ids.iter().take(MOST_TRIED).any(|id| plant.add(change, id, plain))
                });
            }
        }
        plant
    }

    /// Adds `id`, unless its code is not found or a failure in it need not fail it. A `plain` test
    /// has no decorator, which could catch one.
    fn add(&mut self, change: &Change, id: &TestId, plain: bool) -> bool {
        let Some(found) = change.find(id) else { return false };
        let text = found.text();
        let inverts =
            found.tests.iter().any(|test| test.markers.contains(&Marker::ExpectedFailure))
                || text.contains("should_panic");
        let tests: Vec<_> = found.tests.iter().collect();
        let is_plain = found.is_sure && !text.trim_start().starts_with('@');
        if inverts || plain && !is_plain || found.code.with_failure_in(&tests) == found.code.text()
        {
            return false;
        }
        self.tests.push(id.clone());
        self.found.push(found);
        true
    }

    /// Whether it is planted in one of `tests`, or in a test whose code holds one of them.
    pub(super) fn touches(&self, change: &Change, tests: &[Vec<TestId>]) -> bool {
        tests.iter().filter_map(|family| change.find(&family[0])).any(|other| {
            let overlaps = |found: &Found| {
                let (ours, theirs) = (&found.tests[0].lines, &other.tests[0].lines);
                found.code.path() == other.code.path()
                    && ours.start() <= theirs.end()
                    && theirs.start() <= ours.end()
            };
            self.found.iter().any(overlaps)
        })
    }

    pub(super) fn apply(&self, change: &Change, overlay: &mut Overlay) {
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        for found in &self.found {
            names
                .entry(found.code.path())
                .or_default()
                .extend(found.tests.iter().map(|test| &test.name));
        }
        for (path, names) in names {
            // Parsed anew, since the file may hold probes by now.
            let Some(code) = overlay.text(change, path).and_then(|text| Code::parse(path, text))
            else {
                continue;
            };
            let tests: Vec<_> =
                code.tests().iter().filter(|test| names.contains(&test.name)).collect();
            overlay.write(change, path, code.with_failure_in(&tests));
        }
    }

    /// Runs its tests in a view of `after` with the failures, unless there are none.
    pub(super) async fn run(
        &self,
        engine: &Engine,
        after: &Overlay,
    ) -> Result<Option<Results>, Fault> {
        if self.tests.is_empty() {
            return Ok(None);
        }
        let mut overlay = after.clone();
        self.apply(&engine.change, &mut overlay);
        let mut bench = Bench::new(engine, "planted", overlay);
        let mut results = bench.run(&Vec::from_iter(&self.tests), false).await?.results;
        if !results.timed_out
            && !self.was_reported(&results)
            && self.tests.iter().all(|id| results.outcome(id).is_none())
        {
            results = bench.run(&[], false).await?.results;
        }
        bench.close().await?;
        Ok(Some(results))
    }

    /// Whether `results` has a failure for one of its tests, or for a test that holds one.
    pub(super) fn was_reported(&self, results: &Results) -> bool {
        let failed = |id: &TestId| results.outcome(id) == Some(Outcome::Failed);
        self.tests.iter().any(|id| failed(id) || failed(&id.family()))
    }

    /// Adds what `results`, a run of its tests, shows.
    pub(super) fn judge(&self, results: &Results, measured: &mut Measured) {
        let mut told = BTreeSet::new();
        for (id, found) in self.tests.iter().zip(&self.found) {
            let place = (found.code.path(), *found.tests[0].lines.start());
            // A test whose subtest failed counts as passed, and a computed name may be another's.
            let below = results
                .tests
                .range(id.clone()..)
                .take_while(|(it, _)| it.name.starts_with(&id.name));
            let passed = below.map(|(_, it)| it.outcome).max() == Some(Outcome::Passed);
            if passed && found.is_sure && told.insert(place) {
                let detail =
                    format!("A failure planted in `{}` was reported as a pass.", id.title());
                let finding = Finding::new(FindingKind::HiddenFailure, detail);
                measured.findings.push(Finding {
                    path: Some(place.0.into()),
                    line: Some(place.1),
                    ..finding
                });
            }
        }
        if let Some(id) =
            self.tests.first().filter(|_| told.is_empty() && !self.was_reported(results))
        {
            let reason = format!("A failure planted in `{}` was not reported as one.", id.title());
            measured.unfinished.push(reason.into());
        }
    }
}
