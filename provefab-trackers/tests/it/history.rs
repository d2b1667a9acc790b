//! The facts that trust is decided from: who labelled, who edited, and with what rights.

use std::time::Duration;

use provefab_core::{
    Fault,
    ports::tracker::{Issue, Person, Rights, Tracker},
    testing::{maintainer, stranger},
};
use provefab_trackers::testing::Mishap;
use serde_json::json;

use crate::{LABEL, answer, github, read};

fn named(login: &str) -> Person {
    Person { login: login.into(), rights: Rights::Write }
}

fn editors(issue: &Issue) -> Vec<&str> {
    issue.edits.iter().map(|edit| edit.by.as_ref().map_or("?", |by| &by.login)).collect()
}

#[tokio::test]
async fn rights_follow_the_role_that_is_inherited() {
    let github = github();
    for (login, role, inherits, rights) in [
        ("reader", "read", "read", Some(Rights::Read)),
        ("triager", "triage", "triage", Some(Rights::Triage)),
        ("keeper", "maintain", "maintain", Some(Rights::Write)),
        ("owner", "admin", "admin", Some(Rights::Write)),
        ("auditor", "security audit", "read", Some(Rights::Read)),
        ("greeter", "community", "triage", Some(Rights::Triage)),
        ("releaser", "release", "write", Some(Rights::Write)),
        ("actions[bot]", "write", "write", Some(Rights::Read)),
        ("ghost", "write", "write", None),
    ] {
        github.set_role(login, role, inherits);
        let id = github.open(&named(login), "Sum", "", &[LABEL]);
        let by = read(&github.client(), &id).await.labelled.unwrap().by;
        assert_eq!(by.map(|by| by.rights), rights, "{login}");
    }
}

#[tokio::test]
async fn a_refused_look_at_rights_is_a_fault_and_an_unknown_account_has_none() {
    let github = github();
    let id = github.open(&maintainer(), "Sum", "", &[LABEL]);
    github.mishap("GET /permission", Mishap::status(403));
    assert!(matches!(github.client().issue(&id, LABEL).await, Err(Fault::Permanent(_))));
    github.mishap("GET /permission", Mishap::status(404));
    assert_eq!(read(&github.client(), &id).await.author.unwrap().rights, Rights::Read);
}

#[tokio::test]
async fn a_revoked_right_shows_at_the_next_act_or_within_a_minute() {
    let github = github();
    let (id, client) = (github.open(&maintainer(), "Sum", "", &[LABEL]), github.client());
    let rights = async || read(&client, &id).await.author.unwrap().rights;
    assert_eq!(rights().await, Rights::Write);
    github.set_role("maintainer", "triage", "triage");
    github.comment(&maintainer(), &id, "/provefab push");
    assert_eq!(rights().await, Rights::Triage);
    github.set_role("maintainer", "read", "read");
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(61)).await;
    tokio::time::resume();
    assert_eq!(rights().await, Rights::Read);
}

#[tokio::test]
async fn a_label_without_its_event_is_never_put_down_to_somebody_else() {
    let github = github();
    let id = github.open(&stranger(), "Sum", "", &[LABEL]);
    let event = |kind| {
        let (actor, label) = (json!({ "login": "maintainer" }), json!({ "name": LABEL }));
        json!({ "event": kind, "actor": actor, "label": label, "created_at": "2027-01-01T00:00:00Z" })
    };
    let lagging = json!([event("labeled"), event("unlabeled")]);
    for (events, by) in [(json!([]), Some(stranger())), (lagging, None)] {
        github.mishap("GET /events", answer(200, events));
        assert_eq!(read(&github.client(), &id).await.labelled.unwrap().by, by);
    }
}

