//! The built-in runtime: Linux namespaces, overlays, Landlock and seccomp.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux;

use std::sync::Arc;

use async_trait::async_trait;
use provefab_core::Fault;

#[cfg(target_os = "linux")]
pub(super) use linux::confined;

use super::{Host, Policy, Runtime, View};

/// Lets this program serve as the launcher of [`Native`] sandboxes. Call it first in `main`, before
/// any thread starts.
///
/// The runtime starts the program's own executable again. In that process this call never returns.
/// A doctest that calls it needs `standalone_crate`, so that its `main` is the program's.
pub fn init() {
    #[cfg(target_os = "linux")]
    linux::init();
}

/// Does what [`init`] does, for a test binary, whose `main` is not its own. Write it once, at the
/// top level of the binary.
#[macro_export]
macro_rules! init_in_tests {
    () => {
        #[cfg(target_os = "linux")]
        #[allow(unsafe_code)]
        const _: () = {
            // SAFETY: the loader calls each entry of this section as a C function, before `main`.
            #[used]
            #[unsafe(link_section = ".init_array")]
            static BEFORE_MAIN: extern "C" fn() = {
                extern "C" fn before_main() {
                    $crate::init();
                }
                before_main
            };
        };
    };
}

/// The built-in runtime. It needs Linux 5.12 with user namespaces, and a call to [`init`].
#[derive(Clone, Debug)]
pub struct Native {
    #[cfg(target_os = "linux")]
    account: Arc<super::account::LazyAccount>,
}

impl Native {
    /// The runtime for this account. It looks for the toolchains once, so keep it for many views.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn new(host: Host) -> Self {
        Self {
            #[cfg(target_os = "linux")]
            account: Arc::new(super::account::LazyAccount::new(host)),
        }
    }
}

#[async_trait]
impl Runtime for Native {
    async fn identity(&self) -> Result<String, Fault> {
        Ok(concat!("native ", env!("CARGO_PKG_VERSION")).into())
    }

    fn places_trees(&self) -> bool {
        true
    }

    #[cfg(target_os = "linux")]
    async fn open(&self, policy: Policy) -> Result<Arc<dyn View>, Fault> {
        Ok(Arc::new(linux::NativeView::open(self.account.clone(), policy).await?))
    }

    #[cfg(not(target_os = "linux"))]
    async fn open(&self, _: Policy) -> Result<Arc<dyn View>, Fault> {
        Err(Fault::Permanent(
            "the native sandbox needs Linux: set `runtime` to `srt` or `container`".into(),
        ))
    }
}
