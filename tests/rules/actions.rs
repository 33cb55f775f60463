//! The table `actions`, `podtrail timeline`, and the callers of deprecated APIs.

use serde_json::{Value, json};

use crate::scene::{Scene, columns, deployment, namespace, privileged, text};
use crate::support::{expect, podtrail};

const CONTROLLER: &str = "system:serviceaccount:kube-system:replicaset-controller";
const HOUR: &str = "--since 2026-03-01T10:00:00Z --until 2026-03-01T11:00:00Z";

fn web(image: &str, pool: &str) -> Value {
    let mut object = deployment("shop", "web", 1, json!({"env": [{"name": "POOL", "value": pool}]}));
    object["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    object["metadata"]["labels"] = json!({"team": "tills"});
    object
}

fn pod(name: &str) -> Value {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "shop-web", "controller": true});
    let metadata = json!({"name": name, "namespace": "shop", "ownerReferences": [owner]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "app", "image": "a"}]}})
}

/// Logs a request at level Metadata.
fn log_head<'a>(scene: &'a mut Scene, user: &str, verb: &str, resource: &str, object: Value) -> &'a mut Value {
    let event = scene.log(user, verb, resource, object);
    event.as_object_mut().unwrap().retain(|name, _| !name.ends_with("Object"));
    event["level"] = "Metadata".into();
    event
}

fn shop() -> Scene {
    let mut scene = Scene::of(Vec::new());
    scene.log("admin", "create", "namespaces", namespace("shop", json!({"team": "retail"})));
    scene.log("ci", "create", "deployments", web("web:1", "fifty"));
    scene.log(CONTROLLER, "create", "pods", pod("web-a"));
    scene
}

fn actions(scene: &Scene, wanted: &[&str]) -> Vec<String> {
    columns(&rows(scene), wanted)
}

