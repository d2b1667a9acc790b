//! Why a command did not succeed, and the one mapping from that to an exit code.

use std::{fmt, io, path::Path};

use provefab_core::{Error, Fault};

/// The exit codes of every command but `sandbox run`, which passes on its command's.
pub mod exit {
    /// The command did what was asked.
    pub const SUCCESS: u8 = 0;
    /// A check failed, a task stopped short of a pull request, or another error.
    pub const FAILED: u8 = 1;
    /// Wrong usage, or no settings file yet.
    pub const USAGE: u8 = 2;
    /// What was to be created exists already.
    pub const EXISTS: u8 = 3;
    /// The stack or the worker is not recognised.
    pub const UNRECOGNISED: u8 = 4;
    /// The forge or the network failed.
    pub const FORGE: u8 = 5;
    /// The evidence is inconclusive.
    pub const INCONCLUSIVE: u8 = 6;
    /// `sandbox run` ended its command at the time-out.
    pub const TIMED_OUT: u8 = 124;
    /// `sandbox run` could build no sandbox.
    pub const NO_SANDBOX: u8 = 125;
    /// Added to the number of the signal that ended the command of `sandbox run`.
    pub const SIGNALLED: u8 = 128;
}

/// What a command returns.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command did not succeed. Each message says what happened, to what, and what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A check failed, a task stopped short of a pull request, or another error.
    #[error("{0}")]
    Failed(String),
    /// The command line is wrong, or there is no settings file yet.
    #[error("{0}")]
    Usage(String),
    /// No stack or worker was recognised.
    #[error("{0}")]
    Unrecognised(String),
    /// The forge or the network failed.
    #[error("{0}")]
    Forge(String),
    /// `sandbox run` could build no sandbox.
    #[error("{0}")]
    NoSandbox(String),
    /// Whoever read standard output has what it wanted and is gone. Nothing is reported.
    #[error("standard output is closed")]
    ClosedPipe,
}

impl Failure {
    /// The code that the process exits with.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => exit::FAILED,
            Self::Usage(_) => exit::USAGE,
            Self::Unrecognised(_) => exit::UNRECOGNISED,
            Self::Forge(_) => exit::FORGE,
            Self::NoSandbox(_) => exit::NO_SANDBOX,
            Self::ClosedPipe => exit::SUCCESS,
        }
    }

    /// The failure, or success if all that went wrong is that nobody reads on.
    pub(crate) fn unless_closed_pipe(self) -> Result<()> {
        if matches!(self, Self::ClosedPipe) { Ok(()) } else { Err(self) }
    }

    /// A failure with `error` as its whole message.
    pub fn failed(error: impl fmt::Display) -> Self {
        Self::Failed(error.to_string())
    }

    /// A failure of the forge or the network with `error` as its whole message.
    pub fn forge(error: impl fmt::Display) -> Self {
        Self::Forge(error.to_string())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::failed(fault)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Remote(fault) => Self::forge(fault),
            Error::NoTask(_) => {
                Self::Failed(format!("{error}; `provefab status --all` lists them"))
            }
            _ => Self::failed(error),
        }
    }
}

/// Words an I/O error as "cannot `verb` `path`".
pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::Failed(format!("cannot {verb} {}: {error}", path.display()))
}
