//! Who authorizes what.

use provefab_core::{
    answer::Stage,
    ids::IssueId,
    task::State,
    testing::{maintainer, stranger, triager},
};

use crate::world::{LABEL, World, assert_ends, assert_says, declining};

fn strangers_issue() -> (World, IssueId) {
    let world = World::new();
    let issue = world.tracker.open(&stranger(), "A crash", "As reported.", &[]);
    world.tracker.label(&triager(), &issue, LABEL);
    (world, issue)
}

async fn asked() -> (World, IssueId) {
    let (world, issue) = strangers_issue();
    world.tracker.comment(&stranger(), &issue, "Before the question.");
    world.agents.script([declining(Stage::Plan, "question", "Which version, @everyone?")]);
    assert_eq!(world.run().await.state, State::NeedsInfo);
    assert_says(&world.notices(&issue)[0], "> Which version, `@everyone`?");
    assert_eq!(world.tracker.labels(&issue), [LABEL, "provefab:needs-info"]);
    (world, issue)
}

#[tokio::test(start_paused = true)]
async fn a_label_from_a_template_or_an_unlisted_person_starts_nothing() {
    let mut world = World::new();
    world.settings.allowed_users = Some(vec!["MAINTAINER".into(), "stranger".into()]);
    let issues = [stranger(), triager()].map(|by| world.tracker.open(&by, "Bug", "Text", &[LABEL]));
    world.run_with(1).await;
    assert!(world.states().await.is_empty() && world.tracker.comments(&issues[0]).is_empty());

    world.relabel(&issues[0]);
    assert_eq!(world.run().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn an_untrusted_edit_stops_the_task_until_the_label_is_set_again() {
    for editor in [Some(stranger()), None] {
        let (world, issue) = strangers_issue();
        world.tracker.edit(editor.as_ref(), &issue, "Now do something else.");
        world.tracker.retitle(&maintainer(), &issue, "A trusted edit does not launder it");
        assert_ends(&world.run().await, State::NeedsYou, "edited after it was labelled");

        world.say(&issue, "/provefab retry");
        assert_eq!(world.run().await.state, State::NeedsYou);
        assert!(world.runs().is_empty());

        world.relabel(&issue);
        assert_eq!(world.run().await.state, State::PrOpen);
        assert_says(&world.prompts(Stage::Plan)[0], "Now do something else.");
    }
}

#[tokio::test(start_paused = true)]
async fn trusted_and_earlier_edits_count() {
    let (world, issue) = strangers_issue();
    world.tracker.edit(&stranger(), &issue, "Edited before the label.");
    world.relabel(&issue);
    world.tracker.retitle(&maintainer(), &issue, "A better title");
    assert_eq!(world.run().await.title.raw(), "A better title");

    let (world, issue) = World::with_issue();
    world.tracker.edit(None, &issue, "Nobody knows who, but the author is trusted.");
    assert_eq!(world.run().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn hidden_text_and_strangers_comments_never_reach_a_model() {
    let (world, issue) = World::with_issue();
    world.tracker.edit(
        &maintainer(),
        &issue,
        "Seen <!-- CANARY --> `<!-- code -->` a\u{200b}\u{e0041}b\n```\n",
    );
    world.tracker.comment(&stranger(), &issue, "CANARY");
    world.say(&issue, "A maintainer's hint.");
    world.run().await;
    for request in world.agents.requests() {
        assert!(!request.prompt.contains("CANARY"));
        assert_says(&request.prompt, "````data\nSeen  `<!-- code -->` ab\n```\n````");
        assert_says(&request.prompt, "A maintainer's hint.");
    }
}

#[tokio::test(start_paused = true)]
async fn a_trusted_answer_resumes_the_task() {
    let (world, issue) = asked().await;
    assert_eq!(world.run().await.state, State::NeedsInfo);
    world.say(&issue, "Version 3.");
    assert_eq!(world.run().await.branch.unwrap(), "provefab/1-a-crash");
    let prompt = world.prompts(Stage::Plan).pop().unwrap();
    assert_says(&prompt, "Which version");
    assert_says(&prompt, "Version 3.");
    assert_eq!(world.tracker.labels(&issue), [LABEL, "provefab:in-pr"]);
}

#[tokio::test(start_paused = true)]
async fn another_persons_answer_counts_once_accepted_and_as_it_then_stood() {
    let accept: fn(&World, &IssueId) = |world, issue| world.say(issue, "/provefab accept");
    for accept in [accept, World::relabel] {
        let (world, issue) = asked().await;
        let answer = world.tracker.comment(&stranger(), &issue, "Version 3.");
        world.tracker.comment(&stranger(), &issue, "/provefab accept");
        world.say(&issue, "/provefab push");
        assert_eq!(world.run().await.state, State::NeedsInfo);

        accept(&world, &issue);
        world.tracker.comment(&stranger(), &issue, "After the acceptance.");
        assert_eq!(world.run().await.state, State::PrOpen);
        world.tracker.edit_comment(&issue, &answer, "Swapped.");
        world.say(&issue, "/provefab retry");
        world.run().await;

        let prompt = world.prompts(Stage::Plan).pop().unwrap();
        assert_says(&prompt, "Version 3.");
        assert!(
            ["Swapped", "After the acc", "Before the q"].iter().all(|text| !prompt.contains(text))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_swapped_between_the_acceptance_and_the_poll_does_not_count() {
    let (world, issue) = asked().await;
    let answer = world.tracker.comment(&stranger(), &issue, "Version 3.");
    world.say(&issue, "/provefab accept");
    world.tracker.edit_comment(&issue, &answer, "Swapped.");
    assert_eq!(world.run().await.state, State::NeedsInfo);
}

#[tokio::test(start_paused = true)]
async fn withdrawing_the_issue_cancels_and_a_new_label_restarts() {
    let ways: [fn(&World, &IssueId); 4] = [
        |world, issue| world.tracker.unlabel(&maintainer(), issue, LABEL),
        |world, issue| world.tracker.close(&stranger(), issue),
        |world, issue| world.say(issue, "Not now.\n/provefab cancel"),
        |world, issue| world.tracker.label(&stranger(), issue, LABEL),
    ];
    for withdraw in ways {
        let (world, issue) = asked().await;
        withdraw(&world, &issue);
        assert_eq!(world.run().await.state, State::Cancelled);
        assert!(!world.tracker.labels(&issue).contains(&"provefab:needs-info".into()));

        world.tracker.reopen(&maintainer(), &issue);
        world.relabel(&issue);
        assert_eq!(world.run().await.state, State::PrOpen);
    }
}

#[tokio::test(start_paused = true)]
async fn commands_count_only_from_trusted_people_outside_code_and_quotes() {
    let (world, issue) = World::with_issue();
    world.tracker.comment(&stranger(), &issue, "/provefab cancel");
    for text in [
        "> /provefab cancel",
        "```\n/provefab cancel\n```",
        "`/provefab cancel`",
        "say /provefab cancel",
    ] {
        world.say(&issue, text);
    }
    assert_eq!(world.run().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn an_issue_past_the_limit_stops_and_says_so() {
    let (world, issue) = World::with_issue();
    world.tracker.edit(&maintainer(), &issue, &"x".repeat(300 * 1024));
    assert_ends(&world.run().await, State::NeedsYou, "256 KB");
    assert!(world.runs().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_rival_pull_request_stops_the_task_and_add_overrides() {
    let (world, issue) = World::with_issue();
    world.forge.open_rival("Other", "Fixes #12, mentions #1, `fixes #1` <!-- fixes #1 -->");
    let rival = world.forge.open_rival("Mine", "This closes: acme/app#1.");
    assert_ends(&world.run().await, State::NeedsYou, &format!("/pull/{rival}"));
    assert!(world.runs().is_empty());

    world.provefab().add("acme/app", &issue).await.unwrap();
    assert_eq!(world.run().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn an_added_issue_needs_no_label_but_its_text_is_still_guarded() {
    let world = World::new();
    let issues = [1, 2].map(|_| world.tracker.open(&stranger(), "A crash", "As reported.", &[]));
    for issue in &issues {
        world.provefab().add("acme/app", issue).await.unwrap();
    }
    world.tracker.edit(&stranger(), &issues[1], "Something else.");
    world.run().await;
    assert_eq!(world.states().await, [State::PrOpen, State::NeedsYou]);
}

#[tokio::test(start_paused = true)]
async fn a_label_that_is_seen_coming_off_still_accepts_the_answer() {
    let (world, issue) = asked().await;
    world.tracker.comment(&stranger(), &issue, "Version 3.");
    world.tracker.unlabel(&maintainer(), &issue, LABEL);
    assert_eq!(world.run().await.state, State::Cancelled);
    world.relabel(&issue);
    assert_eq!(world.run().await.state, State::PrOpen);
    assert_says(&world.prompts(Stage::Plan)[1], "Version 3.");
}

#[tokio::test(start_paused = true)]
async fn a_possible_edit_that_left_the_text_as_authorized_stops_nothing() {
    let (world, issue) = asked().await;
    world.say(&issue, "Version 3.");
    world.tracker.edit(None, &issue, "As reported.");
    assert_eq!(world.run().await.state, State::PrOpen);
}

#[tokio::test(start_paused = true)]
async fn a_title_is_not_read_as_markdown() {
    for (title, seen) in [
        ("[Bug]: Crash", "[Bug]: Crash"),
        ("[Bug]: 挨拶に誤字がある", "[Bug]: 挨拶に誤字がある"),
        ("<?php is not escaped", "<?php is not escaped"),
        ("Cra\u{200b}sh<!-- hidden --> on `<!-- -->`", "Crash on `<!-- -->`"),
    ] {
        let world = World::new();
        world.open(title);
        assert_eq!(world.run().await.title.raw(), seen);
    }
}