#[tokio::test]
async fn every_page_of_edits_is_read_and_their_ids_last() {
    let github = github();
    github.configure(|it| it.page_size = 2);
    let (id, client) = (github.open(&stranger(), "Sum", "", &[LABEL]), github.client());
    let logins = ["stranger", "maintainer[bot]", "ghost", "maintainer", "maintainer"];
    let mut earlier = Vec::new();
    for (round, login) in logins.into_iter().enumerate() {
        github.edit(&named(login), &id, &round.to_string());
        let edits = read(&client, &id).await.edits;
        assert_eq!(edits[..round], earlier);
        earlier = edits;
    }
    for title in ["a", "b", "c"] {
        github.advance(1);
        github.retitle(&named(title), &id, title);
    }
    let all = ["stranger", "maintainer[bot]", "?", "maintainer", "maintainer", "a", "b", "c"];
    assert_eq!(editors(&read(&client, &id).await), all);
}

#[tokio::test]
async fn without_graphql_an_edit_that_cannot_be_ruled_out_is_reported() {
    let github = github();
    github.configure(|it| it.graphql = false);
    let (id, client) = (github.open(&stranger(), "Sum", "", &[]), github.client());
    github.advance(5);
    github.label(&maintainer(), &id, LABEL);
    assert_eq!(read(&client, &id).await.edits, []);

    github.advance(5);
    github.comment(&stranger(), &id, "Thanks");
    assert_eq!(read(&client, &id).await.edits, [], "the text is as it was at the last read");
    assert_eq!(editors(&read(&github.client(), &id).await), ["?"], "a first read cannot know");

    client.ensure_comment(&id, &1.into(), "Planning").await.unwrap();
    assert_eq!(read(&github.client(), &id).await.edits, [], "a restart does not stop the task");

    github.edit(&stranger(), &id, "Changed");
    github.retitle(&maintainer(), &id, "Renamed");
    assert_eq!(editors(&read(&client, &id).await), ["?", "maintainer"]);
}

#[tokio::test]
async fn a_failed_query_never_reads_as_no_edits() {
    let github = github();
    let id = github.open(&stranger(), "Sum", "", &[LABEL]);
    github.advance(5);
    github.edit(&stranger(), &id, "Changed");
    let read_after = async |kind: &str, message: &str| {
        let errors = json!([{ "type": kind, "message": message }]);
        let partial = json!({ "data": { "repository": { "issue": {} } }, "errors": errors });
        github.mishap("POST /graphql", answer(200, partial));
        github.client().issue(&id, LABEL).await
    };
    assert_eq!(editors(&read_after("FORBIDDEN", "No").await.unwrap().unwrap()), ["?"]);
    assert!(matches!(read_after("RATE_LIMITED", "").await, Err(Fault::RateLimited { .. })));
    assert!(matches!(read_after("", "Something went wrong").await, Err(Fault::Transient(_))));
}

#[tokio::test]
async fn a_text_that_changes_during_the_read_is_read_again() {
    let github = github();
    let (id, client) = (github.open(&stranger(), "Sum", "Unseen", &[LABEL]), github.client());
    let mut stall = github.stall("GET /events");
    let (issue, ()) = tokio::join!(read(&client, &id), async {
        stall.reached().await;
        github.edit(&stranger(), &id, "As labelled");
        drop(stall);
    });
    assert_eq!(issue.body.raw(), "As labelled");
}

#[tokio::test]
async fn a_moved_issue_is_gone_but_one_in_a_renamed_or_hidden_repository_is_not() {
    let github = github();
    let [first, second] = ["a", "b"].map(|title| github.open(&maintainer(), title, "", &[LABEL]));
    for (target, stays) in [(&first, true), (&second, false)] {
        let location = ("location", format!("/repos/Shop/Cart/issues/{target}"));
        github.mishap("GET /issues/1", Mishap::Answer(301, vec![location], json!(null)));
        assert_eq!(github.client().issue(&first, LABEL).await.unwrap().is_some(), stays);
    }
    assert_eq!(github.client().issue(&9.into(), LABEL).await.unwrap(), None);
    github.mishap("GET /issues/1", Mishap::status(404));
    github.mishap("GET /shop/cart", Mishap::status(404));
    assert!(matches!(github.client().issue(&first, LABEL).await, Err(Fault::Permanent(_))));
}
