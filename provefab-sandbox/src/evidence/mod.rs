//! The evidence engine: what a change's tests really show.

pub mod analysis;
pub mod export;
pub mod language;
mod verify;

pub use verify::{Verification, Verifier, read_policy};
