//! The pipeline on fakes and simulated time, and the pure functions under it.
#![allow(clippy::unwrap_used)]

mod authorization;
mod budgets;
mod classifier;
mod evidence_step;
mod faults;
mod machine_properties;
mod pipeline;
mod publishing;
mod risk_and_rules;
mod routing;
mod service;
mod text;
mod world;
