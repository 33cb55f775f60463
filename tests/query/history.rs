//! `podtrail history`.

use podtrail_core::Table;
use serde_json::{Value, json};

use crate::story::{Folder, MEMORY, SYSCTL, Story, assert_has, time};

fn spec(image: &str, resources: Value) -> String {
    json!({"containers": [{"args": ["1", "no"], "image": image, "name": "app", "resources": resources}]}).to_string()
}

fn shop() -> Folder {
    let limited = json!({"limits": {"memory": "1Gi"}});
    let mut story = Story::default();
    story.step(0, "web", "created").with("spec", spec("web:1", limited.clone())).finds(SYSCTL);
    story.step(2, "web", "updated").by("bob").with("impersonator", "root").with("spec", spec("web:2", json!({})));
    story.finds(MEMORY).step(3, "web", "updated").with("spec", spec("web:2", json!({}))).finds(MEMORY);
    story.step(0, "web/db-0#1", "created").with("spec", spec("db:1", json!({})));
    story.step(1, "web/db-0#1", "scheduled").with("node", "n1").step(4, "web/db-0#1", "deleted");
    story.step(6, "web/db-0#2", "created").with("spec", spec("db:2", limited));
    story.step(0, "twin#1", "created").step(0, "twin#2", "created").with("cluster", "test");
    story.write()
}

#[test]
fn each_revision_is_a_diff_with_its_author_and_findings() {
    insta::assert_snapshot!(shop().run(&["history", "shop", "Deployments.apps/web"]), @r#"
    deployment/web in shop, cluster prod

    #1  2020-01-01T00:00:00.000000Z  created by ann
      + containers[app].args: ["1","no"]
      + containers[app].image: web:1
      + containers[app].resources.limits.memory: 1Gi
      found sysctl.unsafe (high): app fails sysctl.unsafe

    #2  2020-01-01T02:00:00.000000Z  updated by bob (impersonated by root)
      - containers[app].image: web:1
      - containers[app].resources.limits.memory: 1Gi
      + containers[app].image: web:2
      + containers[app].resources: {}
      found resource.memory-limit-missing (medium): app fails resource.memory-limit-missing
      fixed sysctl.unsafe at containers[app]

    #3  2020-01-01T03:00:00.000000Z  updated by ann
      (only what the lake does not keep has changed, such as env values)
    "#);
}

#[test]
fn at_gives_the_spec_of_whichever_object_had_the_name() {
    let lake = shop();
    let at =
        |time: &str| serde_saphyr::from_str::<Value>(&lake.run(&["history", "shop", "po/db-0", "--at", time])).unwrap();
    assert_eq!(at("2020-01-01").to_string(), spec("db:1", json!({})));
    assert_eq!(at("2020-01-01T05:00:00+02:00")["nodeName"], "n1");
    assert_eq!(at("2020-01-01 06:00")["containers"][0]["image"], "db:2");
    assert_eq!(at("1d"), at("now"));
    let between = lake.refuse(&["history", "shop", "pod/db-0", "--at", &time(5)]);
    assert_has(&between, &["to 2020-01-01T04:00:00.000000Z, and since 2020-01-01T06:00:00.000000Z"]);
    assert_has(&lake.refuse(&["history", "shop", "pod/db-0", "--at", "noon"]), &["such as 2027"]);
    assert_has(&lake.run(&["history", "shop", "pod/db-0"]), &["object 1 of 2", "scheduled to n1", "deleted by ann"]);
}

#[test]
fn a_late_revision_stands_at_its_time() {
    let mut story = Story::default();
    story.step(0, "web", "created").with("spec", spec("web:1", json!({})));
    story.step(4, "web", "updated").with("spec", spec("web:3", json!({})));
    story.step(2, "web", "updated").with("spec", spec("web:2", json!({}))).late();
    story.step(8, "web", "deleted").step(6, "web", "deleted").late();
    let lake = story.write();
    let text = lake.run(&["history", "shop", "deploy/web"]);
    let numbers: Vec<_> = text.lines().filter_map(|line| line.split_once("  2020")).map(|(number, _)| number).collect();
    assert_eq!(numbers, ["#1", "late", "#2", "late"]);
    assert_has(&lake.run(&["history", "shop", "deploy/web", "--at", &time(3)]), &["web:2"]);
}

#[test]
fn an_unknown_object_is_answered_with_what_exists() {
    let lake = shop();
    for (arguments, hint) in [
        (&["shop", "deployment/wbe"][..], "nearest there are deployment/web,"),
        (&["shop", "deployment/x' OR '1'='1"], "nearest there are"),
        (&["shpo", "deployment/web"], "no namespace \"shpo\". It has shop"),
        (&["shop", "deployment/web", "--cluster", "pord"], "It has prod, test"),
        (&["shop", "service/web"], "statefulset"),
        (&["shop", "web"], "KIND/NAME"),
        (&["deployment/web"], "with -n"),
        (&["-n", "shop", "shop", "deployment/web"], "its namespace once"),
        (&["shop", "deployment/twin"], "is in prod, test: choose one with --cluster"),
    ] {
        assert_has(&lake.refuse(&[&["history"], arguments].concat()), &[hint]);
    }
    assert_has(&lake.run(&["history", "shop", "deployment/twin", "--cluster", "test"]), &["cluster test"]);
}

fn deployment(generation: i64, replicas: i64, metadata: Value) -> String {
    let mut object = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
        "spec": {"replicas": replicas, "template": {"metadata": {}}},
    });
    object["metadata"]["generation"] = generation.into();
    object["metadata"]["name"] = "web".into();
    object.to_string()
}

