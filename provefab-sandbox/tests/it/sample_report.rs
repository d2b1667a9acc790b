//! A report with one of everything, whose outside text is all `text`.

use provefab_core::evidence::Report;
use serde_json::json;

pub fn sample_report(text: &str) -> Report {
    let statuses =
        ["killed", "survived", "no_coverage", "timeout", "invalid", "inconclusive", "untested"];
    let mutants = statuses.map(|status| {
        json!({
            "path": "cart.py", "line": 1, "column": 3, "end_line": 1, "end_column": 4, "operator": "boundary",
            "replacement": text, "status": status, "patch": format!("--- a\n+++ b\n@@ -1 +1 @@\n-a < b\n+{text}\n"),
        })
    });
    let id = "a".repeat(40);
    let report = json!({
        "verdict": "fail", "reasons": [text], "expect": "fix", "mutants": mutants, "unfinished": [text],
        "before_after": { "status": "proven", "tests": [{ "id": text, "path": text, "excerpt": text }] },
        "findings": [{
            "id": "E1", "kind": "regression", "severity": "blocking", "path": text, "line": 2, "detail": text,
            "excerpt": text,
        }],
        "testable": true, "under_minimum_score": false, "timings": { "total": 1.25 },
        "bindings": { "base": id, "tree": id, "locks": "", "policy": "", "runtime": "" },
    });
    serde_json::from_value(report).expect("the sample is a report")
}
