//! `podtrail backtest --apply`: LimitRanges and quotas on the lake's past.

use serde_json::{Value, json};

use crate::scene::{Scene, assert_has, columns, deployment, limit_range, pod, quota, replicas, requesting, text};
use crate::support::project;
use crate::verdicts::read;

const APPLY: &str = "backtest --apply proposal.yaml";

fn propose(scene: &Scene, objects: &[Value]) {
    scene.save("proposal.yaml", objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>());
}

#[test]
fn it_refuses_the_pods_that_a_real_server_refused_and_for_the_same_cause() {
    let scene = Scene::of(read("limits-audit-1.34"));
    scene.save("proposal.yaml", std::fs::read(project("tests/rules/recordings/limits-proposal.yaml")).unwrap());
    scene.replay("");
    let (rows, verdicts) = (scene.json(APPLY), read("limits-verdicts-1.34"));
    assert!(verdicts.len() == 380 && rows.iter().all(|row| row["certainty"] == "certain"));
    for verdict in verdicts {
        let own = rows.iter().filter(|row| row["audit_id"] == verdict["audit_id"]);
        let found: Vec<_> = own.map(|row| text(row, "check_id")).collect();
        let agrees = match verdict["refused_by"].as_str() {
            None => found.is_empty(),
            Some("quota") => found == ["resource.quota-exceeded"],
            Some("limit-range") => found.contains(&"resource.limit-range-violated"),
            Some(_) => found.contains(&"resource.request-above-limit"),
        };
        assert!(agrees, "{verdict}: {found:?}");
    }
}

/// Ann's pod finishes, Bob's is deleted, and Cy's runs.
fn three_pods() -> Scene {
    let mut scene = Scene::new(&["shop"]);
    for (user, cpu) in [("ann", "2"), ("bob", "3")] {
        scene.log(user, "create", "pods", pod("shop", user, requesting(cpu)));
    }
    let mut finished = pod("shop", "ann", requesting("2"));
    finished["status"] = json!({"phase": "Succeeded"});
    scene.log("kubelet", "update", "pods/status", finished);
    scene.log("cy", "create", "pods", pod("shop", "cy", requesting("1")));
    scene.log("bob", "delete", "pods", pod("shop", "bob", requesting("3")));
    scene
}

#[test]
fn it_says_who_was_refused_and_the_smallest_quota_that_refuses_nothing() {
    let scene = three_pods();
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"requests.cpu": "2500m"}))]);
    let expected = [
        "ResourceQuota shop/budget: 1 of 3 changes would have been refused.",
        "Pod shop/bob resource.quota-exceeded 1 bob 2026-03-01 10:02 gone",
        "shop/budget requests.cpu 2500m 5 2026-03-01 10:02",
        "No namespace is known to be ready",
    ];
    assert_has(&scene.run(1, &format!("{APPLY} --fail-on medium")).0, &expected);

    propose(&scene, &[quota("shop", json!({"requests.cpu": "5"}))]);
    assert_has(&scene.run(0, &format!("{APPLY} --fail-on low")).0, &["Could enforce today: shop"]);
    propose(&scene, &[quota("shop", json!({"count/pods": "2"}))]);
    assert_eq!(columns(&scene.json(APPLY), &["name", "certainty"]), ["cy certain"]);

    // The pods from before the period were admitted, and use the quota.
    propose(&scene, &[quota("shop", json!({"requests.cpu": "2500m"}))]);
    assert_eq!(columns(&scene.json(&format!("{APPLY} --since 2026-03-01T10:03:30Z")), &["name"]), ["cy"]);
}

#[test]
fn a_log_that_is_loaded_late_is_charged_in_the_order_of_time() {
    let mut scene = Scene::new(&["shop"]);
    for name in ["early", "late"] {
        scene.log("dev", "create", "pods", pod("shop", name, requesting("1")));
    }
    let early = scene.take(1);
    scene.replay("");
    scene.save("early.log", early.to_string());
    scene.run(0, "replay early.log");
    propose(&scene, &[quota("shop", json!({"pods": "1"}))]);
    assert_eq!(columns(&scene.json(APPLY), &["name"]), ["late"]);
}

