//! What every store must do.

use futures_util::future::join_all;
use jiff::Timestamp;

use crate::{
    ids::TaskId,
    ports::store::{Claim, ClaimId, Commit, Committed, Content, Filter, Held, Store, Stored},
};

/// Checks an empty store.
pub async fn store(store: &dyn Store) {
    selects_tasks(store).await;
    creates_once(store).await;
    commits_at_the_expected_version(store).await;
    limits_claims(store).await;
    expires_claims(store).await;
    settles_races(store).await;
}

fn at(millisecond: i64) -> Timestamp {
    Timestamp::from_millisecond(1_800_000_000_000 + millisecond).unwrap()
}

fn content(document: &str) -> Content {
    Content { document: format!("{document:?}"), live: false, wake_at: None }
}

fn claim(name: &str, tag: u32, amount: u64, limit: u64) -> Claim {
    Claim { id: ClaimId { name: name.into(), tag }, amount, limit: Some(limit), until: None }
}

async fn task(store: &dyn Store, key: &str) -> TaskId {
    store.create(key, "project", content("new"), Vec::new()).await.unwrap().id
}

async fn read(store: &dyn Store, id: TaskId) -> Stored {
    store.tasks(Filter::Id(id)).await.unwrap().remove(0)
}

async fn step(store: &dyn Store, task: TaskId, claims: Vec<Claim>) -> Commit {
    Commit {
        task,
        expected_version: read(store, task).await.version,
        now: at(0),
        content: content("stepped"),
        entries: vec!["\"step\"".into()],
        releases: Vec::new(),
        claims,
    }
}

async fn take(store: &dyn Store, task: TaskId, claims: Vec<Claim>) -> Committed {
    store.commit(step(store, task, claims).await).await.unwrap()
}

async fn held(store: &dyn Store, name: &str, now: Timestamp) -> Option<Held> {
    store.held(now).await.unwrap().remove(name)
}

async fn selects_tasks(store: &dyn Store) {
    let rows =
        [("a", "p", true, Some(at(20))), ("b", "q", true, None), ("c", "p", false, Some(at(10)))];
    for (key, project, live, wake_at) in rows {
        let content = Content { live, wake_at, ..content(key) };
        store.create(key, project, content, Vec::new()).await.unwrap();
    }
    for (filter, keys) in [
        (Filter::All, "abc"),
        (Filter::Id(TaskId(1)), "a"),
        (Filter::Id(TaskId(u64::MAX)), ""),
        (Filter::Key("b".into()), "b"),
        (Filter::Key("B".into()), ""),
        (Filter::Live("p".into()), "a"),
        (Filter::Due(at(9)), ""),
        (Filter::Due(at(10)), "c"),
        (Filter::Due(Timestamp::MAX), "ac"),
    ] {
        let found = store.tasks(filter.clone()).await.unwrap();
        assert_eq!(found.into_iter().map(|task| task.key).collect::<String>(), keys, "{filter:?}");
    }
}

async fn creates_once(store: &dyn Store) {
    let key = "it's 一 key";
    let wanted = Content { live: true, wake_at: Some(at(1)), ..content("première 🎉") };
    let first = store.create(key, "p", wanted.clone(), vec!["1".into()]).await.unwrap();
    assert_eq!((first.version, &first.content), (1, &wanted));
    let second = store.create(key, "q", content("other"), vec!["2".into()]).await.unwrap();
    assert_eq!(second, first, "a taken key returns its task");
    assert_eq!(store.record(first.id, 0).await.unwrap(), ["1"]);
}

async fn commits_at_the_expected_version(store: &dyn Store) {
    let id = task(store, "versions").await;
    let entries = vec!["1".into(), "2".into()];
    let commit = Commit { entries, ..step(store, id, Vec::new()).await };
    assert_eq!(store.commit(commit.clone()).await.unwrap(), Committed::Done);
    let stale = Commit { claims: vec![claim("stale", 0, 1, 1)], ..commit.clone() };
    assert_eq!(store.commit(stale).await.unwrap(), Committed::Conflict);
    assert_eq!(held(store, "stale", at(0)).await, None);
    let absent = Commit { task: TaskId(9_999), ..commit };
    assert_eq!(store.commit(absent).await.unwrap(), Committed::Conflict);
    assert_eq!(take(store, id, Vec::new()).await, Committed::Done);

    let stored = read(store, id).await;
    assert_eq!((stored.version, stored.content), (3, content("stepped")));
    assert_eq!(store.record(id, 0).await.unwrap(), ["1", "2", "\"step\""]);
    assert_eq!(store.record(id, 2).await.unwrap(), ["\"step\""]);
    assert!(store.record(id, usize::MAX).await.unwrap().is_empty());
    assert!(store.record(TaskId(9_999), 0).await.unwrap().is_empty());
}

