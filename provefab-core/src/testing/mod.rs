//! Mocks, fakes and conformance suites for programs that implement or drive the traits.

pub use crate::ports::{
    classifier::MockClassifier, forge::MockForge, gates::MockGateRunner, sandbox::MockSandbox,
    store::MockStore, tracker::MockTracker, worker::MockWorker, workspace::MockCheckout,
    workspace::MockWorkspace,
};
