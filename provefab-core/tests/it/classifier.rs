//! A classifier advises and never approves.

use std::{sync::Arc, time::Duration};

use provefab_core::{
    Fault,
    answer::{ChangeKind, Stage},
    ports::classifier::{Blame, Rated, Ratings, Scope, Thresholds},
    settings::Tier,
    task::State,
    testing::{MockClassifier, Run, stranger},
};

use crate::world::{LABEL, MINUTE, World, assert_ends, assert_says, model};

pub fn ratings(difficulty: f64) -> Ratings {
    fn sure<T>(value: T) -> Rated<T> {
        Rated { value, confidence: 0.9 }
    }
    Ratings {
        kind: sure(ChangeKind::Bugfix),
        scope: sure(Scope::Local),
        difficulty: sure(difficulty),
        plan_depth: sure(0.0),
        review_risk: sure(0.0),
        underspecified: 0.1,
    }
}

fn advised(rated: Result<Ratings, Fault>, more: impl FnOnce(&mut MockClassifier)) -> World {
    let (mut world, mut classifier) = (World::new(), MockClassifier::new());
    classifier.expect_rate().returning(move |_, _| rated.clone());
    more(&mut classifier);
    let classifier = Arc::new(classifier);
    world.models.push(model("quick", "one", Tier::Fast));
    world.extras =
        Box::new(move |builder| builder.classifier(classifier.clone(), Thresholds::default()));
    world
}

#[tokio::test(start_paused = true)]
async fn an_easy_issue_runs_on_the_fast_tier_and_the_log_says_why() {
    let world = advised(Ok(ratings(0.4)), |_| {});
    world.open("A typo");
    world.run().await;
    assert_eq!(world.runs(), ["plan:quick", "implement:quick", "review:reader"]);
    assert_says(
        &world.log().await,
        "implement goes to quick (fast): fast is wanted (difficulty 0.4)",
    );
}

#[tokio::test(start_paused = true)]
async fn a_classifier_that_is_down_means_standard_and_says_so() {
    let world = advised(Err(Fault::Transient("it timed out".into())), |_| {});
    world.open("A typo");
    assert_says(&world.run().await.body.unwrap(), "classifier could not be asked");
    assert_eq!(world.runs()[0], "plan:writer");
    assert_says(&world.log().await, "runs on standard: it timed out");
}

#[tokio::test(start_paused = true)]
async fn a_vague_issue_gets_a_question_and_its_answer_is_judged() {
    for (answers, asked) in [(&["With [1]."][..], 1), (&["No idea.", "No idea."], 2)] {
        let world = advised(Ok(Ratings { underspecified: 0.9, ..ratings(2.0) }), |classifier| {
            classifier
                .expect_suffices()
                .returning(|_, _, answer| Ok(f64::from(answer.raw() == "With [1].")));
        });
        let issue = world.open("It is broken");
        for answer in answers {
            assert_eq!(world.run().await.state, State::NeedsInfo);
            assert!(world.runs().is_empty());
            world.say(&issue, answer);
        }
        assert_eq!(
            (world.run().await.state, world.notices(&issue).len()),
            (State::PrOpen, asked + 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_in_a_loop_is_stopped_and_told_why() {
    let world = advised(Ok(ratings(2.0)), |classifier| {
        classifier.expect_stuck().times(1).returning(|calls| Ok(f64::from(calls.len() == 15)));
    });
    world.open("A bug");
    let run = |calls| Run::usual(Stage::Implement).calling(calls).taking(MINUTE);
    world.agents.script([run(15), run(14)]);
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_says(&world.prompts(Stage::Implement)[1], "stuck in a loop");
}

#[tokio::test(start_paused = true)]
async fn triage_earns_one_wait_and_never_passes_a_gate() {
    for (blame, first) in [(Blame::Environment, State::Waiting), (Blame::Flaky, State::PrOpen)] {
        let world = advised(Ok(ratings(2.0)), |classifier| {
            classifier
                .expect_triage()
                .returning(move |_, _| Ok(Rated { value: blame, confidence: 0.9 }));
        });
        world.open("A bug");
        world.agents.script([Run::writing("lib.rs", "broken")]);
        assert_eq!(world.run().await.state, first);
        assert_ends(&world.run_after(5 * MINUTE).await, State::PrOpen, "");
        assert_eq!(world.published()["lib.rs"], "fixed");
        assert_says(&world.prompts(Stage::Implement)[1], "may not be at fault");
    }
}

#[tokio::test(start_paused = true)]
async fn a_preview_rates_and_routes_and_changes_nothing() {
    let world = advised(
        Ok(Ratings { review_risk: Rated { value: 3.0, confidence: 1.0 }, ..ratings(0.4) }),
        |_| {},
    );
    let issue = world.open("A typo");
    world.tracker.open(&stranger(), "From a template", "", &[LABEL]);

    let previews =
        tokio::time::timeout(Duration::from_secs(1), world.provefab().preview("acme/app")).await;

    let json = serde_json::to_value(previews.unwrap().unwrap()).unwrap();
    assert_eq!(
        json[0]["tiers"],
        serde_json::json!({ "plan": "fast", "implement": "fast", "review": "frontier" })
    );
    assert_eq!(
        json[0]["models"],
        serde_json::json!({ "plan": "quick", "implement": "quick", "review": "reader" })
    );
    assert!(json[1].is_null() && world.states().await.is_empty());
    assert!(world.tracker.comments(&issue).is_empty() && world.tracker.defined_labels().is_empty());
}
