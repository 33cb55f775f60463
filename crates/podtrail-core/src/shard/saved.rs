//! A shard's state as lines of text: for each cluster, `@` and a heading, and then its judge's lines.

use std::io::{self, Write};
use std::sync::Arc;

use podtrail_audit::Micros;
use serde::{Deserialize, Serialize};

use super::cluster::{ClusterQueue, Times};
use super::coverage::Span;
use super::keys::Key;
use super::time::UNKNOWN;
use crate::judge::Recorded;

/// This is a part of the lake's format.
#[derive(Serialize, Deserialize)]
pub(super) struct Heading {
    pub(super) cluster: Arc<str>,
    #[serde(flatten)]
    pub(super) progress: Progress,
    keys: Vec<Key>,
}

/// What every heading has whole. Format 1 has only the times.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    times: Times,
    keys_from: Option<Micros>,
    spans: Option<Vec<Span>>,
    expired_until: Option<Micros>,
    #[serde(default)]
    recorded: Recorded,
}

impl Progress {
    pub(super) fn of(cluster: &ClusterQueue) -> Self {
        let log = &cluster.log;
        Self {
            times: cluster.times,
            keys_from: Some(log.keys.recent_from),
            spans: Some(log.coverage.spans.clone()),
            expired_until: log.coverage.expired_until,
            recorded: log.judge.recorder.saved.clone(),
        }
    }
}

/// Writes the `whole` of a cluster, or what has changed since the last call.
pub(super) fn save(cluster: &mut ClusterQueue, whole: bool, out: &mut dyn Write) -> io::Result<()> {
    let (progress, log) = (Progress::of(cluster), &mut cluster.log);
    out.write_all(b"@")?;
    serde_json::to_writer(&mut *out, &Heading { cluster: log.name.clone(), progress, keys: log.keys.save(whole) })?;
    out.write_all(b"\n")?;
    log.is_changed = false;
    log.judge.state.save(whole, out)
}

pub(super) fn load(cluster: &mut ClusterQueue, heading: Heading, has_archive: bool) {
    let Progress { times, keys_from, spans, expired_until, recorded } = heading.progress;
    cluster.load(times, has_archive);
    let log = &mut cluster.log;
    log.keys.recent_from = keys_from.unwrap_or(UNKNOWN);
    log.keys.load(heading.keys, times.clock, times.replayed);
    log.coverage.spans =
        spans.unwrap_or_else(|| Vec::from_iter((times.clock != UNKNOWN).then_some((times.earliest, times.latest))));
    log.coverage.expired_until = expired_until;
    log.coverage.begin_run();
    (log.judge.recorder.saved, log.judge.recorder.is_continued) = (recorded, true);
}