/// The rows of `actions` but for those of [`shop`].
fn rows(scene: &Scene) -> Vec<Value> {
    let sql = "select * from actions where action <> 'create' order by time";
    let (lines, _) = expect(0, podtrail(scene.path()).args(["query", "--format", "json", sql]));
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_connection_has_one_row_whichever_stages_are_logged_and_however_long_it_lasts() {
    for stages in [&["ResponseStarted"][..], &["ResponseComplete"], &["ResponseStarted", "ResponseComplete"]] {
        let scene = shop();
        let mut exec = log_head(&mut shop(), "developer", "get", "pods/exec", pod("web-a")).clone();
        exec["requestURI"] = "/exec?command=redis-cli&command=-a&command=damson&container=app".into();
        (exec["responseStatus"]["code"], exec["auditID"]) = (101.into(), "shell".into());
        scene.replay("");
        for stage in stages {
            exec["stage"] = (*stage).into();
            if *stage == "ResponseComplete" {
                exec["stageTimestamp"] = "2026-03-03T09:00:00.000000Z".into();
            }
            scene.save("later.log", exec.to_string());
            scene.run(0, "replay later.log");
        }
        let wanted = ["action", "user", "workload_name", "team", "container", "outcome"];
        assert_eq!(actions(&scene, &wanted), ["exec developer web tills app admitted"], "{stages:?}");
        assert!(rows(&scene)[0]["time"].as_str().unwrap().starts_with("2026-03-01"), "{stages:?}");
        assert_eq!(rows(&scene)[0]["command"], json!(["redis-cli", "-a", "[redacted]"]));
    }
}

#[test]
fn every_write_is_an_action_but_for_routine_ones_and_those_of_components() {
    let mut scene = shop();
    let object = |version: &str, namespace: &str| json!({"apiVersion": version, "metadata": {"name": "a", "namespace": namespace}});
    log_head(&mut scene, "developer", "patch", "configmaps", object("v1", "shop"));
    log_head(&mut scene, "admin", "delete", "clusterrolebindings", object("rbac.authorization.k8s.io/v1", ""));
    log_head(&mut scene, "intern", "patch", "deployments/scale", web("", ""))["responseStatus"]["code"] = 403.into();
    log_head(&mut scene, "lead", "create", "pods/eviction", pod("web-a"));
    log_head(&mut scene, "developer", "get", "secrets", object("v1", "shop"));
    log_head(&mut scene, "operator", "update", "leases", object("coordination.k8s.io/v1", "shop"));
    log_head(&mut scene, "operator", "patch", "events", object("v1", "shop"));
    log_head(&mut scene, "operator", "update", "kafkas/status", object("kafka.example.com/v1", "shop"));
    log_head(&mut scene, CONTROLLER, "update", "configmaps", object("v1", "shop"));
    log_head(&mut scene, "console", "update", "subjectaccessreviews", object("authorization.openshift.io/v1", "shop"));
    scene.replay("");
    assert_eq!(
        actions(&scene, &["user", "action", "resource", "workload_name", "team", "outcome"]),
        [
            "developer update configmaps  retail admitted",
            "admin delete clusterrolebindings   admitted",
            "intern scale deployments web tills denied",
            "lead evict pods web tills admitted",
        ]
    );
}

#[test]
fn an_edit_of_a_custom_resource_that_has_pods_is_about_that_workload() {
    let mut scene = shop();
    let metadata = json!({"name": "db", "namespace": "shop", "labels": {"team": "data"}});
    let cluster = json!({"apiVersion": "cnpg.io/v1", "kind": "Cluster", "metadata": metadata});
    let mut made = pod("db-1");
    made["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "cnpg.io/v1", "kind": "Cluster", "name": "db", "controller": true}]);
    scene.log("founder", "create", "clusters", cluster.clone());
    scene.log("system:serviceaccount:ops:operator", "create", "pods", made);
    log_head(&mut scene, "developer", "patch", "clusters", cluster.clone());
    log_head(&mut scene, "admin", "delete", "clusters", cluster);
    scene.replay("");
    let wanted = ["user", "workload_kind", "workload_name", "team"];
    assert_eq!(actions(&scene, &wanted), ["developer Cluster db data", "admin Cluster db data"]);
}

/// The rollout of a new image and a new value, which a person patched in while impersonating `ci`.
fn rollout() -> Scene {
    let mut scene = shop();
    let mut result = web("web:2", "five-only");
    result["spec"]["template"]["spec"]["containers"][0]["securityContext"] = privileged()["securityContext"].take();
    let patch = scene.log("admin", "patch", "deployments", result.clone());
    patch["impersonatedUser"] = json!({"username": "ci"});
    patch["requestObject"] = json!({"spec": {"template": result["spec"]["template"]}});
    scene.log(CONTROLLER, "create", "pods", pod("web-b"));
    scene.log(CONTROLLER, "delete", "pods", pod("web-a"));
    let refused = scene.log(CONTROLLER, "create", "pods", pod("web-c"));
    refused["responseStatus"] = json!({"code": 403, "message": "exceeded quota: small"});
    log_head(&mut scene, "lead", "create", "pods/portforward", pod("web-b"))["responseStatus"]["code"] = 500.into();
    scene
}

#[test]
fn the_timeline_says_what_changed_and_what_followed() {
    let scene = rollout();
    scene.replay("--pod-security baseline");
    let (printed, _) = scene.run(0, "timeline -n shop --since 2026-03-01T10:03:00Z --until 2026-03-01T10:08:00Z");
    let wanted = [
        "2026-03-01 10:03:00  ci (impersonated by admin)  update deployment/web  admitted",
        "    containers[app].env[POOL].value: set",
        "    containers[app].image: web:1 -> web:2",
        "    containers[app].securityContext.privileged: added true",
        "    -> 1 pod replaced",
        "    -> replicaset-controller was refused 1 time: exceeded quota: small",
        "    -> 1 violation opened: security.privileged",
        // The new pod is not privileged, which disproves what its template predicted.
        "    -> 1 violation resolved: security.privileged",
        "2026-03-01 10:07:00  lead  port-forward pod/web-b  failed (500)",
    ];
    assert_eq!(printed.lines().collect::<Vec<_>>(), wanted);
}

#[test]
fn the_timeline_narrows_to_a_user_a_team_a_workload_or_a_pod() {
    let scene = rollout();
    scene.replay("");
    let requests = |flags: &str| {
        let lines = scene.json(&format!("timeline {HOUR} {flags}"));
        lines.iter().map(|line| text(line, "audit_id").to_owned()).collect::<String>()
    };
    let wanted =
        [("", "0137"), ("--user admin", "03"), ("--team retail", "0"), ("deploy/web", "137"), ("pod/web-b", "7")];
    wanted.into_iter().for_each(|(flags, audit_ids)| assert_eq!(requests(flags), audit_ids, "{flags}"));
    assert!(scene.run(2, "timeline -n shpo").1.contains("shop"));
    assert!(scene.run(2, "timeline --since 1h --until 2h").1.contains("--since"));
}

#[test]
fn the_timeline_refuses_a_misspelt_user_and_not_one_who_was_idle() {
    let scene = rollout();
    scene.replay("");
    let (printed, error) = scene.run(2, &format!("timeline {HOUR} --user admni"));
    assert!(printed.is_empty() && error.contains(r#"the lake has no user "admni". It has admin, "#), "{error}");
    let (printed, _) = scene.run(0, "timeline --user lead --since 2026-03-01T10:00:00Z --until 2026-03-01T10:05:00Z");
    assert_eq!(printed, "No request from 2026-03-01 10:00:00 to 2026-03-01 10:05:00 (UTC).\n");
}

#[test]
fn a_gap_in_the_log_stands_in_its_place() {
    let mut scene = shop();
    for minute in ["30", "31", "32"] {
        let event = scene.log("ci", "update", "deployments", web(&format!("web:{minute}"), "fifty"));
        let time = format!("2026-03-01T10:{minute}:00.000000Z");
        (event["stageTimestamp"], event["requestReceivedTimestamp"]) = (time.clone().into(), time.into());
    }
    scene.replay("");
    let lines = scene.json("timeline --since 2026-03-01 --until 2026-03-02");
    assert_eq!(columns(&lines, &["type"]), ["request", "request", "gap", "request", "request", "request"]);
}

#[test]
fn the_calls_of_deprecated_apis_are_counted_once_reads_included() {
    let mut scene = shop();
    for (verb, version, resource, removed) in [
        ("list", "v1", "endpoints", None),
        ("get", "batch/v1beta1", "cronjobs", Some("1.25")),
        ("watch", "batch/v1beta1", "cronjobs", Some("1.25")),
        ("get", "example.k8s.io/v1beta1", "gadgets", Some("1.100")),
    ] {
        let event =
            log_head(&mut scene, "script", verb, resource, json!({"apiVersion": version, "metadata": {"name": "a"}}));
        event["annotations"] = json!({"k8s.io/deprecated": "true", "k8s.io/removed-release": removed});
    }
    scene.replay("");
    scene.run(0, "replay audit.log");
    let listed = |flags: &str| {
        let rows = scene.json(&format!("query --name deprecated-apis {flags}"));
        rows.iter().map(|row| format!("{} {}", text(row, "resource"), row["calls"])).collect::<Vec<_>>()
    };
    assert_eq!(listed(""), ["cronjobs 2", "gadgets 1", "endpoints 1"]);
    assert_eq!(listed("--param before=v1.25"), ["cronjobs 2"]);
    assert!(scene.run(0, "query --name deprecated-apis --team retail").1.contains("--team do not narrow them"));
    assert!(scene.run(2, "query --name deprecated-apis --param before=next").1.contains("not a version"));
}
