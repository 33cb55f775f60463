//! The built-in mutating plug-ins that are on by default. Each is safe to run twice.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Context, Mutation, Operation, Source};
use crate::defaults::{Preset, fill, objects};
use crate::{Amounts, Labels, LimitRange, Misfit, Side, Sizing, Version};

pub(crate) const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// How the name of the service account token's volume starts. Five random characters follow.
pub const TOKEN_VOLUME: &str = "kube-api-access-";
/// Stands for those five characters where the log does not show them.
pub const UNKNOWN_SUFFIX: &str = "?????";

/// What admission reads of a ServiceAccount.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    automount_service_account_token: Option<bool>,
    image_pull_secrets: Vec<Labels>,
}

/// What admission reads of a PriorityClass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    value: i32,
    global_default: bool,
    preemption_policy: Option<String>,
}

/// What admission reads of a RuntimeClass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct RuntimeClass {
    overhead: Overhead,
    scheduling: Scheduling,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overhead {
    pod_fixed: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scheduling {
    node_selector: Labels,
    tolerations: Vec<Value>,
}

/// Fills each container's gaps from the first range that has a default.
pub(super) fn limit_ranger(
    spec: &mut Value,
    ranges: &[(&str, &LimitRange)],
    log: &mut Vec<Mutation>,
) -> Result<(), Misfit> {
    let mut sizing = Sizing::read(spec)?;
    for ((name, range), side) in ranges.iter().flat_map(|range| Side::BOTH.map(|side| (range, side))) {
        for (resource, amount) in range.defaults(side) {
            for container in &mut sizing.containers {
                if container.resources.side(side).contains_key(&resource) {
                    continue;
                }
                container.resources.side_mut(side).insert(resource.clone(), amount);
                let (field, container) = (container.amount_field(side, &resource), Some(container.name.clone()));
                log.push(Mutation { source: Source::LimitRange, name: Some((*name).to_owned()), container, field });
            }
        }
    }
    sizing.write(spec);
    Ok(())
}

/// The plug-ins after the LimitRanger, in the server's order. `spec` is an object.
pub(super) fn on_create(
    spec: &mut Value,
    operation: Operation,
    server: &Version,
    context: &Context<'_>,
    log: &mut Vec<Mutation>,
) {
    if operation != Operation::Mirror {
        service_account(&mut Editor { spec, log, source: Source::ServiceAccount, name: None }, server, context);
    }
    priority(&mut Editor { spec, log, source: Source::Priority, name: None }, context);
    tolerations(&mut Editor { spec, log, source: Source::Tolerations, name: None });
    runtime_class(&mut Editor { spec, log, source: Source::RuntimeClass, name: None }, context);
}

/// Changes a spec on one plug-in's behalf, and notes each change.
struct Editor<'a> {
    spec: &'a mut Value,
    log: &'a mut Vec<Mutation>,
    source: Source,
    name: Option<String>,
}

impl Editor<'_> {
    fn note(&mut self, container: Option<String>, field: String) {
        let mutation = Mutation { source: self.source, name: self.name.clone(), container, field };
        if !self.log.contains(&mutation) {
            self.log.push(mutation);
        }
    }

    fn fill(&mut self, field: &str, value: Value) {
        if self.spec.get(field).is_none() {
            self.spec[field] = value;
            self.note(None, field.to_owned());
        }
    }

    fn append(&mut self, list: &str, item: Value) {
        push(self.spec, list, item);
        self.note(None, list.to_owned());
    }

    fn items(&self, list: &str) -> impl Iterator<Item = &Value> {
        self.spec[list].as_array().into_iter().flatten()
    }
}

fn push(parent: &mut Value, list: &str, item: Value) {
    match &mut parent[list] {
        Value::Array(items) => items.push(item),
        absent => *absent = json!([item]),
    }
}

fn find<'a, T>(objects: &[(&str, &'a T)], name: &str) -> Option<&'a T> {
    objects.iter().find(|(known, _)| *known == name).map(|(_, object)| *object)
}

