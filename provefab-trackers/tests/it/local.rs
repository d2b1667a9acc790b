//! The tracker and the forge of `provefab fix`.

use provefab_core::ports::{
    forge::{Forge, PullState},
    tracker::{Rights, Tracker},
};
use provefab_trackers::{LocalForge, LocalTracker};

use crate::{LABEL, github, proposal};

fn tracker(text: &str) -> LocalTracker {
    LocalTracker::new("local", 7.into(), text)
}

#[test]
fn the_first_line_is_the_title_and_no_text_is_lost() {
    for (text, title, body) in [
        ("Fix it", "Fix it", ""),
        ("\u{feff}\r\n## Fix it\r\n\r\n    code\r\nmore\r\n", "Fix it", "    code\nmore"),
        ("#12 is back", "#12 is back", ""),
        ("", "", ""),
    ] {
        let issue = tracker(text).only_issue().clone();
        assert_eq!((issue.title.raw(), issue.body.raw()), (title, body));
    }
    let long = "語".repeat(500);
    let issue = tracker(&long).only_issue().clone();
    assert!(issue.title.raw().len() <= 120 && issue.body.raw() == long);
}

#[tokio::test]
async fn the_issue_is_authorized_and_the_same_after_a_restart() {
    let listed = tracker("Fix it").labelled(LABEL).await.unwrap().remove(0);
    let issue = tracker("Fix it").issue(&listed.id, LABEL).await.unwrap().unwrap();
    assert_eq!(issue.revision, listed.revision);
    assert_eq!(issue.labelled.unwrap().by.unwrap().rights, Rights::Write);
    assert_eq!(tracker("Fix it").issue(&8.into(), LABEL).await.unwrap(), None);
}

#[tokio::test]
async fn a_pull_request_is_its_branch() {
    let (forge, proposal) = (LocalForge::new(), proposal(&github()));
    let pull = forge.ensure_pull(&proposal).await.unwrap();
    assert_eq!((&pull.url, pull.branch.as_ref()), (&None, Some(&proposal.branch)));
    assert_eq!(LocalForge::new().ensure_pull(&proposal).await.unwrap(), pull);
    assert_eq!(forge.pull(pull.number).await.unwrap(), pull);
    assert!(forge.merge(pull.number, &pull.head).await.is_err());
    forge.close(pull.number).await.unwrap();
    assert_eq!(forge.ensure_pull(&proposal).await.unwrap().state, PullState::Closed);
}
