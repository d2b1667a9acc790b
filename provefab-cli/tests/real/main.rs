//! Flows through the `provefab` binary, with the real agents and projects from the registries.
#![allow(clippy::unwrap_used, reason = "a test that cannot be set up should fail")]

mod agents;
mod codex;
mod corpus;
mod dependencies;
mod handover;
mod projects;
#[path = "../support/mod.rs"]
mod support;
