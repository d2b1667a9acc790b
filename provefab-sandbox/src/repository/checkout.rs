//! The tree that an agent works in.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ids::TaskId,
    ports::{
        sandbox::Sandbox,
        workspace::{Change, Checkout, Refusal, Snapshot},
    },
};

use super::{Repository, view::OpenView};
use crate::{
    isolation::Layers,
    tree::{self, Rules},
};

/// A plain checkout mounted on top of its layer. Being the upper folder, it takes every write, and
/// its folders can be renamed.
pub(super) struct TaskCheckout {
    repository: Repository,
    open: Arc<OpenView>,
}

impl Repository {
    pub(super) async fn open_checkout(
        &self,
        task: TaskId,
        snapshot: &Snapshot,
    ) -> Result<TaskCheckout, Fault> {
        let (layer, times) = self.warm_layer(&snapshot.base, None).await?;
        self.pin(task, &layer)?;
        let lower = vec![layer.git(), layer.files()];
        let tree = self.tree(layer, snapshot, times).await?;
        let open = self.open(&tree, Layers { lower, upper: Some(tree.slot.files()) }).await?;
        Ok(TaskCheckout { repository: self.clone(), open: Arc::new(open) })
    }
}

#[async_trait]
impl Checkout for TaskCheckout {
    fn sandbox(&self) -> Arc<dyn Sandbox> {
        self.open.clone()
    }

    async fn snapshot(self: Box<Self>, _log_dir: &Path) -> Result<Result<Change, Refusal>, Fault> {
        self.open.view.close().await?;
        let (tree, options) = (self.open.tree.clone(), self.repository.options.clone());
        let captured = self.repository.history.with_objects(move |objects| {
            let rules = Rules {
                layer: &tree.layer.files(),
                protected: &options.sandbox.protected_paths,
                secrets: &options.secrets,
            };
            tree::capture(objects, &tree.slot, &tree.snapshot, &rules)
        });
        captured.await
    }
}
