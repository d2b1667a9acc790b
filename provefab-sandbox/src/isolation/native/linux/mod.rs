//! The caller's side of the native runtime. It decides what to mount, and `launcher` mounts it.
//!
//! ```text
//! caller ── holder            one a view: owns the user namespace and the overlays
//!            └─ supervisor    one a command: owns its mount, network, IPC and PID namespaces
//!                └─ init      PID 1: builds the root, gives up every right, reports the status
//!                    └─ command
//! ```
//!
//! Each ends when the socket to the caller closes, so none outlives it, whichever thread began it.

mod launcher;
mod layout;
mod obstacle;
mod plan;
mod run;
mod view;
mod wire;

pub use launcher::{guest::confined, init};
pub use view::NativeView;
