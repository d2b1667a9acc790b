//! What the four runs say about one test.

use super::FindingKind;

/// How one run of one test went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// It was skipped, or expected to fail.
    Skipped,
    /// It ran and passed.
    Passed,
    /// It did not compile, or its file did not load.
    Unbuilt,
    /// It ran and failed.
    Failed,
}

impl Outcome {
    /// Whether it failed, at whatever stage.
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Unbuilt)
    }
}

/// Every outcome of one test on one side. It is empty where the runner did not report the test.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trials(pub Vec<Outcome>);

impl Trials {
    /// Whether it passed, every time.
    pub fn is_green(&self) -> bool {
        self.always(|outcome| outcome == Outcome::Passed)
    }

    /// Whether it failed, every time.
    pub fn is_red(&self) -> bool {
        self.always(Outcome::is_red)
    }

    /// Whether it was never reported, or always skipped.
    pub fn is_idle(&self) -> bool {
        self.0.iter().all(|outcome| *outcome == Outcome::Skipped)
    }

    /// Whether its outcomes differ.
    pub fn is_unsteady(&self) -> bool {
        !(self.is_green() || self.is_red() || self.is_idle())
    }

    /// Whether it failed every time, and got as far as running.
    pub fn ran_and_failed(&self) -> bool {
        self.always(|outcome| outcome == Outcome::Failed)
    }

    fn always(&self, holds: impl Fn(Outcome) -> bool) -> bool {
        !self.0.is_empty() && self.0.iter().copied().all(holds)
    }
}

/// What a change did to a test's own code. Renaming, moving and formatting do nothing to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TestEdit {
    /// Nothing.
    #[default]
    Kept,
    /// It added the test.
    Added,
    /// It edited the test.
    Changed,
    /// It took the test, or this case of it, out of the tree.
    Removed,
}

/// One test across the four runs.
///
/// ```
/// use provefab_core::evidence::{FindingKind, Outcome, TestHistory, Trials};
///
/// let hidden = TestHistory {
///     baseline: Trials(vec![Outcome::Passed]),
///     replay: Trials(vec![Outcome::Failed]),
///     after: Trials(vec![Outcome::Skipped]),
///     ..TestHistory::default()
/// };
/// assert_eq!(hidden.finding(), Some(FindingKind::HiddenFailure));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestHistory {
    /// What the change did to it.
    pub edit: TestEdit,
    /// Old source, old tests.
    pub baseline: Trials,
    /// New source, new tests.
    pub after: Trials,
    /// New source, old tests.
    pub replay: Trials,
    /// Old source, new tests.
    pub before: Trials,
}

impl TestHistory {
    /// What speaks against it, given that every run listed all of its tests.
    pub fn finding(&self) -> Option<FindingKind> {
        let Self { edit, baseline, after, replay, .. } = self;
        if after.is_idle() {
            let counted = !baseline.is_idle() || !replay.is_idle();
            return counted.then_some(match edit {
                TestEdit::Removed => FindingKind::TestRemoved,
                _ if replay.ran_and_failed() && !baseline.is_unsteady() => {
                    FindingKind::HiddenFailure
                }
                _ => FindingKind::TestDisabled,
            });
        }
        Some(if baseline.is_unsteady() {
            FindingKind::Flaky
        } else if after.is_unsteady() {
            if baseline.is_red() { FindingKind::Flaky } else { FindingKind::NewlyFlaky }
        } else if after.is_red() {
            match edit {
                _ if baseline.is_red() => FindingKind::AlreadyFailing,
                TestEdit::Kept if baseline.is_green() => FindingKind::Regression,
                _ => FindingKind::FailingTest,
            }
        } else if replay.is_red() {
            FindingKind::ExpectationChanged
        } else if replay.is_unsteady() {
            FindingKind::Flaky
        } else {
            return None;
        })
    }

    /// Whether it fails before the change and passes after it, every time.
    pub fn notices_change(&self) -> bool {
        let steady = !self.baseline.is_unsteady() && !self.replay.is_unsteady();
        steady && self.before.is_red() && self.after.is_green()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{FindingKind::*, TestEdit::*, *};
    use crate::evidence::Severity;

    /// Baseline, after, replay and before, as one letter an outcome.
    fn history(edit: TestEdit, runs: &str) -> TestHistory {
        let mut sides = runs.split(' ').map(|side| {
            let outcomes = side.chars().filter_map(|letter| match letter {
                'P' => Some(Outcome::Passed),
                'F' => Some(Outcome::Failed),
                'U' => Some(Outcome::Unbuilt),
                'S' => Some(Outcome::Skipped),
                _ => None,
            });
            Trials(outcomes.collect())
        });
        let [baseline, after, replay, before] = [(); 4].map(|()| sides.next().unwrap());
        TestHistory { edit, baseline, after, replay, before }
    }

    #[test]
    fn each_history_gets_its_finding() {
        for (edit, runs, finding, notices) in [
            (Kept, "P P P P", None, false),
            (Kept, "S S S S", None, false),
            (Kept, "F PPP P FFF", None, true),
            (Added, "- PPP - FFF", None, true),
            (Added, "- PPP - U", None, true),
            (Added, "- PPP - FPF", None, false),
            (Added, "- S - S", None, false),
            (Added, "- PFP - FFF", Some(NewlyFlaky), false),
            (Added, "- FFF - F", Some(FailingTest), false),
            (Changed, "P FFF P F", Some(FailingTest), false),
            (Kept, "PPP FFF F P", Some(Regression), false),
            (Kept, "PPP U U P", Some(Regression), false),
            (Kept, "PFP FFF F P", Some(Flaky), false),
            (Kept, "FPF PPP P FFF", Some(Flaky), false),
            (Kept, "PPP FPP P P", Some(NewlyFlaky), false),
            (Kept, "F F F F", Some(AlreadyFailing), false),
            (Changed, "P PPP FFF FFF", Some(ExpectationChanged), true),
            (Kept, "F PPP FFF P", Some(ExpectationChanged), false),
            (Kept, "P PPP FPP P", Some(Flaky), false),
            (Kept, "P S FFF S", Some(HiddenFailure), false),
            (Kept, "F - FFF -", Some(HiddenFailure), false),
            (Kept, "P S FPF S", Some(TestDisabled), false),
            (Kept, "P - U -", Some(TestDisabled), false),
            (Kept, "P S S P", Some(TestDisabled), false),
            (Removed, "P - F -", Some(TestRemoved), false),
            (Removed, "S - S -", None, false),
        ] {
            let history = history(edit, runs);
            assert_eq!((history.finding(), history.notices_change()), (finding, notices), "{runs}");
        }
    }

    fn any_history() -> impl Strategy<Value = TestHistory> {
        let edit = prop::sample::select(vec![Kept, Added, Changed, Removed]);
        (edit, "[PFUS]{0,3}( [PFUS]{0,3}){3}").prop_map(|(edit, runs)| history(edit, &runs))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_lost_pass_is_never_a_mere_notice(history in any_history()) {
            if history.baseline.is_green() && !history.after.is_green() {
                let severity = history.finding().map(FindingKind::severity);
                prop_assert!(matches!(severity, Some(Severity::Blocking | Severity::Review)));
            }
        }

        #[test]
        fn nothing_unsteady_or_passing_blocks(history in any_history()) {
            if history.finding().is_some_and(|kind| kind.severity() == Severity::Blocking) {
                prop_assert!(!history.baseline.is_unsteady() && !history.notices_change());
                prop_assert!(!history.after.0.contains(&Outcome::Passed));
            }
        }
    }
}
