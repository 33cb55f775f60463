//! API defaulting of a PodSpec, and the form in which a server writes one.
//!
//! Every function here leaves alone a value of the wrong type, which [`crate::Outline::of`] then reports.

use crate::{Quantity, Tree, Version};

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

/// Gives a pod's spec its defaults, except for requests.
pub(crate) fn pod(spec: &mut Tree<'_>, server: &Version) {
    pod_template(spec, server);
    spec.fill("enableServiceLinks", true);
    host_ports(spec);
}

/// Gives a template's PodSpec its defaults. A pod gets a few more: see [`crate::admission`].
pub fn pod_template(spec: &mut Tree<'_>, server: &Version) {
    tidy(spec, "");
    spec.fill("dnsPolicy", "ClusterFirst");
    spec.fill("restartPolicy", "Always");
    spec.fill("schedulerName", "default-scheduler");
    spec.fill("securityContext", Tree::object([]));
    spec.fill("terminationGracePeriodSeconds", 30);
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec.set("serviceAccountName", account.clone());
        spec.set("serviceAccount", account);
    }
    for list in CONTAINER_LISTS {
        spec.objects(list).for_each(container);
    }
    spec.objects("volumes").for_each(volume);
    if !server.at_least(1, 28) {
        host_ports(spec);
        spec.objects("initContainers").for_each(|container| _ = container.remove("restartPolicy"));
    }
    if !server.at_least(1, 32) {
        spec.remove("resources");
    }
}

/// What a trip through Go's types does to the value of the field `parent`: nulls and empty values vanish, and
/// quantities become canonical.
pub(crate) fn tidy(value: &mut Tree<'_>, parent: &str) {
    match value {
        Tree::List(items) => items.iter_mut().for_each(|item| tidy(item, parent)),
        Tree::Object(fields) if MAPS.contains(&parent) => fields.retain(|_, field| {
            let is_set = !field.is_null();
            if matches!(parent, "requests" | "limits" | "overhead") {
                canonical(field, Quantity::rounded);
            }
            is_set
        }),
        Tree::Object(fields) => fields.retain(|key, field| {
            match field {
                Tree::Null => {}
                Tree::List(_) | Tree::Object(_) => tidy(field, key),
                _ if matches!(key, "sizeLimit" | "divisor") => canonical(field, std::convert::identity),
                _ => {}
            }
            !is_omitted(parent, key, field)
        }),
        _ => {}
    }
}

fn is_omitted(parent: &str, key: &str, value: &Tree<'_>) -> bool {
    let is_zero = match value {
        Tree::Null => return true,
        Tree::List(items) => return items.is_empty(),
        Tree::Object(fields) => return fields.iter().next().is_none() && MAPS.contains(&key),
        Tree::Flag(flag) => !flag,
        Tree::Number(number) => number.as_i64() == Some(0),
        Tree::Text(text) => text.is_empty(),
    };
    is_zero
        && match (parent, key) {
            ("csi", "readOnly") => false,
            ("env" | "tolerations", "value" | "key") | ("httpGet", "path") => true,
            _ => OMITTED_WHEN_ZERO.contains(&key),
        }
}

fn canonical(amount: &mut Tree<'_>, round: fn(Quantity) -> Quantity) {
    if let Ok(quantity) = Quantity::try_from(&*amount) {
        *amount = round(quantity).to_string().into();
    }
}

fn pull_policy(image: &Tree<'_>) -> &'static str {
    let image = image.text();
    let (name, digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if !digest && !image.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

/// Gives the object at `key` a default, if there is such an object.
fn fill_within<'a>(parent: &mut Tree<'a>, key: &str, field: &'a str, default: impl Into<Tree<'a>>) {
    if let Some(object) = parent.get_mut(key) {
        object.fill(field, default);
    }
}

fn container(container: &mut Tree<'_>) {
    container.fill("imagePullPolicy", pull_policy(&container["image"]));
    container.fill("resources", Tree::object([]));
    container.fill("terminationMessagePath", "/dev/termination-log");
    container.fill("terminationMessagePolicy", "File");
    container.objects("ports").for_each(|port| port.fill("protocol", "TCP"));
    container.objects("env").filter_map(|variable| variable.get_mut("valueFrom")).for_each(reference);
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        let Some(probe) = container.get_mut(name) else { continue };
        handler(probe);
        probe.fill("timeoutSeconds", 1);
        probe.fill("periodSeconds", 10);
        probe.fill("successThreshold", 1);
        probe.fill("failureThreshold", 3);
    }
    for hook in ["postStart", "preStop"] {
        container.get_mut("lifecycle").and_then(|hooks| hooks.get_mut(hook)).into_iter().for_each(handler);
    }
}

fn handler(action: &mut Tree<'_>) {
    fill_within(action, "httpGet", "path", "/");
    fill_within(action, "httpGet", "scheme", "HTTP");
    fill_within(action, "grpc", "service", "");
}

fn reference(source: &mut Tree<'_>) {
    fill_within(source, "fieldRef", "apiVersion", "v1");
    fill_within(source, "resourceFieldRef", "divisor", "0");
    fill_within(source, "fileKeyRef", "optional", false);
}

fn volume(volume: &mut Tree<'_>) {
    if volume.fields().all(|(key, _)| key == "name") {
        volume.fill("emptyDir", Tree::object([]));
    }
    downward(volume);
    let Tree::Object(fields) = volume else { return };
    for (kind, source) in fields.iter_mut() {
        match kind {
            "secret" | "configMap" | "downwardAPI" => source.fill("defaultMode", 420),
            "projected" => {
                source.fill("defaultMode", 420);
                for part in source.objects("sources") {
                    fill_within(part, "serviceAccountToken", "expirationSeconds", 3600);
                    downward(part);
                }
            }
            "hostPath" => source.fill("type", ""),
            "image" => source.fill("pullPolicy", pull_policy(&source["reference"])),
            "ephemeral" => {
                if let Some(claim) = source.get_mut("volumeClaimTemplate") {
                    fill_within(claim, "spec", "volumeMode", "Filesystem");
                }
            }
            "iscsi" => source.fill("iscsiInterface", "default"),
            "rbd" => {
                source.fill("pool", "rbd");
                source.fill("user", "admin");
                source.fill("keyring", "/etc/ceph/keyring");
            }
            "scaleIO" => {
                source.fill("storageMode", "ThinProvisioned");
                source.fill("fsType", "xfs");
            }
            "azureDisk" => {
                source.fill("cachingMode", "ReadWrite");
                source.fill("kind", "Shared");
                source.fill("fsType", "ext4");
                source.fill("readOnly", false);
            }
            _ => {}
        }
    }
}

fn downward(source: &mut Tree<'_>) {
    source.get_mut("downwardAPI").into_iter().flat_map(|api| api.objects("items")).for_each(reference);
}

fn host_ports(spec: &mut Tree<'_>) {
    if spec["hostNetwork"] != Tree::Flag(true) {
        return;
    }
    for list in ["initContainers", "containers"] {
        for port in spec.objects(list).flat_map(|container| container.objects("ports")) {
            if let Some(own) = port.get("containerPort").cloned() {
                port.fill("hostPort", own);
            }
        }
    }
}
