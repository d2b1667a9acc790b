//! Checkouts, isolation and gates for Provefab.
