//! What is kept of each supporting kind, in the API's own shape so that patches apply to it.

use podtrail_kube::admission::{Account, PriorityClass, RuntimeClass};
use podtrail_kube::{Amounts, CsiSource, LimitRange};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Kept;
use crate::patching::Patch;

pub(crate) trait Supporting: Clone + Default + Serialize + DeserializeOwned {
    /// Applies API defaults, and drops what must not be kept.
    fn tidy(&mut self, _watched: &[String]) {}

    /// Whether the patch tells all that matters, also of an object that was not known.
    fn is_set_whole_by(_patch: &Patch) -> bool {
        false
    }

    /// Whether state needs it. By default even a trace does, since it says that something unknown is there.
    fn is_worth_keeping(_kept: &Kept<Self>, _was_known: bool) -> bool {
        true
    }
}

/// An object of which only the `spec` matters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Specced<T: Default> {
    pub(crate) spec: T,
}

/// A ResourceQuota's `spec`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Quota {
    /// The most of each resource.
    pub hard: Amounts,
    scopes: Vec<String>,
    scope_selector: ScopeSelector,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<ScopeExpression>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeExpression {
    scope_name: String,
}

impl Quota {
    /// The scopes that each of its two fields for them names.
    pub fn scopes(&self) -> [(&'static str, Vec<&str>); 2] {
        let selected = self.scope_selector.match_expressions.iter().map(|expression| expression.scope_name.as_str());
        [("spec.scopes", self.scopes.iter().map(String::as_str).collect()), ("spec.scopeSelector", selected.collect())]
    }
}

/// The `spec` of a PersistentVolume or of a claim.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Storage {
    /// Such as `ReadWriteOnce`.
    pub access_modes: Vec<String>,
    /// The class, as the field has it.
    pub storage_class_name: Option<String>,
    pub(crate) volume_name: String,
    pub(crate) csi: Option<CsiSource>,
}

/// A Service's `spec`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Service {
    /// Such as `NodePort`.
    #[serde(rename = "type")]
    pub kind: String,
    /// An address, `None`, or empty for the server to choose.
    #[serde(rename = "clusterIP")]
    pub cluster_ip: String,
}

impl Supporting for Specced<LimitRange> {
    fn tidy(&mut self, _watched: &[String]) {
        self.spec.apply_defaults();
    }

    /// `limits` is replaced as one list.
    fn is_set_whole_by(patch: &Patch) -> bool {
        matches!(patch, Patch::Strategic(body) | Patch::Ambiguous(body) | Patch::Apply { configuration: body, .. } if body["spec"]["limits"].is_array())
    }
}

impl Supporting for Specced<Storage> {
    fn tidy(&mut self, watched: &[String]) {
        if let Some(csi) = &mut self.spec.csi {
            csi.volume_attributes = csi.volume_attributes.only(watched);
        }
    }

    /// The patch that clears a deleted claim's finalizer must not bring it back.
    fn is_worth_keeping(kept: &Kept<Self>, was_known: bool) -> bool {
        kept.whole || was_known
    }
}

impl Supporting for Account {
    fn is_set_whole_by(_patch: &Patch) -> bool {
        true
    }

    /// Most accounts are as new, which is what admission assumes of one that it does not know.
    fn is_worth_keeping(kept: &Kept<Self>, _was_known: bool) -> bool {
        kept.value != Self::default() || !kept.reported.is_empty()
    }
}

impl Supporting for Specced<Quota> {}
impl Supporting for Specced<Service> {}
impl Supporting for PriorityClass {}
impl Supporting for RuntimeClass {}
