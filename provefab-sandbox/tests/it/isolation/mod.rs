//! What a sandbox promises. Each promise is a function of a [`Kit`], so any runtime can be held to it.
#![allow(clippy::unwrap_used)]

pub mod account;
pub mod commands;
pub mod files;
pub mod kit;
pub mod layers;
pub mod lifetime;
pub mod limits;
pub mod network;
pub mod privileges;

pub use kit::Kit;

/// Makes a test of each promise that a runtime claims.
macro_rules! claims {
    ($runtime:expr; $($group:ident: $($promise:ident),+;)+) => {$(
        mod $group {$(
            #[tokio::test]
            async fn $promise() {
                crate::isolation::$group::$promise(crate::isolation::Kit::new($runtime)).await;
            }
        )+}
    )+};
}

pub(crate) use claims;
