//! End-to-end tests: query.

#[path = "../support/mod.rs"]
mod support;
