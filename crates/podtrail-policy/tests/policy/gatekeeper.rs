//! Gatekeeper's files.

use podtrail_policy::admission::{Operation, Policies};
use serde_json::json;

use crate::support::{load_text, refusals, workload};

const TEMPLATE: &str = "
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: registry}
spec:
  crd:
    spec:
      names: {kind: Registry}
      validation: {openAPIV3Schema: {properties: {prefix: {default: ours/}}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    code:
    - engine: Rego
      source: {rego: package registry}
    - engine: K8sNativeValidation
      source:
        validations:
        - expression: >-
            request.operation == 'UPDATE' ||
            variables.anyObject.spec.containers.all(c, c.image.startsWith(variables.params.prefix))
";

fn with_constraint(template: &str, spec: &str) -> Policies {
    let constraint = format!(
        "{{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Registry, metadata: {{name: c}}, spec: {spec}}}"
    );
    load_text(&format!("{template}\n---\n{constraint}\n")).unwrap()
}

#[test]
fn a_constraint_gives_its_template_parameters_and_their_defaults() {
    let refuses = |parameters: &str, operation, image| {
        let policies = with_constraint(TEMPLATE, &format!("{{parameters: {parameters}}}"));
        refusals(&policies, operation, "ann", &workload("Pod", "shop", image)) == ["c"]
    };
    assert!(refuses("{}", Operation::Create, "theirs/web") && !refuses("{}", Operation::Create, "ours/web"));
    assert!(!refuses("{prefix: theirs/}", Operation::Create, "theirs/web"));
    assert!(!refuses("{}", Operation::Update, "theirs/web") && !refuses("{}", Operation::Delete, "theirs/web"));
}

#[test]
fn a_template_that_reads_the_operation_still_gives_violations() {
    let policies = with_constraint(TEMPLATE, "{match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}}");
    assert!(policies.all()[0].is_about_pods() && !policies.all()[0].judges_requests());
}

#[test]
fn a_constraint_chooses_its_objects() {
    let cases = [
        ("{kinds: [{apiGroups: [''], kinds: [Service, Pod]}]}", true),
        ("{kinds: [{apiGroups: [apps], kinds: ['*']}]}", false),
        ("{scope: Cluster}", false),
        ("{namespaces: ['*op']}", true),
        ("{namespaces: [other]}", false),
        ("{excludedNamespaces: ['sh*']}", false),
        ("{name: 'w*', labelSelector: {matchLabels: {app: web}}}", true),
        ("{name: db}", false),
        ("{namespaceSelector: {matchLabels: {stage: dev}}}", false),
    ];
    for (matched, expected) in cases {
        let policies = with_constraint(TEMPLATE, &format!("{{parameters: {{}}, match: {matched}}}"));
        assert_eq!(
            refusals(&policies, Operation::Create, "ann", &workload("Pod", "shop", "web")) == ["c"],
            expected,
            "{matched}"
        );
    }
    // A list of namespaces does not spare an object that is in none.
    let (policies, node) =
        (with_constraint(TEMPLATE, "{match: {namespaces: [shop]}}"), json!({"apiVersion": "v1", "kind": "Node"}));
    assert_eq!(refusals(&policies, Operation::Create, "ann", &node), ["c"]);
}

#[test]
fn a_constraint_without_cel_is_named_as_not_judged() {
    let reason = |template: &str| with_constraint(template, "{}").all()[0].not_judged.clone();
    let only_rego = &TEMPLATE[..TEMPLATE.find("    - engine: K8s").unwrap()];
    assert_eq!(reason(only_rego).unwrap(), "its template registry is written only in Rego");
    assert_eq!(reason("").unwrap(), "none of the files has the template of Registry");
    assert_eq!(reason(TEMPLATE), None);
}
