//! Tests against real outside programs, which `.ci/run` installs.

mod export;
#[cfg(target_os = "linux")]
mod isolation;
mod lfs;
#[allow(dead_code, reason = "the other suite uses the rest")]
#[path = "../it/project.rs"]
mod project;
mod rewrites;
#[path = "../it/sample_report.rs"]
mod sample_report;
mod stacks;

provefab_sandbox::init_in_tests!();
