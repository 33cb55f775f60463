//! Rules on the log: what is known of a write, and what may reach the lake.

use serde_json::{Value, json};

use crate::scene::{Scene, columns, deployment, namespace, privileged, text};
use crate::support::{contents, project};

const WRITES: &[&str] = &["CREATE", "UPDATE"];

#[test]
fn a_secret_is_judged_and_never_written() {
    let mut scene = Scene::new(&["shop"]);
    let with = |name, value: &str| deployment("shop", name, 1, json!({"env": [{"name": "PASSWORD", "value": value}]}));
    scene.log("dev", "create", "deployments", with("weak", "hunter2"));
    scene.log("dev", "create", "deployments", with("strong", "correct-horse"));
    scene.log("dev", "create", "deployments", with("unanswered", "hunter3"))["responseObject"] = Value::Null;
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "shop"}, "data": {"a": "hunter4"}});
    scene.log("dev", "create", "secrets", secret);
    let value = "(has(object.data) ? object.data.a : object.spec.template.spec.containers[0].env[0].value)";
    scene.policy(
        WRITES,
        &["deployments", "secrets"],
        &format!("{value}.size() > 8"),
        &format!("'too short: ' + {value}"),
    );
    let findings = scene.replay("--policy policy.yaml");
    assert_eq!(columns(&findings, &["name", "certainty"]), ["weak certain", "unanswered certain", "s certain"]);
    assert_eq!(findings[0]["message"], "Deployment shop/weak: too short: [redacted].");

    // An error names the key or the operand at fault.
    scene.policy(WRITES, &["deployments", "secrets"], &format!("{{'a': true}}[{value}]"), "");
    assert_eq!(scene.replay("--policy policy.yaml").len(), 4);
    assert!(!contents(&scene.path().join("podtrail-lake")).concat().contains("hunter"));
}

#[test]
fn a_rule_about_the_request_gives_an_incident_for_each_write() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("dev", "update", "deployments", deployment("shop", "web", 0, json!({})));
    for (user, replicas) in [("dev", 2), ("dev", 0), ("dev", 2), ("admin", 0), ("dev", 2), ("dev", 0)] {
        scene.log(user, "update", "deployments", deployment("shop", "web", replicas, json!({})));
    }
    let expression = "object.spec.replicas > 0 || oldObject.spec.replicas == 0 || 'admins' in request.userInfo.groups";
    scene.policy(&["UPDATE"], &["deployments"], expression, "");
    let findings = scene.replay("--policy policy.yaml");
    assert_eq!(columns(&findings, &["audit_id", "certainty"]), ["1 possible", "3 certain", "7 certain"]);
    assert!(findings.iter().all(|row| row["revision_id"].is_null()));
    assert_eq!(
        columns(&scene.json("backtest --policy policy.yaml"), &["audit_id", "certainty"]),
        ["3 certain", "7 certain"]
    );
}

#[test]
fn a_response_gives_the_status_but_not_what_came_after_admission() {
    let mut scene = Scene::new(&["shop"]);
    let response =
        &mut scene.log("dev", "create", "deployments", deployment("shop", "web", 1, json!({})))["responseObject"];
    (response["status"], response["metadata"]["resourceVersion"]) = (json!({}), "7".into());
    scene.policy(WRITES, &["deployments"], "!has(object.status) || has(object.metadata.resourceVersion)", "");
    assert_eq!(columns(&scene.replay("--policy policy.yaml"), &["certainty"]), ["certain"]);
}

#[test]
fn any_resource_and_operation_can_be_judged() {
    let mut scene = Scene::new(&["shop"]);
    let object = |kind: &str, name: &str, keep: &str| json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop", "labels": {"keep": keep}}});
    scene.log("dev", "delete", "widgets", object("Widget", "kept", "yes"));
    scene.log("dev", "delete", "widgets", object("Widget", "spare", "no"));
    let bodiless = scene.log("dev", "delete", "widgets", object("Widget", "unseen", "yes"));
    (bodiless["level"], bodiless["requestObject"], bodiless["responseObject"]) =
        ("Metadata".into(), Value::Null, Value::Null);
    let pod = json!({"apiVersion": "v1", "metadata": {"name": "web", "namespace": "shop"}});
    let exec = scene.log("dev", "create", "pods/exec", pod);
    (exec["responseStatus"]["code"], exec["requestObject"], exec["responseObject"]) =
        (101.into(), Value::Null, Value::Null);
    let expression = "request.operation == 'DELETE' && oldObject.metadata.labels.keep != 'yes'";
    scene.policy(&["DELETE", "CONNECT"], &["widgets", "pods/exec"], expression, "");
    assert_eq!(columns(&scene.replay("--policy policy.yaml"), &["name", "certainty"]), ["kept certain", "web certain"]);
}

