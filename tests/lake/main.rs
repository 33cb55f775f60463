//! End-to-end tests: lake.

#[path = "../support/mod.rs"]
mod support;
