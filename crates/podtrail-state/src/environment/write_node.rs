//! Writes to nodes, which tell what they run.

use std::sync::Arc;

use podtrail_kube::{FieldError, Version};

use super::context::{Outdated, RequestContext};
use super::parts::Environment;
use super::write_supporting::{Access, access, write};
use crate::deletions::{KEPT_FOR, Sighting};
use crate::request::{Position, Request};
use crate::table::CLUSTER_WIDE;

pub(crate) fn write_node(env: &mut Environment, cx: &mut RequestContext<'_>) -> Result<(), FieldError> {
    let (request, event, name) = (cx.request, cx.request.event, cx.request.name());
    let known = env.nodes.store.get(CLUSTER_WIDE, name);
    let tells_versions = event.request.as_ref().is_some_and(|body| body.contains("nodeInfo"));
    let is_heartbeat = event.object.subresource == "status" && !tells_versions;
    // Most writes are heartbeats that say nothing new.
    if is_heartbeat && event.request.is_some() && known.is_some_and(|stored| stored.whole) {
        return Ok(());
    }
    // A kubelet goes on reporting for a moment after its node is deleted.
    let position = Position { time: request.position.time - KEPT_FOR, version: None };
    let seen = Sighting { position, ..request.sighting("Node", name) };
    if known.is_none() && event.object.subresource == "status" && cx.deletions.ending(&seen).is_some() {
        return Ok(());
    }
    let before = known.map(|stored| (stored.whole, stored.value.clone()));
    if !is_heartbeat || event.response.is_some() {
        write(env, cx, access!(nodes.store), |_, _, _, _| ())?;
    }
    if request.is_admitted() && request.kubelet() == Some(name) && !tells_versions && event.response.is_none() {
        learn_kubelet_version(env, request);
    }
    let after = env.nodes.store.get(CLUSTER_WIDE, name).map(|stored| (stored.whole, &stored.value));
    if (name.is_empty() || after != before.as_ref().map(|(whole, node)| (*whole, node))) && env.update_fleet() {
        cx.outdated = Outdated::All;
    }
    Ok(())
}

/// Takes a kubelet's version from its user agent, if no body has told it or the body that might have is not logged.
fn learn_kubelet_version(env: &mut Environment, request: &Request<'_>) {
    let Some(version) = Version::of_user_agent(&request.event.user_agent, "kubelet") else { return };
    let mut stored = env.nodes.store.get(CLUSTER_WIDE, request.name()).cloned().unwrap_or_default();
    let known = &mut Arc::make_mut(&mut stored.value.status.node_info).kubelet_version;
    let is_news = (request.event.request.is_none() || !stored.whole) && known.parse().ok().as_ref() != Some(&version);
    if is_news && stored.written <= request.position.time && request.event.verb != podtrail_audit::Verb::Delete {
        (*known, stored.written) = (format!("v{version}"), request.position.time);
        env.nodes.store.objects.insert(CLUSTER_WIDE, request.name(), stored);
    }
}
