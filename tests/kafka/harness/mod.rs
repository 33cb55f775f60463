//! What the tests of `stream` and `collect` share, whether the broker is a mock or real.
#![allow(dead_code, unused_imports, reason = "each test program uses a part")]

mod daemon;
mod http;
mod topic;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(crate) use daemon::Daemon;
pub(crate) use http::{Authority, Client, block_on, event_list};
pub(crate) use topic::{Sender, Topic};

use crate::support::{contents, expect, podtrail, sample};

/// The sample's start, which is enough for most tests and is quicker.
pub(crate) fn some_events() -> Vec<String> {
    sample()[..600].to_vec()
}

/// Waits until `probe` says yes. The limit is generous, for busy machines.
#[track_caller]
pub(crate) fn eventually(what: &str, mut probe: impl FnMut() -> bool) {
    let started = Instant::now();
    while !probe() {
        assert!(started.elapsed() < Duration::from_secs(180), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Replays each cluster's events into `folder/LAKE`.
pub(crate) fn replay(folder: &Path, lake: &str, clusters: &[(&str, &[String])]) -> PathBuf {
    let mut pipeline = String::from("inputs:\n");
    for (cluster, events) in clusters {
        std::fs::write(folder.join(format!("{cluster}.jsonl")), events.join("\n")).unwrap();
        pipeline += &format!("- {{path: {cluster}.jsonl, cluster: {cluster}}}\n");
    }
    std::fs::write(folder.join("replay.yaml"), pipeline).unwrap();
    expect(0, podtrail(folder).args(["replay", "--pipeline", "replay.yaml", "--lake", lake]));
    folder.join(lake)
}

/// The rows that a replay of each cluster's events gives.
pub(crate) fn replayed(clusters: &[(&str, &[String])]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let rows = contents(&replay(folder.path(), "lake", clusters));
    assert!(!rows.is_empty(), "the replay gave no rows to compare with");
    rows
}

/// Compares a lake's rows with the wanted ones, and shows only the first difference.
#[track_caller]
pub(crate) fn assert_rows(lake: &Path, wanted: &[String]) {
    let found = contents(lake);
    let difference = found.iter().zip(wanted).find(|(found, wanted)| found != wanted);
    assert!(
        found == wanted,
        "{} rows where {} are wanted; first difference: {difference:#?}",
        found.len(),
        wanted.len()
    );
}
