//! The cluster's clock, and its API server's version.

use std::cell::Cell;

use podtrail_audit::{HOUR, MINUTE, Micros};
use podtrail_kube::Version;
use serde::{Deserialize, Serialize};

use crate::request::{API_SERVER, Request};

/// What is known of the cluster as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Server {
    /// The cluster's clock. It goes back while older events are applied.
    pub(crate) now: Option<Micros>,
    /// How far the clock had come when it last went back.
    pub(crate) furthest: Option<Micros>,
    /// When the log last had a pod's status from its node, and how many pods have been bound since.
    last_pod_status: Option<Micros>,
    bindings_since: u32,
    /// Since when the log has no gap.
    pub(crate) unbroken_since: Option<Micros>,
    pub(crate) version: Option<Version>,
    /// When a server of that version last spoke.
    heard: Micros,
    /// Whether a response has shown the PodLevelResources gate to be on or off.
    pub(crate) pod_level_gate: Cell<Option<bool>>,
    /// Those three as they were before the clock went back.
    later: Option<(Version, Micros, Option<bool>)>,
    /// Whether the log began with the cluster, or a snapshot had its nodes.
    pub(crate) all_nodes_known: bool,
    /// The digests of the last snapshots that were applied.
    pub(crate) snapshots: Vec<u128>,
    /// For a cluster from a lake of format 1, the time before which its deletions were not recorded.
    pub(crate) migrated: Option<Micros>,
}

/// So many pods must have been bound without a status update before the log is taken to lack them.
const UNANSWERED_BINDINGS: u32 = 5;

impl Server {
    /// Takes note of an admitted write to a pod, which may show that the log has status updates.
    pub(crate) fn note_pod_write(&mut self, request: &Request<'_>) {
        let event = request.event;
        let is_from_node = || request.kubelet().is_some() || !request.is_by_system();
        match &*event.object.subresource {
            "binding" => self.bindings_since = self.bindings_since.saturating_add(1),
            "status" if (event.request.is_some() || event.response.is_some()) && is_from_node() => {
                (self.last_pod_status, self.bindings_since) = (Some(request.position.time), 0);
            }
            _ => {}
        }
    }

    /// Whether the log has had no pod's status for an hour.
    pub(crate) fn awaits_pod_status(&self) -> bool {
        self.last_pod_status.is_none_or(|last| self.now > Some(last + HOUR))
    }

    /// Whether the log leaves pods' status updates out, as GKE's does by default.
    pub(crate) fn lacks_pod_status(&self) -> bool {
        self.awaits_pod_status() && self.bindings_since >= UNANSWERED_BINDINGS
    }

    /// Whether the last binding was the one that showed that.
    pub(crate) fn has_begun_to_lack_pod_status(&self) -> bool {
        self.awaits_pod_status() && self.bindings_since == UNANSWERED_BINDINGS
    }

    /// Learns the version from the server's own requests, and tells whether its release changed. During an upgrade old
    /// and new servers speak in turn. The newest counts, until it has been silent for a while.
    pub(crate) fn learn_version(&mut self, request: &Request<'_>) -> bool {
        let (event, time) = (request.event, request.position.time);
        let agent = Some(&*event.user_agent).filter(|_| event.user == API_SERVER);
        let Some(version) = agent.and_then(|agent| Version::of_user_agent(agent, "kube-apiserver")) else {
            return false;
        };
        if self.now.is_some_and(|now| now < self.heard) {
            let known = self.version.clone().map(|known| (known, self.heard, self.pod_level_gate.get()));
            self.later = self.later.take().or(known);
        } else if time < self.heard || (self.version.as_ref() > Some(&version) && time - self.heard < 5 * MINUTE) {
            return false;
        }
        let changed = self.version.as_ref().map(Version::release) != Some(version.release());
        if changed && self.version.is_some() {
            self.pod_level_gate.set(None);
        }
        (self.version, self.heard) = (Some(version), time);
        changed
    }

    /// When the version that was set aside holds again.
    pub(crate) fn next_due(&self) -> Option<Micros> {
        self.later.as_ref().map(|(_, heard, _)| *heard)
    }

    /// Takes back the version that was set aside, if its time has come, and tells whether the release changed.
    pub(crate) fn catch_up(&mut self, now: Micros) -> bool {
        let Some((version, heard, gate)) = self.later.take_if(|(_, heard, _)| *heard <= now) else { return false };
        let changed = self.version.as_ref().map(Version::release) != Some(version.release());
        (self.version, self.heard, self.pod_level_gate) = (Some(version), heard, gate.into());
        changed
    }
}
