//! The deployment files, against the tools that read them and against real servers. `tests/servers/run` runs these.
//!
//! No container is run: the binary is started with each container's arguments and files, moved into a [`site::Site`].

mod alertmanager;
mod chart;
mod compose;
#[path = "../kafka/harness/mod.rs"]
mod harness;
mod install;
mod monitoring;
mod policy;
#[path = "../servers/servers.rs"]
mod servers;
mod site;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// A program that `tests/servers/run` has installed. It sees none of the user's settings or clusters.
fn tool(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(Path::new(&servers::variable("PODTRAIL_TEST_BIN")).join(name));
    command.current_dir(folder).env_clear().env("HOME", folder);
    command
}

/// A file of the repository.
fn read(path: &str) -> String {
    std::fs::read_to_string(support::project(path)).unwrap()
}

/// The items of a list that may be absent.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
