//! The integration tests of this crate.

mod evidence;
mod export;
mod history;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the other suite uses the rest")]
mod isolation;
mod language;
mod layers;
#[cfg(target_os = "linux")]
mod native;
mod project;
mod repeated_setup;
mod sample_report;
mod services;
mod snapshots;
mod stacks;
mod stale_builds;
mod submodules;

provefab_sandbox::init_in_tests!();
