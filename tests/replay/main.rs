//! End-to-end tests: replay.

#[path = "../support/mod.rs"]
mod support;
