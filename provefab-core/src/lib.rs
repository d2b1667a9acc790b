//! The decisions of Provefab: state machine, traits, driver and record.
