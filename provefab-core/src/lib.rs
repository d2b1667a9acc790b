//! The decisions of Provefab: state machine, traits, driver and record.

pub mod answer;
mod fault;
pub mod ids;
pub mod input_limits;
pub mod ports;
pub mod settings;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;

pub use fault::Fault;
