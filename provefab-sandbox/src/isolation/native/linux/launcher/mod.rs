//! The processes that build a sandbox. Each has a single thread, so it may fork freely.

mod confine;
pub mod guest;
mod holder;
mod limits;
mod mounts;
mod overlay;
mod root;
mod spill;
mod supervisor;
mod sys;

use std::sync::atomic::{AtomicBool, Ordering};

use provefab_core::Fault;

/// The variable that makes [`init`] take over a process.
pub const MARK: &str = "PROVEFAB_SANDBOX_LAUNCHER";

/// What the launcher's processes are called in a process list.
pub const NAME: &str = "provefab-sandbox";

static INIT_CALLED: AtomicBool = AtomicBool::new(false);

pub fn init() {
    if std::env::var_os(MARK).is_some() {
        sys::exit_after(holder::serve);
    }
    if let Ok(writable) = std::env::var(guest::MARK) {
        sys::exit_after(|| guest::enter(&writable));
    }
    INIT_CALLED.store(true, Ordering::Relaxed);
}

/// Without [`init`], starting the executable again would run the whole program a second time.
pub fn require_init() -> Result<(), Fault> {
    if INIT_CALLED.load(Ordering::Relaxed) {
        return Ok(());
    }
    Err(Fault::Permanent(
        "this program cannot launch a native sandbox: call `provefab_sandbox::init()` first in \
         `main`, or write `provefab_sandbox::init_in_tests!();` in a test binary"
            .into(),
    ))
}
