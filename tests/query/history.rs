//! `podtrail history`.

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
      (same spec: only env values, which are not kept, or the template's annotations or labels changed)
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
    story.step(2, "web", "updated").with("spec", spec("web:2", json!({}))).with("sequence", 0);
    let lake = story.write();
    let text = lake.run(&["history", "shop", "deploy/web"]);
    let numbers: Vec<_> = text.lines().filter_map(|line| line.split_once("  2020")).map(|(number, _)| number).collect();
    assert_eq!(numbers, ["#1", "late", "#2"]);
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
        (&["shop", "deployment/twin"], "is in prod, test: choose one with --cluster"),
    ] {
        assert_has(&lake.refuse(&[&["history"], arguments].concat()), &[hint]);
    }
    assert_has(&lake.run(&["history", "shop", "deployment/twin", "--cluster", "test"]), &["cluster test"]);
}
