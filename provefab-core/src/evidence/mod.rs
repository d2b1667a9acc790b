//! What a change's tests really show: the report, and the rules that give its verdict.

mod report;
mod settings;

pub use report::{
    BeforeAfter, Bindings, Expect, Finding, FindingKind, Mutant, MutantStatus, ProofStatus,
    ProvingTest, Report, Severity, Span, Verdict,
};
pub use settings::{EvidenceSettings, POLICY_FILE};