#[test]
fn replicas_share_a_verdict_only_where_they_are_alike() {
    let mut scene = Scene::new(&["shop"]);
    for (name, node, token) in [("web-a", "bad", "aaaaa"), ("web-b", "good", "bbbbb"), ("web-c", "bad", "ccccc")] {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": true});
        let volume = json!({"name": format!("kube-api-access-{token}"), "projected": {"sources": [{"serviceAccountToken": {}}]}});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop", "ownerReferences": [owner]},
            "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app:1"}], "volumes": [volume]},
        });
        scene.log("controller", "create", "pods", pod);
    }
    let cases = [
        ("object.spec.nodeName == 'good'", "'x'", &["web-a: x", "web-c: x"][..]),
        ("request.name == 'web-a'", "object.metadata.name", &["web-b: web-b", "web-c: web-c"]),
        ("false", "'v' + object.spec.volumes[0].name", &["access-aaaaa", "access-bbbbb", "access-ccccc"]),
        ("false", "'x'", &["web-a: x", "web-b: x", "web-c: x"]),
    ];
    for (expression, message, expected) in cases {
        scene.policy(WRITES, &["pods"], expression, message);
        let messages = columns(&scene.replay("--policy policy.yaml"), &["message"]);
        assert!(
            messages.len() == expected.len() && messages.iter().zip(expected).all(|(all, part)| all.contains(part)),
            "{messages:?}"
        );
    }
}

#[test]
fn a_namespaces_label_decides_when_it_changes() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("dev", "create", "deployments", deployment("shop", "web", 1, privileged()));
    scene.log("dev", "create", "deployments", deployment("unknown", "web", 1, privileged()));
    scene.log(
        "admin",
        "update",
        "namespaces",
        namespace("shop", json!({"pod-security.kubernetes.io/warn": "baseline"})),
    );
    scene.log("admin", "create", "namespaces", namespace("later", json!({})));
    let mut findings = scene.replay("--pod-security labels");
    findings.retain(|row| row["check_id"] == "security.privileged");
    assert_eq!(columns(&findings, &["namespace", "audit_id", "certainty"]), ["unknown 2 possible", "shop 3 certain"]);
    assert_eq!(columns(&findings[1..], &["container", "field"]), ["app containers[app].securityContext.privileged"]);
}

#[test]
fn the_pipeline_file_can_name_added_checks() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("dev", "create", "deployments", deployment("shop", "web", 1, privileged()));
    scene.policy(WRITES, &["deployments"], "false", "");
    let file = |disabled: &str| {
        let checks = format!(
            "pod_security: baseline, policies: [../policy.yaml], severity: {{policy.p: critical}}, disabled: [{disabled}]"
        );
        scene.save(
            "etc/pipeline.yaml",
            format!("checks: {{{checks}}}\nexceptions: [{{id: e, reason: r, check: 'security.*'}}]"),
        );
    };
    let found = || columns(&scene.replay("--pipeline etc/pipeline.yaml"), &["check_id", "severity", "exception_id"]);
    file("");
    assert_eq!(found(), ["policy.p critical ", "security.privileged high e"]);
    assert!(scene.json("checks --pipeline etc/pipeline.yaml").iter().any(|check| text(check, "id") == "policy.p"));
    file("policy.p, security.privileged");
    assert!(found().is_empty());
    file("policy.q");
    assert!(scene.run(2, "replay audit.log --pipeline etc/pipeline.yaml").1.contains("the nearest is policy.p"));
}

