//! The findings that the two sides of a change show without a run.

mod checks;
mod literals;
mod settings;
mod source;
mod special_case;
mod weakening;

use provefab_core::evidence::FindingKind;
pub use special_case::special_cases;

use super::{ChangedFile, Role, Test};

/// A finding that needs no run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxFinding {
    /// What it is about.
    pub kind: FindingKind,
    /// The file.
    pub path: String,
    /// The line.
    pub line: Option<u32>,
    /// What was seen, in a sentence.
    pub detail: String,
    /// The test that it is about, as it was on the old side.
    pub test: Option<Test>,
}

impl SyntaxFinding {
    fn new(kind: FindingKind, path: &str, line: Option<u32>, detail: String) -> Self {
        Self { kind, path: path.into(), line, detail, test: None }
    }
}

/// Every finding that the two sides show, except `special_case`.
pub fn syntax_findings(files: &[ChangedFile]) -> Vec<SyntaxFinding> {
    let mut findings = weakening::findings(files);
    for file in files {
        findings.extend(settings::finding(file));
        if file.role == Role::Source {
            findings.extend(source::findings(file));
        }
    }
    findings.sort_by(|a, b| (a.kind, &a.path, a.line).cmp(&(b.kind, &b.path, b.line)));
    findings
}

/// Code as a finding quotes it.
fn quoted(code: &str) -> String {
    let words: Vec<_> = code.split_whitespace().take(40).collect();
    format!("`{}`", provefab_core::text::head(&words.join(" "), 80))
}
