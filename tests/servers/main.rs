//! The binary against real servers. `tests/servers/run` starts them and runs these tests.

mod apiserver;
mod broker;
mod faults;
mod generate;
#[path = "../kafka/harness/mod.rs"]
mod harness;
mod logins;
mod members;
mod servers;
mod sizing;
mod stores;
#[path = "../support/mod.rs"]
mod support;
