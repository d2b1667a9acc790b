//! What a change's tests really show: the report, and the rules that give its verdict.

mod history;
mod report;
mod settings;
mod verdict;

pub use history::{Outcome, TestEdit, TestHistory, Trials};
pub use report::{
    BeforeAfter, Bindings, Expect, Finding, FindingKind, Mutant, MutantStatus, ProofStatus,
    ProvingTest, Report, Severity, Span, Verdict,
};
pub use settings::{EvidenceSettings, POLICY_FILE, path_set};
pub use verdict::Measured;
