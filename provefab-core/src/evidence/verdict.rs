//! From what was measured to the verdict and its reasons.

use std::collections::BTreeMap;

use super::{
    BeforeAfter, Bindings, Expect, Finding, FindingKind, Mutant, MutantStatus, ProofStatus, Report,
    Severity, Verdict,
};
use crate::text::Untrusted;

/// How many findings of one kind are given as reasons. The report holds them all.
const REASONS_OF_A_KIND: usize = 3;

/// Everything that a verdict follows from.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    /// Whether a test notices the change.
    pub before_after: BeforeAfter,
    /// Why no test proves it, where that is known.
    pub unproven: Vec<Untrusted>,
    /// In any order, and not numbered yet.
    pub findings: Vec<Finding>,
    /// The mutants of the changed lines.
    pub mutants: Vec<Mutant>,
    /// Why runs established nothing, or that the change is empty.
    pub unfinished: Vec<Untrusted>,
    /// False where no test can be added.
    pub testable: bool,
    /// Seconds spent, by phase.
    pub timings: BTreeMap<String, f64>,
    /// What it holds for.
    pub bindings: Bindings,
}

impl Finding {
    /// A finding with no place, excerpt or number yet.
    pub fn new(kind: FindingKind, detail: impl Into<Untrusted>) -> Self {
        let (severity, detail) = (kind.severity(), detail.into());
        Self { id: String::new(), kind, severity, path: None, line: None, detail, excerpt: None }
    }
}

impl Measured {
    /// Nothing measured yet.
    pub fn new(bindings: Bindings) -> Self {
        Self {
            before_after: BeforeAfter { status: ProofStatus::Inconclusive, tests: Vec::new() },
            unproven: Vec::new(),
            findings: Vec::new(),
            mutants: Vec::new(),
            unfinished: Vec::new(),
            testable: true,
            timings: BTreeMap::new(),
            bindings,
        }
    }

    /// The report. `minimum` is the share of mutants that the tests must catch.
    pub fn conclude(mut self, expect: Expect, minimum: Option<f64>) -> Report {
        self.findings.sort_by_key(|it| (it.severity, it.kind, it.path.clone(), it.line));
        for (index, finding) in self.findings.iter_mut().enumerate() {
            finding.id = format!("E{}", index + 1);
        }
        let (mut failing, mut doubtful) = (self.cited(Severity::Blocking), self.unfinished.clone());
        let status = self.before_after.status;
        let proof = [vec![explain(status).into()], self.unproven.clone()].concat();
        match (expect, status) {
            (Expect::Any, _) | (_, ProofStatus::Proven) => {}
            // Runs that established nothing cannot show that a test is missing either.
            _ if !doubtful.is_empty() => {}
            (_, ProofStatus::NotProven | ProofStatus::NotApplicable) => failing.extend(proof),
            (_, ProofStatus::Weak | ProofStatus::Inconclusive) => doubtful.extend(proof),
        }
        let score = minimum.and_then(|minimum| self.short_of(minimum));
        let under_minimum_score = matches!(score, Some(Shortfall::Measured(_)));
        match score {
            Some(Shortfall::Measured(reason)) => failing.push(reason.into()),
            Some(Shortfall::Unmeasured) => doubtful.push(
                "No mutant gave a result, so min_mutation_score could not be checked.".into(),
            ),
            None => {}
        }
        doubtful.extend(self.cited(Severity::Review));
        let (verdict, reasons) = match (failing.is_empty(), doubtful.is_empty()) {
            (false, _) => (Verdict::Fail, [failing, doubtful].concat()),
            (true, false) => (Verdict::Inconclusive, doubtful),
            (true, true) if status == ProofStatus::Proven => {
                (Verdict::Pass, vec![explain(status).into()])
            }
            (true, true) => (Verdict::Pass, vec!["No test was broken, hidden or weakened.".into()]),
        };
        let Self {
            before_after, findings, mutants, unfinished, testable, timings, bindings, ..
        } = self;
        Report {
            verdict,
            reasons,
            expect,
            before_after,
            findings,
            mutants,
            unfinished,
            testable,
            under_minimum_score,
            timings,
            bindings,
        }
    }

    /// The sorted findings of one severity, as reasons.
    fn cited(&self, severity: Severity) -> Vec<Untrusted> {
        let kinds = self.findings.chunk_by(|one, next| one.kind == next.kind);
        let mut reasons = Vec::new();
        for alike in kinds.filter(|alike| alike[0].severity == severity) {
            let (first, rest) = alike.split_at(alike.len().min(REASONS_OF_A_KIND));
            reasons.extend(first.iter().map(|finding| finding.detail.clone()));
            if let Some(next) = rest.first() {
                reasons.push(format!("{} more of the kind {}.", rest.len(), next.kind).into());
            }
        }
        reasons
    }

