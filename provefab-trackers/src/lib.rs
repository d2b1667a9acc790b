//! Trackers, forges and stores for Provefab.
