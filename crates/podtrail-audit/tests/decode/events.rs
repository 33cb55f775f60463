//! What is read from a native event.

use podtrail_audit::{Event, Need, Options, Record, Stage, Verb};
use serde_json::{Value, json};

use crate::support::*;

fn base() -> Value {
    json!({"auditID": "a", "stage": "ResponseComplete", "verb": "patch", "stageTimestamp": "1970-01-01T00:00:02Z"})
}

#[test]
fn an_impersonated_request_acts_as_the_other_user() {
    let event = only_event(
        with(&base(), json!({"user": {"username": "admin"}, "impersonatedUser": {"username": "bob"}})).to_string(),
    );
    assert_eq!((event.user.as_str(), event.impersonator.as_deref()), ("bob", Some("admin")));
}

#[test]
fn the_requester_is_given_however_the_event_is_read_or_stored() {
    let other =
        json!({"username": "bob", "uid": "7", "groups": ["dev", "a\0gadmins"], "extra": {"scopes": ["x", "y"]}});
    let mut line = with(&pod().parse().unwrap(), json!({"sourceIPs": ["203.0.113.9", "10.0.0.1"]}));
    line.as_object_mut().unwrap().shift_insert(8, "impersonatedUser".into(), other);
    let Record::Event(later) = read_with(line.to_string(), Options::new(|_| Need::Later)).remove(0).record else {
        panic!()
    };
    let stored = serde_json::from_slice(&serde_json::to_vec(&later).unwrap()).unwrap();
    for event in [only_event(pretty(&line)), later.read_whole().unwrap().unwrap(), stored, *later] {
        assert_eq!(Vec::from_iter(event.groups()), ["dev", "a\u{fffd}gadmins"]);
        assert_eq!(Vec::from_iter(event.user_extra()), [("scopes", "x"), ("scopes", "y")]);
        assert_eq!([event.user_uid(), event.source_ip(), event.api_version()], ["7", "10.0.0.1", "v1"]);
        assert!(event.has_uri());
    }
}

#[test]
fn an_event_that_was_stored_without_details_has_none() {
    let mut stored = serde_json::to_value(only_event(pod())).unwrap();
    stored.as_object_mut().unwrap().remove("details").unwrap();
    let event: Event = serde_json::from_value(stored).unwrap();
    assert_eq!((event.groups().count(), event.source_ip(), event.has_uri()), (0, "", true));
    assert_eq!(event, only_event(pod()));
}

#[test]
fn kubernetes_1_8_has_its_times_and_group_elsewhere() {
    let event = only_event(
        r#"{"kind":"Event","apiVersion":"audit.k8s.io/v1beta1","metadata":{"creationTimestamp":"1970-01-01T00:00:03Z"},
        "level":"Metadata","timestamp":"1970-01-01T01:00:02+01:00","auditID":"a","stage":"Panic","verb":"delete",
        "requestURI":"/x?a=1\u0026b=2","objectRef":{"resource":"deployments","apiVersion":"apps/v1beta1"}}"#,
    );
    assert_eq!(
        (event.received, event.time, event.stage, event.verb),
        (2_000_000, 3_000_000, Stage::Panic, Verb::Delete)
    );
    assert_eq!((event.object.api_group.as_str(), event.query.as_str(), event.metadata_only), ("apps", "a=1&b=2", true));
}