#[test]
fn a_rule_that_cannot_be_judged_is_named_and_lets_no_gate_pass() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("dev", "create", "deployments", deployment("shop", "web", 1, json!({})));
    let matched = json!({"any": [{"resources": {"kinds": ["Pod"]}}]});
    let rules = json!([
        {"name": "named", "match": matched, "validate": {"cel": {"expressions": [{"expression": "false"}]}}},
        {"name": "shaped", "match": matched, "validate": {"pattern": {}}},
    ]);
    let metadata = json!({"name": "k", "annotations": {"policies.kyverno.io/severity": "High"}});
    let policy =
        json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": {"rules": rules}});
    scene.save("kyverno.yaml", policy.to_string());
    assert_eq!(columns(&scene.replay("--policy kyverno.yaml"), &["check_id", "severity"]), ["policy.k.named high"]);

    scene.save("pipeline.yaml", "checks: {policies: [kyverno.yaml], disabled: [policy.k.named]}");
    let (_, warnings) = scene.run(0, "replay audit.log --lake lenient --pipeline pipeline.yaml --fail-on critical");
    let warning = "policy.k.shaped is not judged: it is written with validate.pattern";
    assert_eq!(warnings.matches(warning).count(), 1, "{warnings}");
    let (_, error) = scene.run(2, "replay audit.log --lake strict --pipeline pipeline.yaml --fail-on high");
    assert!(error.contains("--fail-on cannot pass while policy.k.shaped"), "{error}");
}

#[test]
fn a_policy_that_recheck_cannot_apply_is_named_by_it_and_by_violations() {
    let mut scene = Scene::new(&["shop"]);
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "namespace": "shop"}});
    scene.log("dev", "create", "services", service);
    scene.log("dev", "create", "deployments", deployment("shop", "web", 1, json!({})));
    scene.replay("");
    for (file, warnings, open) in [("services.yaml", 1, 0), ("registries.yaml", 0, 1)] {
        scene.save("policy.yaml", std::fs::read(project("pipelines/policies").join(file)).unwrap());
        let count = |notes: &str| notes.matches(" has rules about requests, or about objects other").count();
        assert_eq!(count(&scene.run(0, "recheck --policy policy.yaml").1), warnings, "{file}");
        let (printed, notes) = scene.run(0, "violations --check policy.*");
        assert_eq!(count(&notes), warnings, "{file}");
        assert!(printed.ends_with(&format!("Open violations: {open}\n")), "{printed}");
        assert_eq!(count(&scene.run(0, "violations --check resource.*").1), 0, "{file}");
    }
}

#[test]
fn a_word_that_is_no_severity_stops_the_load_only_in_podtrails_own_annotation() {
    let scene = Scene::new(&[]);
    scene.save("app.json", deployment("shop", "web", 1, json!({})).to_string());
    let validate = json!({"cel": {"expressions": [{"expression": "false"}]}});
    let rules = json!([{"name": "r", "match": {"resources": {"kinds": ["Pod"]}}, "validate": validate}]);
    for (key, code) in [("policies.kyverno.io/severity", 1), ("podtrail/severity", 2)] {
        let metadata = json!({"name": "k", "annotations": {key: "moderate"}});
        let policy = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": {"rules": rules}});
        scene.save("kyverno.yaml", policy.to_string());
        scene.run(code, "scan app.json --policy kyverno.yaml --fail-on medium");
    }
}

#[test]
fn bad_rules_stop_the_run_and_are_named() {
    let scene = Scene::new(&[]);
    scene.policy(WRITES, &["pods"], "object.spec.(", "");
    scene.save("other.yaml", "apiVersion: v1\nkind: ConfigMap\n");
    let cases = [
        (
            "--policy policy.yaml",
            "policy.yaml:1: ValidatingAdmissionPolicy \"p\": validations[0].expression does not compile",
        ),
        ("--policy policy.yaml", "`object.spec.(`"),
        ("--policy missing.yaml", "missing.yaml"),
        ("--policy other.yaml", "other.yaml: there is no ValidatingAdmissionPolicy"),
        ("--pod-security strict", "use baseline or restricted"),
    ];
    for (flags, expected) in cases {
        let (_, error) = scene.run(2, &format!("replay audit.log {flags}"));
        assert!(error.contains(expected), "{error}");
    }
    assert!(!scene.path().join("podtrail-lake").exists());
}
