//! Events in order become rows: one cluster's state, its checks, and the tables that they fill.

mod exceptions;
mod recorder;
mod settings;
mod tally;

use std::sync::Arc;

use podtrail_audit::{Event, Micros};
use podtrail_checks::Checker;
use podtrail_state::Cluster;

pub(crate) use recorder::Output;
use recorder::{Recorder, Scribe};
use settings::Settings;

pub(crate) mod api {
    pub use podtrail_state::{Gap, Snapshot, need};

    pub use super::exceptions::*;
    pub use super::settings::{ClusterSettings, Settings};
    pub use super::tally::{Ranking, Standing, Tally};
}

/// One cluster's state and checks.
pub(crate) struct Judge {
    cluster: Cluster,
    scribe: Scribe,
}

impl Judge {
    /// A cluster of which nothing is known. Its snapshot is applied before its first event.
    pub(crate) fn new(name: &str, settings: &Arc<Settings>) -> Self {
        let layers = || settings.clusters.get(name).into_iter().chain([&settings.every_cluster]);
        let allowed: Vec<_> = layers().flat_map(|layer| layer.allowed_unsafe_sysctls.clone()).collect();
        let checker = Checker::new(&settings.checks, &allowed);
        let mut own = podtrail_state::Settings::default();
        own.name = name.to_owned();
        own.version = layers().find_map(|layer| layer.kubernetes_version.clone());
        own.snapshot = layers().find_map(|layer| layer.snapshot.clone());
        own.keep_env_values = settings.keep_env_values;
        own.watched = checker.watched();
        Self {
            cluster: Cluster::new(own),
            scribe: Scribe { cluster: name.to_owned(), checker, settings: settings.clone() },
        }
    }

    /// Moves the cluster's clock forward to `now`, and fires the timers that are due. Cheap when none is.
    pub(crate) fn advance(&mut self, now: Micros, output: &mut Output) {
        self.cluster.advance(now, &mut Recorder { scribe: &self.scribe, output });
    }

    /// Applies an event, whose duplicate key hashes to `key`. Call [`Self::advance`] first, unless the event is late
    /// or its time is not believed. An error is the reason to reject the event, which has then changed no object.
    pub(crate) fn apply(&mut self, event: &Event, key: u128, output: &mut Output) -> Result<(), String> {
        self.cluster.apply(event, key, &mut Recorder { scribe: &self.scribe, output })
    }

    /// Appends the state as JSON lines: all of it, or only what changed since the last call, which may be nothing.
    pub(crate) fn save(&mut self, whole: bool, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.cluster.save(whole, out)
    }

    /// Takes back one line that [`Self::save`] wrote. Give it every line since the last whole save, in order.
    pub(crate) fn load(&mut self, line: &[u8]) -> Result<(), String> {
        self.cluster.load(line)
    }

    /// How many objects are in state.
    pub(crate) fn objects(&self) -> usize {
        self.cluster.objects()
    }
}
