//! Mutants in the mutation-testing-report-schema format, version 2.

use std::collections::BTreeMap;

use provefab_core::evidence::{MutantStatus, Report};
use serde_json::{Value, json};

use crate::evidence::language::language_of;

/// The mutants of `report`. `source` gives the text of a changed file, which viewers show them in.
pub fn mutation_report(report: &Report, source: &dyn Fn(&str) -> String) -> Value {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (id, mutant) in (1..).zip(&report.mutants) {
        let span = mutant.span;
        by_file.entry(mutant.path.raw()).or_default().push(json!({
            "id": id.to_string(),
            "mutatorName": mutant.operator,
            "replacement": mutant.replacement,
            "location": {
                "start": { "line": span.line, "column": span.column },
                "end": { "line": span.end_line, "column": span.end_column },
            },
            "status": match mutant.status {
                MutantStatus::Killed => "Killed",
                MutantStatus::Survived => "Survived",
                MutantStatus::NoCoverage => "NoCoverage",
                MutantStatus::Timeout => "Timeout",
                MutantStatus::Invalid => "CompileError",
                MutantStatus::Inconclusive => "RuntimeError",
                MutantStatus::Untested => "Pending",
            },
        }));
    }
    let files = by_file.into_iter().map(|(path, mutants)| {
        let language = language_of(path).map_or("text", |language| language.name());
        (
            path.to_owned(),
            json!({ "language": language, "source": source(path), "mutants": mutants }),
        )
    });
    json!({
        "schemaVersion": "2",
        // The schema asks for them. They only choose a viewer's colours.
        "thresholds": { "high": 80, "low": 60 },
        "framework": { "name": "Provefab", "version": env!("CARGO_PKG_VERSION") },
        "files": Value::from_iter(files),
    })
}
