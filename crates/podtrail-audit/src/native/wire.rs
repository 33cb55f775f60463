//! An event's fields as JSON has them, borrowed from its text.

use arcstr::Substr;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Number, Value};
use sonic_rs::{JsonValueTrait, LazyValue};

use super::body::{self, Body};
use super::packed::Loose;
use super::user::{self, User};
use super::{Annotations, lacks_bodies, time};
use crate::json::{self, Text};
use crate::{Filter, Head, Micros, Need, Record, Stage, Verb};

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
    user: Option<User>,
    impersonated_user: Option<User>,
    #[serde(rename = "sourceIPs", default)]
    source_ips: Value,
    user_agent: Field<'a>,
    object_ref: Option<Reference<'a>>,
    response_status: Option<Status<'a>>,
    request_object: Option<LazyValue<'a>>,
    response_object: Option<LazyValue<'a>>,
    request_received_timestamp: Field<'a>,
    stage_timestamp: Field<'a>,
    annotations: Option<Annotations<'a>>,
    // Kubernetes 1.8 has its only times in these two. Shippers use the same names for things of their own.
    timestamp: Option<LazyValue<'a>>,
    metadata: Option<LazyValue<'a>>,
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
        let user = self.user.unwrap_or_default();
        let head = Head {
            stage: Stage::parse(text(&self.stage).as_bytes()).ok_or("the event's stage is not one of the four")?,
            verb: Verb::parse(text(&self.verb).as_bytes()),
            user: user.username.as_deref().unwrap_or_default(),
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
        let read = |raw: &Option<LazyValue<'a>>| {
            raw.as_ref().map_or(Ok(Body::Absent), |raw| body::read(raw.as_raw_cow(), need != Need::Metadata))
        };
        let bodies = [read(&self.request_object)?, read(&self.response_object)?];
        let loose = Loose {
            head,
            audit_id: text(&self.audit_id),
            received,
            time,
            impersonated: self.impersonated_user.as_ref().map(|user| user.username.as_deref().unwrap_or_default()),
            requester: &user::details(self.impersonated_user.as_ref().unwrap_or(&user), &self.source_ips),
            api_version: text(&object.api_version).rsplit('/').next().unwrap_or_default(),
            user_agent: text(&self.user_agent),
            uri: text(&self.request_uri),
            name: text(&object.name),
            uid: text(&object.uid),
            message: text(&status.message),
            annotations: &self.annotations.unwrap_or_default(),
            metadata_only: self.level.as_str().is_some_and(lacks_bodies) || lacks_bodies(text(&self.forwarded_level)),
            bodies: bodies.each_ref().map(|body| if let Body::Json(json) = body { [json, ""] } else { [""; 2] }),
            unread: None,
        };
        let mut event = loose.pack();
        event.truncated |= bodies.iter().any(|body| matches!(body, Body::Removed));
        // A shipper that wrote the code as a double has done so with every number.
        if status.code.is_some_and(|code| code.is_f64()) {
            for text in [&mut event.request, &mut event.response].into_iter().flatten() {
                let mut body: Value = json::parse(text.as_bytes())?;
                json::restore_integers(&mut body);
                *text = Substr::from(body.to_string());
            }
        }
        Ok(Record::Event(event))
    }
}
