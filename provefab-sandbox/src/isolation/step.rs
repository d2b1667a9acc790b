//! Turns a failed system call into a fault that names the step.

use std::{fmt::Display, io};

use provefab_core::Fault;

/// The outcome of one step of building a sandbox.
pub trait Step<T> {
    /// `doing` completes "the sandbox could not".
    fn step(self, doing: impl Display) -> Result<T, Fault>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, doing: impl Display) -> Result<T, Fault> {
        self.map_err(|error| {
            let error = error.into();
            let message = format!("the sandbox could not {doing}: {error}");
            if is_shortage(&error) || error.kind() == io::ErrorKind::StorageFull {
                Fault::Transient(message)
            } else {
                Fault::Permanent(message)
            }
        })
    }
}

/// Whether the machine is out of processes, memory or descriptors.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE))
}
