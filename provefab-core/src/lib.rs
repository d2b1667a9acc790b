//! The decisions of Provefab, which turns a labelled issue into a checked and reviewed pull request.
//!
//! This crate opens no socket, file or process. It reaches the outside through the traits in
//! [`ports`], which the adapter crates implement. Start at [`Provefab::builder`].
//!
//! - [`machine::step`] is the one function that decides what a [`task::Task`] does next.
//! - [`Provefab`] stores each step and then carries it out.
//! - [`text::Untrusted`] keeps outside text from acting as anything but text.

pub mod answer;
pub mod command;
mod driver;
pub mod evidence;
mod fault;
pub mod ids;
pub mod input_limits;
pub mod machine;
pub mod money;
pub mod pattern;
pub mod ports;
pub mod record;
pub mod render;
pub mod risk;
pub mod routing;
pub mod rules;
pub mod settings;
pub mod task;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;
pub mod web;

pub use driver::{
    Budget, BuildError, Builder, ByStage, Error, Preview, Progress, Project, Provefab, Round,
    Summary,
};
pub use fault::Fault;
pub use tokio_util::sync::CancellationToken;