#[test]
fn a_body_is_an_object_or_an_array_and_a_lost_one_is_marked() {
    for (body, wanted, truncated) in [
        (json!([{"op": "add"}]), Some(r#"[{"op":"add"}]"#), false),
        (json!(r#"{"a":1}"#), Some(r#"{"a":1}"#), false),
        (json!(null), None, false),
        (json!(7), None, false),
        (json!("skipped-too-big-size-object"), None, true),
        (json!(r#"{"a":"#), None, true),
    ] {
        let event = only_event(with(&base(), json!({"requestObject": body})).to_string());
        assert_eq!((event.request.as_deref(), event.truncated), (wanted, truncated), "{body}");
    }
    assert!(
        only_event(with(&base(), json!({"annotations": {"audit.k8s.io/truncated": "true"}})).to_string()).truncated
    );
}

#[test]
fn bodies_that_are_left_for_later_can_still_be_read_or_rejected() {
    let later = |line: &str| match read_with(line, Options::new(|_| Need::Later)).remove(0).record {
        Record::Event(event) => event,
        other => panic!("{other:?}"),
    };
    assert_eq!(later(pod()).request, None);
    assert_eq!(later(pod()).read_whole(), Event::from_json(pod()).map(Some));
    let damaged = later(&pod().replacen(r#""spec":{"#, r#""spec":{,"#, 1));
    assert!(damaged.read_whole().unwrap_err().reason.contains("not valid JSON"));
    assert_eq!(Event::from_json(pod()).unwrap().read_whole(), Ok(None));
}

#[test]
fn the_pipeline_can_name_the_fields_of_the_event_and_its_cluster() {
    let mut options = whole();
    (options.event_field, options.cluster_field) = (Some("payload.audit".into()), Some("tags.cluster".into()));
    let events = events();
    let records = [
        json!({"tags": {"cluster": "Blue"}, "payload": {"audit": events[0]}}),
        json!({"tags.cluster": "green", "items": [{"payload.audit": events[1].to_string()}]}),
        with(&events[2], json!({"tags": {"cluster": "red"}, "log_type": "audit", "openshift": {"cluster_id": "c1"}})),
        events[3].clone(),
    ];
    let entries = read_with(lines(records), options);
    assert_eq!(events_of(&entries), expected(&events[..4]));
    let clusters: Vec<_> = entries.iter().map(|entry| entry.cluster.as_deref()).collect();
    assert_eq!(clusters, [Some("Blue"), Some("green"), Some("red"), None]);
}

#[test]
fn a_body_loses_its_managed_fields_and_nothing_else() {
    let mut response = pod().parse::<Value>().unwrap()["responseObject"].take();
    assert!(response["metadata"].as_object_mut().unwrap().shift_remove("managedFields").is_some());
    assert_eq!(only_event(pod()).response.unwrap().parse::<Value>().unwrap(), response);
    let request = |body: &str| {
        only_event(base().to_string().replacen('{', &format!(r#"{{"requestObject":{body},"#), 1)).request.unwrap()
    };
    let odd =
        ["{}", "[]", "null", "true", "-1", "1", "1.5", r#""\"""#, r#"[1,"\n"]"#, r#"{"metadata":{"managedFields":1}}"#];
    for metadata in odd {
        let body = format!(r#"{{"managedFields":1e2,"a\"b":"\u00e9","metadata":{metadata}}}"#);
        assert_eq!(request(&body), body);
    }
}

#[test]
fn depth_is_counted_across_a_spec_that_has_been_seen() {
    let nested = |outside: usize, inside: usize| {
        let lists = |depth: usize, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
        let object = format!(r#"{{"metadata":{{}},"spec":{{"a":{}}},"status":{{}}}}"#, lists(inside, "1"));
        let body = format!(r#""requestObject":{{"a":{},"#, lists(outside, &object));
        read(pod().replacen(r#""requestObject":{"#, &body, 1))
    };
    for (outside, inside, rejects) in [(1, 60, 0), (64, 60, 0), (65, 60, 1), (1, 123, 0), (1, 124, 1)] {
        assert_eq!(rejects_of(&nested(outside, inside)).len(), rejects, "{outside} + {inside}");
    }
}

#[test]
fn numbers_that_a_shipper_made_doubles_are_integers_again() {
    let doubles = json!({"responseStatus": {"code": 201.0}, "requestObject": {"port": 80.0, "ratio": 0.5}});
    let event = only_event(with(&base(), doubles).to_string());
    assert_eq!((event.code, event.request.as_deref()), (201, Some(r#"{"port":80,"ratio":0.5}"#)));
}

#[test]
fn yaml_may_have_comments_any_line_ends_and_a_loose_time() {
    let yaml = "# saved\nauditID: a\nstage: Panic\nverb: get\nstageTimestamp: 1970-01-01 01:00:02+0100\n";
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(only_event(yaml.replace('\n', end)).time, 2_000_000);
    }
}
