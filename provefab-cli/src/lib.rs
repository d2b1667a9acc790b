//! The Provefab command line and service.
