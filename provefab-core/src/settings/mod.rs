//! The settings that decisions depend on. A front end may read them from a file or build them in code.

mod limits;
mod merge;
mod model;
mod period;
mod repo;
mod size;

pub use limits::{Limits, MaxTurns};
pub use merge::MergeSettings;
pub use model::{Auth, Model, Tier};
pub use period::Period;
pub use repo::{Gate, RepoSettings};
pub use size::Size;
