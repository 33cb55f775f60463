//! The built-in mutating plug-ins that are on by default. Each is safe to run twice.

use std::sync::LazyLock;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Context, Mutation, Mutator, Operation};
use crate::outline::TOKEN_PATH;
use crate::{Amounts, Labels, LimitRange, OwnedTree, Side, Sizing, Tree, Version, defaults};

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
    tolerations: Vec<OwnedTree>,
}

/// Fills each container's gaps from the first range that has a default.
pub(super) fn limit_ranger(sizing: &mut Sizing, ranges: &[(&str, &LimitRange)], log: &mut Vec<Mutation>) {
    for ((name, range), side) in ranges.iter().flat_map(|range| Side::BOTH.map(|side| (range, side))) {
        for (resource, amount) in range.defaults(side) {
            for container in &mut sizing.containers {
                if container.resources.side(side).contains_key(&resource) {
                    continue;
                }
                container.resources.side_mut(side).insert(resource.clone(), amount.rounded());
                let (field, container) = (container.amount_field(side, &resource).into(), Some(container.name.clone()));
                log.push(Mutation { source: Mutator::LimitRange, name: Some((*name).into()), container, field });
            }
        }
    }
}

/// The plug-ins after the LimitRanger, in the server's order. `spec` is an object. What they add has its defaults.
pub(super) fn on_create<'a>(
    (spec, sizing): (&mut Tree<'a>, &mut Sizing),
    operation: Operation,
    server: &Version,
    context: &Context<'a>,
    log: &mut Vec<Mutation>,
) {
    if operation != Operation::Mirror {
        service_account(&mut Editor { spec, log, source: Mutator::ServiceAccount, name: None }, server, context);
    }
    priority(&mut Editor { spec, log, source: Mutator::Priority, name: None }, context);
    tolerations(&mut Editor { spec, log, source: Mutator::Tolerations, name: None });
    runtime_class(&mut Editor { spec, log, source: Mutator::RuntimeClass, name: None }, sizing, context);
}

/// Changes a spec on one plug-in's behalf, and notes each change.
struct Editor<'e, 'a> {
    spec: &'e mut Tree<'a>,
    log: &'e mut Vec<Mutation>,
    source: Mutator,
    name: Option<CompactString>,
}

impl<'a> Editor<'_, 'a> {
    fn note(&mut self, container: Option<CompactString>, field: &str) {
        let mutation = Mutation { source: self.source, name: self.name.clone(), container, field: field.into() };
        if !self.log.contains(&mutation) {
            self.log.push(mutation);
        }
    }

    /// Returns whether the field was absent.
    fn fill(&mut self, field: &'static str, value: impl Into<Tree<'a>>) -> bool {
        let is_absent = self.spec.get(field).is_none();
        if is_absent {
            self.spec.set(field, value);
            self.note(None, field);
        }
        is_absent
    }

    fn append(&mut self, list: &'static str, item: Tree<'a>) {
        self.spec.entry([list]).push(item);
        self.note(None, list);
    }
}

/// A value from another object, as it is once it stands in a pod's `field`.
fn copied<'a>(mut value: Tree<'a>, field: &str) -> Tree<'a> {
    defaults::tidy(&mut value, field);
    value
}

fn find<'a, T>(objects: &[(&str, &'a T)], name: &str) -> Option<&'a T> {
    objects.iter().find(|(known, _)| *known == name).map(|(_, object)| *object)
}

fn service_account<'a>(editor: &mut Editor<'_, 'a>, server: &Version, context: &Context<'a>) {
    let name = editor.spec["serviceAccountName"].as_str().unwrap_or("default").to_owned();
    let account = find(&context.accounts, &name);
    editor.name = Some(name.as_str().into());
    editor.fill("serviceAccountName", name.clone());
    editor.spec.set("serviceAccount", name.clone());
    if let Some(secrets) = account.map(|account| &account.image_pull_secrets).filter(|secrets| !secrets.is_empty()) {
        let secrets = secrets.iter().map(|secret| secret.iter().map(|(key, value)| (key, value.into())).collect());
        editor.fill("imagePullSecrets", copied(Tree::List(secrets.collect()), "imagePullSecrets"));
    }
    let mounts = match editor.spec["automountServiceAccountToken"] {
        Tree::Flag(mounts) => mounts,
        _ => account.and_then(|account| account.automount_service_account_token) != Some(false),
    };
    if mounts {
        mount_token(editor, token_volume(&name, server));
    }
}

