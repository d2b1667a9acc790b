//! Turns Ctrl-C and SIGTERM into one request to stop.

use provefab_core::CancellationToken;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Failure, Result};

/// A token that is cancelled when the process is asked to stop.
pub(crate) fn stop_request() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind)
            .map_err(|error| Failure::Failed(format!("cannot listen for signals: {error}")))?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
