//! Faults of models, of the tracker and the forge, and of the process itself.

use provefab_core::{
    Fault,
    answer::Stage,
    ids::TaskId,
    settings::{Auth, Model, Tier},
    task::State,
    testing::Run,
};

use crate::world::{MINUTE, World, assert_ends, assert_says, model};

fn limited(stage: Stage, until: Option<jiff::Timestamp>) -> Run {
    Run::ending(stage, Err(Fault::RateLimited { until, message: "usage limit".into() }))
}

#[tokio::test(start_paused = true)]
async fn a_transient_fault_waits_by_the_delays_and_then_needs_a_person() {
    let (world, _) = World::with_issue();
    world
        .agents
        .script(vec![Run::ending(Stage::Plan, Err(Fault::Transient("overloaded".into()))); 4]);
    assert_ends(&world.run().await, State::Waiting, "overloaded");
    for (minutes, runs) in [(4, 1), (1, 2), (14, 2), (1, 3), (44, 3), (1, 4)] {
        world.run_after(minutes * MINUTE).await;
        assert_eq!(world.runs().len(), runs);
    }
    assert_ends(&world.first().await, State::NeedsYou, "retry_delays");
}

#[tokio::test(start_paused = true)]
async fn a_usage_limit_hands_over_to_the_api_key_and_back_at_the_reset() {
    let (mut world, _) = World::with_issue();
    world.models[1] = Model { auth: Auth::ApiKey, ..model("reader", "two", Tier::Standard) };
    world
        .models
        .insert(0, Model { auth: Auth::ApiKey, ..model("writer-key", "one", Tier::Standard) });
    world.agents.script([limited(Stage::Implement, Some(world.now() + 60 * MINUTE))]);

    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!(
        world.runs(),
        ["plan:writer", "implement:writer", "implement:writer-key", "review:reader"]
    );
    let provefab = world.provefab();
    assert_eq!(provefab.task(TaskId(1)).await.unwrap().pass.failures, 0);
    assert_eq!(provefab.budget().await.unwrap().runs_left, 57);

    for (minutes, planner) in [(59, "plan:writer-key"), (1, "plan:writer")] {
        world.open("Another");
        world.run_after(minutes * MINUTE).await;
        assert_eq!(world.runs().iter().rfind(|run| run.starts_with("plan")).unwrap(), planner);
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_without_a_reset_pauses_for_a_doubling_time() {
    let (world, _) = World::with_issue();
    world.agents.script(vec![limited(Stage::Review, None); 6]);
    assert_ends(&world.run().await, State::Waiting, "reader is at its usage limit");
    for (tried, minutes) in [15, 30, 60, 120, 240, 240].into_iter().enumerate() {
        world.run_after((minutes - 1) * MINUTE).await;
        assert_eq!(world.prompts(Stage::Review).len(), tried + 1);
        world.run_after(MINUTE).await;
    }
    assert_eq!(world.first().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn a_dead_login_is_reported_once_and_the_tasks_go_on_after_it() {
    let (world, first) = World::with_issue();
    let second = world.open("Another");
    let dead = Run::ending(Stage::Review, Err(Fault::SignIn("run `provefab login codex`".into())));
    world.agents.script(vec![dead; 4]);
    assert_ends(&world.run().await, State::Waiting, "provefab login codex");
    world.run_after(10 * MINUTE).await;
    let notices = [world.notices(&first), world.notices(&second)].concat();
    assert_eq!((notices.len(), world.alerts.lock().unwrap().len()), (1, 1));
    assert_says(&notices[0], "provefab login codex");

    world.run().await;
    assert_eq!(world.states().await, [State::PrOpen; 2]);
}

#[tokio::test(start_paused = true)]
async fn lost_answers_double_nothing() {
    let (world, issue) = World::with_issue();
    world.tracker.faults.lose_answer("ensure_comment");
    world.code.faults.lose_answer("push");
    world.forge.faults.lose_answer("ensure_pull");
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!((world.forge.pulls().len(), world.tracker.comments(&issue).len()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_forge_that_is_down_delays_the_pull_request_and_costs_no_run() {
    let (world, _) = World::with_issue();
    let until = Some(world.now() + 10 * MINUTE);
    world.forge.faults.fail("ensure_pull", Fault::RateLimited { until, message: "spent".into() });
    world.forge.faults.fail("ensure_pull", Fault::Transient("502".into()));
    assert_ends(&world.run().await, State::Waiting, "spent");
    assert_ends(&world.run_after(9 * MINUTE).await, State::Waiting, "spent");
    assert_ends(&world.run_after(MINUTE).await, State::Waiting, "502");
    assert_eq!((world.run_after(5 * MINUTE).await.state, world.runs().len()), (State::PrOpen, 3));
}

#[tokio::test(start_paused = true)]
async fn a_refused_proposal_resumes_with_the_commit_that_was_pushed() {
    let (world, issue) = World::with_issue();
    world.forge.faults.fail("ensure_pull", Fault::Permanent("no right to open one".into()));
    world.tracker.faults.fail("ensure_labels", Fault::Permanent("no right to label".into()));
    assert_ends(&world.run().await, State::NeedsYou, "no right to open one");
    world.relabel(&issue);
    assert_eq!(world.run_after(MINUTE).await.state, State::PrOpen);
    assert_eq!((world.code.branches().len(), world.runs().len()), (1, 3));
}

#[tokio::test(start_paused = true)]
async fn a_crash_in_any_stage_starts_that_stage_anew_and_still_counts() {
    for stage in [Stage::Plan, Stage::Implement, Stage::Review] {
        let (world, issue) = World::with_issue();
        world.agents.script([Run::usual(stage).and_writing("half.rs", "done").taking(9 * MINUTE)]);
        assert!(tokio::time::timeout(MINUTE, world.run()).await.is_err());

        assert_eq!(world.run().await.state, State::PrOpen);
        assert_eq!((world.published().len(), world.tracker.comments(&issue).len()), (1, 2));
        assert_eq!(world.provefab().budget().await.unwrap().runs_left, 56);
    }
}

#[tokio::test(start_paused = true)]
async fn half_done_work_is_kept_although_its_set_up_fails() {
    let (world, _) = World::with_issue();
    world.code.fail_next_setup();
    world.agents.script([limited(Stage::Implement, None).and_writing("Cargo.toml", "half")]);
    world.run().await;
    world.run_after(16 * MINUTE).await;
    assert_eq!(world.published()["Cargo.toml"], "half");
}

#[tokio::test(start_paused = true)]
async fn a_change_whose_set_up_failed_once_still_gets_another_familys_review() {
    let (world, _) = World::with_issue();
    world.code.fail_next_setup();
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!(world.runs().last().unwrap(), "review:reader");
}
