//! Laws that trees and patches obey. Their agreement with real servers is tested on recordings, through the binary.

use k8s_openapi::api::core::v1::PodSpec;
use podtrail_kube::patch::{self, Applied};
use podtrail_kube::{Tree, Version, check_pod_spec, defaults, update};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn spec() -> impl Strategy<Value = Value> {
    let container = (0..3, prop::collection::btree_set("[A-C]", 0..3), prop::option::of(1..4));
    prop::collection::btree_map("[a-e]", container, 1..4).prop_map(Vec::from_iter).prop_shuffle().prop_map(|all| {
        let containers = all.into_iter().map(|(name, (tag, env, cpu))| {
            let env: Value = env.into_iter().map(|name| json!({"name": name, "value": "1"})).collect();
            let mut container = json!({"name": name, "image": format!("app:{tag}"), "env": env});
            if let Some(cpu) = cpu {
                container["resources"] = json!({"limits": {"cpu": format!("0.{cpu}")}});
            }
            container
        });
        json!({"containers": containers.collect::<Value>()})
    })
}

fn names(spec: &Value) -> Vec<&str> {
    spec["containers"].as_array().unwrap().iter().map(|container| container["name"].as_str().unwrap()).collect()
}

fn server() -> Version {
    "1.34".parse().unwrap()
}

fn defaulted(mut spec: Value) -> Value {
    defaults::template(&mut spec, &server());
    spec
}

fn strategic(mut document: Value, change: &Value) -> Value {
    patch::strategic(&mut document, change, &server());
    document
}

