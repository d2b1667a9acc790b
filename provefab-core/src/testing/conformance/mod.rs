//! One suite for each of `Store`, `Tracker` and `Forge`. Each takes an empty implementation and
//! panics at the first departure from the trait's contract.
//!
//! ```
//! use provefab_core::testing::{MemoryStore, conformance};
//!
//! # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
//! conformance::store(&MemoryStore::new()).await;
//! # });
//! ```
#![allow(clippy::unwrap_used, reason = "these are tests, exported for other crates to run")]

mod forge;
mod store;
mod tracker;

pub use forge::{ForgePeople, forge};
pub use store::store;
pub use tracker::{Deed, TrackerPeople, tracker};

#[cfg(test)]
#[tokio::test]
async fn the_fakes_conform() {
    store(&super::MemoryStore::new()).await;
    let (issues, pulls) = (super::FakeTracker::new(), super::FakeForge::new());
    tracker(&issues, &issues).await;
    forge(&pulls, &pulls).await;
}
