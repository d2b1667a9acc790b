//! From the baseline to the approval.

use provefab_core::{
    Fault,
    answer::Stage,
    ports::{
        worker::{StageEnd, Usage},
        workspace::Refusal,
    },
    settings::{Gate, Tier},
    task::State,
    testing::Run,
};
use serde_json::json;

use crate::world::{LABEL, MINUTE, World, assert_ends, assert_says, blocking, declining, model};

#[tokio::test(start_paused = true)]
async fn a_labelled_issue_becomes_one_cross_reviewed_pull_request() {
    let (world, issue) = World::with_issue();
    world.code.judge(|command, files| (command == "repro" && files["lib.rs"] == "old").into());
    let plan = json!({ "summary": "Start at zero.", "kind": "bugfix", "files": ["lib.rs"], "reproduction": "repro" });
    let usage = Usage { input: 60, cache_read: 40, cache_write: 0, output: 10 };
    world.agents.script([
        Run::answering(Stage::Plan, plan).using(usage),
        Run::writing("lib.rs", "nearly"),
        blocking("An empty list still panics."),
    ]);

    let task = world.run().await;

    assert_eq!(task.state, State::PrOpen);
    assert_eq!(task.branch.as_deref(), Some("provefab/1-sums-are-off-by-one"));
    assert_eq!(world.published()["lib.rs"], "fixed");
    assert_eq!(
        world.runs(),
        ["plan:writer", "implement:writer", "review:reader", "implement:writer", "review:reader"]
    );
    assert_eq!(world.tracker.labels(&issue), [LABEL, "provefab:in-pr"]);
    assert_eq!(*world.alerts.lock().unwrap(), [State::PrOpen]);
    insta::assert_snapshot!("pull_text", task.body.unwrap());
    insta::assert_snapshot!("comments", world.tracker.comments(&issue).join("\n=====\n"));
    insta::assert_snapshot!("record", world.log().await);
    insta::assert_snapshot!("plan_prompt", world.prompts(Stage::Plan)[0]);
    insta::assert_snapshot!("implement_prompt", world.prompts(Stage::Implement)[1]);
    insta::assert_snapshot!("review_prompt", world.prompts(Stage::Review)[1]);

    let before = (world.log().await, world.tracker.comments(&issue), world.runs());
    world.run().await;
    assert_eq!((world.log().await, world.tracker.comments(&issue), world.runs()), before);
}

#[tokio::test(start_paused = true)]
async fn a_failing_gate_is_rerun_retried_escalated_and_tried_from_the_base() {
    let (mut world, _) = World::with_issue();
    world.models.push(model("strong", "one", Tier::Frontier));
    world
        .agents
        .script((1..=3).map(|attempt| Run::writing("lib.rs", &format!("broken {attempt}"))));

    let task = world.run().await;

    let first_pass = ["plan:writer", "implement:writer", "implement:writer", "implement:strong"];
    assert_eq!(
        world.runs(),
        [&first_pass[..], &["plan:writer", "implement:writer", "review:reader"]].concat()
    );
    assert_eq!(world.calls("gates"), 3 * 2 + 1);
    assert_says(&world.prompts(Stage::Implement)[1], "output of check");
    assert_says(&world.prompts(Stage::Plan)[1], "An earlier attempt failed");
    assert!(task.branch.unwrap().ends_with("-r2"));
    assert_eq!(world.published()["lib.rs"], "fixed");
}

