//! Which requests are actions: each write or connection, on any resource, by anyone but Kubernetes itself.

use podtrail_audit::{Head, ObjectRef, Verb};

/// The service accounts of the controller managers, without the `-controller` that most of them end in. Any other
/// account in `kube-system` belongs to an add-on or to a person.
const CONTROLLERS: [&str; 47] = [
    "attachdetach",
    "bootstrap-signer",
    "certificate",
    "cloud-node",
    "cloud-provider",
    "clusterrole-aggregation",
    "cronjob",
    "daemon-set",
    "deployment",
    "device-taint-eviction",
    "disruption",
    "endpoint",
    "endpointslice",
    "endpointslicemirroring",
    "ephemeral-volume",
    "expand",
    "generic-garbage-collector",
    "horizontal-pod-autoscaler",
    "job",
    "kube-apiserver-serving-clustertrustbundle-publisher",
    "kube-proxy",
    "legacy-service-account-token-cleaner",
    "namespace",
    "node",
    "persistent-volume-binder",
    "pod-garbage-collector",
    "podcertificaterequestcleaner",
    "podcheckpoint",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "replication",
    "resource-claim",
    "resourcequota",
    "root-ca-cert-publisher",
    "route",
    "selinux-warning",
    "service",
    "service-account",
    "service-cidrs",
    "statefulset",
    "storage-version-garbage-collector",
    "token-cleaner",
    "ttl",
    "ttl-after-finished",
    "validatingadmissionpolicy-status",
    "volumeattributesclass-protection",
];

/// What an action was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum ActionKind {
    /// An object was created, also by an apply.
    Create,
    /// An object was updated or patched.
    Update,
    /// An object or a collection was deleted.
    Delete,
    /// The `scale` subresource was written.
    Scale,
    /// A pod was evicted.
    Evict,
    /// A command was run in a container.
    Exec,
    /// A container's streams were attached to.
    Attach,
    /// A pod's ports were forwarded.
    PortForward,
    /// An ephemeral container was added to a pod, or a pod was made to debug a node.
    Debug,
}

impl ActionKind {
    /// None for a read, for routine traffic, and for what Kubernetes' own components do. The stage does not count.
    pub(crate) fn of(head: &Head<'_>) -> Option<Self> {
        let kind = match (head.verb, head.subresource) {
            // Over WebSocket the verb of a connection is `get`.
            (Verb::Other, _) | (_, "exec" | "attach" | "portforward") => {
                Self::of_connection(head.resource, head.subresource)?
            }
            (_, "status") => return None,
            (_, "scale") => Self::Scale,
            (_, "eviction") => Self::Evict,
            (_, "ephemeralcontainers") => Self::Debug,
            (Verb::Delete | Verb::DeleteCollection, _) => Self::Delete,
            _ if head.verb == Verb::Create || head.code == 201 => Self::Create,
            _ => Self::Update,
        };
        let is_review = head.api_group.ends_with(".openshift.io") && head.resource.ends_with("reviews");
        let is_routine = matches!(
            (head.api_group, head.resource),
            (_, "")
                | ("" | "events.k8s.io", "events")
                | ("coordination.k8s.io" | "authentication.k8s.io" | "authorization.k8s.io", _)
        );
        (!is_routine && !is_review && !is_component(head.user)).then_some(kind)
    }

    pub(crate) fn of_connection(resource: &str, subresource: &str) -> Option<Self> {
        match (subresource, resource) {
            ("exec", "pods") => Some(Self::Exec),
            ("attach", "pods") => Some(Self::Attach),
            ("portforward", "pods") => Some(Self::PortForward),
            _ => None,
        }
    }
}

/// Whether a request is an exec, an attach or a port-forward. Those show their outcome at the stage `ResponseStarted`,
/// and again at `ResponseComplete`, which may come days later. Only the first of the two must be applied.
pub fn is_connection(object: &ObjectRef) -> bool {
    ActionKind::of_connection(&object.resource, &object.subresource).is_some()
}

/// Whether a user is the API server, a controller, the scheduler, a kubelet or kube-proxy.
pub fn is_component(user: &str) -> bool {
    // Some installers give these two a certificate without the prefix.
    let Some(name) = user.strip_prefix("system:") else {
        return matches!(user, "kube-controller-manager" | "kube-scheduler");
    };
    let is_controller =
        |account: &str| CONTROLLERS.binary_search(&account.strip_suffix("-controller").unwrap_or(account)).is_ok();
    name.starts_with("node:")
        || matches!(
            name,
            "apiserver" | "kube-controller-manager" | "cloud-controller-manager" | "kube-scheduler" | "kube-proxy"
        )
        || name.strip_prefix("serviceaccount:kube-system:").is_some_and(is_controller)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_add_on_in_kube_system_is_no_component() {
        let account = |name: &str| is_component(&format!("system:serviceaccount:kube-system:{name}"));
        assert!(CONTROLLERS.is_sorted());
        assert!(account("replicaset-controller") && account("generic-garbage-collector"));
        assert!(!account("aws-load-balancer-controller") && !account("default"));
        assert!(is_component("system:node:a") && is_component("kube-scheduler") && !is_component("system:admin"));
    }
}