fn any_json() -> impl Strategy<Value = Value> {
    let keys = prop::sample::select(
        "containers env name ports volumes resources limits hostNetwork $patch $retainKeys $setElementOrder/containers op path value"
            .split(' ')
            .collect::<Vec<_>>(),
    );
    let leaves = prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(1),
        json!("delete"),
        json!("replace"),
        json!("/containers/0"),
    ]);
    leaves.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((keys.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn operation() -> impl Strategy<Value = Value> {
    const PATHS: &[&str] = &[
        "/containers",
        "/containers/0",
        "/containers/1",
        "/containers/01",
        "/containers/-",
        "/containers/0/env/0",
        "/containers/1/image",
        "/containers/0/a~1b~0",
        "/volumes",
        "/volumes/0",
    ];
    let [op, path, from] = [&["add", "remove", "replace", "copy", "move"], PATHS, PATHS].map(prop::sample::select);
    (op, path, from, any_json())
        .prop_map(|(op, path, from, value)| json!({"op": op, "path": path, "from": from, "value": value}))
}

#[test]
fn an_update_that_leaves_out_the_pods_resources_keeps_them() {
    let old = json!({"spec": {"containers": [{"image": "app:1"}], "resources": {"limits": {"cpu": "1"}}}});
    let mut new = json!({"spec": {"containers": [{"image": "app:2"}]}});
    update::drop_ignored(&mut new, &old, "", &"1.37".parse().unwrap());
    assert_eq!(new["spec"], json!({"containers": [{"image": "app:2"}], "resources": {"limits": {"cpu": "1"}}}));
}

#[test]
fn a_directive_under_an_absent_list_was_kept_as_an_item_before_1_28() {
    let change = json!({"containers": [{"name": "a", "env": [{"name": "MODE", "$patch": "delete"}]}]});
    for (version, env) in [("1.25", json!([{"name": "MODE"}])), ("1.29", json!([]))] {
        let mut spec = json!({"containers": [{"name": "a"}]});
        patch::strategic(&mut spec, &change, &version.parse().unwrap());
        assert_eq!(spec["containers"][0]["env"], env);
    }
}

#[test]
fn a_json_patch_must_fit_only_where_the_document_is_whole() {
    let mut pod = json!({"metadata": {}, "spec": {"containers": []}});
    let outside = json!([{"op": "remove", "path": "/status/phase"}, {"op": "add", "path": "/metadata/annotations/a", "value": "b"}]);
    patch::json(&mut pod, outside.as_array().unwrap(), "/spec").unwrap();
    assert_eq!(pod["metadata"], json!({"annotations": {"a": "b"}}));
    assert!(patch::json(&mut pod, &[json!({"op": "remove", "path": "/spec/containers/0"})], "/spec").is_err());
}

#[test]
fn a_json_patch_cannot_blow_a_document_up() {
    let doubling: Vec<_> =
        (0..60).map(|n| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{n}")})).collect();
    let nesting = vec![json!({"op": "copy", "from": "/spec", "path": "/spec/inner"}); 500];
    for operations in [doubling, nesting] {
        assert!(patch::json(&mut json!({"spec": {"image": "app"}}), &operations, "/spec").is_err());
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_strategic_patch_keeps_both_orders_and_is_idempotent(live in spec(), change in spec()) {
        let once = strategic(live.clone(), &change);
        let (touched, untouched): (Vec<_>, Vec<_>) = names(&once).into_iter().partition(|name| names(&change).contains(name));
        prop_assert_eq!(touched, names(&change));
        prop_assert_eq!(untouched, names(&live).into_iter().filter(|name| !names(&change).contains(name)).collect::<Vec<_>>());
        prop_assert_eq!(strategic(once.clone(), &change), once);
    }

    #[test]
    fn a_lone_manager_gets_exactly_what_it_applied_last(first in spec(), second in spec()) {
        let mut live = defaulted(first.clone());
        patch::apply(&mut live, &second, &Applied { last: &first, last_defaulted: &defaulted(first.clone()), others: Vec::new() });
        prop_assert_eq!(defaulted(live), defaulted(second));
    }

    #[test]
    fn an_apply_leaves_what_another_manager_holds(first in spec(), second in spec()) {
        let mut live = first.clone();
        patch::apply(&mut live, &second, &Applied { last: &first, last_defaulted: &first, others: vec![&first] });
        prop_assert!(names(&first).iter().chain(&names(&second)).all(|name| names(&live).contains(name)));
    }

    #[test]
    fn a_json_patch_does_what_the_standard_says(live in spec(), operations in prop::collection::vec(operation(), 1..4)) {
        let (mut ours, mut theirs) = (live.clone(), live);
        let fitted = patch::json(&mut ours, &operations, "").is_ok();
        let standard: json_patch::Patch = serde_json::from_value(operations.clone().into()).unwrap();
        match json_patch::patch(&mut theirs, &standard) {
            Ok(()) => prop_assert_eq!((fitted, ours), (true, theirs)),
            // A server lets `replace` set a key that is absent.
            Err(_) => prop_assert!(!fitted || operations.iter().any(|operation| operation["op"] == "replace")),
        }
    }

    #[test]
    fn a_tree_holds_any_json(value in any_json()) {
        let text = value.to_string();
        let tree: Tree<'_> = serde_json::from_str(&text).unwrap();
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        prop_assert_eq!(tree.to_json(), sorted.to_string());
        prop_assert_eq!(&tree, &Tree::from(&value));
        prop_assert_eq!(Value::from(tree), value);
    }

    #[test]
    fn a_spec_has_its_types_if_the_typed_spec_takes_it(live in spec(), change in any_json()) {
        let mut spec = strategic(live, &change);
        defaults::drop_nulls(&mut spec);
        let typed = serde_json::from_value::<PodSpec>(spec.clone());
        prop_assert_eq!(check_pod_spec(&Tree::from(&spec)).is_ok(), typed.is_ok(), "{}", spec);
    }

    #[test]
    fn defaulting_is_idempotent_whatever_a_patch_has_done(live in spec(), change in any_json()) {
        let mut patched = strategic(live, &change);
        let _ = patch::json(&mut patched, change.as_array().map(Vec::as_slice).unwrap_or_default(), "");
        patch::apply(&mut patched, &change, &Applied { last: &change, last_defaulted: &change, others: vec![] });
        let once = defaulted(patched);
        prop_assert_eq!(defaulted(once.clone()), once);
    }
}
