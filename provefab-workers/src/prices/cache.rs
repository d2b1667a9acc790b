//! `prices.json`: the last list that was fetched, and when a fetch was last tried.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::Path,
};

use jiff::{SignedDuration, Timestamp};
use provefab_core::ports::prices::PriceTable;
use serde::{Deserialize, Serialize};
use url::Url;

const FRESH: SignedDuration = SignedDuration::from_hours(24);
const RETRY: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cache {
    /// The addresses that were last tried.
    pub sources: Vec<Url>,
    pub tried_at: Option<Timestamp>,
    /// When one of those last gave a list.
    pub fetched_at: Option<Timestamp>,
    pub table: Option<PriceTable>,
}

impl Cache {
    /// A file that is missing or damaged is an empty cache.
    pub fn read(path: &Path) -> Self {
        serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
    }

    pub fn is_due(&self, sources: &[Url], now: Timestamp) -> bool {
        // A time that is far ahead comes from a clock that was wrong, and must not hold for ever.
        let within =
            |at: Option<Timestamp>, span| at.is_some_and(|at| now.duration_since(at).abs() < span);
        self.sources != sources || !(within(self.fetched_at, FRESH) || within(self.tried_at, RETRY))
    }

    /// Replaces the file in one step, since several processes share it.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        let mut writer = BufWriter::new(file.as_file_mut());
        serde_json::to_writer(&mut writer, self)?;
        writer.flush()?;
        drop(writer);
        file.persist(path).map(drop).map_err(io::Error::from)
    }
}