#[test]
fn where_older_pods_may_be_unknown_only_a_pod_that_is_too_large_alone_is_certain() {
    let mut scene = Scene::new(&[]);
    for (name, cpu) in [("first", "2"), ("second", "2"), ("huge", "9")] {
        scene.log("dev", "create", "pods", pod("shop", name, requesting(cpu)));
    }
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"cpu": "3"}))]);
    assert_eq!(columns(&scene.json(APPLY), &["name", "certainty"]), ["second possible", "huge certain"]);
    propose(&scene, &[quota("shop", json!({"cpu": "99"}))]);
    assert_has(&scene.run(0, APPLY).0, &["shop/budget cpu 99 13 or more", "Not known for shop: there may be objects"]);
}

#[test]
fn a_resize_is_charged_by_what_it_adds() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("dev", "create", "pods", pod("shop", "web", requesting("1")));
    for (user, cpu) in [("ann", "2"), ("bob", "3")] {
        scene.log(user, "update", "pods/resize", pod("shop", "web", requesting(cpu)));
    }
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"cpu": "2"}))]);
    assert_eq!(columns(&scene.json(APPLY), &["origin_user", "check_id"]), ["bob resource.quota-exceeded"]);
}

#[test]
fn a_use_that_the_lake_cannot_tell_gives_a_possible_refusal() {
    let (mut scene, mut held) = (Scene::new(&["held", "shrunk"]), pod("held", "old", requesting("2")));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    scene.log("dev", "create", "pods", held);
    scene.log("dev", "create", "pods", pod("shrunk", "old", requesting("2")));
    scene.log("dev", "update", "pods/resize", pod("shrunk", "old", requesting("1")));
    for (namespace, name, cpu) in [("held", "new", "1"), ("shrunk", "new", "1"), ("shrunk", "large", "2")] {
        scene.log("dev", "create", "pods", pod(namespace, name, requesting(cpu)));
    }
    scene.replay("");
    propose(&scene, &["held", "shrunk"].map(|namespace| quota(namespace, json!({"cpu": "2"}))));
    let expected = ["held new possible", "shrunk new possible", "shrunk large certain"];
    assert_eq!(columns(&scene.json(APPLY), &["namespace", "name", "certainty"]), expected);
}

#[test]
fn a_refused_workload_has_no_pods() {
    let mut scene = Scene::new(&["shop"]);
    replicas(&mut scene, deployment("shop", "web", 2, requesting("1")));
    scene.log("dev", "create", "pods", pod("shop", "tool", requesting("1")));
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"cpu": "1", "count/deployments.apps": "0"}))]);
    assert_eq!(columns(&scene.json(APPLY), &["name", "certainty"]), ["web certain"]);
}

#[test]
fn pods_without_names_add_up_and_let_no_gate_pass() {
    let mut scene = Scene::new(&["shop"]);
    for _ in 0..2 {
        let event = scene.log("dev", "create", "pods", pod("shop", "", requesting("1")));
        (event["level"], event["responseObject"]) = ("Request".into(), Value::Null);
        event["requestObject"]["metadata"] = json!({"generateName": "web-", "namespace": "shop"});
    }
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"pods": "1"}))]);
    let (text, _) = scene.run(2, &format!("{APPLY} --fail-on low"));
    assert!(text.starts_with("The quotas of default/shop cannot be judged") && text.contains("1 more might"), "{text}");
    propose(&scene, &[quota("shop", json!({"pods": "2"}))]);
    scene.run(0, &format!("{APPLY} --fail-on low"));
}

#[test]
fn no_quota_is_large_enough_for_a_pod_that_sets_no_value() {
    let scene = three_pods();
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"limits.memory": "1Gi"}))]);
    let (text, _) = scene.run(0, APPLY);
    assert!(text.contains("0, and some pods set no value") && !text.contains("refused nothing"), "{text}");
}

