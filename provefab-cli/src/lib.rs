//! The `provefab` command line and service: settings, secrets, commands and what they print.
//!
//! It holds no pipeline rule. It composes the other crates, and calls the commands and queries of
//! `provefab-core`. The binary is this:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     provefab_cli::main()
//! }
//! ```

pub mod args;
pub mod assembly;
mod commands;
mod evidence_text;
pub mod failure;
pub mod home;
mod issue_text;
mod notify;
mod origin;
mod progress;
mod run_log;
pub mod secrets;
pub mod settings;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, error::ErrorKind};

use args::Cli;
pub use commands::execute;
use failure::{Failure, Result, exit};

/// Runs the command that the process's arguments name, and reports its failure. Call it before any
/// thread starts: the sandbox starts this program again as its launcher.
pub fn main() -> ExitCode {
    provefab_sandbox::init();
    let ended = Cli::try_parse().map_or_else(usage, |cli| execute(cli.command));
    ExitCode::from(ended.unwrap_or_else(|failure| {
        if !matches!(failure, Failure::ClosedPipe) {
            terminal::complain(&failure);
        }
        failure.exit_code()
    }))
}

/// Prints the help that was asked for, or words a wrong command line like any other failure.
fn usage(error: clap::Error) -> Result<u8> {
    if !error.use_stderr() {
        return terminal::written(error.print()).map(|()| exit::SUCCESS);
    }
    let text = error.to_string();
    Err(Failure::Usage(match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            format!("name a command\n\n{}", text.trim_end())
        }
        _ => text.trim_start_matches("error: ").trim_end().to_owned(),
    }))
}