async fn limits_claims(store: &dyn Store) {
    let (one, two) = (task(store, "one").await, task(store, "two").await);
    let both = vec![claim("usd", 0, 4, 10), claim("usd", 1, 4, 10)];
    assert_eq!(take(store, one, both).await, Committed::Done);

    let too_much = vec![claim("other", 0, 1, 1), claim("usd", 0, 3, 10)];
    assert_eq!(take(store, two, too_much).await, Committed::Refused("usd".into()));
    assert_eq!(held(store, "other", at(0)).await, None, "a refusal takes no claim");
    assert_eq!(read(store, two).await.version, 1, "a refusal changes no task");
    assert!(store.record(two, 0).await.unwrap().is_empty(), "a refusal records nothing");

    assert_eq!(take(store, one, vec![claim("usd", 1, 6, 10)]).await, Committed::Done);
    assert_eq!(held(store, "usd", at(0)).await.unwrap().amount, 10, "the same id replaces");

    let releases = vec![claim("usd", 0, 0, 0).id];
    for (task, amount, outcome, left) in [
        (two, 0, Committed::Done, 10),
        (one, 5, Committed::Refused("usd".into()), 10),
        (one, 3, Committed::Done, 9),
    ] {
        let claims = vec![claim("usd", 2, amount, 10)];
        let commit = Commit { releases: releases.clone(), ..step(store, task, claims).await };
        assert_eq!(store.commit(commit).await.unwrap(), outcome);
        assert_eq!(held(store, "usd", at(0)).await.unwrap().amount, left);
    }

    let unlimited = Claim { limit: None, ..claim("usd", 3, u64::MAX, 0) };
    assert_eq!(take(store, two, vec![unlimited]).await, Committed::Done);
    assert_eq!(held(store, "usd", at(0)).await.unwrap().amount, u64::MAX, "sums saturate");
}

async fn expires_claims(store: &dyn Store) {
    let id = task(store, "expiry").await;
    let run = |tag, until| Claim { until: Some(at(until)), ..claim("runs", tag, 1, 2) };
    assert_eq!(take(store, id, vec![run(0, 200), run(1, 100)]).await, Committed::Done);
    let sum = |amount, first| Some(Held { amount, frees_at: Some(at(first)) });
    assert_eq!(held(store, "runs", at(99)).await, sum(2, 100));
    assert_eq!(held(store, "runs", at(100)).await, sum(1, 200));
    assert_eq!(held(store, "runs", at(200)).await, None);
    for (now, outcome) in [(99, Committed::Refused("runs".into())), (100, Committed::Done)] {
        let commit = Commit { now: at(now), ..step(store, id, vec![run(2, 300)]).await };
        assert_eq!(store.commit(commit).await.unwrap(), outcome);
    }
}

async fn settles_races(store: &dyn Store) {
    let ids = join_all((0..8).map(|_| task(store, "raced"))).await;
    assert!(ids.iter().all(|id| *id == ids[0]), "one key, one task");

    let same_version = vec![step(store, ids[0], Vec::new()).await; 8];
    let mut same_slot = Vec::new();
    for racer in 0..8 {
        let id = task(store, &format!("racer {racer}")).await;
        same_slot.push(step(store, id, vec![claim("slot", 0, 1, 1)]).await);
    }
    for commits in [same_version, same_slot] {
        let outcomes = join_all(commits.into_iter().map(|commit| store.commit(commit))).await;
        let won = outcomes.into_iter().map(Result::unwrap).filter(|o| *o == Committed::Done);
        assert_eq!(won.count(), 1);
    }
}