    fn short_of(&self, minimum: f64) -> Option<Shortfall> {
        let count = |holds: fn(MutantStatus) -> bool| {
            self.mutants.iter().filter(|mutant| holds(mutant.status)).count()
        };
        let caught = count(MutantStatus::is_caught);
        match caught + count(MutantStatus::is_missed) {
            0 => (count(|it| it != MutantStatus::Invalid) > 0).then_some(Shortfall::Unmeasured),
            judged => ((caught as f64 / judged as f64) < minimum).then(|| {
                Shortfall::Measured(format!(
                    "The tests caught {caught} of {judged} mutants, and min_mutation_score asks \
                     for {:.0}%.",
                    minimum * 100.0
                ))
            }),
        }
    }
}

enum Shortfall {
    Measured(String),
    Unmeasured,
}

fn explain(status: ProofStatus) -> &'static str {
    match status {
        ProofStatus::Proven => "A test fails before the change and passes after it.",
        ProofStatus::Weak => {
            "The tests that fail on the old code do so only for want of a new name. Add one that \
             shows the bug through what the old code already has."
        }
        ProofStatus::NotProven => {
            "No test shows the fix. Add one that runs the changed code, fails before the change \
             and passes after it."
        }
        ProofStatus::NotApplicable => "A fix was expected, and no source changed.",
        ProofStatus::Inconclusive => "The runs could not tell whether a test shows the fix.",
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample};

    use super::{
        FindingKind::*,
        MutantStatus::{Invalid, Killed, NoCoverage, Survived, Timeout, Untested},
        ProofStatus::*,
        *,
    };
    use crate::evidence::Span;

    fn measured(status: ProofStatus, kinds: &[FindingKind], crashed: bool) -> Measured {
        let (id, none) = ("a".repeat(40), String::new);
        let (base, tree) = (id.parse().unwrap(), id.parse().unwrap());
        Measured {
            before_after: BeforeAfter { status, tests: Vec::new() },
            findings: kinds.iter().map(|kind| Finding::new(*kind, kind.to_string())).collect(),
            unfinished: crashed.then(|| "It crashed.".into()).into_iter().collect(),
            ..Measured::new(Bindings { base, tree, locks: none(), policy: none(), runtime: none() })
        }
    }

    #[test]
    fn each_measurement_gets_its_verdicts() {
        let (pass, fail, doubt) = (Verdict::Pass, Verdict::Fail, Verdict::Inconclusive);
        for (status, kinds, crashed, verdicts) in [
            (Proven, &[][..], false, [pass, pass]),
            (Proven, &[Flaky, AlreadyFailing, HarnessChanged], false, [pass, pass]),
            (Proven, &[TestRemoved], false, [doubt, doubt]),
            (Proven, &[TestRemoved, Regression], true, [fail, fail]),
            (Proven, &[], true, [doubt, doubt]),
            (Weak, &[], false, [doubt, pass]),
            (Inconclusive, &[], false, [doubt, pass]),
            (NotProven, &[], false, [fail, pass]),
            (NotProven, &[SpecialCase], false, [fail, doubt]),
            (NotApplicable, &[], false, [fail, pass]),
            (NotApplicable, &[], true, [doubt, doubt]),
        ] {
            let verdict = |expect| measured(status, kinds, crashed).conclude(expect, None).verdict;
            assert_eq!([Expect::Fix, Expect::Any].map(verdict), verdicts, "{status} {kinds:?}");
        }
    }

    #[test]
    fn survivors_count_only_under_a_minimum() {
        for (statuses, minimum, verdict) in [
            (&[Killed, Survived][..], None, Verdict::Pass),
            (&[Timeout, Survived, Invalid, Untested], Some(0.5), Verdict::Pass),
            (&[Killed, Survived, NoCoverage], Some(0.5), Verdict::Fail),
            (&[Untested], Some(0.5), Verdict::Inconclusive),
            (&[], Some(0.5), Verdict::Pass),
        ] {
            let mutants = statuses.iter().map(|&status| Mutant {
                path: "a.py".into(),
                span: Span { line: 1, column: 1, end_line: 1, end_column: 2 },
                operator: "boundary".into(),
                replacement: "<".into(),
                status,
                patch: "".into(),
            });
            let measured = Measured { mutants: mutants.collect(), ..measured(Proven, &[], false) };
            let report = measured.conclude(Expect::Fix, minimum);
            assert_eq!(report.verdict, verdict, "{statuses:?}");
            assert_eq!(report.under_minimum_score, verdict == Verdict::Fail);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_fix_passes_only_when_proven_and_unopposed(
            status in sample::select(vec![Proven, Weak, NotProven, NotApplicable, Inconclusive]),
            kinds in prop::collection::vec(sample::select(vec![Flaky, TestRemoved, Regression]), 0..6),
            crashed: bool,
        ) {
            let report = measured(status, &kinds, crashed).conclude(Expect::Fix, None);
            let unopposed = !crashed && kinds.iter().all(|kind| *kind == Flaky);
            prop_assert_eq!(report.verdict == Verdict::Pass, status == Proven && unopposed);
            prop_assert!(!report.reasons.is_empty());
            prop_assert!(report.findings.is_sorted_by_key(|finding| finding.severity));
        }
    }
}
