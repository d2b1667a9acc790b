//! Dollars: reserved before they are spent, and kept across crashes and workers.

use std::sync::Arc;

use provefab_core::{
    CancellationToken,
    answer::Stage,
    money::Usd,
    ports::worker::Usage,
    settings::{Auth, Model},
    task::State,
    testing::{MockPriceFeed, Run},
};

use crate::{
    routing::table,
    world::{MINUTE, World, assert_ends, assert_says},
};

/// At these prices a million input tokens cost $10, and a plan is estimated at $0.64.
fn billed() -> World {
    let mut world = World::new();
    for model in &mut world.models {
        let price = Some(Usd::dollars(10));
        *model = Model {
            auth: Auth::ApiKey,
            price_in: price,
            price_out: price,
            max_concurrency: 4,
            ..model.clone()
        };
    }
    world
}

fn costing(stage: Stage, dollars: u64) -> Run {
    Run::usual(stage).using(Usage { input: dollars * 100_000, ..Usage::default() })
}

async fn left(world: &World) -> f64 {
    world.provefab().budget().await.unwrap().usd_left.into()
}

#[tokio::test(start_paused = true)]
async fn a_run_is_charged_what_it_reports_or_else_its_estimate() {
    let world = billed();
    world.open("A bug");
    world.agents.script([costing(Stage::Implement, 2), costing(Stage::Review, 1)]);
    let body = world.run().await.body.unwrap();
    assert_says(&body, "$0.64 (estimated)");
    assert_says(&body, "Billed to API keys in all: $3.64.");
    assert_eq!(left(&world).await, 46.36);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_is_priced_from_the_feed_and_never_billed() {
    let mut world = World::new();
    world.models[0].model = Some("sonnet".into());
    world.limits.max_usd_per_day = Usd::ZERO;
    world.extras = Box::new(|builder| {
        let mut feed = MockPriceFeed::new();
        feed.expect_prices().times(..=1).returning(|| Ok(table()));
        builder.price_feed(Arc::new(feed))
    });
    world.open("A bug");
    world.agents.script([costing(Stage::Plan, 10)]);
    assert_says(&world.run().await.body.unwrap(), "not billed ($4.00 at list price)");
}

#[tokio::test(start_paused = true)]
async fn a_stage_that_reports_as_it_goes_is_stopped_at_the_tasks_cap_with_its_work_kept() {
    let world = billed();
    let issue = world.open("A bug");
    world
        .agents
        .script([costing(Stage::Implement, 11).and_writing("half.rs", "done").taking(20 * MINUTE)]);
    let started = world.now();
    assert_ends(&world.run().await, State::NeedsYou, "max_usd_per_task");
    assert!(world.now().duration_since(started).as_secs() < 5);

    world.relabel(&issue);
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_eq!(world.published()["half.rs"], "done");
}

#[tokio::test(start_paused = true)]
async fn a_stage_that_passes_the_cap_as_it_ends_keeps_its_answer() {
    let world = billed();
    world.open("A bug");
    world.agents.script([costing(Stage::Review, 11)]);
    assert_eq!(world.run().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn four_workers_reserve_before_they_spend_and_a_crash_frees_nothing() {
    let mut world = billed();
    world.limits.max_usd_per_day = Usd::dollars(1);
    for _ in 0..4 {
        world.open("A bug");
    }
    world.agents.script(vec![Run::usual(Stage::Plan).taking(9 * MINUTE); 2]);
    assert!(tokio::time::timeout(MINUTE, world.run_with(4)).await.is_err());
    assert_eq!((world.runs().len(), left(&world).await), (2, 0.0));

    world.run_with(4).await;
    assert_eq!((world.runs().len(), world.states().await), (2, vec![State::Waiting; 4]));
    assert_says(&world.first().await.reason, "max_usd_per_day");

    world.run_after(24 * 60 * MINUTE).await;
    assert_eq!(world.runs().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn new_settings_are_priced_before_a_running_task_uses_them() {
    let mut world = World::new();
    for model in &mut world.models {
        (model.model, model.auth) = (Some("sonnet".into()), Auth::ApiKey);
    }
    world.extras = Box::new(|builder| {
        let mut feed = MockPriceFeed::new();
        feed.expect_prices().returning(|| Ok(table()));
        builder.price_feed(Arc::new(feed))
    });
    world.open("A bug");
    world
        .agents
        .script([Run::usual(Stage::Plan).taking(2 * MINUTE), costing(Stage::Implement, 30)]);
    let (provefab, stop) = (world.provefab(), CancellationToken::new());
    tokio::join!(provefab.run_once(1.try_into().unwrap(), &stop), async {
        tokio::time::sleep(MINUTE).await;
        provefab.reconfigure(&world.provefab());
    });
    assert!(left(&world).await <= 38.0, "the implementer cost $12");
}
