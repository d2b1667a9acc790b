//! The store for one machine: a SQLite file that several processes may share.

mod file;
mod queries;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::mpsc,
    thread::{self, JoinHandle},
};

use async_trait::async_trait;
use jiff::Timestamp;
use provefab_core::{
    Fault,
    ids::TaskId,
    ports::store::{Commit, Committed, Content, Filter, Held, Store, Stored},
};
use rusqlite::Connection;
use tokio::sync::oneshot;

type Query = Box<dyn FnOnce(&mut Connection) + Send>;

/// A [`Store`] in a SQLite file. A commit is on the disk when it returns, and the waiting is done
/// on a thread of the store's own.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let store = provefab_trackers::SqliteStore::open(folder.path().join("provefab.db"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SqliteStore {
    path: PathBuf,
    thread: Option<(mpsc::Sender<Query>, JoinHandle<()>)>,
}

impl SqliteStore {
    /// An empty store that touches no file, and ends with the value.
    pub fn in_memory() -> Result<Self, Fault> {
        Self::open(":memory:")
    }

    /// Opens the file at `path`, creating it or bringing its tables up to date. Its folder must exist.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Fault> {
        let path = path.as_ref().to_owned();
        let mut connection = file::open(&path)?;
        let (queries, inbox) = mpsc::channel::<Query>();
        let thread = thread::Builder::new()
            .name("provefab-store".into())
            .spawn(move || inbox.into_iter().for_each(|query| query(&mut connection)))
            .map_err(|error| Fault::Transient(format!("cannot start the store: {error}")))?;
        Ok(Self { path, thread: Some((queries, thread)) })
    }

    async fn run<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let (answer, answered) = oneshot::channel();
        if let Some((queries, _)) = &self.thread {
            // If the thread is gone, `answer` is dropped and the wait below says so.
            let _ = queries.send(Box::new(move |connection| drop(answer.send(query(connection)))));
        }
        match answered.await {
            Ok(result) => result.map_err(|error| file::fault(&self.path, &error)),
            Err(_) => Err(Fault::Permanent(format!(
                "the store {} has stopped; start Provefab again",
                self.path.display()
            ))),
        }
    }
}

impl Drop for SqliteStore {
    /// Waits for the connection to close, which folds the write-ahead log into the file.
    fn drop(&mut self) {
        if let Some((queries, thread)) = self.thread.take() {
            drop(queries);
            let _ = thread.join();
        }
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn create(
        &self,
        key: &str,
        project: &str,
        content: Content,
        entries: Vec<String>,
    ) -> Result<Stored, Fault> {
        let (key, project) = (key.to_owned(), project.to_owned());
        self.run(move |db| queries::create(db, &key, &project, &content, &entries)).await
    }

    async fn commit(&self, commit: Commit) -> Result<Committed, Fault> {
        self.run(move |db| queries::commit(db, &commit)).await
    }

    async fn tasks(&self, filter: Filter) -> Result<Vec<Stored>, Fault> {
        self.run(move |db| queries::tasks(db, filter)).await
    }

    async fn record(&self, task: TaskId, skip: usize) -> Result<Vec<String>, Fault> {
        self.run(move |db| queries::record(db, task, skip)).await
    }

    async fn held(&self, now: Timestamp) -> Result<BTreeMap<String, Held>, Fault> {
        self.run(move |db| queries::held(db, now)).await
    }
}
