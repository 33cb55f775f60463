//! An event's fields as JSON has them, borrowed from its text.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};
use sonic_rs::{JsonValueTrait, LazyValue};

use super::body::{self, Body};
use super::lean::Lean;
use crate::json::{self, Text};
use crate::{Event, Filter, Head, Micros, Need, ObjectRef, Record, Stage, Verb};

/// A string that may be absent or null.
type Field<'a> = Option<Text<'a>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
pub(super) struct Wire<'a> {
    level: Option<LazyValue<'a>>,
    /// OpenShift's forwarder overwrites `level`, and keeps it here.
    #[serde(rename = "k8s_audit_level")]
    forwarded_level: Field<'a>,
    #[serde(rename = "auditID")]
    audit_id: Field<'a>,
    stage: Field<'a>,
    #[serde(rename = "requestURI")]
    request_uri: Field<'a>,
    verb: Field<'a>,
    user: Option<User<'a>>,
    impersonated_user: Option<User<'a>>,
    user_agent: Field<'a>,
    object_ref: Option<Reference<'a>>,
    response_status: Option<Status<'a>>,
    request_object: Option<Lean>,
    response_object: Option<Lean>,
    request_received_timestamp: Field<'a>,
    stage_timestamp: Field<'a>,
    annotations: Option<Annotations>,
    // Kubernetes 1.8 has its only times in these two. Shippers use the same names for things of their own.
    timestamp: Option<LazyValue<'a>>,
    metadata: Option<LazyValue<'a>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct User<'a> {
    username: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
struct Reference<'a> {
    resource: Field<'a>,
    namespace: Field<'a>,
    name: Field<'a>,
    uid: Field<'a>,
    api_group: Field<'a>,
    api_version: Field<'a>,
    subresource: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Status<'a> {
    code: Option<Number>,
    message: Field<'a>,
}

fn text<'f>(field: &'f Field<'_>) -> &'f str {
    field.as_ref().map_or("", |Text(text)| text)
}

fn owned(field: Field<'_>) -> String {
    field.unwrap_or_default().0.into_owned()
}

/// An RFC 3339 time, whose offset may lack its colon.
pub(crate) fn time(text: &str) -> Option<Micros> {
    chrono::DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).ok().map(|time| time.timestamp_micros())
}

impl<'a> Wire<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, String> {
        sonic_rs::from_str(text).map_err(|_| Self::explain(text))
    }

    /// Why `text` cannot be parsed, in words that quote none of it.
    #[cold]
    fn explain(text: &'a str) -> String {
        if let Err(reason) = json::parse::<IgnoredAny>(text.as_bytes()) {
            return reason;
        }
        let parsed = serde_path_to_error::deserialize::<_, Self>(&mut sonic_rs::Deserializer::from_str(text));
        match parsed.err().and_then(|error| error.path().iter().next().map(ToString::to_string)) {
            Some(field) if field.len() < 32 => format!("the event's {field} is malformed or has the wrong type"),
            _ => "the event is not an object, or has a field twice".into(),
        }
    }

    /// When the request was received, and when the event was written.
    fn times(&self) -> Result<(Micros, Micros), String> {
        let parse = |field: &Field<'_>, name: &str| {
            let parsed = field.as_ref().map(|Text(text)| time(text));
            parsed.map(|time| time.ok_or_else(|| format!("the event's {name} is not an RFC 3339 time"))).transpose()
        };
        let received = parse(&self.request_received_timestamp, "requestReceivedTimestamp")?;
        let staged = parse(&self.stage_timestamp, "stageTimestamp")?;
        let received = received.or_else(|| time(self.timestamp.as_str().filter(|_| staged.is_none())?));
        let staged = staged.or_else(|| time(self.metadata.as_ref()?.get("creationTimestamp").as_str()?)).or(received);
        let staged = staged.ok_or("the event has no stageTimestamp")?;
        Ok((received.unwrap_or(staged), staged))
    }

    pub(super) fn record(self, filter: Filter) -> Result<Record, String> {
        let required = [("auditID", &self.audit_id), ("stage", &self.stage), ("verb", &self.verb)];
        if let Some((name, _)) = required.iter().find(|(_, field)| field.is_none()) {
            return Err(format!("the event has no {name}"));
        }
        let (received, time) = self.times()?;
        let (object, status) = (self.object_ref.unwrap_or_default(), self.response_status.unwrap_or_default());
        let user = self.user.and_then(|user| user.username);
        let head = Head {
            stage: Stage::parse(text(&self.stage).as_bytes()).ok_or("the event's stage is not one of the four")?,
            verb: Verb::parse(text(&self.verb).as_bytes()),
            user: text(&user),
            // Kubernetes 1.8 writes the group as a part of the version.
            api_group: text(&object.api_version).split_once('/').map_or(text(&object.api_group), |(group, _)| group),
            resource: text(&object.resource),
            subresource: text(&object.subresource),
            namespace: text(&object.namespace),
            code: status.code.as_ref().and_then(Number::as_f64).unwrap_or_default() as u16,
        };
        let need = filter(&head);
        if need == Need::Nothing {
            return Ok(Record::Skipped(time));
        }
        let level = self.level.as_str().unwrap_or_default();
        let mut event = Box::new(Event {
            metadata_only: [level, text(&self.forwarded_level)]
                .iter()
                .any(|level| matches!(*level, "Metadata" | "None")),
            audit_id: owned(self.audit_id),
            received,
            time,
            user_agent: owned(self.user_agent),
            query: text(&self.request_uri).split_once('?').map_or("", |(_, query)| query).into(),
            message: owned(status.message),
            object: ObjectRef { name: text(&object.name).into(), uid: text(&object.uid).into(), ..head.object() },
            ..head.event()
        });
        if let Some(User { username }) = self.impersonated_user {
            event.impersonator = Some(std::mem::replace(&mut event.user, owned(username)));
        }
        self.annotations.unwrap_or_default().apply(&mut event);
        for (slot, value) in [(&mut event.request, self.request_object), (&mut event.response, self.response_object)] {
            match value.map_or(Ok(Body::Absent), |Lean(text)| body::read(text, need != Need::Metadata))? {
                Body::Json(json) => *slot = Some(json),
                Body::Removed => event.truncated = true,
                Body::Absent => {}
            }
        }
        // A shipper that wrote the code as a double has done so with every number.
        if status.code.is_some_and(|code| code.is_f64()) {
            for text in [&mut event.request, &mut event.response].into_iter().flatten() {
                let mut body: Value = json::parse(text.as_bytes())?;
                json::restore_integers(&mut body);
                *text = body.to_string();
            }
        }
        Ok(Record::Event(event))
    }
}

/// An event's annotations, without the long and useless reason of its authorization.
#[derive(Default)]
pub(crate) struct Annotations(Vec<(String, String)>);

impl Annotations {
    pub(crate) fn apply(self, event: &mut Event) {
        event.annotations = self.0;
        event.truncated =
            event.annotations.iter().any(|(key, value)| key == "audit.k8s.io/truncated" && value == "true");
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Text(mut key)) = map.next_key()? {
            // Elasticsearch shippers write the dots of a key's domain as underscores, which no domain has.
            if let Some((domain, name)) = key.split_once('/').filter(|(domain, _)| domain.contains('_')) {
                key = format!("{}/{name}", domain.replace('_', ".")).into();
            }
            if key == "authorization.k8s.io/reason" {
                map.next_value::<IgnoredAny>()?;
            } else if let Some(value) = map.next_value()? {
                self.0.push((key.into_owned(), value));
            }
        }
        Ok(self)
    }
}
