//! Flows through the `provefab` binary, with scripted agents and a stand-in for GitHub.
#![allow(clippy::unwrap_used, reason = "a test that cannot be set up should fail")]

mod budgets;
mod evidence;
mod fix;
mod interruptions;
mod output;
mod reference;
mod routing;
mod service;
mod settings;
mod stored;
#[path = "../support/mod.rs"]
mod support;
