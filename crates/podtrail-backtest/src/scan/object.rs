//! A manifest's object as the API server would decode it, and as the audit event of a request for it.

use anyhow::{Context, anyhow, ensure};
use chrono::{SecondsFormat, Utc};
use podtrail_audit::Event;
use podtrail_kube::names::template_path;
use podtrail_kube::{FieldError, Tree, Version, check_pod_spec, defaults};

use crate::kinds::Resource;

/// What an event does with an object.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Puts it into a cluster of which nothing else is known.
    Create,
    /// Puts it into a cluster that may have it already.
    Update,
    /// Lays it over the one that the cluster has.
    Patch,
    /// Has it judged, and changes nothing.
    Try,
}

pub(super) struct Object<'a> {
    pub(super) tree: Tree<'a>,
    pub(super) resource: Resource,
    pub(super) name: String,
    /// Empty if its kind is in no namespace.
    pub(super) namespace: String,
    /// Where it has a pod's `metadata` and `spec`.
    pub(super) template_path: Option<&'static [&'static str]>,
}

impl<'a> Object<'a> {
    /// An object that names no namespace goes into `namespace`.
    pub(super) fn new(mut tree: Tree<'a>, resource: Resource, namespace: &str) -> anyhow::Result<Self> {
        tree.drop_nulls();
        let text = |key: &str| match &tree["metadata"][key] {
            Tree::Null => Ok(None),
            Tree::Text(text) => Ok(Some(text.to_string()).filter(|text| !text.is_empty())),
            _ => Err(FieldError::new(key, "expected a string").within("metadata")),
        };
        let name = text("name")?.or(text("generateName")?).context("metadata.name is missing")?;
        let namespace =
            if resource.is_namespaced { text("namespace")?.unwrap_or(namespace.to_owned()) } else { String::new() };
        let mut object = Self { tree, resource, name, namespace, template_path: None };
        let has_pod_template = !object.tree["spec"]["template"]["spec"]["containers"].items().is_empty();
        object.template_path = match object.resource.is_built_in {
            true => template_path(object.group_and_version().0, object.kind()),
            false => has_pod_template.then_some(&["spec", "template"]),
        };
        object.check_template()?;
        object.fill_defaults();
        Ok(object)
    }

    pub(super) fn kind(&self) -> &str {
        self.tree["kind"].text()
    }

    pub(super) fn group_and_version(&self) -> (&str, &str) {
        let api_version = self.tree["apiVersion"].text();
        api_version.split_once('/').unwrap_or(("", api_version))
    }

    /// The pod, or the pod template.
    pub(super) fn template(&self) -> Option<&Tree<'a>> {
        Some(self.tree.at(self.template_path?))
    }

    /// For a custom resource with a pod template, the pod that its controller would make. It has the resource's name.
    pub(super) fn stand_in_pod(&self) -> anyhow::Result<Option<Self>> {
        let Some(template) = self.template().filter(|_| !self.resource.is_built_in) else { return Ok(None) };
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| (key, self.tree[key].clone()));
        let owner = Tree::object([api_version, kind, ("name", self.name.clone().into()), ("controller", true.into())]);
        let kept = ["labels", "annotations"].map(|key| (key, template["metadata"][key].clone()));
        let metadata =
            kept.into_iter().chain([("name", self.name.clone().into()), ("ownerReferences", Tree::List(vec![owner]))]);
        let pod = [
            ("apiVersion", "v1".into()),
            ("kind", "Pod".into()),
            ("metadata", metadata.collect()),
            ("spec", template["spec"].clone()),
        ];
        let resource = Resource { plural: "pods".to_owned(), is_namespaced: true, is_built_in: true };
        Self::new(Tree::object(pod), resource, if self.namespace.is_empty() { "default" } else { &self.namespace })
            .map(Some)
    }

    /// `number` tells it from the other events of the scan.
    pub(super) fn event(&self, action: Action, number: usize) -> anyhow::Result<Event> {
        let (verb, uri, code) = match action {
            Action::Create => ("create", "/", 201),
            Action::Update => ("update", "/", 200),
            Action::Patch => ("patch", "/", 200),
            // An accepted pod would count as having passed validation and webhooks, which is what is to be found out.
            Action::Try if self.resource.plural == "pods" => ("create", "/?dryRun=All", 422),
            Action::Try => ("create", "/?dryRun=All", 201),
        };
        let ((group, version), now) =
            (self.group_and_version(), Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true));
        let texts = |texts: &[(&'static str, &str)]| {
            texts.iter().map(|(key, text)| (*key, text.to_string().into())).collect::<Tree<'_>>()
        };
        let mut event = texts(&[
            ("kind", "Event"),
            ("apiVersion", "audit.k8s.io/v1"),
            ("level", "Request"),
            ("auditID", &format!("scan-{number}")),
            ("stage", "ResponseComplete"),
            ("verb", verb),
            ("requestURI", uri),
            ("requestReceivedTimestamp", &now),
            ("stageTimestamp", &now),
        ]);
        let place = [
            ("apiGroup", group),
            ("apiVersion", version),
            ("resource", &self.resource.plural),
            ("namespace", &self.namespace),
            ("name", &self.name),
        ];
        event.set("objectRef", texts(&place));
        event.set("user", Tree::object([]));
        event.set("responseStatus", Tree::object([("code", code.into())]));
        event.set("requestObject", self.tree.clone());
        Event::from_json(&event.to_json()).map_err(|reject| anyhow!(reject.reason))
    }

    fn check_template(&self) -> anyhow::Result<()> {
        let Some((path, template)) = self.template_path.zip(self.template()) else { return Ok(()) };
        let path = [path, &["spec"]].concat().join(".");
        let spec = template.get("spec").with_context(|| format!("{path} is missing"))?;
        check_pod_spec(spec).map_err(|error| error.within(&path))?;
        ensure!(!spec["containers"].items().is_empty(), "{path}.containers is missing or empty");
        Ok(())
    }

    /// An audit event has the object as the server has decoded it, which is with its defaults.
    fn fill_defaults(&mut self) {
        if self.resource.is_namespaced {
            *self.tree.entry(["metadata", "namespace"]) = self.namespace.clone().into();
        }
        if !self.resource.is_built_in {
            return;
        }
        super::defaults::apply(&mut self.tree, &self.name);
        if let Some(path) = self.template_path {
            let template = self.tree.entry(path.iter().copied());
            template.fill("metadata", Tree::object([]));
            defaults::pod_template(template.entry(["spec"]), &Version::or_eras(None)[0]);
        }
    }
}
