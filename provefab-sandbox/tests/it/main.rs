//! The integration tests of this crate.

#[cfg(target_os = "linux")]
mod isolation;

provefab_sandbox::init_in_tests!();
