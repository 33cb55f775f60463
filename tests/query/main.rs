//! End-to-end tests of the commands that read a lake: query, history, report and compact.

#[path = "../support/mod.rs"]
mod support;

mod compact;
mod history;
mod model;
mod report;
mod sample;
mod sql;
mod story;
mod violations;
