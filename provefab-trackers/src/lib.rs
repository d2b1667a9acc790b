//! Where Provefab's work is recorded: trackers, forges and stores.
//!
//! | Feature | Gives |
//! |---|---|
//! | always | [`LocalTracker`] and [`LocalForge`] |
//! | `sqlite` (default) | `SqliteStore` |
//! | `github` (default) | `github`, a tracker and a forge |
//! | `testing` | `testing`, a stand-in for GitHub on loopback |

#[cfg(feature = "github")]
pub mod github;
#[cfg(feature = "github")]
mod http;
mod local;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "testing")]
pub mod testing;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "github")]
pub use http::{InvalidUrl, service_url};
pub use local::{LocalForge, LocalTracker};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
