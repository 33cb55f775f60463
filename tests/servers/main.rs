//! The binary against real servers. `tests/servers/run` starts them and runs these tests.

mod apiserver;
mod broker;
mod faults;
mod generate;
#[path = "../kafka/harness/mod.rs"]
mod harness;
mod members;
mod s3;
mod servers;
mod sizing;
#[path = "../support/mod.rs"]
mod support;
