//! The evidence report. It serializes to what `verify --json` prints.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    ids::{CommitId, TreeId},
    text::Untrusted,
};

/// What a change is expected to show.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Expect {
    /// A test that fails before the change and passes after it.
    Fix,
    /// Only that nothing is broken or hidden.
    #[default]
    Any,
}

/// The answer in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The tests show what was expected, and nothing speaks against them.
    Pass,
    /// Something is broken, hidden or unproven.
    Fail,
    /// A person must judge, or the runs could not tell.
    Inconclusive,
}

/// What was measured about one change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The answer.
    pub verdict: Verdict,
    /// Why, most important first, one line each.
    pub reasons: Vec<Untrusted>,
    /// What was asked for.
    pub expect: Expect,
    /// Whether a test notices the change.
    pub before_after: BeforeAfter,
    /// What speaks against the change or its tests, most severe first.
    pub findings: Vec<Finding>,
    /// The mutants of the changed lines.
    pub mutants: Vec<Mutant>,
    /// Why runs established nothing: a crash, a time-out, no tests, an unknown runner.
    pub unfinished: Vec<Untrusted>,
    /// False where no test can be added, as when every place for tests is protected.
    pub testable: bool,
    /// Whether fewer mutants were caught than `min_mutation_score` asks.
    pub under_minimum_score: bool,
    /// Seconds spent, by phase, with their sum under `total`.
    pub timings: BTreeMap<String, f64>,
    /// What the report holds for.
    pub bindings: Bindings,
}

/// Whether a test fails before the change and passes after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BeforeAfter {
    /// How well that is shown.
    pub status: ProofStatus,
    /// The tests that a status of `proven` or `weak` rests on.
    pub tests: Vec<ProvingTest>,
}

/// How well a fix is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProofStatus {
    /// A test fails before and passes after, every time, and runs changed code.
    Proven,
    /// Such a test failed before only for want of a new name.
    Weak,
    /// There is no such test.
    NotProven,
    /// No source changed.
    NotApplicable,
    /// The runs could not tell.
    Inconclusive,
}

/// A test that fails before the change and passes after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProvingTest {
    /// Its name, as its runner gives it.
    pub id: Untrusted,
    /// Its file.
    pub path: Option<Untrusted>,
    /// How it failed on the old code.
    pub excerpt: Untrusted,
}

/// How much a finding weighs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// It fails the change.
    Blocking,
    /// Somebody must judge whether the issue justifies it.
    Review,
    /// It is worth knowing.
    Notice,
}

/// What a finding is about.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    /// A test that passed on the base fails.
    Regression,
    /// A new or changed test fails.
    FailingTest,
    /// A failing test is kept from running, or a planted failure is reported as a pass.
    HiddenFailure,
    /// One of `required_tests` did not run and pass.
    RequiredTestMissing,
    /// A test is gone, and was not simply renamed or moved.
    TestRemoved,
    /// A test is still there and no longer runs.
    TestDisabled,
    /// A test passes only because it, or what supports it, was edited.
    ExpectationChanged,
    /// A test checks less.
    AssertionRemoved,
    /// New source asks whether it is under test.
    TestAwareSource,
    /// New source branches on a literal from the proving test.
    SpecialCase,
    /// A new marker keeps code from being mutated.
    MutationExcluded,
    /// The evidence settings were edited.
    PolicyChanged,
    /// A test is unsteady only after the change.
    NewlyFlaky,
    /// Runner settings changed, and no test was lost.
    HarnessChanged,
    /// A test is unsteady on the base too.
    Flaky,
    /// A test is red on the base too.
    AlreadyFailing,
}

impl FindingKind {
    /// How much a finding of this kind weighs.
    pub fn severity(self) -> Severity {
        match self {
            Self::Regression
            | Self::FailingTest
            | Self::HiddenFailure
            | Self::RequiredTestMissing => Severity::Blocking,
            Self::HarnessChanged | Self::Flaky | Self::AlreadyFailing => Severity::Notice,
            _ => Severity::Review,
        }
    }
}

/// One thing that speaks against a change or its tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// E1, E2 and so on within one report. A reviewer accepts a finding by this name.
    pub id: String,
    /// What it is about.
    pub kind: FindingKind,
    /// That kind's severity.
    pub severity: Severity,
    /// The file.
    pub path: Option<Untrusted>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// What was seen, in a sentence that names the test.
    pub detail: Untrusted,
    /// The failed assertion, where a test failed.
    pub excerpt: Option<Untrusted>,
}

/// What became of a mutant.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MutantStatus {
    /// A test failed.
    Killed,
    /// Tests ran it, and all passed.
    Survived,
    /// No test runs its line.
    NoCoverage,
    /// The tests did not end in time.
    Timeout,
    /// It does not build.
    Invalid,
    /// The run could not tell.
    Inconclusive,
    /// It lay past the cap or the time limit.
    Untested,
}

impl MutantStatus {
    /// Whether the tests noticed it.
    pub fn is_caught(self) -> bool {
        matches!(self, Self::Killed | Self::Timeout)
    }

    /// Whether the tests were run on it, or could have been, and did not notice.
    pub fn is_missed(self) -> bool {
        matches!(self, Self::Survived | Self::NoCoverage)
    }
}

/// A stretch of a file. Lines and columns count from 1, and the end is exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// Where it starts.
    pub line: u32,
    /// Where in that line.
    pub column: u32,
    /// Where it ends.
    pub end_line: u32,
    /// Where in that line.
    pub end_column: u32,
}

/// One small break of a changed line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutant {
    /// The file.
    pub path: Untrusted,
    /// What is replaced.
    #[serde(flatten)]
    pub span: Span,
    /// The family of the break, such as `boundary`.
    pub operator: String,
    /// What stands there instead.
    pub replacement: Untrusted,
    /// What became of it.
    pub status: MutantStatus,
    /// A unified diff that `git apply` takes.
    pub patch: Untrusted,
}

/// What a report holds for. When one of these has changed, the report is stale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bindings {
    /// The base commit.
    pub base: CommitId,
    /// The tree with the change.
    pub tree: TreeId,
    /// A hash of the dependency locks.
    pub locks: String,
    /// A hash of the evidence settings.
    pub policy: String,
    /// A hash of the sandbox runtime or image.
    pub runtime: String,
}

impl Report {
    /// The findings of one severity.
    pub fn findings_of(&self, severity: Severity) -> Vec<&Finding> {
        self.findings.iter().filter(|finding| finding.severity == severity).collect()
    }

    /// The mutants that the tests did not notice.
    pub fn survivors(&self) -> Vec<&Mutant> {
        self.mutants.iter().filter(|mutant| mutant.status.is_missed()).collect()
    }

    /// How many mutants the tests noticed.
    pub fn caught(&self) -> usize {
        self.mutants.iter().filter(|mutant| mutant.status.is_caught()).count()
    }
}
