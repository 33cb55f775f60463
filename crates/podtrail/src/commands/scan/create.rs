//! A manifest as the audit event of its creation.

use std::sync::LazyLock;

use anyhow::{anyhow, bail};
use chrono::{SecondsFormat, Utc};
use podtrail_audit::Event;
use podtrail_kube::{Misfit, Version, defaults};
use podtrail_policy::security::PodSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::manifests::{Manifest, template_path};

/// The built-in kinds that are in no namespace, besides those whose name starts with `Cluster`.
#[rustfmt::skip]
const CLUSTER_SCOPED: [&str; 22] = [
    "APIService", "CSIDriver", "CSINode", "CertificateSigningRequest", "CustomResourceDefinition", "DeviceClass",
    "FlowSchema", "IngressClass", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass",
    "PriorityLevelConfiguration", "RuntimeClass", "StorageClass", "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration", "VolumeAttributesClass",
];

/// The kinds that admission consults for a pod, in the order in which to create them.
const SURROUNDINGS: [&str; 5] = ["Namespace", "LimitRange", "ServiceAccount", "PriorityClass", "RuntimeClass"];

/// What an event does with a manifest.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Puts it into a cluster of which nothing else is known.
    Create,
    /// Puts it into a cluster that may have it already.
    Update,
    /// Has it judged, and changes nothing.
    Try,
}

/// One entry of `defaults.yaml`.
#[derive(Deserialize)]
struct Defaults {
    kind: String,
    when: Option<(String, Value)>,
    fill: Value,
}

impl Manifest {
    fn kind(&self) -> &str {
        self.json["kind"].as_str().unwrap_or_default()
    }

    fn group_and_version(&self) -> (&str, &str) {
        let api_version = self.json["apiVersion"].as_str().unwrap_or_default();
        api_version.split_once('/').unwrap_or(("", api_version))
    }

    fn is_built_in(&self) -> bool {
        let (group, _) = self.group_and_version();
        !group.contains('.') || group.ends_with(".k8s.io")
    }

    /// Where it has a pod's `metadata` and `spec`.
    pub(super) fn template_path(&self) -> Option<&'static [&'static str]> {
        template_path(self.group_and_version().0, self.kind())
    }

    /// Its turn, if it is one of the objects that pods depend on.
    pub(super) fn precedence(&self) -> Option<usize> {
        SURROUNDINGS.iter().position(|kind| *kind == self.kind() && self.is_built_in())
    }

    /// Its resource, and whether that is namespaced: by its definition if `all` has it, or else by its kind's name.
    fn resource(&self, all: &[Manifest]) -> (String, bool) {
        let (kind, (group, _)) = (self.kind(), self.group_and_version());
        let mut definitions =
            all.iter().filter(|other| !self.is_built_in() && other.kind() == "CustomResourceDefinition");
        if let Some(definition) = definitions
            .find(|other| other.json["spec"]["group"] == group && other.json["spec"]["names"]["kind"] == kind)
        {
            let spec = &definition.json["spec"];
            return (spec["names"]["plural"].as_str().unwrap_or_default().to_owned(), spec["scope"] != "Cluster");
        }
        let singular = kind.to_ascii_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if singular == "endpoints" => singular,
            _ if ["s", "x", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => singular + "es",
            _ => singular + "s",
        };
        let by_name = kind.starts_with("Cluster") && self.json["metadata"]["namespace"].is_null();
        (plural, !by_name && !(self.is_built_in() && (CLUSTER_SCOPED.contains(&kind) || kind.starts_with("Cluster"))))
    }
}

/// The event for `all[place]`. An object that names no namespace goes into `namespace`.
pub(super) fn event(all: &[Manifest], place: usize, namespace: &str, action: Action) -> anyhow::Result<Event> {
    let manifest = &all[place];
    let ((group, version), (resource, namespaced)) = (manifest.group_and_version(), manifest.resource(all));
    let metadata = &manifest.json["metadata"];
    let text = |key: &str| match &metadata[key] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        _ => Err(Misfit::new(key, "expected a string").within("metadata")),
    };
    let Some(name) = text("name")?.or(text("generateName")?) else { bail!("metadata.name is missing") };
    let namespace = if namespaced { text("namespace")?.unwrap_or(namespace) } else { "" };
    let mut object = defaulted(manifest)?;
    if namespaced {
        object["metadata"]["namespace"] = namespace.into();
    }
    let (verb, query, code) = match action {
        Action::Create => ("create", "", 201),
        Action::Update => ("update", "", 200),
        // An accepted pod would count as having passed validation and webhooks, which is what is to be found out.
        Action::Try if resource == "pods" => ("create", "?dryRun=All", 422),
        Action::Try => ("create", "?dryRun=All", 201),
    };
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
    let event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Request", "auditID": format!("{verb}-{place}{query}"),
        "stage": "ResponseComplete", "verb": verb, "user": {},
        "requestURI": format!("/{query}"),
        "objectRef": {"apiGroup": group, "apiVersion": version, "resource": resource, "namespace": namespace, "name": name},
        "responseStatus": {"code": code}, "requestObject": object, "requestReceivedTimestamp": now, "stageTimestamp": now,
    });
    Event::from_json(&event.to_string()).map_err(|reject| anyhow!(reject.reason))
}

/// The object as the server has it once it is decoded, which is how an audit event has it.
fn defaulted(manifest: &Manifest) -> anyhow::Result<Value> {
    static DEFAULTS: LazyLock<Vec<Defaults>> =
        LazyLock::new(|| serde_saphyr::from_str(include_str!("defaults.yaml")).expect("the defaults are valid"));
    let mut object = manifest.json.clone();
    defaults::drop_nulls(&mut object);
    for entry in DEFAULTS.iter().filter(|entry| entry.kind == manifest.kind() && manifest.is_built_in()) {
        if entry.when.as_ref().is_none_or(|(path, wanted)| object.pointer(path).unwrap_or(&Value::Null) == wanted) {
            fill(&mut object, &entry.fill);
        }
    }
    if manifest.precedence() == Some(0) {
        let labels = json!({"metadata": {"labels": {"kubernetes.io/metadata.name": object["metadata"]["name"]}}});
        fill(&mut object, &labels);
    }
    let Some(path) = manifest.template_path() else { return Ok(object) };
    let path = [path, &["spec"]].concat();
    let Some(spec) = path.iter().try_fold(&mut object, |parent, key| parent.get_mut(key)) else {
        bail!("{} is missing", path.join("."));
    };
    Misfit::read_tree::<PodSpec>(spec).map_err(|misfit| misfit.within(&path.join(".")))?;
    if spec["containers"].get(0).is_none() {
        bail!("{}.containers is missing or empty", path.join("."));
    }
    defaults::template(spec, &Version::or_eras(None)[0]);
    Ok(object)
}

/// Adds what `value` lacks of `defaults`. Lists are never added, only filled in.
fn fill(value: &mut Value, defaults: &Value) {
    match (value, defaults) {
        (Value::Array(items), Value::Array(each)) => items.iter_mut().for_each(|item| fill(item, &each[0])),
        (Value::Object(fields), Value::Object(defaults)) => {
            for (key, default) in defaults {
                match default {
                    Value::Array(_) => fields.get_mut(key).into_iter().for_each(|items| fill(items, default)),
                    Value::Object(_) => fill(fields.entry(key).or_insert(json!({})), default),
                    _ => _ = fields.entry(key).or_insert(default.clone()),
                }
            }
        }
        _ => {}
    }
}
