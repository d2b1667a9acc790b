//! The error that every trait returns, classed by whether a retry can help.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Why a call to an outside system gave no result. A failed check is a result, never a fault.
///
/// Each message says what happened, to what and, where there is one, the fix. None holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The call had no effect, and the same call may work later.
    #[error("{0}")]
    Transient(String),
    /// A rate or usage limit is spent.
    #[error("{message}")]
    RateLimited {
        /// When the limit resets, if the service said.
        until: Option<Timestamp>,
        /// Which limit it was.
        message: String,
    },
    /// The login is missing, expired or revoked, and a person must sign in again.
    #[error("{0}")]
    SignIn(String),
    /// The same call will fail again until a person changes something.
    #[error("{0}")]
    Permanent(String),
    /// The call may or may not have taken effect. Look before acting again.
    #[error("{0}")]
    Unknown(String),
}

impl Fault {
    /// Whether repeating the call at once, a few times, is worth it.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Transient(_))
    }
}
