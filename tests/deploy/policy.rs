//! The audit policy loses nothing. `install` runs it on a real server.

use serde_json::Value;

use crate::harness::replayed;
use crate::support::sample;
use crate::{items, read, text};

/// Whether a rule selects an event. It knows the selectors that the policy uses, and no others.
fn selects(rule: &Value, event: &Value) -> bool {
    let part = |name: &str| event["objectRef"][name].as_str().unwrap_or_default();
    let resource = [part("resource"), part("subresource")].join("/");
    let has = |list: &Value, wanted: &str| items(list).iter().any(|item| item == wanted);
    rule.as_object().unwrap().iter().all(|(selector, list)| match selector.as_str() {
        "level" => true,
        "verbs" => has(list, text(&event["verb"])),
        "users" => has(list, text(&event["user"]["username"])),
        "namespaces" => has(list, part("namespace")),
        "resources" => items(list).iter().any(|named| {
            named["group"] == part("apiGroup") && has(&named["resources"], resource.trim_end_matches('/'))
        }),
        _ => panic!("this test does not know the selector {selector}"),
    })
}

/// The event as a server with the policy would have logged it.
fn logged(policy: &Value, line: &str) -> Option<String> {
    let mut event: Value = line.parse().unwrap();
    let level = &items(&policy["rules"]).iter().find(|rule| selects(rule, &event))?["level"];
    if level == "None" || items(&policy["omitStages"]).contains(&event["stage"]) {
        return None;
    }
    event["level"] = level.clone();
    if level == "Metadata" {
        event.as_object_mut().unwrap().retain(|name, _| !name.ends_with("Object"));
    }
    Some(event.to_string())
}

#[test]
fn the_sample_gives_the_same_rows_under_it() {
    let policy = serde_saphyr::from_str(&read("deploy/apiserver/audit-policy.yaml")).unwrap();
    let whole = sample();
    let kept: Vec<_> = whole.iter().filter_map(|line| logged(&policy, line)).collect();
    assert!(kept.len() < whole.len() / 2);
    let [kept, whole] = [kept, whole].map(|events| replayed(&[("sample", &events)]));
    assert_eq!(kept.iter().zip(&whole).find(|(kept, whole)| kept != whole), None);
    assert_eq!(kept.len(), whole.len());
}
