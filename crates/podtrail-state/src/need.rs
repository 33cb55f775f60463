//! Which events matter, judged from their heads alone.

use podtrail_audit::{Head, Need, Stage, Verb};

/// How much of an event [`crate::Cluster`] needs.
pub fn need(head: &Head<'_>) -> Need {
    if !matches!(head.stage, Stage::ResponseComplete | Stage::Panic) {
        return Need::Nothing;
    }
    let pods = (head.api_group, head.resource) == ("", "pods");
    let workload = matches!(
        head.resource,
        "deployments" | "replicasets" | "statefulsets" | "daemonsets" | "jobs" | "cronjobs" | "replicationcontrollers"
    );
    let other = matches!(head.resource, "namespaces" | "nodes" | "limitranges" | "resourcequotas" | "services");
    match (head.verb, head.subresource) {
        (Verb::Other, _) if head.user == "system:apiserver" => Need::Metadata,
        (Verb::Other, _) => Need::Nothing,
        (_, "status") if workload && head.code < 300 => Need::Later,
        (_, "status") if workload => Need::Nothing,
        _ if pods || workload || other => Need::Whole,
        _ if head.user == "system:apiserver" => Need::Metadata,
        _ if !head.namespace.is_empty() && (head.verb == Verb::Create || head.code == 404) => Need::Metadata,
        _ => Need::Nothing,
    }
}
