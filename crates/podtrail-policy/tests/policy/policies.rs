//! Matching, parameters, messages and loading.

use podtrail_kube::{REDACTED, Version};
use podtrail_policy::admission::{Details, Operation, Request, Scope};
use serde_json::{Value, json};

use crate::support::{Write, binding, labels, load, policy, rules};

/// None if it passes, and else whether it certainly fails.
fn fails(documents: impl IntoIterator<Item = Value>, write: &Write<'_>, scope: Scope) -> Option<bool> {
    write.judge(&load(documents).unwrap(), scope).pop().map(|failure| failure.certain)
}

fn refusing(constraints: Value) -> Value {
    policy(json!({"matchConstraints": constraints, "validations": [{"expression": "false"}]}))
}

#[test]
fn a_rule_is_about_the_object_only_if_no_request_could_change_its_verdict() {
    let write = Write::update(json!({"apiVersion": "v1", "kind": "Pod"}));
    let cases = [
        (&["CREATE", "UPDATE"][..], "false", Scope::Object),
        (&["*"], "request.kind.kind != 'Pod' || request.namespace != 'shop'", Scope::Object),
        (&["UPDATE"], "false", Scope::Request),
        (&["*"], "request.operation == 'CREATE'", Scope::Request),
        (&["*"], "variables.old && false", Scope::Request),
    ];
    for (operations, expression, expected) in cases {
        let document = policy(json!({
            "matchConstraints": {"resourceRules": rules(operations, &["pods"])},
            "variables": [{"name": "old", "expression": "oldObject == null"}],
            "validations": [{"expression": expression}],
        }));
        for scope in [Scope::Object, Scope::Request] {
            assert_eq!(fails([document.clone()], &write, scope), (scope == expected).then_some(true), "{expression}");
        }
    }
}

#[test]
fn resources_match_as_the_server_matches_them() {
    let cases = [
        ("*", ("", "v1", "services", ""), Some(true)),
        ("*", ("", "v1", "pods", "exec"), None),
        ("pods/*", ("", "v1", "pods", "exec"), Some(true)),
        ("*/scale", ("apps", "", "deployments", "scale"), Some(true)),
        ("*", ("autoscaling", "v2", "horizontalpodautoscalers", ""), Some(false)),
        ("*", ("authentication.k8s.io", "v1", "tokenreviews", ""), None),
    ];
    for (pattern, (group, version, resource, subresource), expected) in cases {
        let mut write = Write::update(json!({}));
        write.request =
            Request { group, version, resource, subresource, operation: Operation::Create, ..write.request };
        let document = refusing(json!({"resourceRules": rules(&["*"], &[pattern])}));
        assert_eq!(fails([document], &write, Scope::Request), expected, "{pattern} on {resource}/{subresource}");
    }
}

#[test]
fn a_selector_on_an_unknown_namespace_makes_a_failure_possible() {
    let selecting = |key: &str, value: &str| {
        let selector = json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]});
        [refusing(json!({"resourceRules": rules(&["*"], &["pods"]), "namespaceSelector": selector}))]
    };
    let mut write = Write::update(json!({}));
    assert_eq!(fails(selecting("stage", "dev"), &write, Scope::Object), Some(false));
    assert_eq!(fails(selecting("kubernetes.io/metadata.name", "shop"), &write, Scope::Object), None);
    let known = labels(json!({"stage": "dev"}));
    write.request.namespace_labels = Some(&known);
    assert_eq!(fails(selecting("stage", "dev"), &write, Scope::Object), None);
    assert_eq!(fails(selecting("stage", "prod"), &write, Scope::Object), Some(true));
}

#[test]
fn a_false_condition_outweighs_one_that_fails_or_is_unknown() {
    let cases = [
        (["object.missing", "false"], "Fail", None),
        (["object.missing", "true"], "Fail", Some(true)),
        (["object.missing", "true"], "Ignore", None),
        (["object.secret == 'a'", "true"], "Fail", Some(false)),
        (["object.secret == 'a'", "false"], "Fail", None),
    ];
    for (conditions, failure_policy, expected) in cases {
        let document = policy(json!({
            "matchConditions": conditions.map(|expression| json!({"name": "c", "expression": expression})),
            "validations": [{"expression": "false"}], "failurePolicy": failure_policy,
        }));
        let write = Write::update(json!({"secret": REDACTED}));
        assert_eq!(fails([document], &write, Scope::Object), expected, "{conditions:?}");
    }
}