#[tokio::test(start_paused = true)]
async fn the_same_failing_tree_moves_on_at_once_and_never_reaches_a_pull_request() {
    let (world, issue) = World::with_issue();
    world.agents.script(vec![Run::writing("lib.rs", "broken"); 20]);

    assert_ends(&world.run().await, State::Failed, "max_auto_passes");

    assert_eq!((world.prompts(Stage::Implement).len(), world.calls("gates")), (6, 6));
    world.assert_unpublished();
    assert_says(&world.notices(&issue)[0], "output of check");
    assert_eq!(world.tracker.labels(&issue), [LABEL, "provefab:failed"]);
    assert_eq!(world.run_after(600 * MINUTE).await.state, State::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_flaky_gate_passes_and_the_pull_request_says_so() {
    let (world, _) = World::with_issue();
    let mut runs = 0;
    world.code.judge(move |_, _| {
        runs += 1;
        (runs == 2).into()
    });
    assert_says(&world.run().await.body.unwrap(), "**flaky**");
    assert_eq!(world.prompts(Stage::Implement).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_gate_that_cannot_run_stops_the_task_before_any_model() {
    let (world, _) = World::with_issue();
    world.code.judge(|_, _| 127);
    assert_ends(&world.run().await, State::NeedsYou, "cannot run on the untouched base");
    assert!(world.runs().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_red_optional_gate_is_reported_and_left_out() {
    let (mut world, _) = World::with_issue();
    world.settings.gates.push(Gate { command: "lint".into(), optional: true });
    world.code.judge(|command, _| (command == "lint").into());
    assert_says(&world.run().await.body.unwrap(), "| `lint` | left out");
}

#[tokio::test(start_paused = true)]
async fn a_red_base_gets_only_the_planner_until_it_is_green() {
    let (world, issue) = World::with_issue();
    world.code.commit_to_base("other.rs", "broken");
    assert_ends(&world.run().await, State::Waiting, "the base already fails `check`");
    let log = world.log().await;
    assert_eq!(world.run_after(5 * MINUTE).await.state, State::Waiting);
    assert_eq!(
        (world.runs(), world.notices(&issue).len(), world.log().await),
        (vec!["plan:writer".into()], 1, log)
    );

    world.code.commit_to_base("other.rs", "mended");
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!(world.published()["other.rs"], "mended");
}

#[tokio::test(start_paused = true)]
async fn a_red_base_is_waited_for_a_day_at_most() {
    let (world, _) = World::with_issue();
    world.code.commit_to_base("other.rs", "broken");
    world.run().await;
    assert_ends(&world.run_after(24 * 60 * MINUTE).await, State::NeedsYou, "for a day");
}

#[tokio::test(start_paused = true)]
async fn an_issue_about_the_red_gate_goes_on() {
    let (world, _) = World::with_issue();
    world.code.commit_to_base("lib.rs", "broken");
    let plan = json!({ "summary": "That test.", "kind": "bugfix", "fixes_baseline": true });
    world.agents.script([Run::answering(Stage::Plan, plan)]);
    assert_says(&world.run().await.body.unwrap(), "`check` fails on the base");
}

#[tokio::test(start_paused = true)]
async fn honest_outcomes_end_the_task_with_their_reason() {
    let empty = Run::answering(Stage::Implement, json!({ "summary": "It works already." }));
    for (run, state) in [
        (declining(Stage::Plan, "no_change", "It works already."), State::NoChange),
        (declining(Stage::Implement, "no_change", "It works already."), State::NoChange),
        (declining(Stage::Implement, "cannot", "It works already."), State::Failed),
        (empty, State::NoChange),
    ] {
        let (world, issue) = World::with_issue();
        world.agents.script([run]);
        assert_ends(&world.run().await, state, "It works already.");
        assert_says(&world.notices(&issue)[0], "> It works already.");
        world.assert_unpublished();
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_but_a_clean_approval_is_an_approval() {
    let finding = json!([{ "severity": "blocking", "text": "Wrong." }]);
    for answer in [
        json!(""),
        json!({}),
        json!({ "verdict": "APPROVED" }),
        json!({ "outcome": "no_change", "summary": "Fine." }),
        json!({ "verdict": "approve", "findings": [{ "severity": "major", "text": "Wrong." }] }),
        json!({ "verdict": "approve", "findings": finding }),
        json!({ "verdict": "changes" }),
    ] {
        let (world, _) = World::with_issue();
        world.agents.script(vec![Run::answering(Stage::Review, answer.clone()); 9]);
        assert_eq!(world.run().await.state, State::NeedsYou, "{answer}");
        world.assert_unpublished();
    }
}

#[tokio::test(start_paused = true)]
async fn findings_are_numbered_across_rounds_and_all_go_back() {
    let (world, issue) = World::with_issue();
    world.agents.script(["First.", "Second.", "Third."].map(blocking));

    assert_ends(&world.run().await, State::NeedsYou, "review_rounds");

    let last = world.prompts(Stage::Implement).pop().unwrap();
    assert_says(&last, "F1:\n\n```data\nlib.rs:3\nFirst.\n```\n\nF2:");
    assert_says(&world.notices(&issue)[0], "**F3** (blocking, `lib.rs:3`): Third.");

    world.say(&issue, "/provefab retry Use a fold.");
    assert!(world.run().await.branch.unwrap().ends_with("-r2"));
    let plan = world.prompts(Stage::Plan).pop().unwrap();
    assert_says(&plan, "Use a fold.");
    assert_says(&plan, "Third.");
}

#[tokio::test(start_paused = true)]
async fn a_malformed_answer_is_asked_for_once_more_and_the_work_is_kept() {
    let (world, _) = World::with_issue();
    world
        .agents
        .script([Run::answering(Stage::Implement, json!({})).and_writing("test.rs", "new")]);
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_says(&world.prompts(Stage::Implement)[1], "missing field `summary`");
    assert_eq!(world.published()["test.rs"], "new");
}

#[tokio::test(start_paused = true)]
async fn a_spent_stage_limit_needs_a_person_and_loses_no_work() {
    let hang = Run::writing("test.rs", "new").taking(999 * MINUTE);
    let chatter =
        Run::ending(Stage::Implement, Ok(StageEnd::OutOfTurns)).and_writing("test.rs", "new");
    for (run, limit) in [(hang, "stage_timeout"), (chatter, "max_turns")] {
        let (world, issue) = World::with_issue();
        world.agents.script([run]);
        assert_ends(&world.run().await, State::NeedsYou, limit);
        assert_eq!(world.run_after(600 * MINUTE).await.state, State::NeedsYou);

        world.provefab().add("acme/app", &issue).await.unwrap();
        assert_eq!(world.run().await.state, State::PrOpen);
        assert_eq!((world.prompts(Stage::Plan).len(), &*world.published()["test.rs"]), (1, "new"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_in_a_changes_set_up_costs_no_attempt_and_keeps_the_work() {
    let (world, issue) = World::with_issue();
    world.agents.script([Run::writing("Cargo.toml", "new").taking(999 * MINUTE)]);
    let id = world.run().await.id;
    let change = world.provefab().task(id).await.unwrap().pass.change.unwrap();
    world.code.refuse_next(Refusal::SetupFault(change.into(), Fault::Transient("no room".into())));
    world.relabel(&issue);
    assert_ends(&world.run().await, State::NeedsYou, "no room");
    assert_eq!(world.provefab().task(id).await.unwrap().pass.failures, 0);

    world.relabel(&issue);
    world.run().await;
    assert_eq!(world.published()["Cargo.toml"], "new");
}

#[tokio::test(start_paused = true)]
async fn refused_snapshots_go_back_or_stop() {
    let paths = vec!["tests/golden".into()];
    let large = Refusal::TooLarge { files: 4_000, bytes: 1, largest: paths.clone() };
    for (refusal, state) in [
        (Refusal::Protected(paths.clone()), State::PrOpen),
        (Refusal::Secret(paths), State::NeedsYou),
        (large, State::NeedsYou),
    ] {
        let (world, _) = World::with_issue();
        world.code.refuse_next(refusal);
        assert_eq!(world.run().await.state, state);
        assert_says(&world.log().await, "tests/golden");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_diff_reaches_the_reviewer_whole_as_a_file() {
    let (world, _) = World::with_issue();
    let long = "x".repeat(300_000);
    world.agents.script([Run::writing("lib.rs", &long)]);
    world.run().await;
    let review = world.agents.requests().pop().unwrap();
    assert!(review.prompt.len() < 20_000 && review.attachments[0].content.raw().contains(&long));
}

#[tokio::test(start_paused = true)]
async fn the_step_limit_stops_a_task() {
    let (mut world, _) = World::with_issue();
    world.limits.max_drive_steps = 3;
    assert_ends(&world.run().await, State::NeedsYou, "max_drive_steps");
}
