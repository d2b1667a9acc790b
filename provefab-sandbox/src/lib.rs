//! Checkouts, isolation and gates for Provefab.
//!
//! A [`History`] fetches a repository and detects its [`Stack`]. A [`Repository`] adds a sandbox
//! [runtime](isolation::Runtime) to it, and gives the pipeline its checkouts and gate runs.

mod disk;
pub mod evidence;
mod git;
pub mod isolation;
mod repository;
mod stack;
mod tree;

pub use git::{Git, History, LocalClone, Remote, Source};
pub use isolation::init;
pub use repository::{Repository, RepositoryOptions, Service};
pub use stack::Stack;
