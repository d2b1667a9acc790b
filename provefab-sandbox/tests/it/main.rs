//! The integration tests of this crate.

mod history;
#[cfg(target_os = "linux")]
mod isolation;
mod layers;
mod project;
mod snapshots;
mod stacks;
mod stale_builds;

provefab_sandbox::init_in_tests!();
