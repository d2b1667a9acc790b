//! The evidence engine: what a change's tests really show.

pub mod language;
