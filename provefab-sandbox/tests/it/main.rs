//! The integration tests of this crate.

mod export;
mod history;
#[cfg(target_os = "linux")]
mod isolation;
mod language;
mod layers;
mod project;
mod sample_report;
mod snapshots;
mod stacks;
mod stale_builds;

provefab_sandbox::init_in_tests!();
