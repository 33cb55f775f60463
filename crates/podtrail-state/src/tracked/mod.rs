//! Pods and workloads: the objects that have a pod spec, and a life that revisions tell.

mod draft;
mod lineage;
mod rebuild;
mod removal;
mod report;
mod status;
mod store;

use std::sync::Arc;

use compact_str::CompactString;
use podtrail_audit::{Micros, Verb};
use podtrail_kube::{Labels, Misfit, Qos};
use serde::{Deserialize, Serialize};

use lineage::Lineage;
pub(crate) use removal::Tombstone;
pub(crate) use status::Binding;
pub(crate) use store::Refusal;

use crate::cluster::Turn;
use crate::kind::Kind;
use crate::patching::Managers;
use crate::spec::Spec;
use crate::{Cluster, Metadata};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A pod or workload in state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tracked {
    /// None if it is not in state: refused, rehearsed or nameless.
    id: Option<u128>,
    /// How many revisions it has had.
    sequence: u32,
    /// Whether its creation was missed.
    #[serde(skip_serializing_if = "is_default")]
    adopted: bool,
    born: Micros,
    written: Micros,
    content: Content,
    lineage: Lineage,
    /// The fingerprints of its findings.
    reported: Vec<u64>,
}

/// What writes change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Content {
    uid: CompactString,
    resource_version: Option<u64>,
    metadata: Metadata,
    /// None if no body has shown it.
    form: Option<Form>,
    /// Some if the pod is bound; empty if the log does not say where.
    #[serde(skip_serializing_if = "is_default")]
    node: Option<CompactString>,
    /// `Succeeded` or `Failed`.
    #[serde(skip_serializing_if = "is_default")]
    final_phase: Option<CompactString>,
    /// Whether it has been deleted and only finalizers hold it.
    #[serde(skip_serializing_if = "is_default")]
    due: bool,
    #[serde(skip_serializing_if = "Managers::is_empty")]
    managers: Managers,
}

/// A pod's spec, or a workload's template.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Form {
    spec: Arc<Spec>,
    /// A digest of a template's `env` values, if all have been seen at once since they last changed.
    #[serde(default, skip_serializing_if = "is_default")]
    env: Option<u16>,
    /// The end of the name of a pod's token volume.
    #[serde(default, skip_serializing_if = "is_default")]
    token: CompactString,
    /// A template's watched labels.
    #[serde(default, skip_serializing_if = "is_default")]
    labels: Labels,
    /// A template's watched annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    annotations: Labels,
    /// The containers that a pod's author wrote.
    #[serde(default)]
    supplied: Arc<[String]>,
    /// A pod's class, which never changes.
    #[serde(default)]
    qos: Option<Qos>,
    /// Whether a pod's LimitRange defaults are a guess.
    #[serde(default, skip_serializing_if = "is_default")]
    guessed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

/// Why the stored spec may differ from the one in state, until the next full body.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Doubt {
    /// A patch could be read in two ways, and this is the other result.
    Rival(Arc<Spec>),
    /// This user made a write whose result is not known.
    Unseen(CompactString),
}

impl Form {
    /// Whether the two give the same pod, as far as is known.
    fn is_like(&self, other: &Self) -> bool {
        let same_env = self.env.zip(other.env).is_none_or(|(ours, theirs)| ours == theirs);
        self.spec.id == other.spec.id
            && same_env
            && (&self.labels, &self.annotations) == (&other.labels, &other.annotations)
    }
}

impl Content {
    /// Whether a full body would tell something new about the spec.
    fn is_unsure(&self) -> bool {
        self.form.as_ref().is_none_or(|form| form.doubt.is_some() || form.guessed)
    }

    fn is_other_than(&self, uid: &str) -> bool {
        !uid.is_empty() && !self.uid.is_empty() && self.uid != uid
    }
}

impl Tracked {
    pub(crate) fn specs(&self) -> impl Iterator<Item = &Arc<Spec>> {
        self.content
            .form
            .iter()
            .flat_map(|form| match &form.doubt {
                Some(Doubt::Rival(rival)) => [Some(&form.spec), Some(rival)],
                _ => [Some(&form.spec), None],
            })
            .flatten()
    }

    pub(crate) fn specs_mut(&mut self) -> impl Iterator<Item = &mut Arc<Spec>> {
        self.content
            .form
            .iter_mut()
            .flat_map(|form| match &mut form.doubt {
                Some(Doubt::Rival(rival)) => [Some(&mut form.spec), Some(rival)],
                _ => [Some(&mut form.spec), None],
            })
            .flatten()
    }
}

/// Where an object is in state.
#[derive(Clone, Copy)]
struct Place<'a> {
    kind: Kind,
    namespace: &'a str,
    name: &'a str,
}

impl Cluster {
    fn tracked(&self, place: Place<'_>) -> Option<&Tracked> {
        self.objects[place.kind as usize].get(place.namespace, place.name).map(Box::as_ref)
    }

    fn tracked_mut(&mut self, place: Place<'_>) -> Option<&mut Tracked> {
        self.objects[place.kind as usize].get_mut(place.namespace, place.name).map(Box::as_mut)
    }

    pub(crate) fn write_tracked(&mut self, turn: &mut Turn<'_>, kind: Kind) -> Result<(), Misfit> {
        let request = turn.request;
        let place = Place { kind, namespace: request.namespace(), name: request.name() };
        let object = &request.event.object;
        match (request.event.verb, if object.resource == "bindings" { "binding" } else { &object.subresource }) {
            (Verb::Create | Verb::Update | Verb::Patch, "" | "resize" | "ephemeralcontainers") => {
                self.write_spec(turn, place)
            }
            _ if !request.is_admitted() => Ok(()),
            (Verb::Delete, "") | (Verb::Create, "eviction") => self.delete(turn, place),
            (Verb::DeleteCollection, "") => self.delete_collection(turn, place),
            (Verb::Create, "binding") => self.bind(turn, place),
            (_, "status") => self.write_status(turn, place),
            _ => Ok(()),
        }
    }
}
