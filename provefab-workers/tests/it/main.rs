//! The tests that need no agent CLI.

#![allow(clippy::unwrap_used)]

mod bench;
mod command;
mod jev;
mod login;
mod prices;

provefab_sandbox::init_in_tests!();