#[test]
fn labels_scaling_and_changes_of_rules_show_and_a_manifest_marks_what_was_redacted() {
    let secret = json!({"annotations": {"password": "[redacted]"}, "labels": {"team": "stock"}});
    let mut story = Story::default();
    story.step(0, "web", "created").with("labels", json!({"team": "tills"})).finds(MEMORY).finds(SYSCTL);
    story.step(1, "web", "updated").with("labels", json!({"team": "stock"})).with("disabled_checks", [SYSCTL]);
    story.with("object", deployment(1, 2, json!({"labels": {"team": "stock"}}))).finds(MEMORY);
    story.step(2, "web", "updated").with("object", deployment(2, 5, secret.clone())).with("reason", "missed");
    story.with("origin_user", ()).with("disabled_checks", [SYSCTL]);
    story.step(3, "web", "reevaluated").with("object", deployment(2, 5, secret)).with("reason", "rules-changed");
    story.with("user", ()).with("origin_user", ());
    let lake = story.write();
    insta::assert_snapshot!(lake.run(&["history", "-n", "shop", "deploy/web"]), @r"
    deployment/web in shop, cluster prod

    #1  2020-01-01T00:00:00.000000Z  created by ann
      + metadata.labels.team: tills
      + containers[app]: {}
      found sysctl.unsafe (high): app fails sysctl.unsafe
      found resource.memory-limit-missing (medium): app fails resource.memory-limit-missing

    #2  2020-01-01T01:00:00.000000Z  updated by ann
      - metadata.labels.team: tills
      + metadata.labels.team: stock

    #3  2020-01-01T02:00:00.000000Z  updated at a request by ann
      (the log lacks the request that made this change)
      + metadata.annotations.password: [redacted]
      - spec.replicas: 2
      + spec.replicas: 5
      fixed resource.memory-limit-missing at containers[app]

    #4  2020-01-01T03:00:00.000000Z  reevaluated
      (same object: the rules changed)
      no longer found: sysctl.unsafe at containers[app]
    ");
    let manifest = lake.run(&["history", "shop", "deploy/web", "--at", &time(2), "--manifest"]);
    assert_has(&manifest, &["# As written at 2020-01-01T02:00", "\n# Redacted: metadata.annotations.password\n"]);
    let manifest: Value = serde_saphyr::from_str(&manifest).unwrap();
    assert_eq!(manifest["kind"], "Deployment");
    assert_eq!(
        manifest["spec"],
        json!({"replicas": 5, "template": {"metadata": {}, "spec": {"containers": [{"name": "app"}]}}})
    );
    assert_has(&lake.refuse(&["history", "shop", "deploy/web", "--at", &time(0), "--manifest"]), &["format 1"]);
}

#[test]
fn namespaces_and_limit_ranges_have_a_history() {
    let mut story = Story::default();
    let level = |level| json!({"kind": "Namespace", "metadata": {"labels": {"enforce": level}, "name": "shop"}});
    let limits = json!({"kind": "LimitRange", "spec": {"limits": [{"max": {"cpu": "2"}}]}});
    for (hour, kind, name, change, object) in [
        (0, "Namespace", "shop", "created", Some(level("restricted"))),
        (1, "LimitRange", "sizes", "created", Some(limits)),
        (2, "Namespace", "shop", "updated", Some(level("baseline"))),
        (3, "Namespace", "shop", "deleted", None),
        (5, "Namespace", "shop", "observed", Some(level("privileged"))),
    ] {
        let object = object.map(|object| object.to_string());
        let row =
            json!({"time": time(hour), "kind": kind, "name": name, "change": change, "user": "ann", "object": object});
        story.row(Table::NamespaceRevisions, row);
    }
    let lake = story.write();
    let lowered = "updated by ann\n  - metadata.labels.enforce: restricted\n  + metadata.labels.enforce: baseline\n";
    assert_has(&lake.run(&["history", "ns/shop"]), &["namespace/shop, cluster prod (object 2 of 2", lowered]);
    assert_has(&lake.run(&["history", "ns/shop", "--at", &time(1)]), &["enforce: restricted"]);
    assert_has(&lake.refuse(&["history", "ns/shop", "--at", &time(4)]), &["the lake has no namespace/shop at"]);
    assert_has(&lake.run(&["history", "-n", "shop", "limits/sizes"]), &["+ spec.limits[0].max.cpu: 2"]);
}

#[test]
fn a_workload_of_another_controller_is_told_by_what_it_owns() {
    let mut story = Story::default();
    for (hour, name, change, replicas) in
        [(0, "1", "created", 1), (1, "2", "created", 1), (2, "2", "updated", 0), (3, "pod", "created", 1)]
    {
        story.step(hour, &format!("web/{name}"), change).template(name).with("workload_kind", "Rollout");
        if name != "pod" {
            story.with("kind", "ReplicaSet").with("resource", "replicasets").with("replicas", replicas);
        }
    }
    let lake = story.write();
    let text = lake.run(&["history", "shop", "rollouts.argoproj.io/web"]);
    assert_has(&text, &["its replicaset/2", "  - containers[app].image: 1\n  + containers[app].image: 2\n"]);
    assert!(!text.contains("pod"), "{text}");
    let spec: Value = serde_saphyr::from_str(&lake.run(&["history", "shop", "rollout/web", "--at", "now"])).unwrap();
    assert_eq!(spec["containers"][0]["image"], "1");
}
