//! Several tasks, shared limits, and commands from another process.

use std::{num::NonZeroUsize, time::Duration};

use provefab_core::{
    CancellationToken, Error, Fault, answer::Stage, ids::TaskId, task::State, testing::Run,
};
use tokio::time::{Instant, sleep};

use crate::world::{MINUTE, World, assert_says};

fn with_issues(count: usize) -> World {
    let world = World::new();
    for _ in 0..count {
        world.open("A bug");
    }
    world
}

#[tokio::test(start_paused = true)]
async fn a_model_runs_no_more_stages_at_once_than_it_may() {
    for (slots, minutes) in [(1, 4), (2, 2), (4, 1)] {
        let mut world = with_issues(4);
        world.models.truncate(1);
        world.models[0].max_concurrency = slots;
        world.agents.script(vec![Run::usual(Stage::Implement).taking(MINUTE); 4]);
        let start = Instant::now();
        world.run_with(4).await;
        assert_eq!(world.states().await, [State::PrOpen; 4]);
        assert_eq!(start.elapsed().as_secs() / 60, minutes);
    }
}

#[tokio::test(start_paused = true)]
async fn the_days_runs_hold_across_workers_and_restarts_and_roll_on() {
    let mut world = with_issues(4);
    world.limits.max_stage_runs_per_day = 7;
    world.run_with(4).await;
    world.run_after(23 * 60 * MINUTE).await;
    assert_eq!(world.runs().len(), 7);
    assert!(world.states().await.contains(&State::Waiting));

    world.run_after(61 * MINUTE).await;
    assert_eq!(world.states().await, [State::PrOpen; 4]);
}

#[tokio::test(start_paused = true)]
async fn no_work_is_paid_for_past_the_limit_on_open_pull_requests() {
    let mut world = with_issues(3);
    world.limits.max_open_prs = 2;
    world.run_with(4).await;
    assert_eq!(world.states().await, [State::PrOpen, State::PrOpen, State::Waiting]);
    assert_eq!(world.runs().len(), 6);

    world.forge.merge_by_hand(world.forge.pulls()[0].number);
    world.run().await;
    assert_eq!(world.states().await[2], State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn the_service_takes_new_issues_outlives_faults_and_obeys_another_process() {
    let (world, first) = World::with_issue();
    world.tracker.faults.fail("labelled", Fault::Transient("502".into()));
    world.agents.script([Run::usual(Stage::Implement).taking(20 * MINUTE)]);
    let (service, stop) = (world.provefab(), CancellationToken::new());
    tokio::join!(service.serve(NonZeroUsize::MIN, &stop), async {
        sleep(MINUTE).await;
        world.open("Another");
        sleep(MINUTE).await;
        assert_eq!(world.states().await, [State::Implementing, State::Queued]);

        world.provefab().cancel(TaskId(1)).await.unwrap();
        sleep(Duration::from_secs(3)).await;
        assert_eq!(world.states().await, [State::Cancelled, State::PrOpen]);
        assert_says(&world.notices(&first)[0], "cancelled by the operator");

        world.provefab().add("acme/app", &first).await.unwrap();
        sleep(Duration::from_secs(3)).await;
        assert_eq!(world.states().await, [State::PrOpen; 2]);
        stop.cancel();
    });
}

#[tokio::test(start_paused = true)]
async fn a_stopped_foreground_task_can_be_driven_again() {
    let (world, issue) = World::with_issue();
    world.agents.script([Run::usual(Stage::Review).taking(9 * MINUTE)]);
    let (provefab, stop) = (world.provefab(), CancellationToken::new());
    let id = provefab.add("acme/app", &issue).await.unwrap().id;
    let (stopped, ()) = tokio::join!(provefab.drive(id, &stop), async {
        sleep(MINUTE).await;
        stop.cancel();
    });
    assert_eq!(stopped.unwrap().state, State::Reviewing);
    assert_eq!(provefab.drive(id, &CancellationToken::new()).await.unwrap().state, State::PrOpen);
    assert!(matches!(provefab.cancel(TaskId(9)).await, Err(Error::NoTask(_))));
}
