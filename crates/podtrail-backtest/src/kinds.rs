//! Which resource a manifest's kind is.

use std::collections::HashMap;

use anyhow::bail;
use podtrail_kube::Tree;
use podtrail_kube::names::plural;

use crate::manifests::Manifest;

/// Each built-in API group with its namespaced kinds and its cluster-scoped ones, those of older releases included.
#[rustfmt::skip]
const BUILT_IN: [(&str, &str, &str); 25] = [
    ("", "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
        ResourceQuota Secret Service ServiceAccount", "ComponentStatus Namespace Node PersistentVolume"),
    ("apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling", "HorizontalPodAutoscaler", ""),
    ("batch", "CronJob Job", ""),
    ("policy", "Eviction PodDisruptionBudget", "PodSecurityPolicy"),
    ("admissionregistration.k8s.io", "", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
        MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
        ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    ("authentication.k8s.io", "", "SelfSubjectReview TokenReview"),
    ("authorization.k8s.io", "LocalSubjectAccessReview", "SelfSubjectAccessReview SelfSubjectRulesReview \
        SubjectAccessReview"),
    ("certificates.k8s.io", "PodCertificateRequest", "CertificateSigningRequest ClusterTrustBundle"),
    ("coordination.k8s.io", "Lease LeaseCandidate", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    ("events.k8s.io", "Event", ""),
    ("flowcontrol.apiserver.k8s.io", "", "FlowSchema PriorityLevelConfiguration"),
    ("internal.apiserver.k8s.io", "", "StorageVersion"),
    ("lifecycle.k8s.io", "Eviction EvictionRequest", ""),
    ("networking.k8s.io", "Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io", "", "RuntimeClass"),
    ("rbac.authorization.k8s.io", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io", "ResourceClaim ResourceClaimTemplate", "DeviceClass DeviceTaintRule ResourcePoolStatusRequest \
        ResourceSlice"),
    ("scheduling.k8s.io", "CompositePodGroup PodGroup Workload", "PriorityClass"),
    ("storage.k8s.io", "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"),
    ("storagemigration.k8s.io", "", "StorageVersionMigration"),
    ("extensions", "DaemonSet Deployment Ingress NetworkPolicy ReplicaSet", "PodSecurityPolicy"),
];

#[derive(Clone)]
pub(crate) struct Resource {
    pub(crate) plural: String,
    pub(crate) is_namespaced: bool,
    pub(crate) is_built_in: bool,
}

/// The resources that the manifests themselves define, by group and kind.
pub(crate) struct Definitions(HashMap<(String, String), Resource>);

impl Definitions {
    pub(crate) fn among(manifests: &[Manifest]) -> anyhow::Result<Self> {
        let mut definitions = HashMap::new();
        for manifest in manifests.iter().filter(|manifest| manifest.document.kind == "CustomResourceDefinition") {
            let spec = &manifest.tree()?["spec"];
            let [group, kind, plural] =
                [&spec["group"], &spec["names"]["kind"], &spec["names"]["plural"]].map(|text| text.text().to_owned());
            let is_namespaced = spec["scope"].as_str() != Some("Cluster");
            definitions.insert((group, kind), Resource { plural, is_namespaced, is_built_in: false });
        }
        Ok(Self(definitions))
    }

    /// A custom resource without a definition goes by its kind's name.
    pub(crate) fn resource(&self, manifest: &Manifest, object: &Tree<'_>) -> anyhow::Result<Resource> {
        let ((group, version), kind) = (manifest.document.group_and_version(), &*manifest.document.kind);
        if let Some(defined) = self.0.get(&(group.to_owned(), kind.to_owned())) {
            return Ok(defined.clone());
        }
        let resource = |is_namespaced, is_built_in| Ok(Resource { plural: plural(kind), is_namespaced, is_built_in });
        if let Some((.., is_namespaced)) = built_in().find(|known| (known.0, known.1) == (group, kind)) {
            return resource(is_namespaced, true);
        }
        let namesake = built_in().find(|known| known.1.eq_ignore_ascii_case(kind));
        // A custom group has a dot. Kinds that are newer than this table begin as alpha or beta.
        let is_built_in = !group.contains('.') || BUILT_IN.iter().any(|known| known.0 == group);
        let may_be_new = namesake.is_none() && ["alpha", "beta"].iter().any(|stage| version.contains(stage));
        if is_built_in && !may_be_new {
            let hint = namesake.map_or(String::new(), |(group, kind, _)| match group {
                "" => format!("; the core group, `v1`, has {kind}"),
                _ => format!("; the group {group} has {kind}"),
            });
            bail!("{} has no kind {kind:?}{hint}", manifest.document.api_version);
        }
        resource(!kind.starts_with("Cluster") || object["metadata"]["namespace"].as_str().is_some(), false)
    }
}

/// Each built-in kind, after its group and before whether it is namespaced.
fn built_in() -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    let lists = BUILT_IN
        .into_iter()
        .flat_map(|(group, namespaced, others)| [(group, namespaced, true), (group, others, false)]);
    lists.flat_map(|(group, kinds, is_namespaced)| {
        kinds.split_whitespace().map(move |kind| (group, kind, is_namespaced))
    })
}
