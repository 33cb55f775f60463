//! `podtrail scan` as a gate: it refuses what the cluster would, and no more.

use std::fs::File;

use serde_json::{Value, json};

use crate::scene::{Scene, columns, deployment, limit_range, namespace, privileged, quota, replicas, requesting, text};
use crate::support::{expect, podtrail};

const SCAN: &str = "scan app.json --lake podtrail-lake";

/// The certain findings of the checks whose IDs start so.
fn found(scene: &Scene, command: &str, prefix: &str) -> Vec<String> {
    let mut rows = scene.json(command);
    rows.retain(|row| row["certainty"] == "certain" && text(row, "check_id").starts_with(prefix));
    columns(&rows, &["name", "check_id"])
}

fn rollout() -> Value {
    let mut rollout = deployment("shop", "web", 1, privileged());
    (rollout["apiVersion"], rollout["kind"]) = ("argoproj.io/v1alpha1".into(), "Rollout".into());
    rollout
}

#[test]
fn a_namespaces_enforce_label_applies_unasked_even_beside_its_manifest() {
    let mut scene = Scene::new(&[]);
    for (name, mode) in [("shop", "enforce"), ("lab", "warn")] {
        let labels = json!({format!("pod-security.kubernetes.io/{mode}"): "baseline"});
        scene.log("admin", "create", "namespaces", namespace(name, labels));
    }
    scene.replay("");
    let objects = ["shop", "lab", "unknown"].map(|name| deployment(name, name, 1, privileged()).to_string());
    scene.save("app.json", objects.concat() + &namespace("shop", json!({"team": "tills"})).to_string());
    assert_eq!(found(&scene, SCAN, "security."), ["shop security.privileged"]);
    assert_eq!(scene.json(SCAN).iter().filter(|row| text(row, "check_id").starts_with("security.")).count(), 1);
}

#[test]
fn manifests_must_fit_the_room_that_the_quotas_have_left() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("admin", "create", "resourcequotas", quota("shop", json!({"cpu": "5"})));
    replicas(&mut scene, deployment("shop", "web", 2, requesting("1")));
    scene.replay("");
    let refused = |workloads: &[(&str, u32)]| {
        let objects =
            workloads.iter().map(|(name, count)| deployment("shop", name, *count, requesting("1")).to_string());
        scene.save("app.json", objects.collect::<String>());
        found(&scene, SCAN, "resource.quota").join(", ")
    };
    assert_eq!(refused(&[("web", 3), ("api", 2)]), "");
    assert_eq!(refused(&[("api", 2), ("jobs", 2)]), "jobs resource.quota-exceeded");
    assert_eq!(refused(&[("web", 6)]), "web resource.quota-exceeded");
}

#[test]
fn only_new_passes_what_the_live_workload_has() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("admin", "create", "resourcequotas", quota("shop", json!({"pods": "2"})));
    let live = deployment("shop", "web", 2, privileged());
    replicas(&mut scene, live.clone());
    scene.replay("");
    let only_new = format!("{SCAN} --pod-security baseline --only-new");
    scene.save("app.json", live.to_string());
    scene.run(1, &format!("{SCAN} --pod-security baseline --fail-on low"));
    assert!(scene.run(0, &format!("{only_new} --fail-on low")).0.contains("Findings: 0"));

    let mut worse = live.clone();
    (worse["spec"]["replicas"], worse["spec"]["template"]["spec"]["hostPID"]) = (3.into(), true.into());
    scene.save("app.json", worse.to_string());
    let mut new = found(&scene, &only_new, "");
    new.sort();
    assert_eq!(new, ["web resource.quota-exceeded", "web security.host-namespace"]);
    scene.save("app.json", deployment("shop", "copy", 0, privileged()).to_string());
    assert_eq!(found(&scene, &only_new, "security."), ["copy security.privileged"]);
    assert!(scene.run(2, "scan app.json --only-new").1.contains("--lake"));
}

#[test]
fn only_new_fails_a_known_violation_once_a_new_label_enforces_its_level() {
    let enforcing = |level| namespace("shop", json!({"pod-security.kubernetes.io/enforce": level}));
    let (mut scene, live) = (Scene::new(&["shop"]), deployment("shop", "web", 1, privileged()));
    replicas(&mut scene, live.clone());
    scene.replay("--pod-security restricted");
    let only_new = format!("{SCAN} --only-new");
    scene.save("app.json", format!("{}{live}", enforcing("privileged")));
    assert!(found(&scene, &only_new, "security.").is_empty());
    // What only `restricted` forbids is still an old fault.
    scene.save("app.json", format!("{}{live}", enforcing("baseline")));
    assert_eq!(found(&scene, &only_new, "security."), ["web security.privileged"]);

    scene.log("ann", "update", "namespaces", enforcing("baseline"));
    scene.replay("--pod-security restricted");
    assert!(found(&scene, &only_new, "security.").is_empty());
}

