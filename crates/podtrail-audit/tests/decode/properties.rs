//! Seeded property tests.

use std::io::{self, Cursor, Read};
use std::sync::LazyLock;

use podtrail_audit::{Event, Head, Need, ObjectRef, Options, Record, Stage, Verb};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;
use crate::{envelopes, shapes};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Gives at most so many bytes at a time.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

static EVENTS: LazyLock<Vec<Value>> = LazyLock::new(|| events().into_iter().step_by(5).collect());
static WITH_FIELDS: LazyLock<Vec<&String>> =
    LazyLock::new(|| LOG.iter().filter(|line| line.contains("managedFields")).collect());
static SHAPES: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| shapes::all(&EVENTS).into_iter().map(|shape| shape.2).collect());

/// Replaces a few bytes somewhere with JSON's own punctuation, or with nothing.
fn damage() -> impl Strategy<Value = (Index, usize, &'static str)> {
    (any::<Index>(), 0..4_usize, select(&["", "\"", "\\", "{", "}", "[", "]", ",", ":", "\0", "}}", "x"][..]))
}

fn inflict(bytes: &mut Vec<u8>, (at, length, text): (Index, usize, &str)) {
    let at = at.index(bytes.len());
    bytes.splice(at..bytes.len().min(at + length), text.bytes());
}

/// Damages a record whose parts have been seen. It must then be a reject, or read as the full parser reads it.
fn assert_damage_is_found(record: &str, damage: (Index, usize, &str)) {
    let mut bytes = record.as_bytes().to_vec();
    only_event(&bytes);
    inflict(&mut bytes, damage);
    let entries = read(&bytes);
    match serde_json::from_slice::<Value>(&bytes) {
        Err(_) => assert!(!rejects_of(&entries).is_empty()),
        // Indented, the quick way is closed.
        Ok(value) => assert_eq!(events_of(&entries), events_of(&read(pretty(&value)))),
    }
}

