//! The record that a layer is complete, with what its set-up did.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use provefab_core::{Fault, ports::workspace::Snapshot};
use serde::{Deserialize, Serialize};

use crate::{
    disk::{self, At},
    tree::Times,
};

/// By this age the kernel has written a layer out by itself, and a flush costs little.
const SETTLED: Duration = Duration::from_secs(60);

/// Written last: a layer without it is half built.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Seal {
    pub(super) base: Snapshot,
    pub(super) times: Times,
    pub(super) record: Record,
    /// The boot whose memory may still hold part of the layer, until that is flushed.
    unflushed: Option<String>,
}

/// What set-up did.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Names the settings under which its caches are of use.
    pub(super) family: String,
    /// The commands that installed package managers.
    pub(super) provisions: Vec<String>,
    /// When the first layer that it descends from started empty.
    pub(super) since: Timestamp,
    /// The hosts that it reached. A warm cache spares some, so a seed passes its own on.
    pub(super) hosts: BTreeSet<String>,
    /// The commands that reached any, passed on likewise.
    pub(super) online: BTreeSet<String>,
    /// The commands that may have built the repository's own code, in order.
    pub(super) builds: Vec<String>,
    /// What those left in the tree.
    pub(super) outputs: BTreeSet<OsString>,
    /// The tracked paths that it rewrote.
    pub(super) rewritten: Vec<OsString>,
}

impl Seal {
    pub(super) fn new(base: Snapshot, times: Times, record: Record) -> Self {
        Self { base, times, record, unflushed: disk::boot().map(String::from) }
    }

    pub(super) fn read(layer: &Path) -> Option<Self> {
        disk::load(&file(layer))
            // After the clock was set back, the layer's output would look newer than any edit.
            .filter(|seal: &Self| seal.times.changed <= Timestamp::now())
            // After a power cut, any of its files may be missing or empty.
            .filter(|seal| seal.unflushed.as_deref().is_none_or(|it| Some(it) == disk::boot()))
    }

    pub(super) fn write(&self, layer: &Path) -> Result<(), Fault> {
        if self.unflushed.is_none() {
            disk::flush(layer)?;
        }
        disk::save(&file(layer), self)
    }

    /// Makes a layer outlast a reboot. No task waits for this while the layer is new.
    pub(super) fn settle(layer: &Path) -> Result<(), Fault> {
        let Some(seal) = Self::read(layer).filter(|it| it.unflushed.is_some()) else {
            return Ok(());
        };
        let written = fs::metadata(file(layer)).and_then(|found| found.modified()).at(layer)?;
        if written.elapsed().is_ok_and(|age| age >= SETTLED) {
            Self { unflushed: None, ..seal }.write(layer)?;
        }
        Ok(())
    }

    pub(super) fn remove(layer: &Path) -> Result<(), Fault> {
        disk::remove(&file(layer))
    }
}

fn file(layer: &Path) -> PathBuf {
    layer.join("seal.json")
}
