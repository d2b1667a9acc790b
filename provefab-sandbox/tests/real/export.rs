//! The mutation report, against the schema that its viewers publish.

use std::path::PathBuf;

use provefab_sandbox::evidence::export::mutation_report;

use crate::sample_report::sample_report;

#[test]
fn the_mutation_report_fits_its_schema() {
    let default = || std::env::home_dir().unwrap().join(".cache/provefab-ci");
    let tools = std::env::var_os("PROVEFAB_TEST_TOOLS").map_or_else(default, PathBuf::from);
    let schema =
        std::fs::read(tools.join("mutation-schema/3.8.4.json")).expect("`.ci/run` installs it");
    let schema = jsonschema::validator_for(&serde_json::from_slice(&schema).unwrap()).unwrap();
    let mut report = mutation_report(&sample_report("<="), &|_| "a < b\n".into());
    schema.validate(&report).unwrap();
    assert_eq!(report["files"]["cart.py"]["mutants"].as_array().unwrap().len(), 7);
    report["files"]["cart.py"]["mutants"][0]["status"] = "killed".into();
    assert!(!schema.is_valid(&report));
}