#[test]
fn only_new_fails_what_the_same_change_brings_on_a_live_workload() {
    let mut scene = Scene::new(&["shop"]);
    let live = deployment(
        "shop",
        "web",
        1,
        json!({"resources": {"limits": {"cpu": "2"}}, "securityContext": {"privileged": true}}),
    );
    replicas(&mut scene, live.clone());
    scene.replay("");
    let only_new = format!("{SCAN} --only-new");
    let cases = [
        (limit_range("shop", json!({"type": "Container", "max": {"cpu": "1"}})), "web resource.limit-range-violated"),
        (quota("shop", json!({"limits.cpu": "1"})), "web resource.quota-exceeded"),
        (namespace("shop", json!({"pod-security.kubernetes.io/enforce": "baseline"})), "web security.privileged"),
    ];
    for (surrounding, expected) in cases {
        scene.save("app.json", format!("{surrounding}{live}"));
        assert_eq!(found(&scene, &only_new, ""), [expected]);
    }

    scene.policy(
        &["CREATE", "UPDATE"],
        &["pods"],
        "false",
        "'bad: ' + object.spec.containers.map(c, c.image).join(', ')",
    );
    let mut worse = live.clone();
    worse["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "m", "image": "miner:1"}));
    for (manifest, count) in [(live, 0), (worse, 1)] {
        scene.save("app.json", manifest.to_string());
        assert_eq!(found(&scene, &format!("{only_new} --policy policy.yaml"), "policy.").len(), count);
    }
}

#[test]
fn only_a_new_template_needs_a_surge_and_only_running_pods_hold_room() {
    let mut scene = Scene::new(&["shop"]);
    scene.log("admin", "create", "resourcequotas", quota("shop", json!({"pods": "3"})));
    replicas(&mut scene, deployment("shop", "web", 2, json!({})));
    scene.replay("");
    let refused = |objects: &[Value]| {
        scene.save("app.json", objects.iter().map(Value::to_string).collect::<String>());
        found(&scene, SCAN, "resource.quota").len()
    };
    assert_eq!(refused(&[deployment("shop", "web", 3, json!({}))]), 0);
    assert_eq!(refused(&[deployment("shop", "web", 3, requesting("1"))]), 1);
    let template = deployment("shop", "web", 1, json!({}))["spec"]["template"].take();
    let batch = |kind: &str, name: &str, spec: &Value| json!({"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec});
    let (nightly, suspended) =
        (json!({"jobTemplate": {"spec": {"template": template}}}), json!({"suspend": true, "template": template}));
    assert_eq!(
        refused(&[batch("CronJob", "a", &nightly), batch("Job", "b", &suspended), batch("CronJob", "c", &nightly)]),
        0
    );
}

#[test]
fn services_and_claims_meet_quotas_and_limit_ranges() {
    let mut scene = Scene::new(&["shop"]);
    let hard = json!({"services.loadbalancers": "0", "services.nodeports": "1", "requests.storage": "8Gi"});
    scene.log("admin", "create", "resourcequotas", quota("shop", hard));
    scene.log(
        "admin",
        "create",
        "limitranges",
        limit_range("shop", json!({"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}})),
    );
    scene.replay("");
    let object = |kind: &str, spec: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": "shop"}, "spec": spec});
    let service =
        |kind: &str, ports: usize| object("Service", json!({"type": kind, "ports": vec![json!({"port": 80}); ports]}));
    let claim = |size: &str| object("PersistentVolumeClaim", json!({"resources": {"requests": {"storage": size}}}));
    let mut set = deployment("shop", "a", 3, json!({}));
    (set["kind"], set["spec"]["volumeClaimTemplates"]) = ("StatefulSet".into(), json!([claim("3Gi")]));
    let cases = [
        (service("LoadBalancer", 1), "a resource.quota-exceeded"),
        (service("NodePort", 2), "a resource.quota-exceeded"),
        (claim("6Gi"), "a resource.limit-range-violated"),
        (set, "a resource.quota-exceeded"),
        (service("ClusterIP", 2), ""),
        (claim("5Gi"), ""),
    ];
    for (manifest, expected) in cases {
        scene.save("app.json", manifest.to_string());
        let refusals = [found(&scene, SCAN, "resource.quota"), found(&scene, SCAN, "resource.limit")];
        assert_eq!(refusals.concat().concat(), expected, "{manifest}");
    }
    assert!(scene.run(0, SCAN).0.contains("room left in these quotas: requests.storage of shop/budget."));
}

#[test]
fn a_policy_on_pods_judges_the_pod_of_any_template() {
    let scene = Scene::new(&[]);
    scene.save("app.json", format!("{:#}{}", rollout(), deployment("shop", "api", 1, privileged())));
    for operations in [&["CREATE", "UPDATE"][..], &["CREATE"]] {
        scene.policy(operations, &["pods"], "object.spec.containers.all(c, !has(c.securityContext))", "");
        assert_eq!(found(&scene, "scan app.json --policy policy.yaml", "policy."), ["web policy.p", "api policy.p"]);
    }
    let (text, _) = scene.run(1, "scan app.json --pod-security baseline --fail-on high");
    assert!(text.contains("app.json:16: high: Rollout shop/web: container app sets privileged"), "{text}");
}

#[test]
fn an_unknown_built_in_kind_is_an_error_and_other_kinds_are_counted() {
    let scene = Scene::new(&[]);
    let object = |api_version: &str, kind: &str| {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}).to_string()
    };
    for (api_version, kind) in [("apps/v1", "deployment"), ("v1", "Deployment"), ("app/v1", "Deployment")] {
        scene.save("app.json", object(api_version, kind));
        let (_, error) = scene.run(2, "scan app.json");
        assert!(
            error.contains(&format!("app.json:1: {api_version} has no kind \"{kind}\"; the group apps has Deployment")),
            "{error}"
        );
    }
    let kinds = [("v1", "ConfigMap"), ("v1", "ConfigMap"), ("v1", "Service"), ("resource.k8s.io/v1alpha9", "Future")];
    scene.save("app.json", kinds.map(|(api_version, kind)| object(api_version, kind)).concat());
    assert!(
        scene.run(0, "scan app.json").0.contains("No check or policy is about these kinds: ConfigMap (2), Future (1).")
    );
}

#[test]
fn a_policy_sees_the_object_that_the_server_would_show_it() {
    let scene = Scene::new(&[]);
    let mut job = deployment("shop", "nightly", 1, json!({}));
    job["spec"]["template"]["metadata"] = Value::Null;
    let job = json!({"apiVersion": "batch/v1beta1", "kind": "CronJob", "metadata": job["metadata"], "spec": {"jobTemplate": {"spec": job["spec"]}}});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "empty"}});
    let object = |api_version: &str, kind: &str, mut rest: Value| {
        (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
        rest["metadata"] = json!({"name": "a", "annotations": {}});
        rest
    };
    let service = object("v1", "Service", json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}}));
    let secret = object("v1", "Secret", json!({"stringData": {"a": "b"}}));
    let network =
        object("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": {"egress": [{"ports": [{"port": 53}]}]}}));
    let scaler = object("autoscaling/v2", "HorizontalPodAutoscaler", json!({"spec": {"maxReplicas": 3}}));
    let binding = object("rbac.authorization.k8s.io/v1", "RoleBinding", json!({"subjects": [{"kind": "User"}]}));
    let once = object("batch/v1", "Job", job["spec"]["jobTemplate"].clone());
    let cases = [
        (
            &service,
            "services",
            "object.spec.ports[0].targetPort == 80 && object.spec.externalTrafficPolicy == 'Cluster'",
        ),
        (&secret, "secrets", "object.data.a == 'Yg==' && !has(object.stringData) && !has(object.metadata.annotations)"),
        (
            &network,
            "networkpolicies",
            "object.spec.policyTypes.size() == 2 && object.spec.egress[0].ports[0].protocol == 'TCP'",
        ),
        (
            &scaler,
            "horizontalpodautoscalers",
            "object.spec.minReplicas == 1 && object.spec.metrics[0].resource.name == 'cpu'",
        ),
        (&binding, "rolebindings", "object.subjects[0].apiGroup == object.roleRef.apiGroup"),
        (&once, "jobs", "has(object.spec.selector) && object.spec.template.metadata.labels['job-name'] == 'a'"),
        (&job, "cronjobs", "object.apiVersion == 'batch/v1beta1'"),
        (
            &job,
            "cronjobs",
            "has(object.spec.jobTemplate.metadata) && has(object.spec.jobTemplate.spec.template.metadata)",
        ),
        (&role, "roles", "has(object.rules) && object.rules == null"),
    ];
    for (object, resource, truth) in cases {
        scene.save("app.json", object.to_string());
        scene.policy(&["CREATE", "UPDATE"], &[resource], truth, "");
        let rows = scene.json("scan app.json --policy policy.yaml");
        assert!(rows.iter().all(|row| row["check_id"] != "policy.p"), "{truth}: {rows:?}");
        scene.policy(&["CREATE", "UPDATE"], &[resource], &format!("!({truth})"), "");
        assert_eq!(found(&scene, "scan app.json --policy policy.yaml", "policy.").len(), 1, "{truth}");
    }
    scene.save("app.json", service.to_string());
    scene.policy(&["CREATE"], &["services"], "has(object.spec.ports[0].nodePort)", "");
    assert_eq!(columns(&scene.json("scan app.json --policy policy.yaml"), &["certainty"]), ["possible"]);
}

