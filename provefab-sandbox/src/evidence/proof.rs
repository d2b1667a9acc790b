//! Whether a test that fails before the change and passes after it really shows the change.

use std::{collections::BTreeMap, sync::LazyLock};

use provefab_core::{
    Fault,
    evidence::{Outcome, ProofStatus},
};
use regex::Regex;

use super::{
    bench::{Bench, Run},
    change::Change,
    control, disguise,
    engine::Engine,
    language::{ChangedLine, Effect, Role},
    ledger::Entry,
    locate::Found,
    names, pattern,
    planted::Plant,
    runner::{Results, TestId},
    sides::{Overlay, Side},
};

/// How many tests are run alone once one of them has proven the change, and how many until then.
pub(super) const ENOUGH: usize = 5;
const MOST: usize = 25;

/// How a test starts a process without the variable through which probes report.
static SETS_ENV: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[eE]nv\s*[=:]|env_clear"));

/// The new tree, with source that announces which of its changed lines run.
pub(super) struct Probes {
    pub(super) overlay: Overlay,
    /// The probe of each changed line that has one.
    pub(super) at: BTreeMap<(String, u32), u32>,
}

impl Probes {
    pub(super) fn new(change: &Change, after: &Overlay) -> Self {
        let (mut overlay, mut at, mut next) = (after.clone(), BTreeMap::new(), 0);
        for (file, code, lines) in change.changed_code() {
            let probed = code.with_probes(lines, next);
            next += probed.probes.len() as u32;
            for (id, lines) in probed.probes {
                at.extend(lines.into_iter().map(|line| ((file.path.clone(), line), id)));
            }
            overlay.write(change, &file.path, disguise::as_old(change, file, lines, probed.text));
        }
        Self { overlay, at }
    }

    fn has(&self, path: &str, line: &ChangedLine) -> bool {
        self.at.contains_key(&(path.into(), line.line))
    }

    /// Whether something changed that a test can depend on without running any probe: a constant,
    /// a table, a data file, a dependency or code in another language.
    fn misses_something(&self, change: &Change) -> bool {
        let is_missed =
            |path, line: &ChangedLine| line.effect != Effect::Version && !self.has(path, line);
        change
            .changed_code()
            .any(|(file, _, lines)| lines.iter().any(|it| is_missed(&file.path, it)))
            || change.files.iter().any(|file| match file.role {
                Role::Source => file.new.is_none(),
                Role::Manifest | Role::Other => {
                    change.edits[&file.path].old.is_some() && !disguise::only_sets_version(file)
                        || file.path.contains('/')
                            && !file.path.starts_with('.')
                            && file.old_text.is_none()
                }
                _ => false,
            })
    }
}

/// Whether the change touches source, which data and dependencies become once a test shows them.
pub(super) fn changes_source(change: &Change) -> bool {
    !change.lines.is_empty()
        || change.files.iter().any(|it| it.role == Role::Source && it.new.is_none())
}

/// What became of a test that fails before the change and passes after it.
#[derive(Clone, Debug)]
pub(super) struct Judged {
    pub(super) status: ProofStatus,
    /// Why it proves nothing, as the rest of a sentence.
    pub(super) why: &'static str,
}

/// The outcome of the runs with probes.
#[derive(Default)]
pub(super) struct Proof {
    pub(super) judged: BTreeMap<TestId, Judged>,
    /// The runs, each of which is one more trial of its tests, and of the planted failure.
    pub(super) runs: Vec<Results>,
}

/// Sorts the tests that may prove the change: those that lack a name are weak, and the others are
/// returned, with the cases of one test together.
pub(super) fn candidates(
    change: &Change,
    entries: &[Entry],
    before: &Results,
) -> (Proof, Vec<Vec<TestId>>) {
    let dropped: Vec<_> = before.broken.iter().flat_map(|it| names::missing_in(&it.text)).collect();
    let (mut proof, mut families) = (Proof::default(), BTreeMap::<_, Vec<_>>::new());
    for entry in entries.iter().filter(|entry| entry.history.notices_change()) {
        let (failure, found) = (entry.failure(Side::Before), change.find(&entry.id));
        let is_weak = if entry.history.before.ran_and_failed() {
            let code = found.as_ref().map(Found::text).unwrap_or_default();
            change.wants_new_name(&code, failure, &dropped)
        } else {
            // Where the old source itself cannot be loaded, that is the bug.
            let is_compiled =
                matches!(entry.id.runner, "cargo" | "go") || failure.contains("error TS");
            !entry.history.baseline.is_red() && (is_compiled || !dropped.is_empty())
        };
        if is_weak {
            proof.judged.insert(entry.id.clone(), Judged { status: ProofStatus::Weak, why: "" });
        } else {
            let place = found.map(|it| (it.code.path().to_owned(), *it.tests[0].lines.start()));
            let rank = (entry.history.finding().is_some(), place.ok_or_else(|| entry.id.family()));
            families.entry(rank).or_default().push(entry.id.clone());
        }
    }
    (proof, families.into_values().take(MOST).collect())
}

