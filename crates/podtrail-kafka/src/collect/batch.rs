//! The events of a posted batch, and smaller forms of one that is too large.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// What the API server's own truncation sets.
const TRUNCATED: &str = "audit.k8s.io/truncated";
/// The most bytes that a text keeps in an event's smallest form.
const LONGEST_TEXT: usize = 1024;

#[derive(Deserialize)]
struct EventList<'a> {
    kind: Option<String>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The text of each event of an EventList, or what is wrong with it. The reason quotes nothing of the body.
pub(super) fn events(body: &[u8]) -> Result<Vec<&str>, String> {
    let list: EventList<'_> = serde_json::from_slice(body).map_err(|error| {
        let fault = if error.is_data() { "is not an EventList" } else { "is not valid JSON" };
        format!("the body {fault}: see line {}, column {}", error.line(), error.column())
    })?;
    let items = match (list.kind.as_deref(), list.items) {
        (Some("EventList"), items) => items.unwrap_or_default(),
        (None, Some(items)) => items,
        _ => return Err("the body is not an EventList".into()),
    };
    match items.iter().position(|item| !item.get().starts_with('{')) {
        Some(index) => Err(format!("items[{index}] is not an event")),
        None => Ok(items.into_iter().map(RawValue::get).collect()),
    }
}

/// The event marked as truncated, in ever smaller forms: without its bodies, then also with long texts cut.
pub(super) fn smaller_forms(event: &str) -> Vec<String> {
    let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(event) else { return Vec::new() };
    let kept = fields.into_iter().filter(|(name, _)| name != "requestObject" && name != "responseObject");
    let mut event: Value =
        kept.filter_map(|(name, text)| Some((name, serde_json::from_str::<Value>(text.get()).ok()?))).collect();
    if !event["annotations"].is_object() {
        event["annotations"] = json!({});
    }
    event["annotations"][TRUNCATED] = json!("true");
    let bodiless = event.to_string();
    cut(&mut event);
    vec![bodiless, event.to_string()]
}

/// A refusal's message and causes, or a webhook's patch in an annotation, can be as large as a body.
fn cut(value: &mut Value) {
    match value {
        Value::String(text) => text.truncate(text.floor_char_boundary(LONGEST_TEXT)),
        Value::Array(items) => {
            items.truncate(32);
            items.iter_mut().for_each(cut);
        }
        Value::Object(fields) => fields.values_mut().for_each(cut),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_text() {
        let body = br#"{"kind":"EventList","metadata":{},"items":[{"b":1.0,"a":"\u0026"}, {}]}"#;
        assert_eq!(events(body).unwrap(), [r#"{"b":1.0,"a":"\u0026"}"#, "{}"]);
        assert!(events(br#"{"kind":"EventList","items":null}"#).unwrap().is_empty());
    }

    #[test]
    fn a_refusal_quotes_nothing() {
        let bodies = [
            "",
            "{}",
            r#""secret""#,
            r#"{"items":"secret"}"#,
            r#"{"items":["secret"]}"#,
            r#"{"kind":"secret","items":[]}"#,
        ];
        for body in bodies {
            assert!(!events(body.as_bytes()).unwrap_err().contains("secret"), "{body}");
        }
    }

    #[test]
    fn every_cut_of_a_batch_is_refused() {
        let body = r#"{"kind":"EventList","items":[{"auditID":"é","user":{"groups":["a"]}},{"auditID":"b"}]}"#;
        (0..body.len()).for_each(|length| assert!(events(&body.as_bytes()[..length]).is_err(), "{length}"));
    }

    #[test]
    fn bodies_go_first_and_long_texts_second() {
        let long = "é".repeat(LONGEST_TEXT);
        let event = json!({"auditID": "a", "requestObject": {}, "responseObject": {}, "annotations": {"patch": long}});
        let forms: Vec<Value> = smaller_forms(&event.to_string()).iter().map(|form| form.parse().unwrap()).collect();
        let form = |patch: &str| json!({"auditID": "a", "annotations": {"patch": patch, TRUNCATED: "true"}});
        assert_eq!(forms, [form(&long), form(&long[..LONGEST_TEXT])]);
    }
}
