//! The tree that an agent works in.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ids::TaskId,
    ports::{
        sandbox::Sandbox,
        workspace::{Change, Checkout, Refusal, Snapshot},
    },
};

use super::{
    Repository,
    prepared::{OpenView, Purpose},
};
use crate::{
    disk::At,
    isolation::View,
    stack::repeat,
    tree::{self, Rules},
};

/// A plain checkout mounted on top of its layer. Being the upper folder, it takes every write, and
/// its folders can be renamed.
pub(super) struct TaskCheckout {
    repository: Repository,
    task: TaskId,
    open: Arc<OpenView>,
}

impl Repository {
    pub(super) async fn open_checkout(
        &self,
        task: TaskId,
        snapshot: &Snapshot,
    ) -> Result<TaskCheckout, Fault> {
        let tree = self.tree_on(self.ground(snapshot, Some(task), None).await?, snapshot).await?;
        let open = self.open(&tree, Purpose::Agent, Vec::new(), Vec::new()).await?;
        Ok(TaskCheckout { repository: self.clone(), task, open })
    }
}

impl TaskCheckout {
    /// Stores what the closed checkout holds, with `locks` in place of those tracked files.
    async fn capture(
        &self,
        locks: BTreeMap<PathBuf, Vec<u8>>,
    ) -> Result<Result<Change, Refusal>, Fault> {
        let (open, options) = (self.open.clone(), self.repository.options.clone());
        let captured = self.repository.history.with_objects(move |objects| {
            let tree = &open.tree;
            let root = open.written();
            for (path, content) in locks {
                let place = root.join(path);
                fs::remove_file(&place).and_then(|()| fs::write(&place, content)).at(&place)?;
            }
            let passed = options.setup_secrets.values().chain(options.gate_secrets.values());
            let rules = Rules {
                layer: &tree.layer.files(),
                protected: &options.sandbox.protected_paths,
                secrets: &Vec::from_iter(options.secrets.iter().chain(passed).cloned()),
            };
            tree::capture(objects, &tree.slot, &root, &tree.snapshot, &rules)
        });
        captured.await
    }
}

#[async_trait]
impl Checkout for TaskCheckout {
    fn sandbox(&self) -> Arc<dyn Sandbox> {
        self.open.clone()
    }

    async fn snapshot(self: Box<Self>, log_dir: &Path) -> Result<Result<Change, Refusal>, Fault> {
        self.open.close().await?;
        let is_manifest = |path: &str| repeat::is_manifest(Path::new(path));
        let change = match self.capture(BTreeMap::new()).await? {
            Ok(change) if change.files.iter().any(|it| is_manifest(it.path.raw())) => change,
            other => return Ok(other),
        };
        let (repository, task) = (&self.repository, self.task);
        let outcome = async {
            let done = match repository.set_up_change(task, &change.snapshot, log_dir).await? {
                Ok(Some(done)) => done,
                Ok(None) => return Ok(Ok(change.clone())),
                Err(result) => return Ok(Err(Refusal::SetupFailed(change.clone().into(), result))),
            };
            let locked = self.capture(done.locks()).await?;
            if let Ok(locked) = &locked {
                repository.keep_set_up(task, done, &locked.snapshot).await?;
            }
            Ok(locked)
        };
        // A fault would lose the agent's work, which is stored by now.
        Ok(outcome.await.unwrap_or_else(|fault| Err(Refusal::SetupFault(change.into(), fault))))
    }
}
