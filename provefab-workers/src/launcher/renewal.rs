//! Keeps parallel runs from spending one refresh token twice, which would sign all of them out.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    time::Duration,
};

use provefab_core::Fault;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{agents::Recipe, login, stage_files::unwritable};

/// How long one run may keep the others waiting for its renewal.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

/// A login as one run found it.
pub(crate) struct Renewal {
    file: PathBuf,
    found: Value,
    lock: Option<File>,
}

impl Renewal {
    /// Waits while another run is renewing the login in `file`.
    pub async fn await_turn(recipe: &dyn Recipe, file: PathBuf) -> Result<Self, Fault> {
        let path = file.with_file_name("renewal.lock");
        let lock = File::create(&path).map_err(unwritable(&path))?;
        while let Err(refusal) = lock.try_lock() {
            match refusal {
                TryLockError::WouldBlock => sleep(POLL).await,
                TryLockError::Error(error) => return Err(unwritable(&path)(error)),
            }
        }
        let found = login::read(&file);
        Ok(Self { lock: recipe.renews_unguarded(&found).then_some(lock), file, found })
    }

    /// Lets the other runs go on once this run's agent has renewed the login. It never returns.
    pub async fn release_when_done<T>(&mut self) -> T {
        if self.lock.is_some() {
            let renewed = async {
                while !self.changed() {
                    sleep(POLL).await;
                }
            };
            timeout(PATIENCE, renewed).await.ok();
            self.lock = None;
        }
        std::future::pending().await
    }

    /// Whether the file holds another whole login by now.
    pub fn changed(&self) -> bool {
        let now = login::read(&self.file);
        !now.is_null() && !self.found.is_null() && now != self.found
    }
}
