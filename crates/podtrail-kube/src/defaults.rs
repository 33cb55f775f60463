//! API defaulting of a PodSpec, and the form in which a server writes one.
//!
//! Every function here leaves alone a value of the wrong type, which [`crate::Outline::read`] then reports.

use serde_json::{Value, json};

use crate::{Quantity, Version};
use Preset::{Empty, Flag, Number, Text};

/// The lists of containers in a PodSpec.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// Fields that are maps of strings or quantities, whose keys are the user's.
const MAPS: [&str; 9] = [
    "requests",
    "limits",
    "overhead",
    "nodeSelector",
    "matchLabels",
    "volumeAttributes",
    "options",
    "labels",
    "annotations",
];

/// Fields that Go holds by value, and so leaves out when they are false, 0 or "".
#[rustfmt::skip]
const OMITTED_WHEN_ZERO: [&str; 36] = [
    "dnsPolicy", "effect", "failureThreshold", "host", "hostIP", "hostIPC", "hostNetwork", "hostPID", "hostPort",
    "hostname", "imagePullPolicy", "initialDelaySeconds", "medium", "name", "nodeName", "operator", "periodSeconds",
    "priorityClassName", "protocol", "readOnly", "restartPolicy", "schedulerName", "scheme", "serviceAccount",
    "serviceAccountName", "stdin", "stdinOnce", "subPath", "subPathExpr", "subdomain", "successThreshold",
    "terminationMessagePath", "terminationMessagePolicy", "timeoutSeconds", "tty", "workingDir",
];

/// The items of the list at `key` that are objects.
pub fn objects<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

/// Removes nulls, which mean "absent" to a server.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

/// Gives a template's PodSpec its defaults. A pod gets a few more: see [`crate::admission`].
pub fn template(spec: &mut Value, server: &Version) {
    drop_nulls(spec);
    tidy(spec, "");
    let defaults = [
        ("dnsPolicy", Text("ClusterFirst")),
        ("restartPolicy", Text("Always")),
        ("schedulerName", Text("default-scheduler")),
        ("securityContext", Empty),
        ("terminationGracePeriodSeconds", Number(30)),
    ];
    fill(spec, "", &defaults);
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        (spec["serviceAccountName"], spec["serviceAccount"]) = (account.clone(), account);
    }
    for list in CONTAINER_LISTS {
        objects(spec, list).for_each(container);
    }
    objects(spec, "volumes").for_each(volume);
    if !server.at_least(1, 28) {
        host_ports(spec);
        objects(spec, "initContainers").for_each(|container| remove(container, "restartPolicy"));
    }
    if !server.at_least(1, 32) {
        remove(spec, "resources");
    }
}

/// Gives a pod's spec its defaults, except for requests.
pub(crate) fn pod(spec: &mut Value, server: &Version) {
    template(spec, server);
    fill(spec, "", &[("enableServiceLinks", Flag(true))]);
    host_ports(spec);
}

/// Removes a field, if `parent` is an object that has it.
pub fn remove(parent: &mut Value, key: &str) {
    parent.as_object_mut().and_then(|fields| fields.remove(key));
}

/// Sets those of `defaults` that the object at `path` lacks, if there is such an object.
pub(crate) fn fill(root: &mut Value, path: &str, defaults: &[(&str, Preset<'_>)]) {
    let Some(Value::Object(fields)) = descend(root, path) else { return };
    for &(key, default) in defaults {
        if !fields.contains_key(key) {
            fields.insert(key.to_owned(), default.into());
        }
    }
}

/// The value at a path of keys with dots between them.
fn descend<'a>(root: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    path.split_terminator('.').try_fold(root, |parent, key| parent.get_mut(key))
}

/// A default. Most are there already, so it becomes a [`Value`] only when it is needed.
#[derive(Clone, Copy)]
pub(crate) enum Preset<'a> {
    Text(&'a str),
    Number(u32),
    Flag(bool),
    Empty,
}

impl From<Preset<'_>> for Value {
    fn from(default: Preset<'_>) -> Self {
        match default {
            Text(text) => text.into(),
            Number(number) => number.into(),
            Flag(flag) => flag.into(),
            Empty => json!({}),
        }
    }
}

