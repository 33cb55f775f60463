//! Kyverno's files.

use podtrail_policy::admission::{Operation, Policies, UNKNOWN};
use serde_json::{Value, json};

use crate::support::{load, refusals, workload};

const PINNED: &str = "object.spec.containers.all(c, c.image.contains(':'))";
const KINDS: [&str; 3] = ["Pod", "Deployment", "CronJob"];

/// A rule that wants pods' images pinned, with these fields in place of its own.
fn rule(fields: Value) -> Value {
    let mut rule = json!({
        "name": "pinned", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "validate": {"message": "Pin it.", "cel": {"expressions": [{"expression": PINNED}]}},
    });
    rule.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    rule
}

fn cluster_policy(rules: impl IntoIterator<Item = Value>) -> Value {
    let spec = json!({"validationFailureAction": "Audit", "rules": Vec::from_iter(rules)});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "images"}, "spec": spec})
}

fn validating_policy(expression: &str) -> Value {
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]});
    let spec = json!({
        "validationActions": ["Deny"], "evaluation": {"background": {"enabled": true}},
        "matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}],
    });
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "images"}, "spec": spec})
}

/// The kinds of which Ann cannot create one with that image in the namespace `shop`.
fn refused(policies: &Policies, image: &str) -> Vec<&'static str> {
    let is_refused =
        |kind: &&str| refusals(policies, Operation::Create, "ann", &workload(kind, "shop", image)) == ["images"];
    KINDS.into_iter().filter(is_refused).collect()
}

#[test]
fn a_rule_on_pods_is_generated_for_their_controllers() {
    for document in [cluster_policy([rule(json!({}))]), validating_policy(PINNED)] {
        let policies = load([document]).unwrap();
        assert_eq!((refused(&policies, "web"), refused(&policies, "web:1")), (KINDS.to_vec(), Vec::new()));
    }
    let own_fields = "object.metadata.labels.app == 'web' && object.metadata.namespace == 'shop'";
    assert!(refused(&load([validating_policy(own_fields)]).unwrap(), "web").is_empty());
}

#[test]
fn a_policy_chooses_its_controllers_and_a_selector_turns_them_off() {
    let mut annotated = cluster_policy([rule(json!({}))]);
    annotated["metadata"]["annotations"] = json!({"pod-policies.kyverno.io/autogen-controllers": "Job,CronJob"});
    let mut configured = validating_policy(PINNED);
    configured["spec"]["autogen"] = json!({"podControllers": {"controllers": ["deployments"]}});
    let resources = json!({"kinds": ["Pod"], "selector": {"matchLabels": {"app": "w*"}}});
    let selecting = cluster_policy([rule(json!({"match": {"resources": resources}}))]);
    let cases = [(annotated, &["Pod", "CronJob"][..]), (configured, &["Pod", "Deployment"]), (selecting, &["Pod"])];
    for (document, expected) in cases {
        assert_eq!(refused(&load([document]).unwrap(), "web"), expected);
    }
}

#[test]
fn match_exclude_and_preconditions_choose_the_requests() {
    let excluding = |block: Value| json!({"exclude": {"any": [block]}});
    let matching =
        |resources: Value| json!({"match": {"all": [{"resources": {"kinds": ["v1/Pod"]}}, {"resources": resources}]}});
    let given = |key: &str, operator: &str, value: Value| json!({"preconditions": {"all": [{"key": key, "operator": operator, "value": value}]}});
    let cases = [
        (excluding(json!({"resources": {"namespaces": ["sh?p"]}})), ""),
        (excluding(json!({"resources": {"namespaces": ["kube-*"]}})), "images"),
        (excluding(json!({"resources": {"operations": ["UPDATE"]}})), ""),
        (excluding(json!({"subjects": [{"kind": "User", "name": "a*"}]})), ""),
        (excluding(json!({"subjects": [{"kind": "Group", "name": "staff"}]})), ""),
        (excluding(json!({"subjects": [{"kind": "ServiceAccount", "namespace": "ci", "name": "ann"}]})), "images"),
        (excluding(json!({"clusterRoles": ["cluster-admin"]})), "images?"),
        (matching(json!({"names": ["db", "we*"]})), "images"),
        (matching(json!({"annotations": {"team": "*"}})), ""),
        (matching(json!({"namespaceSelector": {"matchLabels": {"stage": "dev"}}})), ""),
        (json!({"celPreconditions": [{"name": "a", "expression": "object.metadata.labels.app != 'web'"}]}), ""),
        (given("{{ request.operation || 'BACKGROUND' }}", "NotEquals", json!("DELETE")), "images"),
        (given("{{request.operation}}", "AnyIn", json!(["CREATE"])), ""),
        (given("{{ request.object.metadata.labels.\"app\" }}", "Equals", json!("w*")), "images"),
        (given("{{ request.object.metadata.labels.tier || 'none' }}", "AnyNotIn", json!(["none"])), ""),
    ];
    for (fields, expected) in cases {
        let policies = load([cluster_policy([rule(fields.clone())])]).unwrap();
        assert_eq!(
            refusals(&policies, Operation::Update, "ann", &workload("Pod", "shop", "web")).concat(),
            expected,
            "{fields}"
        );
    }
    let policies =
        load([cluster_policy([rule(excluding(json!({"subjects": [{"kind": "User", "name": "ann"}]})))])]).unwrap();
    assert_eq!(refusals(&policies, Operation::Create, UNKNOWN, &workload("Pod", "shop", "web")), ["images?"]);
}

