//! Coding agents as Provefab workers.
