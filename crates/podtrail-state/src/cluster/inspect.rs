//! What a namespace holds now, for those who only ask.

use podtrail_audit::Micros;
use podtrail_kube::Labels;
use podtrail_kube::admission::Context;
use podtrail_kube::quota::Quota;
use strum::IntoEnumIterator;

use super::parts::Cluster;
use crate::kind::Kind;
use crate::manifest::Manifest;
use crate::object::Place;
use crate::table::CLUSTER_WIDE;

/// A pod or workload that has not been deleted.
#[derive(Clone, Copy, Debug)]
pub struct LiveObject<'a> {
    /// Empty for the core group.
    pub api_group: &'a str,
    /// The plural, such as `pods`.
    pub resource: &'a str,
    /// Such as `Pod`.
    pub kind: &'a str,
    /// Its name.
    pub name: &'a str,
    /// The kind and the name at the top of its owner chain.
    pub workload: (&'a str, &'a str),
    /// Whether it has succeeded or failed.
    pub is_finished: bool,
    /// None if no body has shown it.
    pub manifest: Option<Manifest<'a>>,
}

impl Cluster {
    /// Since when everything in a namespace has been known. None if it may hold something that podtrail has not seen.
    pub fn contents_known_since(&self, namespace: &str) -> Option<Micros> {
        let (env, quotas) = (&self.env, &self.env.supporting.quotas.objects);
        let since = env.namespaces.contents_seen.get(CLUSTER_WIDE, namespace).copied();
        let has_all =
            env.admission(namespace).has_all_limit_ranges && quotas.unordered(namespace).all(|(_, it)| it.whole);
        since.filter(|since| has_all && !env.has_gap_after(*since))
    }

    /// A namespace's labels, if a body has shown all of them.
    pub fn namespace_labels(&self, namespace: &str) -> Option<&Labels> {
        self.env.namespaces.get(namespace).filter(|stored| stored.whole).map(|stored| &stored.metadata.labels)
    }

    /// What admission reads for a new pod in a namespace, and whether that includes all of its LimitRanges.
    pub fn admission_context(&self, namespace: &str) -> (Context<'_>, bool) {
        let admission = self.env.admission(namespace);
        (admission.context, admission.has_all_limit_ranges)
    }

    /// The ResourceQuotas of a namespace that a body has shown, by name.
    pub fn quotas(&self, namespace: &str) -> impl Iterator<Item = (&str, &Quota)> + use<'_> {
        self.env.supporting.quotas.known(namespace).map(|(name, quota)| (name, &quota.spec))
    }

    /// The pods and workloads of a namespace, owners first.
    pub fn live_objects<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = LiveObject<'a>> {
        Kind::iter().flat_map(move |kind| {
            self.objects.live[kind as usize].within(namespace).map(move |(name, object)| {
                let (place, content) = (Place { kind, namespace, name }, &object.content);
                let (api_group, resource, kind) = kind.names();
                LiveObject {
                    api_group,
                    resource,
                    kind,
                    name,
                    workload: (&object.lineage.workload_kind, &object.lineage.workload_name),
                    is_finished: content.final_phase.is_some(),
                    manifest: content.template.is_some().then(|| Manifest::of_tracked(place, content)),
                }
            })
        })
    }
}