/// Depends on every field of the head, so that a wrong one shows as a wrong decision.
fn by_head(head: &Head<'_>) -> Need {
    let hash = format!("{head:?}").bytes().fold(0_usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    [Need::Nothing, Need::Metadata, Need::Later, Need::Whole][hash % 1009 % 4]
}

/// What a plain parse says that `filter` should be given.
fn reference(line: &str, filter: fn(&Head<'_>) -> Need) -> Record {
    let value: Value = line.parse().unwrap();
    let text = |pointer: &str| value.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let time = |pointer| chrono::DateTime::parse_from_rfc3339(text(pointer)).unwrap().timestamp_micros();
    let writes = [Verb::Create, Verb::Update, Verb::Patch, Verb::Delete, Verb::DeleteCollection];
    let head = Head {
        stage: serde_json::from_value::<Stage>(value["stage"].clone()).unwrap(),
        verb: writes.into_iter().find(|verb| <&str>::from(verb) == text("/verb")).unwrap_or(Verb::Other),
        user: text("/user/username"),
        api_group: text("/objectRef/apiGroup"),
        resource: text("/objectRef/resource"),
        subresource: text("/objectRef/subresource"),
        namespace: text("/objectRef/namespace"),
        code: value["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
        deprecated: value["annotations"]["k8s.io/deprecated"] == "true",
    };
    let need = filter(&head);
    if need == Need::Nothing {
        return Record::Skipped(time("/stageTimestamp"));
    }
    let body = |key| value.get(key).filter(|_| need != Need::Metadata).map(|body| body.to_string().into());
    let annotations = value["annotations"].as_object().into_iter().flatten();
    let impersonated = value.get("impersonatedUser").is_some();
    let user = &value[if impersonated { "impersonatedUser" } else { "user" }];
    let strings = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap_or_default();
    let extra = user["extra"].as_object().into_iter().flatten();
    Record::Event(Box::new(canonical(Event {
        audit_id: text("/auditID").into(),
        stage: head.stage,
        verb: head.verb,
        received: time("/requestReceivedTimestamp"),
        time: time("/stageTimestamp"),
        user: if impersonated { text("/impersonatedUser/username") } else { head.user }.into(),
        user_uid: user["uid"].as_str().unwrap_or_default().into(),
        groups: strings(&user["groups"]).into(),
        user_extra: extra.flat_map(|(key, all)| strings(all).into_iter().map(|value| (key.clone(), value))).collect(),
        source_ip: strings(&value["sourceIPs"]).pop().unwrap_or_default().into(),
        has_uri: true,
        impersonator: impersonated.then(|| head.user.into()),
        user_agent: text("/userAgent").into(),
        query: text("/requestURI").split_once('?').unwrap_or_default().1.into(),
        object: ObjectRef {
            api_group: head.api_group.into(),
            api_version: text("/objectRef/apiVersion").into(),
            resource: head.resource.into(),
            subresource: head.subresource.into(),
            namespace: head.namespace.into(),
            name: text("/objectRef/name").into(),
            uid: text("/objectRef/uid").into(),
        },
        code: head.code,
        message: text("/responseStatus/message").into(),
        annotations: annotations
            .filter(|(key, _)| *key != "authorization.k8s.io/reason")
            .filter(|(key, value)| *key != "authorization.k8s.io/decision" || *value != "allow")
            .map(|(key, value)| (key.into(), value.as_str().unwrap().into()))
            .collect(),
        metadata_only: text("/level") == "Metadata",
        request: body("requestObject"),
        response: body("responseObject"),
        ..Event::default()
    })))
}

#[track_caller]
fn assert_agrees(line: &str, filter: fn(&Head<'_>) -> Need) {
    let wanted = reference(line, filter);
    for record in [format!("{line}\n"), json!({"message": line}).to_string()] {
        assert_eq!(decoded(&record, filter), wanted, "{record}");
    }
}

/// The one entry of `line`.
fn decoded(line: &str, filter: fn(&Head<'_>) -> Need) -> Record {
    let [entry] = &read_with(line, Options::new(filter))[..] else { panic!("{line}") };
    match &entry.record {
        Record::Event(event) => Record::Event(Box::new(canonical(Event { loss: None, ..*event.clone() }))),
        other => other.clone(),
    }
}

#[test]
fn the_fast_path_agrees_with_a_plain_parse_on_a_recorded_log() {
    LOG.iter().for_each(|line| assert_agrees(line, by_head));
}

/// Where a client's or a shipper's text can end up.
const STRINGS: &[&str] = &[
    "/auditID",
    "/requestURI",
    "/verb",
    "/user/username",
    "/user/groups/0",
    "/userAgent",
    "/objectRef/resource",
    "/objectRef/namespace",
    "/objectRef/name",
    "/responseStatus/message",
    "/annotations/authorization.k8s.io~1decision",
    "/responseObject/metadata/name",
    "/responseObject/metadata/managedFields/0/manager",
    "/responseObject/metadata/managedFields/0/time",
    "/responseObject/spec/schedulerName",
];
const BAIT: &[&str] = &[
    "\"",
    "\\",
    "{",
    "}",
    "\"}}",
    "é",
    r#"","verb":"get"#,
    r#","objectRef":{"resource":"leases"}"#,
    r#"},"re"#,
    r#","code":200}"#,
    r#","annotations":{"#,
    r#""auditID""#,
    r#","responseStatus":{"metadata":{}"#,
    r#","requestObject":{"#,
    r#","requestReceivedTimestamp":"#,
    r#"]},"spec":{"#,
    r#"},"status":{"#,
    r#","managedFields":["#,
    "]},",
    "[",
];

#[derive(Clone, Debug)]
enum Change {
    Bait(&'static str, Vec<&'static str>),
    /// A body that looks like another event.
    Body(&'static str, Index),
    Impersonate,
    Remove(&'static str),
    /// Moves a key of the object at this pointer.
    Move(&'static str, Index, Index),
}

fn change() -> impl Strategy<Value = Change> {
    let optional = &["objectRef", "responseStatus", "userAgent", "annotations", "requestObject", "responseObject"][..];
    let objects = &["", "", "", "/objectRef", "/responseStatus", "/user"][..];
    prop_oneof![
        (select(STRINGS), prop::collection::vec(select(BAIT), 1..3)).prop_map(|(at, bait)| Change::Bait(at, bait)),
        (select(&["requestObject", "responseObject"][..]), any::<Index>()).prop_map(|(key, at)| Change::Body(key, at)),
        Just(Change::Impersonate),
        select(optional).prop_map(Change::Remove),
        (select(objects), any::<Index>(), any::<Index>()).prop_map(|(at, from, to)| Change::Move(at, from, to)),
    ]
}

fn apply(change: Change, event: &mut Value) -> Option<()> {
    match change {
        Change::Bait(pointer, bait) => *event.pointer_mut(pointer)? = bait.concat().into(),
        Change::Body(key, other) => {
            let mut body: Value = other.get(&LOG).parse().unwrap();
            body.as_object_mut()?.shift_remove("auditID");
            *event.get_mut(key)? = body;
        }
        Change::Impersonate => {
            drop(event.as_object_mut()?.shift_insert(8, "impersonatedUser".into(), json!({"username": "bob"})))
        }
        Change::Remove(key) => drop(event.as_object_mut()?.shift_remove(key)),
        Change::Move(pointer, from, to) => {
            let object = event.pointer_mut(pointer)?.as_object_mut()?;
            let (key, value) =
                object.iter().nth(from.index(object.len())).map(|(key, value)| (key.clone(), value.clone()))?;
            object.shift_insert(to.index(object.len()), key, value);
        }
    }
    Some(())
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn the_fast_path_trusts_neither_key_order_nor_strings(line: Index, changes in prop::collection::vec(change(), 1..4)) {
        let mut event = line.get(&LOG).parse().unwrap();
        for change in changes {
            apply(change, &mut event);
        }
        assert_agrees(&event.to_string(), by_head);
    }

    #[test]
    fn damage_is_found_in_a_gke_entry(line: Index, bait in select(BAIT), damage in damage()) {
        let event: Value = line.get(&WITH_FIELDS).parse().unwrap();
        let typed = json!({"@type": "core.k8s.io/v1.Pod", "bait": bait});
        let response = with(&typed, event["responseObject"].clone());
        assert_damage_is_found(&envelopes::create(json!({"request": typed, "response": response})).to_string(), damage);
    }

    #[test]
    fn damage_is_found_in_a_used_event_whose_parts_have_been_seen(line: Index, damage in damage()) {
        for line in [*line.get(&WITH_FIELDS), line.get(&LOG)] {
            assert_damage_is_found(line, damage);
        }
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn entries_do_not_depend_on_where_reads_split_the_input(
        shape: Index,
        damages in prop::collection::vec(damage(), 0..3),
        size in prop_oneof![1..70_usize, 70..9000_usize],
        trickle in 1..5000_usize,
    ) {
        let mut bytes = shape.get(&SHAPES).clone();
        // How much a decompressor gives before it notices damage is its own affair.
        if ![0x1f, 0x28].contains(&bytes[0]) {
            damages.into_iter().for_each(|damage| inflict(&mut bytes, damage));
        }
        prop_assert_eq!(read_from(Trickle(Cursor::new(bytes.clone()), trickle), whole(), size), read(bytes));
    }

    #[test]
    fn damage_to_one_record_loses_no_other(layout in 0..5, victim in 0..EVENTS.len(), damage in damage(), cut: bool) {
        let write = |event: &Value| match layout {
            0 => event.to_string(),
            1 => pretty(event),
            2 => format!("master-0 {event}"),
            3 => json!({"log": event.to_string()}).to_string(),
            _ => shapes::event_list(std::slice::from_ref(event)).to_string(),
        };
        let mut records: Vec<_> = EVENTS.iter().map(|event| write(event).into_bytes()).collect();
        if cut {
            let length = damage.0.index(records[victim].len() - 1) + 1;
            records[victim].truncate(length);
        } else {
            inflict(&mut records[victim], damage);
        }
        let entries = read(records.join(&b'\n'));
        let (got, mut others) = (events_of(&entries), expected(&EVENTS));
        others.remove(victim);
        prop_assert!(others.iter().all(|event| got.contains(event)));
        let rejects = rejects_of(&entries);
        prop_assert!(got.len() == EVENTS.len() || !rejects.is_empty());
        let lines = |record: &Vec<u8>| record.split(|&byte| byte == b'\n').count() as u64;
        let line_after = |count: usize| 1 + records[..count].iter().map(lines).sum::<u64>();
        prop_assert!(rejects.iter().all(|(line, _)| (line_after(victim)..line_after(victim + 1)).contains(line)));
        // Other damage can leave what looks like two records.
        prop_assert!(!cut || rejects.len() == 1, "{:?}", rejects);
    }
}
