//! The settings that decisions depend on. A front end may read them from a file or build them in code.

mod limits;
mod model;
mod period;
mod repo;

pub use limits::{Limits, MaxTurns};
pub use model::{Auth, Model, Tier};
pub use period::Period;
pub use repo::{Gate, RepoSettings};
