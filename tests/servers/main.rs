//! End-to-end tests: servers.

#[path = "../support/mod.rs"]
mod support;
