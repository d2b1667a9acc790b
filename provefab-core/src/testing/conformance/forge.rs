//! What every forge must do.

use async_trait::async_trait;

use crate::{
    Fault,
    ids::CommitId,
    ports::{
        forge::{Forge, Proposal, PullState},
        tracker::Person,
    },
    testing::{FakeForge, stranger},
    text::Untrusted,
};

/// What people do on the service behind a forge, whose default branch is `main`.
#[async_trait]
pub trait ForgePeople: Sync {
    /// Adds a commit to `branch`, which starts from `main` if it is new.
    async fn push(&self, branch: &str) -> CommitId;
    /// Opens a pull request from a fork's branch of this name.
    async fn open_from_fork(&self, branch: &str, body: &str) -> u64;
    /// Comments on a pull request.
    async fn comment(&self, by: &Person, number: u64, body: &str);
}

/// Checks a forge that has no pull requests yet.
pub async fn forge(forge: &dyn Forge, people: &dyn ForgePeople) {
    keeps_one_pull_a_branch(forge, people).await;
    respects_a_closed_pull(forge, people).await;
    merges_only_the_expected_head(forge, people).await;
    assert!(matches!(forge.pull(9_999).await, Err(Fault::Permanent(_))));
}

async fn propose(people: &dyn ForgePeople, branch: &str) -> Proposal {
    Proposal {
        branch: branch.into(),
        commit: people.push(branch).await,
        base: "main".into(),
        title: "Fix the sum".into(),
        body: "All gates pass.".into(),
        draft_warning: None,
    }
}

async fn keeps_one_pull_a_branch(forge: &dyn Forge, people: &dyn ForgePeople) {
    let rival = people.open_from_fork("provefab/1-sum", "Fixes #1").await;
    let proposal = propose(people, "provefab/1-sum").await;
    let pull = forge.ensure_pull(&proposal).await.unwrap();
    assert_ne!(pull.number, rival, "a fork's branch of the same name is not ours");
    assert_eq!((&pull.state, &pull.head), (&PullState::Open, &proposal.commit));
    assert_eq!((pull.title.raw(), pull.body.raw()), ("Fix the sum", "All gates pass."));
    assert_eq!(forge.ensure_pull(&proposal).await.unwrap(), pull);
    assert_eq!(forge.pull(pull.number).await.unwrap(), pull);

    let mut open = forge.open_pulls().await.unwrap();
    open.sort_by_key(|pull| pull.number);
    let seen: Vec<_> = open.iter().map(|pull| (pull.branch.as_deref(), pull.body.raw())).collect();
    assert_eq!(seen, [(None, "Fixes #1"), (Some("provefab/1-sum"), "All gates pass.")]);

    let long = format!("Verdict {}", "語".repeat(100_000));
    let next = propose(people, &proposal.branch).await;
    let next = Proposal { title: long[..3_008].into(), body: long, ..next };
    let updated = forge.ensure_pull(&next).await.unwrap();
    assert_eq!((updated.number, &updated.head), (pull.number, &next.commit));
    let kept_its_start = |text: &Untrusted| text.raw().starts_with("Verdict 語");
    assert!(kept_its_start(&updated.title) && kept_its_start(&updated.body));

    people.comment(&stranger(), pull.number, "Why?").await;
    let replies = forge.replies(pull.number).await.unwrap();
    let said: Vec<_> = replies.iter().map(|r| (r.posted.by.clone(), r.body.raw())).collect();
    assert_eq!(said, [(Some(stranger()), "Why?")]);
}

async fn respects_a_closed_pull(forge: &dyn Forge, people: &dyn ForgePeople) {
    let proposal = propose(people, "provefab/2-closed").await;
    let number = forge.ensure_pull(&proposal).await.unwrap().number;
    for _ in 0..2 {
        forge.close(number).await.unwrap();
    }
    let again = forge.ensure_pull(&proposal).await.unwrap();
    assert_eq!((again.number, again.state), (number, PullState::Closed));
    assert!(forge.open_pulls().await.unwrap().iter().all(|pull| pull.number != number));
    assert!(matches!(forge.merge(number, &proposal.commit).await, Err(Fault::Permanent(_))));

    let new = forge.ensure_pull(&propose(people, &proposal.branch).await).await.unwrap();
    assert!(new.number != number && new.state == PullState::Open, "a new commit, a new pull");
}

async fn merges_only_the_expected_head(forge: &dyn Forge, people: &dyn ForgePeople) {
    let stale = people.push("provefab/3-merged").await;
    let proposal = propose(people, "provefab/3-merged").await;
    let number = forge.ensure_pull(&proposal).await.unwrap().number;
    assert!(matches!(forge.merge(number, &stale).await, Err(Fault::Permanent(_))));
    assert_eq!(forge.pull(number).await.unwrap().state, PullState::Open);
    for _ in 0..2 {
        forge.merge(number, &proposal.commit).await.unwrap();
    }
    forge.close(number).await.unwrap();
    let again = forge.ensure_pull(&proposal).await.unwrap();
    assert!(again.number == number && matches!(again.state, PullState::Merged(_)));
}

#[async_trait]
impl ForgePeople for FakeForge {
    async fn push(&self, _branch: &str) -> CommitId {
        format!("{:040x}", getrandom::u64().unwrap()).parse().unwrap()
    }
    async fn open_from_fork(&self, _branch: &str, body: &str) -> u64 {
        self.open_rival("From a fork", body)
    }
    async fn comment(&self, by: &Person, number: u64, body: &str) {
        self.comment(by, number, body);
    }
}