/// Runs each of `families` alone on source with probes. `plant` rides along in the first run.
pub(super) async fn establish(
    engine: &Engine,
    after: &Overlay,
    families: &[Vec<TestId>],
    plant: Option<&Plant>,
    proof: &mut Proof,
) -> Result<(), Fault> {
    let change = &engine.change;
    let mut probes = Probes::new(change, after);
    let unprobed = probes.misses_something(change);
    if let Some(plant) = plant {
        plant.apply(change, &mut probes.overlay);
    }
    let mut bench = Bench::new(engine, "probes", probes.overlay.clone());
    let (mut whole, mut at_load) = (None::<Run>, None);
    for (count, family) in families.iter().enumerate() {
        let is_proven = proof.judged.values().any(|judged| judged.status == ProofStatus::Proven);
        if count >= ENOUGH && is_proven {
            break;
        }
        let ids: Vec<_> = family.iter().collect();
        let riders = plant.iter().filter(|_| count == 0).flat_map(|plant| &plant.tests);
        let mut run = bench.run(&Vec::from_iter(ids.iter().copied().chain(riders)), false).await?;
        let passes =
            |run: &Run| ids.iter().any(|id| run.results.outcome(id) == Some(Outcome::Passed));
        proof.runs.push(run.results.clone());
        if !passes(&run) && !run.results.timed_out {
            // It may lean on the tests before it.
            run = match whole {
                Some(ref run) => run.clone(),
                None => whole.insert(bench.run(&[], false).await?).clone(),
            };
        }
        let has_result = ids.iter().any(|id| run.results.outcome(id).is_some());
        let (status, why) = if !has_result {
            (ProofStatus::Inconclusive, "did not run once the changed lines held probes")
        } else if !passes(&run) {
            (
                ProofStatus::NotProven,
                "fails once the source is worded differently, so it reads its text",
            )
        } else if !run.reached.is_empty() {
            (ProofStatus::Proven, "")
        } else if !unprobed && change.find(ids[0]).is_some_and(|it| SETS_ENV.is_match(&it.text())) {
            (
                ProofStatus::Inconclusive,
                "gives a process its own variables, where no probe is heard",
            )
        } else if !unprobed {
            (ProofStatus::NotProven, "runs none of the changed lines")
        } else if change.find(ids[0]).is_some_and(|found| change.defines_name_in(&found.text())) {
            (ProofStatus::Weak, "")
        } else if probes.at.is_empty() {
            (ProofStatus::Proven, "")
        } else {
            let bench = at_load.get_or_insert_with(|| {
                Bench::new(engine, "constants", without_probed(change, after, &probes))
            });
            match bench.run(&ids, false).await?.results.outcome(ids[0]) {
                Some(Outcome::Passed) => (ProofStatus::Proven, ""),
                Some(Outcome::Failed) => {
                    (ProofStatus::NotProven, "depends on changed lines that it does not run")
                }
                _ => (
                    ProofStatus::Inconclusive,
                    "runs no changed function, and may or may not use a changed value",
                ),
            }
        };
        let doubt = match status {
            ProofStatus::Proven => control::doubt(engine, &ids).await?,
            _ => None,
        };
        let Judged { status, why } = doubt.unwrap_or(Judged { status, why });
        for id in family {
            let counts =
                status != ProofStatus::Proven || run.results.outcome(id) == Some(Outcome::Passed);
            proof.judged.extend(counts.then(|| (id.clone(), Judged { status, why })));
        }
    }
    bench.close().await
}

/// The new tree with only those changes that no probe stands for.
fn without_probed(change: &Change, after: &Overlay, probes: &Probes) -> Overlay {
    let mut overlay = after.clone();
    for (file, _, lines) in change.changed_code() {
        let probed: Vec<_> =
            lines.iter().copied().filter(|line| probes.has(&file.path, line)).collect();
        overlay.write(change, &file.path, disguise::without_hunks_at(file, &probed));
    }
    overlay
}
