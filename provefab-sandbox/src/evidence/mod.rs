//! The evidence engine: what a change's tests really show.
//!
//! A [`Verifier`] measures the change in a user's checkout, and a [`Repository`](crate::Repository)
//! is the pipeline's [`Prover`](provefab_core::ports::prover::Prover). Both run the same engine.

pub mod analysis;
mod bench;
mod build_output;
mod change;
mod control;
mod disguise;
mod engine;
pub mod export;
mod findings;
mod ground;
mod judge;
pub mod language;
mod ledger;
mod locate;
mod manifest;
mod mutation;
mod names;
mod plan;
mod planted;
mod proof;
mod runner;
mod sides;
mod trials;
mod verify;

pub(crate) use change::{BaseTree, Change};
pub(crate) use engine::Assignment;
pub(crate) use ground::{Ground, Room};
pub(crate) use verify::policy_of;
pub use verify::{Verification, Verifier, read_policy};

/// A regular expression that is written in this crate.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is valid")
}