/// What a trip through Go's types does: empty values vanish, and quantities become canonical.
fn tidy(value: &mut Value, parent: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, parent)),
        Value::Object(fields) if matches!(parent, "requests" | "limits" | "overhead") => {
            fields.values_mut().for_each(|amount| canonical(amount, Quantity::rounded));
        }
        Value::Object(_) if MAPS.contains(&parent) => {}
        Value::Object(fields) => fields.retain(|key, field| {
            tidy(field, key);
            if matches!(key.as_str(), "sizeLimit" | "divisor") {
                canonical(field, std::convert::identity);
            }
            !is_omitted(parent, key, field)
        }),
        _ => {}
    }
}

fn is_omitted(parent: &str, key: &str, value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty() && MAPS.contains(&key),
        _ if *value != "" && *value != false && *value != 0 => false,
        _ => match (parent, key) {
            ("csi", "readOnly") => false,
            ("env" | "tolerations", "value" | "key") | ("httpGet", "path") => true,
            _ => OMITTED_WHEN_ZERO.contains(&key),
        },
    }
}

fn canonical(amount: &mut Value, round: fn(Quantity) -> Quantity) {
    if let Ok(quantity) = Quantity::try_from(amount.clone()) {
        *amount = round(quantity).to_string().into();
    }
}

fn pull_policy(image: &Value) -> &'static str {
    let image = image.as_str().unwrap_or_default();
    let (name, digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if !digest && !image.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn container(container: &mut Value) {
    let defaults = [
        ("imagePullPolicy", Text(pull_policy(&container["image"]))),
        ("resources", Empty),
        ("terminationMessagePath", Text("/dev/termination-log")),
        ("terminationMessagePolicy", Text("File")),
    ];
    fill(container, "", &defaults);
    objects(container, "ports").for_each(|port| fill(port, "", &[("protocol", Text("TCP"))]));
    objects(container, "env").filter_map(|variable| variable.get_mut("valueFrom")).for_each(reference);
    let timing = [
        ("timeoutSeconds", Number(1)),
        ("periodSeconds", Number(10)),
        ("successThreshold", Number(1)),
        ("failureThreshold", Number(3)),
    ];
    for handler in ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"] {
        let Some(action) = descend(container, handler) else { continue };
        fill(action, "httpGet", &[("path", Text("/")), ("scheme", Text("HTTP"))]);
        fill(action, "grpc", &[("service", Text(""))]);
        if handler.ends_with("Probe") {
            fill(action, "", &timing);
        }
    }
}

fn reference(source: &mut Value) {
    fill(source, "fieldRef", &[("apiVersion", Text("v1"))]);
    fill(source, "resourceFieldRef", &[("divisor", Text("0"))]);
    fill(source, "fileKeyRef", &[("optional", Flag(false))]);
}

fn volume(volume: &mut Value) {
    if volume.as_object().is_some_and(|fields| fields.keys().all(|key| key == "name")) {
        volume["emptyDir"] = json!({});
    }
    for source in ["secret", "configMap", "downwardAPI", "projected"] {
        fill(volume, source, &[("defaultMode", Number(420))]);
    }
    fill(volume, "hostPath", &[("type", Text(""))]);
    fill(volume, "image", &[("pullPolicy", Text(pull_policy(&volume["image"]["reference"])))]);
    fill(volume, "ephemeral.volumeClaimTemplate.spec", &[("volumeMode", Text("Filesystem"))]);
    fill(volume, "iscsi", &[("iscsiInterface", Text("default"))]);
    fill(volume, "rbd", &[("pool", Text("rbd")), ("user", Text("admin")), ("keyring", Text("/etc/ceph/keyring"))]);
    fill(volume, "scaleIO", &[("storageMode", Text("ThinProvisioned")), ("fsType", Text("xfs"))]);
    fill(
        volume,
        "azureDisk",
        &[
            ("cachingMode", Text("ReadWrite")),
            ("kind", Text("Shared")),
            ("fsType", Text("ext4")),
            ("readOnly", Flag(false)),
        ],
    );
    downward(volume);
    for source in volume.get_mut("projected").into_iter().flat_map(|projected| objects(projected, "sources")) {
        fill(source, "serviceAccountToken", &[("expirationSeconds", Number(3600))]);
        downward(source);
    }
}

fn downward(source: &mut Value) {
    source.get_mut("downwardAPI").into_iter().flat_map(|api| objects(api, "items")).for_each(reference);
}

fn host_ports(spec: &mut Value) {
    if spec["hostNetwork"] != true {
        return;
    }
    for list in ["initContainers", "containers"] {
        for port in objects(spec, list).flat_map(|container| objects(container, "ports")) {
            if port.get("hostPort").is_none() {
                port["hostPort"] = port["containerPort"].clone();
            }
        }
    }
}
