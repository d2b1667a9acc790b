//! Tests against real outside programs, which `.ci/run` installs.

mod export;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the other suite uses the rest")]
#[path = "../it/isolation/mod.rs"]
mod isolation;
mod lfs;
#[cfg(target_os = "linux")]
mod native;
#[allow(dead_code, reason = "the other suite uses the rest")]
#[path = "../it/project.rs"]
mod project;
mod rewrites;
#[cfg(target_os = "linux")]
mod runtimes;
#[path = "../it/sample_report.rs"]
mod sample_report;
mod stacks;

provefab_sandbox::init_in_tests!();