#[test]
fn a_namespaced_policy_holds_only_in_its_namespace() {
    let mut document = cluster_policy([rule(json!({}))]);
    (document["kind"], document["metadata"]["namespace"]) = ("Policy".into(), "shop".into());
    let policies = load([document]).unwrap();
    let counts =
        ["shop", "other"].map(|it| refusals(&policies, Operation::Create, "ann", &workload("Pod", it, "web")).len());
    assert_eq!(counts, [1, 0]);
}

#[test]
fn an_exception_excuses_the_rules_that_it_names() {
    let exception = |version: &str, spec: Value| json!({"apiVersion": version, "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec});
    let listed = json!([{"policyName": "images", "ruleNames": ["pinned", "autogen-cronjob-*"]}]);
    let by_match = json!({"exceptions": listed, "match": {"any": [{"resources": {"names": ["web*"]}}]}});
    let policies = load([cluster_policy([rule(json!({}))]), exception("kyverno.io/v2", by_match)]).unwrap();
    assert_eq!(refused(&policies, "web"), ["Deployment"]);

    let by_condition = json!({
        "policyRefs": [{"name": "images", "kind": "ValidatingPolicy"}],
        "matchConditions": [{"name": "a", "expression": "object.metadata.name == 'web' && object.kind != 'CronJob'"}],
    });
    let policies = load([validating_policy(PINNED), exception("policies.kyverno.io/v1", by_condition)]).unwrap();
    assert_eq!(refused(&policies, "web"), ["CronJob"]);
}

#[test]
fn a_rule_that_cannot_be_judged_is_named_and_the_others_run() {
    let asking = json!({"cel": {"expressions": [{"expression": "resource.Get('v1', 'secrets', 'a', 'b') != null"}]}});
    let jmespath = json!([{"key": "{{ length(request.object.spec.containers) }}", "operator": "Equals", "value": 1}]);
    let policies = load([cluster_policy([
        rule(json!({})),
        rule(json!({"name": "By Pattern", "validate": {"pattern": {}}})),
        rule(json!({"name": "asks", "validate": asking})),
        rule(json!({"name": "counts", "preconditions": jmespath})),
        rule(json!({"name": "mutates", "validate": null, "mutate": {}})),
    ])])
    .unwrap();
    let reasons: Vec<_> =
        policies.all().iter().map(|policy| (&*policy.name, policy.not_judged.as_deref().unwrap_or_default())).collect();
    let expected = [
        ("images.asks", "validations[0].expression uses resource.Get, which podtrail does not have"),
        ("images.by-pattern", "it is written with validate.pattern, and only validate.cel is judged"),
        ("images.counts", "its precondition on \"{{ length(request.object.spec.containers) }}\" needs JMESPath"),
        ("images.pinned", ""),
    ];
    assert_eq!(reasons, expected);
    assert_eq!(policies.warnings(), ["p.yaml:1: the rule mutates validates nothing, and is left out"]);
    assert_eq!(refusals(&policies, Operation::Create, "ann", &workload("Pod", "shop", "web")), ["images.pinned"]);
}

#[test]
fn a_match_that_leaves_its_kinds_open_is_not_judged() {
    let blocks = json!([{"resources": {"kinds": ["Pod"]}}, {"subjects": [{"kind": "User", "name": "ann"}]}]);
    let either = load([cluster_policy([rule(json!({"match": {"any": blocks}}))])]).unwrap();
    assert_eq!(either.all()[0].not_judged.as_deref(), Some("a block of its match names users and no resources"));
    let both = load([cluster_policy([rule(json!({"match": {"all": blocks}}))])]).unwrap();
    assert_eq!((both.all()[0].not_judged.as_deref(), both.all()[0].judges_requests()), (None, true));
}

#[test]
fn kyverno_has_more_functions_and_its_mistakes_are_still_errors() {
    let expression = "cel.bind(n, math.greatest(1, 2), n == 2) && base64.encode(b'a') == 'YQ=='";
    let policies = load([validating_policy(expression)]).unwrap();
    assert_eq!((policies.all()[0].not_judged.as_deref(), refused(&policies, "web")), (None, Vec::new()));
    let error = |document| load([document]).unwrap_err().to_string();
    assert!(error(validating_policy("1 +")).contains("does not compile"));
    assert!(
        error(cluster_policy([rule(json!({"match": {"resources": {"kind": "Pod"}}}))]))
            .contains("match.resources.kind")
    );
}

#[test]
fn with_apply_rules_one_only_the_first_rule_that_matches_judges() {
    let in_lab = json!({"any": [{"resources": {"kinds": ["Pod"], "namespaces": ["lab"]}}]});
    let lenient =
        rule(json!({"name": "lab", "match": in_lab, "validate": {"cel": {"expressions": [{"expression": "true"}]}}}));
    let mut document = cluster_policy([lenient, rule(json!({}))]);
    document["spec"]["applyRules"] = "One".into();
    let policies = load([document]).unwrap();
    for kind in KINDS {
        let refusals = ["lab", "shop"]
            .map(|it| refusals(&policies, Operation::Create, "ann", &workload(kind, it, "web")).concat());
        assert_eq!(refusals, ["", "images.pinned"], "{kind}");
    }
}

#[test]
fn kyvernos_request_has_the_object() {
    let policies = load([validating_policy(&format!("has(request.object) && request.{PINNED}"))]).unwrap();
    assert_eq!((refused(&policies, "web"), refused(&policies, "web:1")), (KINDS.to_vec(), Vec::new()));
}
