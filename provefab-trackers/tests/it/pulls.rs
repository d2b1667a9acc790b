//! Pull requests: exactly one, whatever becomes of a request.

use provefab_core::{
    Fault,
    ports::forge::{Forge, Proposal, PullState},
};
use provefab_trackers::testing::Mishap;
use serde_json::json;

use crate::{answer, github, proposal, writes};

#[tokio::test]
async fn a_creation_that_got_through_unseen_is_found() {
    let github = github();
    let (client, proposal) = (github.client(), proposal(&github));
    github.mishap("POST /pulls", Mishap::ActThenFail(504));
    let pull = client.ensure_pull(&proposal).await.unwrap();
    assert_eq!(writes(&github), ["POST"]);
    // A list that lags leads to a second try, which GitHub refuses.
    github.mishap("GET /pulls", answer(200, json!([])));
    assert_eq!(client.ensure_pull(&proposal).await.unwrap(), pull);
    assert_eq!((writes(&github).len(), github.pulls().len()), (1, 1));
}

#[tokio::test]
async fn where_drafts_are_refused_the_title_warns() {
    for (drafts, title) in [(true, "Fix the sum"), (false, "[unproven] Fix the sum")] {
        let github = github();
        github.configure(|it| it.drafts = drafts);
        let proposal = Proposal { draft_warning: Some("[unproven]".into()), ..proposal(&github) };
        github.client().ensure_pull(&proposal).await.unwrap();
        github.take_log();
        github.client().ensure_pull(&proposal).await.unwrap();
        let pull = github.pulls().remove(0);
        assert_eq!((pull.draft, pull.title.as_str(), writes(&github).len()), (drafts, title, 0));
    }
}

#[tokio::test]
async fn a_branch_that_was_never_pushed_is_a_permanent_fault() {
    let github = github();
    let proposal = Proposal { branch: "absent".into(), ..proposal(&github) };
    let refused = github.client().ensure_pull(&proposal).await;
    assert!(matches!(&refused, Err(Fault::Permanent(why)) if why.contains("head: invalid")));
}

#[tokio::test]
async fn few_fields_are_needed_and_a_deleted_fork_is_not_ours() {
    let github = github();
    let head = json!({ "ref": "topic", "sha": "a".repeat(40) });
    let mut pull = json!({ "number": 4, "state": "closed", "merged": true, "head": head });
    github.mishap("GET /pulls/4", answer(200, pull.clone()));
    let read = github.client().pull(4).await.unwrap();
    assert_eq!((read.state, read.branch.as_deref()), (PullState::Merged(None), Some("topic")));
    pull["head"]["repo"] = json!(null);
    github.mishap("GET /pulls/4", answer(200, pull));
    assert_eq!(github.client().pull(4).await.unwrap().branch, None);
}