fn service_account(editor: &mut Editor<'_>, server: &Version, context: &Context<'_>) {
    let name = editor.spec["serviceAccountName"].as_str().unwrap_or("default").to_owned();
    let account = find(&context.accounts, &name).cloned().unwrap_or_default();
    editor.name = Some(name.clone());
    editor.fill("serviceAccountName", json!(name));
    editor.spec["serviceAccount"] = json!(name);
    if !account.image_pull_secrets.is_empty() {
        editor.fill("imagePullSecrets", json!(account.image_pull_secrets));
    }
    if editor.spec["automountServiceAccountToken"].as_bool().or(account.automount_service_account_token) != Some(false)
    {
        mount_token(editor, token_volume(&name, server));
    }
}

fn token_volume(account: &str, server: &Version) -> Value {
    if !server.at_least(1, 21) {
        let secret = format!("{account}-token-{UNKNOWN_SUFFIX}");
        return json!({"name": secret, "secret": {"secretName": secret, "defaultMode": 420}});
    }
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    json!({"name": format!("{TOKEN_VOLUME}{UNKNOWN_SUFFIX}"), "projected": {"sources": sources, "defaultMode": 420}})
}

fn mount_token(editor: &mut Editor<'_>, volume: Value) {
    let is_token =
        |name: &&Value| **name == volume["name"] || name.as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME));
    let present = editor.items("volumes").map(|volume| &volume["name"]).find(is_token).cloned();
    let mount = json!({"name": present.as_ref().unwrap_or(&volume["name"]), "readOnly": true, "mountPath": TOKEN_PATH});
    let mut mounted = Vec::new();
    for list in ["initContainers", "containers"] {
        for container in objects(editor.spec, list) {
            if objects(container, "volumeMounts").all(|mount| mount["mountPath"] != TOKEN_PATH) {
                push(container, "volumeMounts", mount.clone());
                mounted.push((list, container["name"].as_str().unwrap_or_default().to_owned()));
            }
        }
    }
    if present.is_none() && !mounted.is_empty() {
        editor.append("volumes", volume);
    }
    for (list, name) in mounted {
        let field = format!("{list}[{name}].volumeMounts");
        editor.note(Some(name), field);
    }
}

fn priority(editor: &mut Editor<'_>, context: &Context<'_>) {
    let defaults = context.priority_classes.iter().filter(|(_, class)| class.global_default);
    let fallback = defaults.min_by_key(|(_, class)| class.value).map(|(name, _)| *name);
    editor.name = editor.spec["priorityClassName"].as_str().or(fallback).map(str::to_owned);
    let of_value = |value| PriorityClass { value, ..PriorityClass::default() };
    let class = match editor.name.as_deref() {
        None => of_value(0),
        Some("system-cluster-critical") => of_value(2_000_000_000),
        Some("system-node-critical") => of_value(2_000_001_000),
        Some(name) => match find(&context.priority_classes, name) {
            Some(class) => class.clone(),
            None => return,
        },
    };
    if let Some(name) = editor.name.clone() {
        editor.fill("priorityClassName", json!(name));
    }
    editor.fill("priority", json!(class.value));
    editor.fill("preemptionPolicy", json!(class.preemption_policy.as_deref().unwrap_or("PreemptLowerPriority")));
}

fn tolerations(editor: &mut Editor<'_>) {
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers = |toleration: &Value| {
            toleration.get("key").is_none_or(|own| own == key)
                && toleration.get("effect").is_none_or(|own| own == "NoExecute")
        };
        if !editor.items("tolerations").any(covers) {
            editor.append(
                "tolerations",
                json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}),
            );
        }
    }
}

fn runtime_class(editor: &mut Editor<'_>, context: &Context<'_>) {
    editor.name = editor.spec["runtimeClassName"].as_str().map(str::to_owned);
    let Some(class) = editor.name.as_deref().and_then(|name| find(&context.runtime_classes, name)) else { return };
    if !class.overhead.pod_fixed.is_empty() {
        editor.fill("overhead", json!(class.overhead.pod_fixed));
    }
    if !class.scheduling.node_selector.is_empty() {
        editor.fill("nodeSelector", json!({}));
        for (key, value) in class.scheduling.node_selector.iter() {
            fill(editor.spec, "nodeSelector", &[(key, Preset::Text(value))]);
        }
        editor.note(None, "nodeSelector".to_owned());
    }
    for toleration in &class.scheduling.tolerations {
        if editor.items("tolerations").all(|own| own != toleration) {
            editor.append("tolerations", toleration.clone());
        }
    }
}