fn token_volume(account: &str, server: &Version) -> Tree<'static> {
    static PROJECTED: LazyLock<Tree<'static>> = LazyLock::new(|| {
        let projected = r#"{"defaultMode": 420, "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [
                {"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
            ]}}
        ]}"#;
        Tree::parse(projected).expect("the text is JSON")
    });
    if server.at_least(1, 21) {
        let name = [TOKEN_VOLUME, UNKNOWN_SUFFIX].concat();
        return Tree::object([("name", name.into()), ("projected", PROJECTED.clone())]);
    }
    let name = Tree::from(format!("{account}-token-{UNKNOWN_SUFFIX}"));
    Tree::object([
        ("name", name.clone()),
        ("secret", Tree::object([("defaultMode", 420.into()), ("secretName", name)])),
    ])
}

fn mount_token<'a>(editor: &mut Editor<'_, 'a>, volume: Tree<'a>) {
    let is_token =
        |name: &&Tree<'a>| **name == volume["name"] || name.as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME));
    let present = editor.spec["volumes"].items().iter().map(|volume| &volume["name"]).find(is_token).cloned();
    let name = present.as_ref().unwrap_or(&volume["name"]);
    let mut mounted = Vec::new();
    for list in ["initContainers", "containers"] {
        for container in editor.spec.objects(list) {
            if container["volumeMounts"].items().iter().all(|mount| mount["mountPath"].as_str() != Some(TOKEN_PATH)) {
                let mount = [("mountPath", TOKEN_PATH.into()), ("name", name.clone()), ("readOnly", true.into())];
                container.entry(["volumeMounts"]).push(Tree::object(mount));
                mounted.push((list, CompactString::from(container["name"].text())));
            }
        }
    }
    if present.is_none() && !mounted.is_empty() {
        editor.append("volumes", volume);
    }
    for (list, name) in mounted {
        let field = [list, "[", &name, "].volumeMounts"].concat();
        editor.note(Some(name), &field);
    }
}

fn priority<'a>(editor: &mut Editor<'_, 'a>, context: &Context<'a>) {
    let defaults = context.priority_classes.iter().filter(|(_, class)| class.global_default);
    let fallback = defaults.min_by_key(|(_, class)| class.value).map(|(name, _)| *name);
    editor.name = editor.spec["priorityClassName"].as_str().or(fallback).map(Into::into);
    let (value, policy) = match editor.name.as_deref() {
        None => (0, None),
        Some("system-cluster-critical") => (2_000_000_000, None),
        Some("system-node-critical") => (2_000_001_000, None),
        Some(name) => match find(&context.priority_classes, name) {
            Some(class) => (class.value, class.preemption_policy.as_deref()),
            None => return,
        },
    };
    if let Some(name) = editor.name.clone() {
        editor.fill("priorityClassName", name.into_string());
    }
    editor.fill("priority", value);
    editor.fill("preemptionPolicy", policy.unwrap_or("PreemptLowerPriority"));
}

fn tolerations(editor: &mut Editor<'_, '_>) {
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers = |toleration: &Tree<'_>| {
            toleration.get("key").is_none_or(|own| own.as_str() == Some(key))
                && toleration.get("effect").is_none_or(|own| own.as_str() == Some("NoExecute"))
        };
        if !editor.spec["tolerations"].items().iter().any(covers) {
            let toleration = [
                ("effect", "NoExecute".into()),
                ("key", key.into()),
                ("operator", "Exists".into()),
                ("tolerationSeconds", 300.into()),
            ];
            editor.append("tolerations", Tree::object(toleration));
        }
    }
}

fn runtime_class<'a>(editor: &mut Editor<'_, 'a>, sizing: &mut Sizing, context: &Context<'a>) {
    editor.name = editor.spec["runtimeClassName"].as_str().map(Into::into);
    let Some(class) = editor.name.as_deref().and_then(|name| find(&context.runtime_classes, name)) else { return };
    let overhead = class.overhead.pod_fixed.iter().map(|(name, amount)| (name.as_str(), amount.rounded()));
    let written: Tree<'a> = overhead.clone().map(|(name, amount)| (name, amount.to_string().into())).collect();
    if !class.overhead.pod_fixed.is_empty() && editor.fill("overhead", written) {
        sizing.overhead = overhead.map(|(name, amount)| (name.into(), amount)).collect();
    }
    if !class.scheduling.node_selector.is_empty() {
        editor.spec.fill("nodeSelector", Tree::object([]));
        if let Some(selector) = editor.spec.get_mut("nodeSelector") {
            class.scheduling.node_selector.iter().for_each(|(key, value)| selector.fill(key, value));
        }
        editor.note(None, "nodeSelector");
    }
    for toleration in class.scheduling.tolerations.iter().map(|toleration| copied(toleration.0.clone(), "tolerations"))
    {
        if !editor.spec["tolerations"].items().contains(&toleration) {
            editor.append("tolerations", toleration);
        }
    }
}
