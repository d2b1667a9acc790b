//! Flows through the `provefab` binary, with the real Codex and projects from the registries.
#![allow(clippy::unwrap_used, reason = "a test that cannot be set up should fail")]

mod codex;
mod corpus;
mod projects;
#[path = "../support/mod.rs"]
mod support;
