//! A policy, a binding and a request in a line each.

use podtrail_kube::{Labels, Tree};
use podtrail_policy::admission::{Details, Document, Failure, Known, LoadError, Operation, Policies, Request, Scope};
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
    let documents: Vec<_> = objects.into_iter().map(|json| Document { origin: "p.yaml".to_owned(), json }).collect();
    Policies::load(&documents)
}

pub(crate) fn labels(pairs: Value) -> Labels {
    serde_json::from_value(pairs).unwrap()
}

pub(crate) struct Write<'a> {
    pub(crate) request: Request<'a>,
    object: Tree<'static>,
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
        };
        Self { request, object: Tree::from(&object).to_static() }
    }

    pub(crate) fn judge(&self, policies: &Policies, scope: Scope) -> Vec<Failure> {
        policies.all()[0].judge(scope, &self.request, self).failures
    }
}

impl Details for Write<'_> {
    fn object(&self) -> Known<'_> {
        Known::Partly(&self.object)
    }
}
