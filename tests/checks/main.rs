//! End-to-end tests: checks.

#[path = "../support/mod.rs"]
mod support;