#[test]
fn a_rollout_needs_room_for_its_surge() {
    let mut scene = Scene::new(&["shop"]);
    replicas(&mut scene, deployment("shop", "web", 2, requesting("1")));
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"cpu": "2"}))]);
    let expected = [
        "ResourceQuota shop/budget: 0 of 2 changes would have been refused.",
        "Deployment shop/web resource.quota-exceeded 0 dev",
        "Deployment shop/web it needs room for 2 pods and a surge of 1, but ResourceQuota budget limits cpu to 2, and the use would reach 3",
    ];
    assert_has(&scene.run(0, APPLY).0, &expected);
    // The new pods take the place of the old ones, which therefore do not count.
    propose(&scene, &[quota("shop", json!({"cpu": "1"}))]);
    let expected = "Deployment shop/web it needs room for 2 pods, but ResourceQuota budget limits cpu to 1, and the use would reach 2";
    assert_has(&scene.run(0, APPLY).0, &[expected]);
    propose(&scene, &[quota("shop", json!({"cpu": "3"}))]);
    assert_has(&scene.run(0, APPLY).0, &["Could enforce today: shop"]);
}

#[test]
fn a_limit_range_replaces_its_namesakes_defaults_which_the_quota_that_is_there_then_charges() {
    let mut scene = Scene::new(&["shop"]);
    let defaults = |cpu: &str| limit_range("shop", json!({"type": "Container", "default": {"cpu": cpu}}));
    scene.log("admin", "create", "limitranges", defaults("1"));
    scene.log("admin", "create", "resourcequotas", quota("shop", json!({"limits.cpu": "3"})));
    let resources = json!({"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "1"}}});
    scene.log("dev", "create", "pods", pod("shop", "bare", resources))["requestObject"] =
        pod("shop", "bare", json!({}));
    scene.log("dev", "create", "deployments", deployment("shop", "idle", 0, requesting("800m")));
    scene.replay("");

    propose(&scene, &[defaults("500m")]);
    let expected = [
        "LimitRange shop/limits: 0 of 1 changes",
        "Deployment shop/idle container app has cpu request 800m, above its limit 500m",
        "Pod shop/bare containers[app].resources.limits.cpu 1 500m",
        "shop/budget (unchanged) limits.cpu 3 500m",
    ];
    assert_has(&scene.run(0, APPLY).0, &expected);
    propose(&scene, &[defaults("4")]);
    assert_eq!(columns(&scene.json(APPLY), &["name", "value", "certainty"]), ["bare budget certain"]);
}

#[test]
fn what_cannot_be_judged_comes_first_and_never_passes_the_gate() {
    let scene = three_pods();
    scene.replay("");
    propose(&scene, &[quota("shop", json!({"pods": "9", "services": "1"}))]);
    let (text, _) = scene.run(0, &format!("{APPLY} --fail-on low"));
    assert!(text.starts_with(
        "A part of the proposal for the namespace shop cannot be judged: podtrail does not follow services"
    ));
    for unjudged in [quota("shop", json!({"services": "1"})), quota("typo", json!({"pods": "0"}))] {
        propose(&scene, &[unjudged]);
        let (text, _) = scene.run(2, &format!("{APPLY} --fail-on high"));
        assert!(text.contains("cannot be judged") && !text.contains("Could enforce"), "{text}");
    }
}

#[test]
fn a_proposal_that_a_server_would_not_take_is_an_error() {
    let scene = three_pods();
    scene.replay("");
    let mut homeless = quota("shop", json!({"pods": "1"}));
    homeless["metadata"]["namespace"] = Value::Null;
    let cases = [
        (
            limit_range("shop", json!({"type": "Container", "maximum": {"cpu": "1"}})),
            "spec.limits[0].maximum is not a field",
        ),
        (
            limit_range("shop", json!({"type": "Container", "min": {"cpu": "2"}, "max": {"cpu": "1"}})),
            "would not take it",
        ),
        (quota("shop", json!({"request.cpu": "1"})), "request.cpu is not a resource"),
        (quota("shop", json!({"cpu": "1 core"})), "proposal.yaml:2: spec.hard.cpu"),
        (pod("shop", "web", json!({})), "there is no LimitRange or ResourceQuota"),
        (homeless, "metadata.namespace is missing"),
    ];
    for (object, expected) in cases {
        propose(&scene, &[object]);
        let (_, error) = scene.run(2, APPLY);
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(columns(&scene.json(&format!("{APPLY} -n shop")), &["name"]), ["bob"]);

    let misspelt = json!({"apiVersion": "v1", "kind": "resourcequota", "metadata": {"name": "other"}});
    propose(&scene, &[quota("shop", json!({"pods": "9"})), misspelt]);
    assert!(scene.run(2, APPLY).1.contains("v1 has no kind \"resourcequota\""));
}
