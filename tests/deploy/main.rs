//! End-to-end tests: deploy.

#[path = "../support/mod.rs"]
mod support;
