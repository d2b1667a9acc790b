//! What each kind of evidence does to a task.

use std::sync::Arc;

use provefab_core::{
    answer::Stage,
    evidence::{Expect, Report},
    task::State,
    testing::{MockProver, Run},
};
use serde_json::{Value, json};

use crate::world::{World, assert_ends, assert_says, declining};

/// A proven report with `changes` laid over it.
fn report(changes: Value) -> Value {
    let id = "0".repeat(40);
    let mut report = json!({
        "verdict": "pass", "reasons": [], "findings": [], "mutants": [], "unfinished": [],
        "before_after": { "status": "proven", "tests": [{ "id": "sums_one", "excerpt": "2 != 1" }] },
        "testable": true, "under_minimum_score": false, "timings": {},
        "bindings": { "base": id, "tree": id, "locks": "", "policy": "", "runtime": "" },
    });
    report.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    report
}

fn status(status: &str) -> Value {
    json!({ "before_after": { "status": status, "tests": [] } })
}

fn finding(kind: &str, severity: &str) -> Value {
    json!({ "findings": [{ "id": "E1", "kind": kind, "severity": severity, "path": "tests.rs", "line": 4, "detail": "sums_two is gone" }] })
}

/// A world whose prover gives these reports in turn, and then the last one again.
fn proving(changes: &[Value]) -> World {
    let (mut world, _) = World::with_issue();
    let (mut prover, mut reports) = (MockProver::new(), changes.to_vec());
    prover.expect_prove().returning(move |_, _, expect: Expect, _| {
        let mut next =
            report(if reports.len() > 1 { reports.remove(0) } else { reports[0].clone() });
        next["expect"] = json!(expect);
        Ok(Some(serde_json::from_value::<Report>(next).unwrap()))
    });
    world.prover = Some(Arc::new(prover));
    world
}

/// The pull request's first line and its draft warning.
async fn opening(world: &World) -> (String, Option<String>) {
    assert_eq!(world.run().await.state, State::PrOpen);
    let proposal = world.forge.proposals().remove(0);
    (proposal.body.lines().next().unwrap().to_owned(), proposal.draft_warning)
}

#[tokio::test(start_paused = true)]
async fn a_blocking_finding_goes_back_like_a_failed_gate_and_never_reaches_a_pull_request() {
    let world = proving(&[finding("hidden_failure", "blocking")]);
    assert_ends(&world.run().await, State::Failed, "hidden_failure");
    assert_says(&world.prompts(Stage::Implement)[1], "tests.rs:4\nsums_two is gone");
    assert!(world.prompts(Stage::Review).is_empty());
    world.assert_unpublished();
}

#[tokio::test(start_paused = true)]
async fn an_unproven_fix_goes_back_once_and_may_then_be_proven() {
    let world = proving(&[status("not_proven"), json!({})]);
    world.agents.script([Run::usual(Stage::Implement), Run::writing("tests.rs", "better")]);
    let (line, warning) = opening(&world).await;
    assert!(line.starts_with("**Proven: 1 test fails before") && warning.is_none(), "{line}");
    assert_says(&world.prompts(Stage::Implement)[1], "nothing proves the fix");
}

#[tokio::test(start_paused = true)]
async fn a_fix_that_stays_unproven_is_a_draft_that_says_so_first() {
    for unproven in ["not_proven", "not_applicable"] {
        let world = proving(&[status(unproven)]);
        world.agents.script([
            Run::usual(Stage::Implement),
            declining(Stage::Implement, "cannot", "No test can."),
        ]);
        let (line, warning) = opening(&world).await;
        assert!(line.starts_with("**Unproven fix") && warning.is_some(), "{line}");
        assert_eq!((world.prompts(Stage::Implement).len(), world.calls("gates")), (2, 1));
        assert_says(&world.forge.proposals()[0].body, "Corrected the bug.");
        assert_says(&world.prompts(Stage::Review)[0], "No test can.");
    }
}

#[tokio::test(start_paused = true)]
async fn some_reports_go_straight_to_review() {
    let mut untestable = status("not_proven");
    untestable["testable"] = false.into();
    let mut crashed = status("inconclusive");
    crashed["unfinished"] = json!(["the runner is unknown"]);
    for (changes, starts, draft) in [
        (untestable, "**Unproven fix", true),
        (crashed, "**Unproven: the evidence is inconclusive", true),
        (status("weak"), "**Weakly proven", false),
    ] {
        let world = proving(&[changes]);
        let (line, warning) = opening(&world).await;
        assert!(line.starts_with(starts) && warning.is_some() == draft, "{line}");
        assert_eq!(world.runs().len(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_bugfix_is_expected_to_have_a_failing_test() {
    let world = proving(&[status("not_proven")]);
    world
        .agents
        .script([Run::answering(Stage::Plan, json!({ "summary": "Tidy.", "kind": "refactor" }))]);
    assert_eq!((opening(&world).await.1, world.runs().len()), (None, 3));
}

#[tokio::test(start_paused = true)]
async fn survivors_go_back_once_and_findings_must_be_accepted_by_name() {
    let mutant = |status| {
        json!({ "path": "lib.rs", "line": 3, "column": 7, "end_line": 3, "end_column": 8, "operator": "boundary",
            "replacement": "<=", "status": status, "patch": "--- a/lib.rs\n+++ b/lib.rs\n@@ -3 +3 @@\n-if a < b\n+if a <= b\n" })
    };
    let mut changes = finding("test_removed", "review");
    changes["mutants"] = json!([mutant("killed"), mutant("survived"), mutant("untested")]);
    let world = proving(&[changes]);
    let accepting =
        Run::answering(Stage::Review, json!({ "verdict": "approve", "accepted": ["E1"] }));
    world.agents.script([Run::usual(Stage::Review), accepting]);

    let task = world.run().await;

    let implement = world.prompts(Stage::Implement);
    assert_eq!(implement.len(), 3);
    assert_says(&implement[1], "+if a <= b");
    assert_says(&implement[2], "did not accept this measured finding (test_removed)");
    assert_says(&world.prompts(Stage::Review)[0], "`E1`, of kind `test_removed`");
    insta::assert_snapshot!("pull_text_with_evidence", task.body.unwrap());
}
