//! Whatever agents, people and faults do, only a tree that passed and was approved is published.

use std::collections::BTreeSet;

use proptest::prelude::*;
use provefab_core::{
    CancellationToken, Fault,
    answer::{Answer, ReviewVerdict, Stage},
    ids::{IssueId, TaskId},
    ports::{forge::PullState, worker::StageEnd},
    record::Detail,
    task::State,
    testing::{Run, maintainer, stranger},
};
use serde_json::json;

use crate::world::{LABEL, MINUTE, World, blocking, declining, seeded};

fn fault() -> impl Strategy<Value = Fault> {
    prop::sample::select(vec![
        Fault::Transient("down".into()),
        Fault::Unknown("lost".into()),
        Fault::Permanent("refused".into()),
        Fault::SignIn("signed out".into()),
        Fault::RateLimited { until: None, message: "spent".into() },
    ])
}

fn run() -> impl Strategy<Value = Run> {
    let stage = || prop::sample::select(vec![Stage::Plan, Stage::Implement, Stage::Review]);
    let content =
        prop::sample::select(vec!["broken", "broken again", "fixed", "fixed again", "old"]);
    let outcome = prop::sample::select(vec!["question", "no_change", "cannot"]);
    prop_oneof![
        4 => content.prop_map(|content| Run::writing("lib.rs", content)),
        2 => Just(blocking("Wrong.")),
        2 => stage().prop_map(|stage| Run::usual(stage).taking(2 * MINUTE)),
        1 => Just(Run::writing(".github/workflows/ci.yml", "run")),
        1 => (stage(), outcome).prop_map(|(stage, outcome)| declining(stage, outcome, "Because.")),
        1 => stage().prop_map(|stage| Run::answering(stage, json!([])).and_writing("lib.rs", "broken")),
        1 => stage().prop_map(|stage| Run::ending(stage, Ok(StageEnd::TimedOut))),
        1 => (stage(), fault()).prop_map(|(stage, fault)| Run::ending(stage, Err(fault))),
    ]
}

#[derive(Clone, Debug)]
enum Move {
    /// Runs the service for this many minutes at most, and then kills it.
    Run(u32),
    Say(&'static str),
    Relabel,
    Unlabel,
    StrangerEdits,
    Fail(&'static str, Fault),
    ClosePull,
}

fn moves() -> impl Strategy<Value = Move> {
    let words = vec!["/provefab retry", "/provefab cancel", "/provefab accept", "An answer."];
    let calls =
        vec!["base", "checkout", "gates", "commit", "push", "ensure_pull", "ensure_comment"];
    prop_oneof![
        6 => (1..6_u32).prop_map(Move::Run),
        2 => prop::sample::select(words).prop_map(Move::Say),
        3 => (prop::sample::select(calls), fault()).prop_map(|(call, fault)| Move::Fail(call, fault)),
        1 => Just(Move::Relabel),
        1 => Just(Move::Unlabel),
        1 => Just(Move::StrangerEdits),
        1 => Just(Move::ClosePull),
    ]
}

async fn play(world: &World, issue: &IssueId, next: Move) {
    match next {
        Move::Run(minutes) => {
            let (provefab, stop) = (world.provefab(), CancellationToken::new());
            let round = provefab.run_once(std::num::NonZeroUsize::MIN, &stop);
            tokio::time::timeout(minutes * MINUTE, round).await.ok();
            tokio::time::sleep(minutes * MINUTE).await;
        }
        Move::Say(text) => world.say(issue, text),
        Move::Relabel => world.relabel(issue),
        Move::Unlabel => world.tracker.unlabel(&maintainer(), issue, LABEL),
        Move::StrangerEdits => world.tracker.edit(&stranger(), issue, "Edited."),
        Move::Fail("ensure_pull", fault) => world.forge.faults.fail("ensure_pull", fault),
        Move::Fail("ensure_comment", fault) => world.tracker.faults.fail("ensure_comment", fault),
        Move::Fail(call, fault) => world.code.faults.fail(call, fault),
        Move::ClosePull => {
            world.forge.pulls().iter().for_each(|it| world.forge.close_by_hand(it.number))
        }
    }
}

async fn check(runs: Vec<Run>, moves: Vec<Move>) {
    let (world, issue) = World::with_issue();
    world.agents.script(runs);
    world.run_with(1).await;
    for next in moves {
        play(&world, &issue, next).await;
    }
    for _ in 0..25 {
        world.run_after(300 * MINUTE).await;
    }

    let task = world.provefab().task(TaskId(1)).await.unwrap();
    let at_rest = [State::PrOpen, State::NeedsInfo, State::NeedsYou];
    assert!(task.state().is_finished() || at_rest.contains(&task.state()), "{:?}", task.status());
    assert_eq!(task.wake_at(), None);
    assert!(world.forge.pulls().iter().filter(|it| it.state == PullState::Open).count() <= 1);
    assert!(world.tracker.labels(&issue).iter().filter(|it| it.contains(':')).count() <= 1);
    for proposal in world.forge.proposals() {
        let files = world.code.files(&proposal.commit);
        assert!(files.len() == 1 && files["lib.rs"].starts_with("fixed"), "{files:?}");
    }
    let (mut gated, mut approved) = (BTreeSet::new(), BTreeSet::new());
    for entry in world.provefab().record(TaskId(1), 0).await.unwrap() {
        match entry.detail {
            Detail::Gates { results } if results.iter().all(|it| it.passed()) => {
                gated.insert(entry.tree);
            }
            Detail::Answered { answer: Answer::Review(review) }
                if review.verdict == ReviewVerdict::Approve =>
            {
                approved.insert(entry.tree);
            }
            Detail::Published { .. } => {
                assert!(gated.contains(&entry.tree) && approved.contains(&entry.tree))
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn every_history_comes_to_rest_and_publishes_only_what_passed(
        runs in prop::collection::vec(run(), 0..10),
        moves in prop::collection::vec(moves(), 0..14),
    ) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(check(runs, moves));
    }
}
