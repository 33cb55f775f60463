//! The API server's version, and what the nodes run.

use compact_str::CompactStringExt;
use podtrail_audit::{Micros, Verb};
use podtrail_kube::{Misfit, Version};
use serde::{Deserialize, Serialize};

use crate::cluster::{MINUTE, Outdated, Turn};
use crate::request::API_SERVER;
use crate::supporting::{Kept, Supporting};
use crate::table::CLUSTER_WIDE;
use crate::tracked::Tombstone;
use crate::{Cluster, Fact};

/// What is known of the cluster as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Server {
    /// The cluster's clock.
    pub(crate) now: Option<Micros>,
    /// Whether the snapshot's moment has passed.
    pub(crate) begun: bool,
    version: Option<Version>,
    /// When a server of that version last spoke.
    heard: Micros,
    /// Whether a response has shown the PodLevelResources gate to be on or off.
    pub(crate) pod_level_gate: Option<bool>,
    /// Whether the log began with the cluster, or with a snapshot.
    pub(crate) all_nodes_known: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    status: NodeStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    node_info: NodeInfo,
}

/// What a node runs, as it spells it. What the log lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeInfo {
    /// Such as `v1.31.5`.
    pub kubelet_version: String,
    /// Such as `6.8.0-1021-generic`.
    pub kernel_version: String,
    /// Such as `containerd://1.7.27`.
    pub container_runtime_version: String,
}

impl Supporting for Node {}

/// The nodes, as far as they decide what a pod may use.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Fleet {
    /// The known node with the oldest kubelet, and that version. An unreadable one is none, and counts as oldest.
    pub oldest: Option<(String, Option<Version>)>,
    /// Whether every node and its version are known.
    pub complete: bool,
}

impl Cluster {
    pub(crate) fn version(&self) -> Option<&Version> {
        self.settings.version.as_ref().or(self.server.version.as_ref())
    }

    /// The version whose rules to follow where only one result can be kept.
    pub(crate) fn rules(&self) -> &Version {
        &Version::or_eras(self.version())[0]
    }

    /// During an upgrade old and new servers speak in turn. The newest counts, until it has been silent for a while.
    pub(crate) fn hear_version(&mut self, turn: &mut Turn<'_>) {
        let event = turn.request.event;
        if event.user != API_SERVER {
            return;
        }
        let Some(version) = Version::of_user_agent(&event.user_agent, "kube-apiserver") else { return };
        let time = self.time_of(turn.request);
        let known = self.server.version.as_ref();
        if time < self.server.heard || (known > Some(&version) && time - self.server.heard < 5 * MINUTE) {
            return;
        }
        if known.map(Version::release) != Some(version.release()) && self.settings.version.is_none() {
            self.server.pod_level_gate.take_if(|_| known.is_some());
            turn.outdated = Outdated::All;
        }
        (self.server.version, self.server.heard) = (Some(version), time);
    }

    pub(crate) fn node_info(&self, name: &str) -> Option<&NodeInfo> {
        self.nodes.get(CLUSTER_WIDE, name).map(|kept| &kept.value.status.node_info)
    }

    pub(crate) fn write_node(&mut self, turn: &mut Turn<'_>) -> Result<(), Misfit> {
        let (request, event, name) = (turn.request, turn.request.event, turn.request.name());
        let grave = ["Node/", name].concat_compact();
        let known = self.nodes.get(CLUSTER_WIDE, name);
        if known.is_none() && !request.creates() && self.tombstones.get(CLUSTER_WIDE, &grave).is_some() {
            return Ok(());
        }
        let tells_versions = event.request.as_ref().is_some_and(|body| body.contains("nodeInfo"));
        let is_heartbeat = event.object.subresource == "status" && !tells_versions;
        // Most writes are heartbeats that say nothing new.
        if is_heartbeat && event.request.is_some() && known.is_some_and(|kept| kept.whole) {
            return Ok(());
        }
        let before = known.map(|kept| (kept.whole, kept.value.clone()));
        if !is_heartbeat || event.response.is_some() {
            self.keep(turn, |cluster| &cluster.nodes, |cluster| &mut cluster.nodes, |_, _| Fact::None)?;
        }
        if !request.is_admitted() {
            return Ok(());
        }
        if event.verb == Verb::Delete {
            self.tombstones.insert(CLUSTER_WIDE, &grave, Tombstone::at(self.time_of(request)));
        } else if request.kubelet() == Some(name) && !tells_versions && event.response.is_none() {
            self.hear_kubelet(name, &event.user_agent, event.request.is_none());
        }
        let after = self.nodes.get(CLUSTER_WIDE, name);
        if name.is_empty()
            || after.map(|kept| (kept.whole, &kept.value)) != before.as_ref().map(|(whole, node)| (*whole, node))
        {
            self.survey_fleet(turn);
        }
        Ok(())
    }

    /// Takes a kubelet's version from its user agent, if no body has told it or the body that might have is `unseen`.
    fn hear_kubelet(&mut self, name: &str, agent: &str, unseen: bool) {
        let Some(version) = Version::of_user_agent(agent, "kubelet") else { return };
        let mut kept = self.nodes.get(CLUSTER_WIDE, name).cloned().unwrap_or_default();
        let known = &mut kept.value.status.node_info.kubelet_version;
        if (unseen || !kept.whole) && known.parse().ok().as_ref() != Some(&version) {
            *known = format!("v{version}");
            self.nodes.insert(CLUSTER_WIDE, name, kept);
        }
    }

    pub(crate) fn survey_fleet(&mut self, turn: &mut Turn<'_>) {
        let verdict = |fleet: &Fleet| {
            (fleet.complete, fleet.oldest.as_ref().map(|(_, version)| version.as_ref().map(Version::release)))
        };
        let before = std::mem::take(&mut self.fleet);
        self.fleet = self.current_fleet();
        if verdict(&before) != verdict(&self.fleet) {
            turn.outdated = Outdated::All;
        }
    }

    pub(crate) fn current_fleet(&self) -> Fleet {
        let kubelet = |kept: &Kept<Node>| kept.value.status.node_info.kubelet_version.parse::<Version>().ok();
        let is_told = |kept: &Kept<Node>| kept.whole || !kept.value.status.node_info.kubelet_version.is_empty();
        let told = self.nodes.unordered(CLUSTER_WIDE).filter(|(_, kept)| is_told(kept));
        Fleet {
            oldest: told
                .map(|(name, kept)| (kubelet(kept), name))
                .min()
                .map(|(version, name)| (name.to_owned(), version)),
            complete: self.server.all_nodes_known && self.nodes.unordered(CLUSTER_WIDE).all(|(_, kept)| is_told(kept)),
        }
    }
}
