//! A policy, a binding and a request in a line each.

use podtrail_kube::{Labels, Tree, names};
use podtrail_policy::admission::{
    Details, Failure, Known, LoadError, Operation, Policies, PolicyFile, Request, Scope, UNKNOWN,
};
use serde::Deserialize;
use serde_json::{Value, json};

fn document(kind: &str, mut spec: Value, key: &str, default: Value) -> Value {
    spec.as_object_mut().unwrap().entry(key).or_insert(default);
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec})
}

pub(crate) fn rules(operations: &[&str], resources: &[&str]) -> Value {
    json!([{"apiGroups": ["*"], "apiVersions": ["v1"], "operations": operations, "resources": resources}])
}

/// On pods, unless `spec` says otherwise.
pub(crate) fn policy(spec: Value) -> Value {
    document("ValidatingAdmissionPolicy", spec, "matchConstraints", json!({"resourceRules": rules(&["*"], &["pods"])}))
}

pub(crate) fn binding(spec: Value) -> Value {
    document("ValidatingAdmissionPolicyBinding", spec, "policyName", json!("p"))
}

pub(crate) fn load(objects: impl IntoIterator<Item = Value>) -> Result<Policies, LoadError> {
    load_text(&objects.into_iter().map(|json| json.to_string()).collect::<Vec<_>>().join("\n"))
}

pub(crate) fn load_text(text: &str) -> Result<Policies, LoadError> {
    Policies::load(&[PolicyFile { name: "p.yaml".to_owned(), text: text.to_owned() }])
}

/// The failures of every policy when that user writes the object, each as its policy's name. A `?` follows one that
/// is only possible.
pub(crate) fn refusals(policies: &Policies, operation: Operation, user: &str, object: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (api_version, resource) = (text(&object["apiVersion"]), names::plural(&text(&object["kind"])));
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    let (metadata, known) = (&object["metadata"], labels(json!({"stage": "prod"})));
    let (namespace, name) = (metadata["namespace"].as_str().unwrap_or_default(), metadata["name"].as_str());
    let write = Write { user, ..Write::update(object.clone()) };
    let request = Request {
        operation,
        group,
        version,
        resource: &resource,
        namespace,
        name,
        namespace_labels: Some(&known),
        ..write.request
    };
    let failures = policies.all().iter().flat_map(|policy| {
        let failures = [Scope::Object, Scope::Request].map(|scope| policy.judge(scope, &request, &write).failures);
        failures
            .concat()
            .into_iter()
            .map(|failure| format!("{}{}", policy.name, if failure.certain { "" } else { "?" }))
    });
    failures.collect()
}

/// A pod, a Deployment or a CronJob in that namespace, whose one container has that image.
pub(crate) fn workload(kind: &str, namespace: &str, image: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "a", "image": image}]}});
    let mut object = match kind {
        "Pod" => json!({"apiVersion": "v1", "metadata": pod["metadata"], "spec": pod["spec"]}),
        "CronJob" => json!({"apiVersion": "batch/v1", "spec": {"jobTemplate": {"spec": {"template": pod}}}}),
        _ => json!({"apiVersion": "apps/v1", "spec": {"template": pod}}),
    };
    object["kind"] = kind.into();
    object["metadata"]["name"] = "web".into();
    object["metadata"]["namespace"] = namespace.into();
    object
}

pub(crate) fn labels(pairs: Value) -> Labels {
    serde_json::from_value(pairs).unwrap()
}

pub(crate) struct Write<'a> {
    pub(crate) request: Request<'a>,
    object: Tree<'static>,
    user: &'a str,
}

impl Write<'_> {
    /// Of a pod in the namespace `shop`. Only the new object is known.
    pub(crate) fn update(object: Value) -> Self {
        let request = Request {
            operation: Operation::Update,
            group: "",
            version: "v1",
            resource: "pods",
            subresource: "",
            namespace: "shop",
            name: Some("web"),
            namespace_labels: None,
            server: None,
        };
        Self { request, object: Tree::deserialize(&object).unwrap().to_static(), user: UNKNOWN }
    }

    pub(crate) fn judge(&self, policies: &Policies, scope: Scope) -> Vec<Failure> {
        policies.all()[0].judge(scope, &self.request, self).failures
    }
}

impl Details for Write<'_> {
    fn object(&self) -> Known<'_> {
        Known::Partly(&self.object)
    }

    fn user_info(&self) -> Tree<'_> {
        Tree::object([("username", self.user.into()), ("groups", Tree::List(vec!["staff".into()]))])
    }
}
