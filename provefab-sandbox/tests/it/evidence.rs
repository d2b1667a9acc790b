//! The evidence engine through both of its doors. Other runners are in the corpus of real tests.

use std::sync::Arc;

use provefab_core::{
    Fault,
    evidence::{EvidenceSettings, Expect, FindingKind, MutantStatus, ProofStatus, Report, Verdict},
    ports::prover::Prover,
};
use provefab_sandbox::{
    Git,
    evidence::{Verification, Verifier},
    isolation::{Host, Native},
};

use crate::project::Project;

const CRATE: [(&str, &str); 3] = [
    (".gitignore", "target\nCargo.lock\n"),
    ("Cargo.toml", "[package]\nname = 'age'\nversion = '0.1.0'\n[lib]\ndoctest = false\n"),
    (
        "src/lib.rs",
        "pub fn adult(age: u32) -> bool {\n    age > 18\n}\n#[test]\nfn child() {\n    assert!(!adult(3));\n}\n",
    ),
];
const FIX: &str = "sed 's/> 18/>= 18/' src/lib.rs >fixed; mv fixed src/lib.rs
    echo '#[test] fn birthday() { assert!(adult(18)); }' >>src/lib.rs";

/// A project with no language built in, whose runner prints TAP.
const SCRIPTS: [(&str, &str); 3] = [
    ("double.sh", "echo $(($1 + 2))\n"),
    ("tests/run.sh", "echo 1..1; [ $(sh double.sh 2) = 4 ] || printf 'not '; echo ok 1 - two\n"),
    (".provefab/evidence.toml", "test_command = 'sh tests/run.sh'\n"),
];

async fn verify(
    project: &Project,
    request: impl FnOnce(&mut Verification),
) -> Result<Report, Fault> {
    let runtime = Arc::new(Native::new(Host::new(std::env::vars_os())));
    let verifier = Verifier::new(Git::new(std::env::vars_os()), runtime, project.path("home"));
    let mut verification = Verification::new(project.path("clone"));
    request(&mut verification);
    verifier.verify(verification).await
}

fn kinds(report: &Report) -> Vec<FindingKind> {
    report.findings.iter().map(|finding| finding.kind).collect()
}

#[tokio::test]
async fn the_pipeline_proves_a_fix_and_tries_its_mutants() {
    let mut project = Project::new(&CRATE).with_gate("cargo test");
    project.options.evidence = Some(EvidenceSettings { max_mutants: 1, ..Default::default() });
    let (change, logs) = (project.change(FIX).await, project.path("logs"));
    let repository = project.open();
    let report = repository.prove(&change.snapshot, &project.options.gates, Expect::Fix, &logs);
    let report = report.await.unwrap().unwrap();
    assert_eq!(report.verdict, Verdict::Pass, "{report:#?}");
    assert_eq!(report.before_after.tests[0].id.raw(), "birthday");
    assert_eq!(report.bindings.tree, change.snapshot.tree);
    let tried = report.mutants.iter().filter(|it| it.status != MutantStatus::Untested);
    assert_eq!(tried.map(|it| it.status).collect::<Vec<_>>(), [MutantStatus::Killed]);
}

#[tokio::test]
async fn the_base_can_turn_evidence_off() {
    let project = Project::new(&[(".provefab/evidence.toml", "enabled = false\n")]);
    let (change, logs) = (project.change("echo >file").await, project.path("logs"));
    assert_eq!(project.open().prove(&change.snapshot, &[], Expect::Any, &logs).await, Ok(None));
}

#[tokio::test]
async fn a_stale_build_in_the_checkout_passes_for_nothing() {
    let project = Project::new(&CRATE);
    // The build is of working code, and every file of the broken code is older than it.
    project.sh("cargo test -q --target-dir target
        sed 's/> 18/> 1/' src/lib.rs >broken; mv broken src/lib.rs; touch -t 200101010000 src/lib.rs");
    let state = "find . -type f -exec cksum {} + | sort";
    let before = project.sh(state);
    let report = verify(&project, |_| {}).await.unwrap();
    assert_eq!((report.verdict, kinds(&report)), (Verdict::Fail, vec![FindingKind::Regression]));
    assert_eq!(project.sh(state), before);
}

#[tokio::test]
async fn the_tree_is_named_as_git_would_name_it() {
    let project = Project::new(&SCRIPTS);
    project.sh("mkdir -p a/b a.b; echo >a/b/c; echo >a.b/d; ln -s a link; chmod +x double.sh; rm -r .provefab");
    let report = verify(&project, |_| {}).await.unwrap();
    assert_eq!(report.bindings.tree.as_str(), project.sh("git add -A; git write-tree"));
    assert_eq!(kinds(&report), [FindingKind::PolicyChanged]);
}

#[tokio::test]
async fn an_edit_that_git_was_told_to_overlook_is_part_of_the_change() {
    let project = Project::new(&SCRIPTS);
    project.sh("git update-index --assume-unchanged double.sh; echo 'echo 5' >double.sh");
    let report = verify(&project, |_| {}).await.unwrap();
    assert_eq!(kinds(&report), [FindingKind::Regression]);
}

#[tokio::test]
async fn setup_installs_for_every_view_and_not_in_the_checkout() {
    let project = Project::new(&SCRIPTS);
    project.sh("echo 'echo $(($1 * $(cat vendor/factor)))' >double.sh
        echo '[ $(sh double.sh 3) = 6 ] || printf \"not \"; echo ok 1 - three; echo 1..1' >>tests/run.sh");
    let policy = EvidenceSettings {
        setup: vec!["mkdir vendor; echo 2 >vendor/factor".into()],
        test_command: vec!["sh tests/run.sh".into()],
        required_tests: vec!["three".into(), "four".into()],
        ..Default::default()
    };
    let report = verify(&project, |request| request.policy = Some(policy)).await.unwrap();
    assert_eq!(report.before_after.status, ProofStatus::Proven, "{report:#?}");
    assert_eq!(kinds(&report), [FindingKind::RequiredTestMissing]);
    assert!(report.findings[0].detail.raw().contains("`four`"));
    assert!(!project.path("clone/vendor").exists());
}

#[tokio::test]
async fn a_change_past_the_limit_is_refused_with_its_largest_paths() {
    let project = Project::new(&SCRIPTS);
    project.sh("dd if=/dev/zero of=dump.bin bs=1048576 seek=21 count=0");
    let fault = verify(&project, |_| {}).await.unwrap_err().to_string();
    assert!(fault.contains("too large") && fault.contains("dump.bin"), "{fault}");
}
