//! End-to-end tests of the commands that read a lake: query, violations, history, report and compact.

#[path = "../support/mod.rs"]
mod support;

mod authors;
mod catalogue;
mod compact;
mod coverage;
mod history;
mod model;
mod named;
mod open;
mod report;
mod resolutions;
mod sample;
mod sql;
mod story;
mod violations;
