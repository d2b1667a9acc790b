//! Mocks, fakes and conformance suites for programs that implement or drive the traits.

pub mod conformance;
mod fake_code;
mod fake_forge;
mod fake_tracker;
mod faults;
mod memory_store;
mod people;
mod scripted_worker;

pub use fake_code::{FakeCode, Files};
pub use fake_forge::FakeForge;
pub use fake_tracker::FakeTracker;
pub use faults::Faults;
pub use memory_store::MemoryStore;
pub use people::{maintainer, stranger, triager};
pub use scripted_worker::{Run, ScriptedWorker};

pub use crate::ports::{
    classifier::MockClassifier, forge::MockForge, gates::MockGateRunner, prices::MockPriceFeed,
    prover::MockProver, review_policy::MockReviewPolicy, sandbox::MockSandbox, store::MockStore,
    tracker::MockTracker, worker::MockWorker, workspace::MockCheckout, workspace::MockWorkspace,
};
