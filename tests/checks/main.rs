//! What is rebuilt and what is found: on written cases, and on recordings of real API servers.

mod cases;
mod manual;
mod recordings;
mod script;
#[path = "../support/mod.rs"]
mod support;
