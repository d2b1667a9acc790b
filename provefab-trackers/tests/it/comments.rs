//! Keyed comments: exactly one, and only ours.

use provefab_core::{
    Fault,
    ports::tracker::{Person, Tracker},
    testing::{maintainer, stranger},
};
use provefab_trackers::testing::Mishap;

use crate::{github, read, writes};

#[tokio::test]
async fn a_copy_of_our_comment_is_not_ours() {
    for account in ["provefab", "provefab[bot]"] {
        let github = github();
        github.configure(|it| it.account = account.into());
        let id = github.open(&stranger(), "Sum", "", &[]);
        let earlier = github.comment(&stranger(), &id, "To be replaced");
        github.client().ensure_comment(&id, &1.into(), "Planning").await.unwrap();
        let posted = github.comments(&id).remove(0);
        github.edit_comment(earlier, Some(&posted));
        github.comment(&Person { login: "echo[bot]".into(), ..stranger() }, &id, &posted);
        github.take_log();

        github.client().ensure_comment(&id, &1.into(), "Reviewing").await.unwrap();
        assert_eq!(writes(&github), ["PATCH"]);
        let replies = read(&github.client(), &id).await.replies;
        let seen: Vec<_> = replies.iter().map(|it| (it.key.is_some(), it.body.raw())).collect();
        assert_eq!(seen, [(false, &*posted), (true, "Reviewing"), (false, &*posted)]);
    }
}

#[tokio::test]
async fn a_post_of_unknown_outcome_is_looked_for_and_never_sent_blindly_again() {
    let github = github();
    let (id, client) = (github.open(&maintainer(), "Sum", "", &[]), github.client());
    github.mishap("POST /comments", Mishap::status(502));
    let lost = client.ensure_comment(&id, &1.into(), "Hello").await;
    assert!(matches!(lost, Err(Fault::Unknown(_))), "{lost:?}");
    github.mishap("POST /comments", Mishap::ActThenFail(500));
    client.ensure_comment(&id, &1.into(), "Hello").await.unwrap();
    assert_eq!((writes(&github).len(), github.comments(&id).len()), (2, 1));
}

#[tokio::test]
async fn the_double_of_a_stalled_sender_is_deleted() {
    let github = github();
    let (id, key) = (github.open(&maintainer(), "Sum", "", &[]), 1.into());
    let (slow, mut stall) = (github.client(), github.stall("POST /comments"));
    let (stalled, ()) = tokio::join!(slow.ensure_comment(&id, &key, "Hello"), async {
        stall.reached().await;
        github.client().ensure_comment(&id, &key, "Hello").await.unwrap();
        drop(stall);
    });
    assert_eq!((stalled, github.comments(&id).len()), (Ok(()), 1));
    assert_eq!(writes(&github), ["POST", "POST", "DELETE"]);
}

#[tokio::test]
async fn a_comment_deleted_before_its_edit_is_posted_again() {
    let github = github();
    let (id, key, client) = (github.open(&maintainer(), "Sum", "", &[]), 1.into(), github.client());
    client.ensure_comment(&id, &key, "Planning").await.unwrap();
    let posted = github.take_log().into_iter().find(|it| it.method == "POST").unwrap();
    let comment = posted.answer["id"].as_u64().unwrap();
    let mut stall = github.stall(&format!("PATCH /comments/{comment}"));
    let (edited, ()) = tokio::join!(client.ensure_comment(&id, &key, "Reviewing"), async {
        stall.reached().await;
        github.edit_comment(comment, None);
        drop(stall);
    });
    edited.unwrap();
    assert_eq!(read(&client, &id).await.replies[0].body.raw(), "Reviewing");
}

#[tokio::test]
async fn a_cut_never_leaves_a_mention_outside_its_backticks() {
    let github = github();
    let id = github.open(&maintainer(), "Sum", "", &[]);
    let body = format!("Verdict\n`@everyone {}`", "x".repeat(70_000));
    github.client().ensure_comment(&id, &1.into(), &body).await.unwrap();
    assert_eq!(read(&github.client(), &id).await.replies[0].body.raw(), "Verdict\n…");
}
