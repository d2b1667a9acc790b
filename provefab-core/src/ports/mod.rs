//! The traits through which the pipeline reaches the outside, with the values that cross them.
//!
//! Dropping a call's future cancels it: an implementation leaves no process behind.

pub mod classifier;
pub mod forge;
pub mod gates;
pub mod prices;
pub mod prover;
pub mod review_policy;
pub mod sandbox;
pub mod store;
pub mod tracker;
pub mod worker;
pub mod workspace;
