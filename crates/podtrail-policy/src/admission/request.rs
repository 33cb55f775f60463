//! A request, as far as the caller knows it.

use podtrail_kube::admission::Context;
use podtrail_kube::{Labels, Tree, Version};

use crate::expression::{Fault, Marks, Outcome, UNKNOWN, Value};

/// The API groups and resources of pods and of what has a pod template. Pods come first.
pub const WORKLOADS: [(&str, &str); 8] = [
    ("", "pods"),
    ("", "replicationcontrollers"),
    ("apps", "daemonsets"),
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("batch", "cronjobs"),
    ("batch", "jobs"),
];

/// What a request does, in admission's terms: a patch is an update, and an exec connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString, strum::EnumIter)]
#[allow(missing_docs)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// What a request is addressed to. That is all that it takes to see that most policies do not apply.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What it does.
    pub operation: Operation,
    /// Empty for the core group.
    pub group: &'a str,
    /// Such as `v1`; empty if it is not known.
    pub version: &'a str,
    /// The plural, such as `pods`.
    pub resource: &'a str,
    /// Such as `scale`; empty for the object itself.
    pub subresource: &'a str,
    /// Empty for a cluster-scoped object; for a Namespace, its name.
    pub namespace: &'a str,
    /// The object's name, if it is known.
    pub name: Option<&'a str>,
    /// The labels of its namespace, if they are known.
    pub namespace_labels: Option<&'a Labels>,
    /// The server's version, if it is known.
    pub server: Option<&'a Version>,
}

/// The rest of a request. Each part is asked for only when a policy reads it, and by default is not known.
pub trait Details {
    /// The object after the write.
    fn object(&self) -> Known<'_> {
        Known::Nothing
    }

    /// The object before it.
    fn old_object(&self) -> Known<'_> {
        Known::Nothing
    }

    /// The Namespace that the object is in.
    fn namespace_object(&self) -> Known<'_> {
        Known::Nothing
    }

    /// `request.userInfo`, in which [`UNKNOWN`] may stand.
    fn user_info(&self) -> Tree<'_> {
        UNKNOWN.into()
    }

    /// Whether it was a dry run.
    fn is_dry_run(&self) -> bool {
        false
    }

    /// What admission would read for a pod in the object's namespace, if all of its LimitRanges are known.
    fn admission(&self) -> Option<&Context<'_>> {
        None
    }
}

/// How much is known of an object.
#[derive(Clone, Copy, Debug)]
pub enum Known<'a> {
    /// There is none, as there is no old object on a create.
    Absent,
    /// There is one, and nothing is known of it.
    Nothing,
    /// All but what [`podtrail_kube::REDACTED`] and [`UNKNOWN`] stand for, and the annotations that
    /// [`podtrail_kube::is_copy_of_object`] names.
    Partly(&'a Tree<'a>),
    /// The same, but it has lost no annotation.
    Restored(&'a Tree<'a>),
    /// All but what [`UNKNOWN`] stands for. Nothing in it was redacted.
    Wholly(&'a Tree<'a>),
}

impl<'a> Known<'a> {
    /// What there is of it.
    pub fn json(self) -> Option<&'a Tree<'a>> {
        match self {
            Self::Partly(json) | Self::Restored(json) | Self::Wholly(json) => Some(json),
            Self::Absent | Self::Nothing => None,
        }
    }

    /// The value of what stands at `path` in it.
    pub(super) fn value(self, path: &[&str]) -> Outcome<'a> {
        let (json, marks) = match self {
            Self::Absent => return Ok(Value::Null),
            Self::Nothing => return Err(Fault::Unknown),
            Self::Partly(json) => (json, Marks::Stored),
            Self::Restored(json) => (json, Marks::UnknownAndRedacted),
            Self::Wholly(json) => (json, Marks::Unknown),
        };
        Value::read(path.iter().fold(json, |parent, key| if parent.is_object() { &parent[key] } else { parent }), marks)
    }
}

impl<'a> Request<'a> {
    pub(super) fn is_for_namespace(&self) -> bool {
        (self.group, self.resource) == ("", "namespaces")
    }

    pub(super) fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() && !self.is_for_namespace()
    }

    /// Its place in [`WORKLOADS`].
    pub(super) fn workload(&self) -> Option<usize> {
        WORKLOADS.iter().position(|workload| *workload == (self.group, self.resource))
    }

    /// Where its object has a pod template, if it is a workload.
    pub fn template_path(&self) -> Option<&'static [&'static str]> {
        match WORKLOADS[self.workload()?].1 {
            "pods" => None,
            "cronjobs" => Some(&["spec", "jobTemplate", "spec", "template"]),
            _ => Some(&["spec", "template"]),
        }
    }

    /// Workloads and the core group have had only `v1` for as long as there have been policies.
    pub(super) fn has_one_version(&self) -> bool {
        self.group.is_empty() || self.workload().is_some()
    }

    pub(super) fn known_version(&self) -> Option<&'a str> {
        Some(self.version).filter(|version| !version.is_empty()).or_else(|| self.has_one_version().then_some("v1"))
    }

    /// The value of `request` in an expression.
    pub(super) fn to_json(self, details: &'a dyn Details) -> Tree<'a> {
        // A pod's kind is known without building the pod.
        let is_pod = (self.group, self.resource, self.subresource) == ("", "pods", "");
        let kind = if is_pod { Some(named("", "v1", ("kind", "Pod"))) } else { kind_of(details) };
        let kind = kind.unwrap_or(UNKNOWN.into());
        let resource = named(self.group, self.known_version().unwrap_or(UNKNOWN), ("resource", self.resource));
        let always = [
            ("dryRun", details.is_dry_run().into()),
            ("kind", kind.clone()),
            ("operation", <&str>::from(self.operation).into()),
            ("options", UNKNOWN.into()),
            ("requestKind", kind),
            ("requestResource", resource.clone()),
            ("resource", resource),
            ("userInfo", details.user_info()),
        ];
        let left_out_if_empty = [
            ("name", self.name.unwrap_or(UNKNOWN)),
            ("namespace", self.namespace),
            ("subResource", self.subresource),
            ("requestSubResource", self.subresource),
        ];
        let present = left_out_if_empty.into_iter().filter(|(_, value)| !value.is_empty());
        always.into_iter().chain(present.map(|(key, value)| (key, value.into()))).collect()
    }
}

/// `request.userInfo` of a user of whom no more than this is known.
pub fn partial_user<'a>(name: Tree<'a>, groups: Tree<'a>) -> Tree<'a> {
    Tree::object([("username", name), ("groups", groups), ("uid", UNKNOWN.into()), ("extra", UNKNOWN.into())])
}

/// A kind or a resource, with its group and version.
fn named<'a>(group: &'a str, version: &'a str, (key, name): (&'a str, &'a str)) -> Tree<'a> {
    Tree::object([("group", group.into()), (key, name.into()), ("version", version.into())])
}

/// The group, version and kind of the new object, or else of the old one.
fn kind_of(details: &dyn Details) -> Option<Tree<'_>> {
    let object = details.object().json().or_else(|| details.old_object().json())?;
    let api_version = object["apiVersion"].as_str()?;
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    Some(named(group, version, ("kind", object["kind"].as_str()?)))
}
