//! The resources that state knows.

use strum::IntoEnumIterator;

/// A pod, or a workload that has a pod template. Owners come before what they own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumIter)]
pub(crate) enum Kind {
    CronJob,
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicationController,
    ReplicaSet,
    Job,
    Pod,
}

impl Kind {
    /// Its API group, resource and kind.
    pub(crate) fn names(self) -> (&'static str, &'static str, &'static str) {
        let (group, resource, kind, _) = BUILT_IN[self as usize];
        (group, resource, kind)
    }

    pub(crate) fn name(self) -> &'static str {
        self.names().2
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::iter().find(|kind| kind.name() == name)
    }

    pub(crate) fn has_replicas(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::ReplicationController | Self::ReplicaSet)
    }

    /// Whether a controller makes one of these for each revision of its template.
    pub(crate) fn is_one_revision(self) -> bool {
        matches!(self, Self::ReplicaSet | Self::ReplicationController)
    }

    /// The pointer to the object that holds the pod's `metadata` and `spec`.
    pub(crate) fn template(self) -> &'static str {
        &self.spec()[..self.spec().len() - "/spec".len()]
    }

    /// The pointer to all that makes the pod: a pod's spec, or a workload's template.
    pub(crate) fn pod(self) -> &'static str {
        if self == Self::Pod { self.spec() } else { self.template() }
    }

    /// The pointer to the PodSpec.
    pub(crate) fn spec(self) -> &'static str {
        match self {
            Self::Pod => "/spec",
            Self::CronJob => "/spec/jobTemplate/spec/template/spec",
            _ => "/spec/template/spec",
        }
    }
}

/// A resource that state follows or shows to its observer. Each may depend on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Resource {
    Namespace,
    Node,
    PriorityClass,
    RuntimeClass,
    Volume,
    Claim,
    Account,
    Quota,
    LimitRange,
    Service,
    /// The older way to bind a pod, which some schedulers still use.
    Binding,
    Tracked(Kind),
    MutatingPolicy,
    MutatingPolicyBinding,
}

impl Resource {
    pub(crate) fn of(group: &str, resource: &str) -> Option<Self> {
        match (group, resource) {
            ("", "bindings") => Some(Self::Binding),
            // Workloads were served under this group too, until Kubernetes 1.16.
            ("extensions", _) => Self::of("apps", resource),
            _ => built_in(group, resource)?.3,
        }
    }
}

const ADMISSION: &str = "admissionregistration.k8s.io";

/// A group, a resource, its kind, and what state follows it as.
type BuiltIn = (&'static str, &'static str, &'static str, Option<Resource>);

/// The common built-in objects. The first eight are in the order of [`Kind`].
pub(crate) const BUILT_IN: [BuiltIn; 33] = [
    ("batch", "cronjobs", "CronJob", Some(Resource::Tracked(Kind::CronJob))),
    ("apps", "deployments", "Deployment", Some(Resource::Tracked(Kind::Deployment))),
    ("apps", "statefulsets", "StatefulSet", Some(Resource::Tracked(Kind::StatefulSet))),
    ("apps", "daemonsets", "DaemonSet", Some(Resource::Tracked(Kind::DaemonSet))),
    ("", "replicationcontrollers", "ReplicationController", Some(Resource::Tracked(Kind::ReplicationController))),
    ("apps", "replicasets", "ReplicaSet", Some(Resource::Tracked(Kind::ReplicaSet))),
    ("batch", "jobs", "Job", Some(Resource::Tracked(Kind::Job))),
    ("", "pods", "Pod", Some(Resource::Tracked(Kind::Pod))),
    ("", "configmaps", "ConfigMap", None),
    ("", "endpoints", "Endpoints", None),
    ("", "events", "Event", None),
    ("", "limitranges", "LimitRange", Some(Resource::LimitRange)),
    ("", "namespaces", "Namespace", Some(Resource::Namespace)),
    ("", "nodes", "Node", Some(Resource::Node)),
    ("", "persistentvolumeclaims", "PersistentVolumeClaim", Some(Resource::Claim)),
    ("", "persistentvolumes", "PersistentVolume", Some(Resource::Volume)),
    ("", "resourcequotas", "ResourceQuota", Some(Resource::Quota)),
    ("", "secrets", "Secret", None),
    ("", "serviceaccounts", "ServiceAccount", Some(Resource::Account)),
    ("", "services", "Service", Some(Resource::Service)),
    (ADMISSION, "mutatingadmissionpolicies", "MutatingAdmissionPolicy", Some(Resource::MutatingPolicy)),
    (
        ADMISSION,
        "mutatingadmissionpolicybindings",
        "MutatingAdmissionPolicyBinding",
        Some(Resource::MutatingPolicyBinding),
    ),
    ("autoscaling", "horizontalpodautoscalers", "HorizontalPodAutoscaler", None),
    ("coordination.k8s.io", "leases", "Lease", None),
    ("discovery.k8s.io", "endpointslices", "EndpointSlice", None),
    ("events.k8s.io", "events", "Event", None),
    ("networking.k8s.io", "ingresses", "Ingress", None),
    ("networking.k8s.io", "networkpolicies", "NetworkPolicy", None),
    ("node.k8s.io", "runtimeclasses", "RuntimeClass", Some(Resource::RuntimeClass)),
    ("policy", "poddisruptionbudgets", "PodDisruptionBudget", None),
    ("rbac.authorization.k8s.io", "rolebindings", "RoleBinding", None),
    ("rbac.authorization.k8s.io", "roles", "Role", None),
    ("scheduling.k8s.io", "priorityclasses", "PriorityClass", Some(Resource::PriorityClass)),
];

fn built_in(group: &str, resource: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|known| (known.1, known.0) == (resource, group))
}

/// The kind of a built-in resource.
pub(crate) fn kind_of(group: &str, resource: &str) -> Option<&'static str> {
    built_in(group, resource).map(|known| known.2)
}

/// Whether the API server itself serves the group, so that a 404 is not for want of a CustomResourceDefinition.
pub(crate) fn is_built_in(group: &str) -> bool {
    matches!(group, "resource.k8s.io" | "storage.k8s.io") || BUILT_IN.iter().any(|known| known.0 == group)
}

/// Whether a subresource opens a connection, which admission sees whatever the verb.
pub(crate) fn connects(subresource: &str) -> bool {
    podtrail_kube::names::CONNECTING.contains(&subresource)
}

/// Whether the group is not one of Kubernetes' own, so that its objects may be another controller's workloads.
pub(crate) fn is_custom(group: &str) -> bool {
    // Some operators, such as Spark's, have a group under `k8s.io` too.
    #[rustfmt::skip]
    const OWN: [&str; 19] = [
        "admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization", "certificates",
        "coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "metrics", "networking",
        "node", "rbac.authorization", "resource", "scheduling", "storage", "storagemigration",
    ];
    group.contains('.') && group.strip_suffix(".k8s.io").is_none_or(|name| !OWN.contains(&name))
}