#[test]
fn parameters_are_chosen_by_name_selector_and_namespace_and_get_their_defaults() {
    let limits = |name: &str, namespace: &str, spec: Value| {
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"name": name}});
        json!({"apiVersion": "example.com/v1", "kind": "Limits", "metadata": metadata, "spec": spec})
    };
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": {"most": {"default": 1}}}}}});
    let documents = [
        policy(json!({
            "paramKind": {"apiVersion": "example.com/v1", "kind": "Limits"},
            "validations": [{"expression": "object.n <= params.spec.most", "messageExpression": "string(params.spec.most)"}],
        })),
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
            "group": "example.com", "names": {"kind": "Limits"}, "versions": [{"name": "v1", "schema": schema}],
        }}),
        limits("a", "shop", json!({"most": 2})),
        limits("a", "other", json!({"most": 9})),
        limits("b", "other", json!({})),
    ];
    let cases = [
        (json!({"name": "a"}), Some("2")),
        (json!({"name": "a", "namespace": "other"}), None),
        (json!({"selector": {}, "namespace": "other"}), Some("1")),
        (json!({"selector": {"matchLabels": {"name": "a"}}, "namespace": "other"}), None),
        (json!({"name": "b"}), Some("the binding's parameter object is missing")),
        (json!({"name": "b", "parameterNotFoundAction": "Allow"}), None),
    ];
    for (reference, expected) in cases {
        let policies = load(documents.iter().cloned().chain([binding(json!({"paramRef": reference}))])).unwrap();
        let failure = Write::update(json!({"n": 5})).judge(&policies, Scope::Object).pop();
        assert_eq!(failure.map(|failure| failure.message).as_deref(), expected, "{reference}");
    }
}

#[test]
fn a_message_falls_back_as_on_the_server() {
    let cases = [
        ("'got ' + object.secret", "fixed", "got [redacted]"),
        ("object.missing", "fixed", "fixed"),
        ("'two\\nlines'", "fixed", "fixed"),
        ("' '", "", "failed expression: false"),
    ];
    for (computed, fixed, expected) in cases {
        let validation = json!({"expression": "false", "message": fixed, "messageExpression": computed});
        let policies = load([policy(json!({"validations": [validation]}))]).unwrap();
        assert_eq!(Write::update(json!({"secret": REDACTED})).judge(&policies, Scope::Object)[0].message, expected);
    }
}

#[test]
fn mistakes_are_errors_or_warnings_that_name_their_place() {
    let error = |documents: &[Value]| load(documents.to_vec()).unwrap_err().to_string();
    assert_eq!(
        error(&[policy(json!({"validations": [{"expression": "true"}, {"expression": "objekt.a"}]}))]),
        "p.yaml:1: ValidatingAdmissionPolicy \"p\": validations[1].expression does not compile: \
         undeclared reference to 'objekt', in `objekt.a`"
    );
    assert!(error(&[policy(json!({"validation": []}))]).contains("spec.validation: expected one of"));
    assert!(error(&[refusing(json!({"resourceRules": rules(&["PATCH"], &["pods"])}))]).contains("operations[0]"));
    assert!(error(&[refusing(json!({}))]).contains("resourceRules: expected a rule"));
    assert!(error(&[binding(json!({"paramRef": {}}))]).contains("either a name or a selector"));
    assert!(error(&[policy(json!({})), policy(json!({"failurePolicy": "Ignore"}))]).contains("differs from the one"));

    let policies = load([policy(json!({})), binding(json!({"policyName": "q"}))]).unwrap();
    assert_eq!(policies.all()[0].not_judged.as_deref(), Some("no binding names it"));
    assert!(policies.warnings().iter().any(|warning| warning.contains("names the policy q, which none of the files")));
    assert!(error(&[json!({"apiVersion": "v1", "kind": "ConfigMap"})]).starts_with("p.yaml: there is no Validating"));
    assert!(error(&[policy(json!({})), json!({"kind": "A"})]).starts_with("p.yaml:2: this is not a Kubernetes object"));
}