#[test]
fn a_kustomize_folder_gives_its_whole_objects_and_names_the_rest() {
    let scene = Scene::new(&[]);
    scene.save(
        "deploy/kustomization.yaml",
        "resources: [app.json]\npatches: [{path: patches/size.yaml}]\npatchesJson6902: [{path: ops.yaml}]",
    );
    scene.save(
        "deploy/patches/size.yaml",
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}",
    );
    scene.save("deploy/ops.yaml", "- {op: remove, path: /spec/replicas}");
    scene.save("deploy/values.yaml", "replicas: 3");
    scene.save("deploy/app.json", deployment("shop", "web", 1, privileged()).to_string());
    let (_, notes) = scene.run(1, "scan deploy --pod-security baseline --fail-on high --format json");
    for file in ["kustomization.yaml", "patches/size.yaml", "ops.yaml", "values.yaml"] {
        assert!(notes.contains(&format!("deploy/{file} was skipped")), "{notes}");
    }
}

#[test]
fn kustomizes_other_name_its_data_and_hidden_files_are_named_as_skipped() {
    let scene = Scene::new(&[]);
    scene.save("deploy/Kustomization", "configMapGenerator: [{name: c, files: [config=settings.yaml]}]");
    scene.save("deploy/settings.yaml", "kind: Config");
    for name in ["app.json", ".old.json"] {
        scene.save(&format!("deploy/{name}"), deployment("shop", "web", 1, json!({})).to_string());
    }
    let (_, notes) = scene.run(0, "scan deploy");
    for file in ["Kustomization", "settings.yaml", ".old.json"] {
        assert!(notes.contains(&format!("deploy/{file} was skipped")), "{notes}");
    }
}

