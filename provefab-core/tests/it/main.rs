//! The pipeline on fakes and simulated time, and the pure functions under it.
#![allow(clippy::unwrap_used)]

mod authorization;
mod faults;
mod machine_properties;
mod pipeline;
mod publishing;
mod service;
mod text;
mod world;