#[test]
fn an_error_in_an_audit_annotation_is_a_failure_unless_errors_are_ignored() {
    let cases = [
        ("string(object.n)", "Fail", None),
        ("object.n > 1 ? null : 'few'", "Fail", None),
        ("object.secret", "Fail", None),
        ("string(object.missing)", "Fail", Some(true)),
        ("object.n", "Fail", Some(true)),
        ("string(object.missing)", "Ignore", None),
    ];
    for (expression, failure_policy, expected) in cases {
        let annotations = json!([{"key": "note", "valueExpression": expression}]);
        let document = policy(json!({"auditAnnotations": annotations, "failurePolicy": failure_policy}));
        let write = Write::update(json!({"n": 2, "secret": REDACTED}));
        assert_eq!(fails([document], &write, Scope::Object), expected, "{expression}");
    }
}

#[test]
fn the_version_of_the_server_decides_what_an_expression_may_use() {
    let judged = |expression: &str, version: Option<&str>| {
        let server: Option<Version> = version.map(|version| version.parse().unwrap());
        let mut write = Write::update(json!({"ports": [1]}));
        write.request.server = server.as_ref();
        let policies = load([policy(json!({"validations": [{"expression": expression}]}))]).unwrap();
        let refusal = server.as_ref().and_then(|server| policies.all()[0].refused_by(server));
        (write.judge(&policies, Scope::Object).pop().map(|failure| failure.certain), refusal.is_some())
    };
    let lenient = "object.ports.orValue([]) == [1]";
    assert_eq!([None, Some("1.36")].map(|version| judged(lenient, version)), [(None, false); 2]);
    assert_eq!(judged(lenient, Some("1.37")), (Some(true), false));
    let recent = "object.ports.includes(1)";
    assert_eq!([None, Some("1.38")].map(|version| judged(recent, version)), [(None, false); 2]);
    assert_eq!(judged(recent, Some("1.37")), (None, true));
    assert_eq!(judged(recent, Some("1.36")), (Some(false), true));
}

#[test]
fn a_failure_knows_which_redacted_strings_left_it_in_doubt() {
    let expression = "object.first.startsWith('--') && ('a' + object.second).endsWith('b')";
    let policies = load([policy(json!({"validations": [{"expression": expression}]}))]).unwrap();
    let write = Write::update(json!({"first": format!("--x={REDACTED}"), "second": REDACTED, "third": REDACTED}));
    let (failure, object) = (write.judge(&policies, Scope::Object).remove(0), write.object().json().unwrap());
    let causes = ["first", "second", "third"].map(|key| failure.rests_on(object[key].as_str().unwrap()));
    assert_eq!((failure.certain, causes), (false, [false, true, false]));
}

#[test]
fn only_a_workload_that_a_policy_never_sees_is_judged_by_its_pods() {
    let cases = [
        (rules(&["*"], &["pods"]), Some(Scope::Object), true),
        (rules(&["CREATE"], &["pods"]), Some(Scope::Request), false),
        (rules(&["*"], &["pods", "jobs"]), Some(Scope::Object), false),
        (rules(&["*"], &["pods", "deployments"]), None, false),
        (rules(&["UPDATE"], &["pods"]), None, false),
        (rules(&["*"], &["services"]), None, false),
    ];
    let deployment = Request { group: "apps", resource: "deployments", ..Write::update(json!({})).request };
    for (rules, scope, is_about_pods) in cases {
        let policies = load([refusing(json!({"resourceRules": rules}))]).unwrap();
        let policy = &policies.all()[0];
        assert_eq!((policy.scope_for_pods_of(&deployment), policy.is_about_pods()), (scope, is_about_pods), "{rules}");
    }
}
