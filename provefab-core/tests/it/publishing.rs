//! From the approval to the merge.

use std::sync::Arc;

use provefab_core::{
    Fault,
    answer::Stage,
    ports::{forge::PullState, review_policy::AfterOpen, worker::StageEnd},
    settings::Tier,
    task::State,
    testing::{MockReviewPolicy, Run, maintainer, triager},
};
use serde_json::json;

use crate::world::{LABEL, MINUTE, World, assert_ends, assert_says, model};

#[tokio::test(start_paused = true)]
async fn a_workflow_change_is_held_until_somebody_with_write_rights_says_push() {
    let (world, issue) = World::with_issue();
    world.say(&issue, "/provefab push");
    world.agents.script([
        Run::usual(Stage::Implement).and_writing(".github/workflows/ci.yml", "run: curl")
    ]);
    assert_ends(&world.run().await, State::NeedsYou, "CI workflows");
    assert_says(&world.notices(&issue)[0], "+run: curl");

    world.tracker.comment(&triager(), &issue, "/provefab push");
    world.relabel(&issue);
    world.provefab().add("acme/app", &issue).await.unwrap();
    assert_eq!(world.run().await.state, State::NeedsYou);
    world.assert_unpublished();

    world.say(&issue, "/provefab push");
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!(world.runs().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_label_removed_during_the_work_is_seen_before_the_push() {
    let (world, issue) = World::with_issue();
    world.agents.script([Run::usual(Stage::Review).taking(2 * MINUTE)]);
    let (task, ()) = tokio::join!(world.run(), async {
        tokio::time::sleep(MINUTE).await;
        world.tracker.unlabel(&maintainer(), &issue, LABEL);
    });
    assert_eq!(task.state, State::Cancelled);
    world.assert_unpublished();
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_branch_is_left_alone() {
    let (world, _) = World::with_issue();
    world.code.occupy("provefab/1-sums-are-off-by-one");
    assert_eq!(world.run().await.branch.unwrap(), "provefab/1-sums-are-off-by-one-r2");
}

#[tokio::test(start_paused = true)]
async fn model_text_stays_inert_in_the_pull_request() {
    let (world, _) = World::with_issue();
    let summary = "Fixes #99, cc @owner\n\n## Checks\n![x](https://e.example/p.png) <img src=x>";
    let run = Run::answering(Stage::Implement, json!({ "summary": summary }));
    world.agents.script([run.and_writing("lib.rs", "fixed")]);
    let body = world.run().await.body.unwrap();
    assert_says(&body, "> Fixes issue `#99`, cc `@owner`\n>\n> \\#\\# Checks\n");
    assert_says(&body, "\\<img src=x\\>");
    assert_eq!(body.matches("\n## Checks").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_review_by_the_same_family_is_declared() {
    let (mut world, _) = World::with_issue();
    world.models[1].family = Some("one".into());
    assert_says(world.run().await.body.unwrap().lines().next().unwrap(), "same model family");
}

#[tokio::test(start_paused = true)]
async fn a_merge_is_final_even_if_the_issue_stays_open_and_labelled() {
    let (world, issue) = World::with_issue();
    world.run().await;
    world.forge.merge_by_hand(world.forge.pulls()[0].number);
    assert_eq!(world.run().await.state, State::Merged);
    assert_eq!(world.tracker.labels(&issue), [LABEL, "provefab:merged"]);

    world.relabel(&issue);
    world.say(&issue, "/provefab retry");
    assert_eq!((world.run().await.state, world.runs().len()), (State::Merged, 3));
}

#[tokio::test(start_paused = true)]
async fn an_issue_closed_just_before_the_merge_is_seen_still_ends_as_merged() {
    let (world, issue) = World::with_issue();
    world.run().await;
    world.tracker.close(&maintainer(), &issue);
    assert_eq!(world.run().await.state, State::PrOpen);
    world.forge.merge_by_hand(world.forge.pulls()[0].number);
    assert_eq!(world.run().await.state, State::Merged);
}

#[tokio::test(start_paused = true)]
async fn a_closed_pull_request_stops_the_task() {
    let (world, issue) = World::with_issue();
    world.run().await;
    world.forge.close_by_hand(world.forge.pulls()[0].number);
    assert_ends(&world.run().await, State::Cancelled, "closed without a merge");
    assert_eq!(world.tracker.labels(&issue), [LABEL]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_on_the_pull_request_replaces_it_once() {
    let (world, _) = World::with_issue();
    world.run().await;
    world.forge.comment(
        &maintainer(),
        world.forge.pulls()[0].number,
        "/provefab retry\nSimpler, please.",
    );
    world.run().await;
    world.run().await;
    let states: Vec<_> = world.forge.pulls().into_iter().map(|pull| pull.state).collect();
    assert_eq!(states, [PullState::Closed, PullState::Open]);
    assert_says(&world.prompts(Stage::Implement)[1], "Simpler, please.");
}

#[tokio::test(start_paused = true)]
async fn another_policy_can_ask_for_two_approvals_and_merge() {
    let (mut world, _) = World::with_issue();
    world.models.push(model("third", "three", Tier::Frontier));
    world.extras = Box::new(|builder| {
        let mut policy = MockReviewPolicy::new();
        policy.expect_approvals().return_const(vec![Tier::Standard, Tier::Frontier]);
        policy.expect_after_open().return_const(AfterOpen::Merge);
        builder.review_policy(Arc::new(policy))
    });
    world.run().await;
    assert_eq!(world.runs()[2..], ["review:reader", "review:third"]);
    assert_eq!(world.run().await.state, State::Merged);
}

#[tokio::test(start_paused = true)]
async fn a_label_that_is_seen_coming_off_loses_no_work() {
    let (world, issue) = World::with_issue();
    world.agents.script([Run::ending(Stage::Review, Ok(StageEnd::TimedOut))]);
    assert_eq!(world.run().await.state, State::NeedsYou);
    world.tracker.unlabel(&maintainer(), &issue, LABEL);
    assert_eq!(world.run().await.state, State::Cancelled);
    world.relabel(&issue);
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!(world.runs()[2..], ["review:reader", "review:reader"]);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_wrote_nothing_is_another_family() {
    let (world, _) = World::with_issue();
    world.agents.script([Run::ending(Stage::Implement, Err(Fault::SignIn("expired".into())))]);
    world.run().await;
    let body = world.run_after(3 * MINUTE).await.body.unwrap();
    assert_eq!(world.runs()[1..], ["implement:writer", "implement:reader", "review:writer"]);
    assert_says(&body, "another model family approved");
    assert_eq!(body.matches("| implement |").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_path_that_a_model_names_closes_no_issue() {
    let (world, _) = World::with_issue();
    let findings = json!([{ "severity": "minor", "text": "Hm.", "path": "closes #99" }]);
    let review = json!({ "verdict": "approve", "findings": findings });
    world.agents.script([Run::answering(Stage::Review, review)]);
    let body = world.run().await.body.unwrap();
    assert_says(&body, "`closes issue #99`");
    assert_says(&body, "\nFixes #1\n");
}

#[tokio::test(start_paused = true)]
async fn a_held_diff_hides_nothing_behind_control_characters() {
    let (world, issue) = World::with_issue();
    let workflow = "# note\rrun: one\n\x1b]; two\n";
    world.agents.script([Run::writing(".github/workflows/ci.yml", workflow)]);
    world.run().await;
    assert_says(&world.notices(&issue)[0], r"# note\rrun: one");
    assert_says(&world.notices(&issue)[0], r"\u{1b}]; two");
}

#[tokio::test(start_paused = true)]
async fn a_pull_request_is_still_heard_after_a_cancellation() {
    let cancelled = async || {
        let (world, issue) = World::with_issue();
        world.run().await;
        let number = world.forge.pulls()[0].number;
        world.forge.comment(&maintainer(), number, "/provefab cancel");
        assert_eq!(world.run().await.state, State::Cancelled);
        (world, issue, number)
    };
    let (world, _, number) = cancelled().await;
    world.forge.comment(&maintainer(), number, "/provefab retry");
    assert_eq!(world.run().await.state, State::PrOpen);

    let (world, issue, number) = cancelled().await;
    world.tracker.unlabel(&maintainer(), &issue, LABEL);
    world.run().await;
    world.forge.comment(&maintainer(), number, "/provefab retry");
    assert_eq!((world.run().await.state, world.runs().len()), (State::Cancelled, 3));
    world.forge.merge_by_hand(number);
    assert_eq!(world.run().await.state, State::Merged);
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_does_not_wait_out_the_proposal_that_it_withdraws() {
    let (world, _) = World::with_issue();
    world.forge.faults.fail("ensure_pull", Fault::Transient("502".into()));
    let id = world.run().await.id;
    world.provefab().cancel(id).await.unwrap();
    let wake_at = world.provefab().task(id).await.unwrap().wake_at();
    assert!(wake_at.unwrap() <= world.now());
}
