//! API defaulting of a PodSpec, and the form in which a server writes one.
//!
//! Every function here leaves alone a value of the wrong type, which [`crate::Outline::read`] then reports.

use serde_json::{Value, json};

use crate::{Quantity, Version};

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
    let defaults = json!({
        "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
        "securityContext": {}, "terminationGracePeriodSeconds": 30,
    });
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
    fill(spec, "", &json!({"enableServiceLinks": true}));
    host_ports(spec);
}

/// Removes a field, if `parent` is an object that has it.
pub fn remove(parent: &mut Value, key: &str) {
    parent.as_object_mut().and_then(|fields| fields.remove(key));
}

/// Sets those of `defaults` that the object at `pointer` lacks, if there is such an object.
pub(crate) fn fill(root: &mut Value, pointer: &str, defaults: &Value) {
    let Some(Value::Object(fields)) = root.pointer_mut(pointer) else { return };
    for (key, default) in defaults.as_object().into_iter().flatten() {
        fields.entry(key).or_insert_with(|| default.clone());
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
    let defaults = json!({
        "imagePullPolicy": pull_policy(&container["image"]), "resources": {},
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
    });
    fill(container, "", &defaults);
    objects(container, "ports").for_each(|port| fill(port, "", &json!({"protocol": "TCP"})));
    objects(container, "env").filter_map(|variable| variable.get_mut("valueFrom")).for_each(reference);
    let timing = json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3});
    for handler in ["/livenessProbe", "/readinessProbe", "/startupProbe", "/lifecycle/postStart", "/lifecycle/preStop"]
    {
        let Some(action) = container.pointer_mut(handler) else { continue };
        fill(action, "/httpGet", &json!({"path": "/", "scheme": "HTTP"}));
        fill(action, "/grpc", &json!({"service": ""}));
        if handler.ends_with("Probe") {
            fill(action, "", &timing);
        }
    }
}

fn reference(source: &mut Value) {
    fill(source, "/fieldRef", &json!({"apiVersion": "v1"}));
    fill(source, "/resourceFieldRef", &json!({"divisor": "0"}));
    fill(source, "/fileKeyRef", &json!({"optional": false}));
}

fn volume(volume: &mut Value) {
    if volume.as_object().is_some_and(|fields| fields.keys().all(|key| key == "name")) {
        volume["emptyDir"] = json!({});
    }
    for source in ["/secret", "/configMap", "/downwardAPI", "/projected"] {
        fill(volume, source, &json!({"defaultMode": 420}));
    }
    fill(volume, "/hostPath", &json!({"type": ""}));
    fill(volume, "/image", &json!({"pullPolicy": pull_policy(&volume["image"]["reference"])}));
    fill(volume, "/ephemeral/volumeClaimTemplate/spec", &json!({"volumeMode": "Filesystem"}));
    fill(volume, "/iscsi", &json!({"iscsiInterface": "default"}));
    fill(volume, "/rbd", &json!({"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}));
    fill(volume, "/scaleIO", &json!({"storageMode": "ThinProvisioned", "fsType": "xfs"}));
    fill(
        volume,
        "/azureDisk",
        &json!({"cachingMode": "ReadWrite", "kind": "Shared", "fsType": "ext4", "readOnly": false}),
    );
    downward(volume);
    for source in volume.get_mut("projected").into_iter().flat_map(|projected| objects(projected, "sources")) {
        fill(source, "/serviceAccountToken", &json!({"expirationSeconds": 3600}));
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
            let same = json!({"hostPort": port["containerPort"]});
            fill(port, "", &same);
        }
    }
}