#[test]
fn sarif_has_helms_template_as_the_place_and_no_excepted_finding() {
    let scene = Scene::new(&[]);
    let documents = ["web", "agent"].map(|name| {
        format!("---\n# Source: shop/templates/{name}.yaml\n{:#}\n", deployment("shop", name, 1, privileged()))
    });
    scene.save(
        "rendered.yaml",
        format!("Pulled: registry.example.com/shop:1\nDigest: sha256:3a\n{}", documents.concat()),
    );
    let places = |workload: &str| {
        scene.save("pipeline.yaml", format!("exceptions: [{{id: e, reason: r, check: '*', workload: '{workload}'}}]"));
        let mut command = podtrail(scene.path());
        command.args("scan - --pod-security baseline --format sarif --pipeline pipeline.yaml".split(' '));
        let (log, _) = expect(0, command.stdin(File::open(scene.path().join("rendered.yaml")).unwrap()));
        let results = serde_json::from_str::<Value>(&log).unwrap()["runs"][0]["results"].as_array().unwrap().clone();
        assert!(!log.contains("agent.yaml"), "{log}");
        let privileged = results.iter().filter(|result| result["ruleId"] == "security.privileged");
        let places = privileged.map(|result| &result["locations"][0]["physicalLocation"]);
        places
            .map(|it| format!("{}:{}", text(&it["artifactLocation"], "uri"), it["region"]["startLine"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(places("agent"), ["shop/templates/web.yaml:16"]);
    assert!(places("*").is_empty());
}

#[test]
fn manifests_past_the_limit_are_refused_unread() {
    let scene = Scene::new(&[]);
    File::create(scene.path().join("huge.yaml")).unwrap().set_len(1 << 40).unwrap();
    assert!(scene.run(2, "scan huge.yaml").1.contains("huge.yaml: the manifests are larger than 64 MiB"));
}
