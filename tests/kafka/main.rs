//! End-to-end tests: kafka.

#[path = "../support/mod.rs"]
mod support;
