//! What every tracker must do.

use async_trait::async_trait;

use crate::{
    ids::{CommentKey, IssueId},
    ports::tracker::{Issue, Label, Person, Tracker},
    testing::{FakeTracker, maintainer, stranger},
};

const LABEL: &str = "provefab";

/// What people do on the service behind a tracker. The suite acts as [`maintainer`] and [`stranger`].
#[async_trait]
pub trait TrackerPeople: Sync {
    /// Opens an issue.
    async fn open(&self, by: &Person, title: &str, body: &str, labels: &[&str]) -> IssueId;
    /// Does something to an issue.
    async fn act(&self, by: &Person, id: &IssueId, deed: Deed<'_>);
}

/// Something that a person does to an issue.
#[derive(Clone, Copy, Debug)]
pub enum Deed<'a> {
    /// Sets a label that is not set.
    Label(&'a str),
    /// Takes a label off.
    Unlabel(&'a str),
    /// Replaces the text.
    Edit(&'a str),
    /// Replaces the title.
    Retitle(&'a str),
    /// Posts a comment.
    Comment(&'a str),
    /// Closes it.
    Close,
    /// Deletes it.
    Delete,
}

/// Checks a tracker that has no issues yet.
pub async fn tracker(tracker: &dyn Tracker, people: &dyn TrackerPeople) {
    let label = |name: &str| Label {
        name: name.into(),
        colour: "0e8a16".into(),
        description: "For the suite".into(),
    };
    for _ in 0..2 {
        tracker.define_labels(&[LABEL, "provefab:in-pr"].map(label)).await.unwrap();
    }
    lists_open_labelled_issues(tracker, people).await;
    tells_who_did_what(tracker, people).await;
    keeps_one_comment_a_key(tracker, people).await;
    ensures_labels(tracker, people).await;
}

async fn read(tracker: &dyn Tracker, id: &IssueId) -> Issue {
    tracker.issue(id, LABEL).await.unwrap().unwrap()
}

async fn lists_open_labelled_issues(tracker: &dyn Tracker, people: &dyn TrackerPeople) {
    let mut ids = Vec::new();
    for labels in [&[LABEL][..], &[], &[LABEL], &[LABEL], &[LABEL]] {
        ids.push(people.open(&maintainer(), "Listed", "", labels).await);
    }
    people.act(&maintainer(), &ids[2], Deed::Close).await;
    people.act(&maintainer(), &ids[3], Deed::Delete).await;

    let listed = tracker.labelled(LABEL).await.unwrap();
    assert_eq!(listed.iter().map(|issue| &issue.id).collect::<Vec<_>>(), [&ids[0], &ids[4]]);
    assert_eq!(listed[0].revision, read(tracker, &ids[0]).await.revision);
    assert_eq!(tracker.labelled(LABEL).await.unwrap(), listed);
    assert_eq!(tracker.labelled("unknown").await.unwrap(), []);
    assert_eq!(read(tracker, &ids[1]).await.labelled, None);
    assert!(!read(tracker, &ids[2]).await.open);
    assert_eq!(tracker.issue(&ids[3], LABEL).await.unwrap(), None);
}

async fn tells_who_did_what(tracker: &dyn Tracker, people: &dyn TrackerPeople) {
    let id = people.open(&stranger(), "合計 🎉", "As filed", &[LABEL]).await;
    let filed = read(tracker, &id).await;
    assert_eq!((filed.title.raw(), filed.body.raw()), ("合計 🎉", "As filed"));
    assert_eq!((&filed.author, &filed.edits), (&Some(stranger()), &Vec::new()));
    let by_template = filed.labelled.unwrap();
    assert_eq!(by_template.by, Some(stranger()), "a label at creation is the author's");

    people.act(&maintainer(), &id, Deed::Unlabel(LABEL)).await;
    assert_eq!(read(tracker, &id).await.labelled, None);
    people.act(&maintainer(), &id, Deed::Label(LABEL)).await;
    let before = read(tracker, &id).await;
    let labelled = before.labelled.unwrap();
    assert_eq!(labelled.by, Some(maintainer()));
    assert_ne!(labelled.id, by_template.id);

    people.act(&stranger(), &id, Deed::Edit("Changed")).await;
    people.act(&maintainer(), &id, Deed::Retitle("Renamed")).await;
    let edited = read(tracker, &id).await;
    assert_eq!((edited.title.raw(), edited.body.raw()), ("Renamed", "Changed"));
    assert_ne!(edited.revision, before.revision);
    assert_eq!(edited.labelled.as_ref(), Some(&labelled));
    let editors: Vec<_> = edited.edits.iter().map(|edit| edit.by.clone()).collect();
    assert_eq!(editors, [Some(stranger()), Some(maintainer())]);
    assert!(edited.edits.iter().all(|edit| edit.at >= labelled.at));

    people.act(&stranger(), &id, Deed::Comment("First")).await;
    people.act(&maintainer(), &id, Deed::Comment("Second")).await;
    let discussed = read(tracker, &id).await;
    assert_ne!(discussed.revision, edited.revision);
    let said: Vec<_> =
        discussed.replies.iter().map(|r| (r.posted.by.clone(), r.body.raw())).collect();
    assert_eq!(said, [(Some(stranger()), "First"), (Some(maintainer()), "Second")]);
    assert!(discussed.replies.iter().all(|reply| reply.key.is_none() && reply.edited_at.is_none()));
    assert_eq!(read(tracker, &id).await, discussed, "reading changes nothing");
}

async fn keeps_one_comment_a_key(tracker: &dyn Tracker, people: &dyn TrackerPeople) {
    let id = people.open(&maintainer(), "Comments", "", &[LABEL]).await;
    let (progress, question) = (CommentKey::from(1), CommentKey::from(2));
    let long = format!("Long {}", "語".repeat(100_000));
    for (key, body) in [(&progress, "Planning"), (&question, &long), (&progress, "Reviewing")] {
        tracker.ensure_comment(&id, key, body).await.unwrap();
        let once = read(tracker, &id).await;
        tracker.ensure_comment(&id, key, body).await.unwrap();
        assert_eq!(read(tracker, &id).await, once, "a repeat changes nothing");
    }
    let replies = read(tracker, &id).await.replies;
    let keys: Vec<_> = replies.iter().map(|reply| reply.key.as_ref()).collect();
    assert_eq!(keys, [Some(&progress), Some(&question)]);
    assert_eq!(replies[0].body.raw(), "Reviewing");
    assert!(replies[1].body.raw().starts_with("Long 語語語"));
}

async fn ensures_labels(tracker: &dyn Tracker, people: &dyn TrackerPeople) {
    let id = people.open(&maintainer(), "Labels", "", &[LABEL]).await;
    let trigger = read(tracker, &id).await.labelled;
    let status = ["provefab:in-pr".to_owned()];
    for (add, remove) in [(&status[..], &[][..]), (&status, &[]), (&[], &status), (&[], &status)] {
        tracker.ensure_labels(&id, add, remove).await.unwrap();
        let issue = tracker.issue(&id, &status[0]).await.unwrap().unwrap();
        assert_eq!(issue.labelled.is_some(), !add.is_empty());
    }
    assert_eq!(read(tracker, &id).await.labelled, trigger, "other labels stay as they were");
}

#[async_trait]
impl TrackerPeople for FakeTracker {
    async fn open(&self, by: &Person, title: &str, body: &str, labels: &[&str]) -> IssueId {
        self.open(by, title, body, labels)
    }
    async fn act(&self, by: &Person, id: &IssueId, deed: Deed<'_>) {
        match deed {
            Deed::Label(name) => self.label(by, id, name),
            Deed::Unlabel(name) => self.unlabel(by, id, name),
            Deed::Edit(body) => self.edit(by, id, body),
            Deed::Retitle(title) => self.retitle(by, id, title),
            Deed::Comment(body) => drop(self.comment(by, id, body)),
            Deed::Close => self.close(by, id),
            Deed::Delete => self.delete(id),
        }
    }
}
