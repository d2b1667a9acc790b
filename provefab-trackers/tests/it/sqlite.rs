//! The SQLite store: its contract, sharing, and files that it cannot use.

use std::{fs, path::Path, sync::Barrier, thread};

use jiff::Timestamp;
use provefab_core::{
    Fault,
    ports::store::{Claim, ClaimId, Commit, Committed, Content, Filter, Store},
    testing::conformance,
};
use provefab_trackers::SqliteStore;
use rusqlite::Connection;

fn content() -> Content {
    Content { document: "{}".into(), live: true, wake_at: None }
}

/// Creates a task, which then asks for the only slot for one second from `second`.
async fn take_slot(store: &SqliteStore, key: &str, second: i64) -> Committed {
    let task = store.create(key, "project", content(), Vec::new()).await.unwrap();
    let id = ClaimId { name: "slot".into(), tag: 0 };
    let until = Timestamp::from_second(second + 1).ok();
    let commit = Commit {
        task: task.id,
        expected_version: task.version,
        now: Timestamp::from_second(second).unwrap(),
        content: content(),
        entries: vec!["1".into()],
        releases: Vec::new(),
        claims: vec![Claim { id, amount: 1, limit: Some(1), until }],
    };
    store.commit(commit).await.unwrap()
}

fn refusal(path: &Path) -> String {
    let Err(Fault::Permanent(message)) = SqliteStore::open(path) else { panic!("not refused") };
    assert!(message.contains(path.to_str().unwrap()), "{message}");
    message
}

#[tokio::test]
async fn it_conforms_and_keeps_everything_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a störe?mode=memory.db");
    let store = SqliteStore::open(&path).unwrap();
    conformance::store(&store).await;
    let before = store.tasks(Filter::All).await.unwrap();
    drop(store);
    assert_eq!(SqliteStore::open(&path).unwrap().tasks(Filter::All).await.unwrap(), before);
}

#[test]
fn many_may_open_a_new_file_at_once_and_only_one_gets_the_slot() {
    for _ in 0..10 {
        let (folder, start) = (tempfile::tempdir().unwrap(), Barrier::new(6));
        let race = |racer: usize| {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            start.wait();
            let store = SqliteStore::open(folder.path().join("db")).unwrap();
            runtime.block_on(take_slot(&store, &racer.to_string(), 0))
        };
        let won = thread::scope(|scope| {
            let racers: Vec<_> = (0..6).map(|racer| scope.spawn(move || race(racer))).collect();
            racers
                .into_iter()
                .map(|it| it.join().unwrap())
                .filter(|it| *it == Committed::Done)
                .count()
        });
        assert_eq!(won, 1);
    }
}

#[tokio::test]
async fn expired_claims_are_deleted_and_a_pruned_number_is_not_reused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let store = SqliteStore::open(&path).unwrap();
    for second in 0..3 {
        assert_eq!(take_slot(&store, &second.to_string(), second).await, Committed::Done);
    }
    let db = Connection::open(&path).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM claims", [], |row| row.get(0)), Ok(1));
    assert_eq!(db.query_row("PRAGMA journal_mode", [], |row| row.get(0)), Ok("wal".to_owned()));
    db.execute("DELETE FROM tasks", []).unwrap();
    assert_eq!(store.create("next", "p", content(), Vec::new()).await.unwrap().id.0, 4);
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (newer, damaged) = (folder.path().join("newer"), folder.path().join("damaged"));
    Connection::open(&newer).unwrap().pragma_update(None, "user_version", 99).unwrap();
    fs::write(&damaged, "not a database ".repeat(100)).unwrap();
    for (path, cause) in [(&newer, "newer Provefab"), (&damaged, "is damaged")] {
        let before = fs::read(path).unwrap();
        assert!(refusal(path).contains(cause));
        assert_eq!(fs::read(path).unwrap(), before);
    }
    assert!(refusal(&folder.path().join("missing/db")).contains("folder exists"));
}
