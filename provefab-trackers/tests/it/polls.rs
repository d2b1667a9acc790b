//! What a poll costs, and what it must not miss.

use provefab_core::{
    ports::{
        forge::Forge,
        tracker::{Label, Tracker},
    },
    testing::{maintainer, stranger},
};
use serde_json::json;

use crate::{LABEL, answer, github, proposal, read, writes};

#[tokio::test]
async fn looking_again_costs_no_quota() {
    let github = github();
    github.configure(|it| it.page_size = 2);
    let ids: Vec<_> = (0..5).map(|_| github.open(&stranger(), "Sum", "", &[LABEL])).collect();
    let client = github.client();
    let pull = client.ensure_pull(&proposal(&github)).await.unwrap().number;
    for id in [&ids[0], &pull.into()] {
        (0..3).for_each(|_| _ = github.comment(&maintainer(), id, "Noted"));
    }
    let look = async || {
        assert_eq!(client.labelled(LABEL).await.unwrap().len(), 5);
        assert_eq!(read(&client, &ids[0]).await.replies.len(), 3);
        assert_eq!(client.open_pulls().await.unwrap(), [client.pull(pull).await.unwrap()]);
        assert_eq!(client.replies(pull).await.unwrap().len(), 3);
    };
    look().await;
    let used = github.quota_used();
    github.take_log();
    for _ in 0..3 {
        look().await;
        github.advance(20);
    }
    assert_eq!(github.quota_used(), used);
    assert!(
        github.take_log().iter().all(|it| it.status == 304 && !it.path.ends_with("permission"))
    );
    client.labelled(LABEL).await.unwrap();
    assert_eq!(github.take_log().len(), 3, "an idle poll is one request a page");
}

#[tokio::test]
async fn a_page_that_appears_behind_a_full_one_is_found() {
    let github = github();
    (0..100).for_each(|_| _ = github.open(&maintainer(), "Sum", "", &[LABEL]));
    github.advance(5);
    let client = github.client();
    assert_eq!(client.labelled(LABEL).await.unwrap().len(), 100);
    github.open(&maintainer(), "One more", "", &[LABEL]);
    github.mishap("GET /issues", answer(304, json!(null)));
    assert_eq!(client.labelled(LABEL).await.unwrap().len(), 101);
}

#[tokio::test]
async fn changes_within_one_second_are_told_apart_even_across_a_restart() {
    let github = github();
    let id = github.open(&stranger(), "Sum", "", &[LABEL]);
    let comment = github.comment(&stranger(), &id, "Once");
    let listed = async || github.client().labelled(LABEL).await.unwrap().remove(0).revision;
    let mut seen = vec![read(&github.client(), &id).await.revision];
    github.unlabel(&maintainer(), &id, LABEL);
    github.label(&maintainer(), &id, LABEL);
    seen.push(listed().await);
    github.edit_comment(comment, Some("Twice"));
    seen.push(listed().await);
    github.edit_comment(comment, Some("Thrice"));
    github.advance(20);
    seen.push(listed().await);
    assert!(seen.windows(2).all(|pair| pair[0] != pair[1]), "{seen:?}");
    github.advance(20);
    assert_eq!(read(&github.client(), &id).await.revision, seen[3]);
}

#[tokio::test]
async fn a_labelled_pull_request_is_no_issue() {
    let github = github();
    let pull = github.open_rival(&stranger(), "topic", "Rival", "").into();
    github.label(&maintainer(), &pull, LABEL);
    assert_eq!(github.client().labelled(LABEL).await.unwrap(), []);
    assert_eq!(github.client().issue(&pull, LABEL).await.unwrap(), None);
}

#[tokio::test]
async fn labels_ignore_case_and_may_hold_any_character() {
    for name in ["Provefab", "Bot/Fix? 100% #1, Ünï"] {
        let (github, lower) = (github(), name.to_lowercase());
        let (id, client) = (github.open(&maintainer(), "Sum", "", &[name]), github.client());
        assert_eq!(client.labelled(&lower).await.unwrap().len(), 1);
        assert!(client.issue(&id, &lower).await.unwrap().unwrap().labelled.is_some());
        let label = Label { name: lower.clone(), colour: "ededed".into(), description: "".into() };
        client.define_labels(std::slice::from_ref(&label)).await.unwrap();
        client.ensure_labels(&id, std::slice::from_ref(&lower), &["absent".into()]).await.unwrap();
        assert_eq!(writes(&github), [""; 0]);

        github.mishap("GET /labels", answer(200, json!([])));
        client.define_labels(&[Label { description: "long ".repeat(50), ..label }]).await.unwrap();
        client.ensure_labels(&id, &[], &[lower]).await.unwrap();
        assert_eq!((github.labels(&id), github.defined_labels()), (vec![], vec![name.to_owned()]));
    }
}
