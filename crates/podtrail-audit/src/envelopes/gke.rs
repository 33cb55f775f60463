//! GKE: a Cloud Logging LogEntry, from which the event has to be put together again.

use arcstr::Substr;
use serde_json::Value;

use super::gke_split;
use crate::details::Tag;
use crate::json::{self, Json, Object};
use crate::native::body::{self, Body};
use crate::native::{self, Annotations};
use crate::unwrap::{Outcome, Unwrapper};
use crate::{Event, Head, Need, ObjectRef, Record, Stage, Verb, limits};

/// An entry of some other log.
pub(super) fn other_entry(unwrapper: &mut Unwrapper<'_>, _: &Object<'_>, _: Json<'_>) -> Outcome {
    unwrapper.emit(Record::Foreign);
    Ok(())
}

pub(super) fn audit_entry(unwrapper: &mut Unwrapper<'_>, entry: &Object<'_>, payload: Json<'_>) -> Outcome {
    let payload = payload.object().ok_or("the entry's protoPayload is not an object")?;
    if payload.word("serviceName") != "k8s.io" {
        unwrapper.emit(Record::Foreign);
        return Ok(());
    }
    let labels = entry.get("resource.labels").and_then(Json::object).unwrap_or_default();
    unwrapper.name_cluster(&[&labels.word("project_id"), &labels.word("location"), &labels.word("cluster_name")]);
    match entry.get("split").and_then(Json::object) {
        Some(split) => gke_split::piece(unwrapper, entry, &split),
        None if entry.raw().len() > limits::EVENT_BYTES => Err(limits::EVENT_TOO_LONG.into()),
        None => event(unwrapper, entry, &payload),
    }
}

fn event(unwrapper: &mut Unwrapper<'_>, entry: &Object<'_>, payload: &Object<'_>) -> Outcome {
    let time = native::time(&entry.word("timestamp")).ok_or("the entry's timestamp is not an RFC 3339 time")?;
    let method = payload.text("methodName").ok_or("the entry has no methodName")?;
    let (path, user) = (payload.word("resourceName"), payload.word("authenticationInfo.principalEmail"));
    let operation = entry.get("operation").and_then(Json::object).unwrap_or_default();
    let flag = |name| operation.get(name).and_then(Json::to) == Some(true);
    let stage = if flag("first") && !flag("last") { Stage::ResponseStarted } else { Stage::ResponseComplete };
    let (verb, object) = request(&method, &path);
    let (code, message) = status(payload, verb, &object);
    let ObjectRef { api_group, resource, subresource, namespace, .. } = &object;
    let head = Head { stage, verb, user: &user, api_group, resource, subresource, namespace, code };
    let need = (unwrapper.options.filter)(&head);
    if need == Need::Nothing {
        unwrapper.emit(Record::Skipped(time));
        return Ok(());
    }
    let mut details = String::new();
    Tag::NoUri.write("", &mut details);
    Tag::ApiVersion.write(path.split('/').nth(1).unwrap_or_default(), &mut details);
    Tag::SourceIp.write(&payload.word("requestMetadata.callerIp"), &mut details);
    let audit_id = operation.text("id").or_else(|| entry.text("insertId")).ok_or("the entry has no ID")?;
    let mut event = Box::new(Event {
        audit_id: Substr::from([&*details, &*audit_id].concat()).substr(details.len()..),
        received: time,
        time,
        user_agent: payload.word("requestMetadata.callerSuppliedUserAgent").into(),
        stage,
        verb,
        user: user.into(),
        code,
        message: message.into(),
        object,
        ..Event::default()
    });
    if let Some(labels) = entry.get("labels") {
        let annotations: Annotations<'_> = labels.to().ok_or("the entry's labels are not strings")?;
        event.annotations = annotations.pairs().map(|pair| pair.map(Substr::from).into()).collect();
        event.truncated = annotations.is_truncated();
    }
    if event.annotations.iter().any(|(key, value)| key == "command.gke.io/dryRun" && !value.is_empty()) {
        event.query = "dryRun=All".into();
    }
    if need != Need::Metadata {
        (event.request, event.response) = (native_body(payload.get("request"))?, native_body(payload.get("response"))?);
    }
    unwrapper.emit(Record::Event(event));
    Ok(())
}

/// What a method such as `io.k8s.core.v1.pods.status.patch` did to `core/v1/namespaces/NS/pods/NAME/status`.
fn request(method: &str, path: &str) -> (Verb, ObjectRef) {
    let (noun, verb) = method.rsplit_once('.').unwrap_or_default();
    let verb = Verb::parse(verb.as_bytes());
    let path: Vec<_> = path.split('/').collect();
    let [group, version, ref path @ ..] = path[..] else { return (verb, ObjectRef::default()) };
    let Some((_, noun)) = noun.rsplit_once(&format!(".{version}.")) else { return (verb, ObjectRef::default()) };
    let (resource, subresource) = noun.split_once('.').unwrap_or((noun, ""));
    let (namespace, name) = match *path {
        ["namespaces", namespace, kind, ref rest @ ..] if kind == resource => (namespace, rest.first()),
        ["namespaces", ref name, ..] if resource == "namespaces" => (*name, Some(name)),
        _ => ("", path.get(1)),
    };
    let object = ObjectRef {
        api_group: if group == "core" { "" } else { group }.into(),
        resource: resource.into(),
        subresource: subresource.into(),
        namespace: namespace.into(),
        name: name.copied().unwrap_or_default().into(),
        uid: "".into(),
    };
    (verb, object)
}

/// The HTTP status and its message: from a `Status` response, or else from the entry's gRPC status.
fn status(payload: &Object<'_>, verb: Verb, object: &ObjectRef) -> (u16, String) {
    let number = |value: Option<Json<'_>>| value.and_then(Json::to::<f64>).map(|number| number as u16);
    let response = payload.get("response").and_then(Json::object).filter(|body| body.word("kind") == "Status");
    let message =
        response.as_ref().and_then(|body| body.text("message")).unwrap_or_else(|| payload.word("status.message"));
    let grpc = number(payload.get("status.code")).unwrap_or_default();
    let code = response.and_then(|body| number(body.get("code"))).unwrap_or_else(|| match grpc {
        0 if verb == Verb::Create => 201,
        0 => 200,
        // gRPC has no code for switching protocols.
        2 if matches!(object.subresource.as_str(), "exec" | "attach" | "portforward") => 101,
        3 if message.contains(" is invalid") => 422,
        3 | 9 | 11 => 400,
        4 => 504,
        5 => 404,
        6 | 10 => 409,
        7 => 403,
        8 => 429,
        12 => 501,
        14 => 503,
        16 => 401,
        _ => 500,
    });
    (code, if code < 300 && message == "OK" { String::new() } else { message.into() })
}

/// A body as the API server wrote it, before it became a protobuf `Struct`.
fn native_body(value: Option<Json<'_>>) -> Result<Option<Substr>, String> {
    let Some(Body::Json(text)) = value.map(|value| body::read(value.raw().into(), true)).transpose()? else {
        return Ok(None);
    };
    let mut body: Value = json::parse(text.as_bytes())?;
    if let Value::Object(members) = &mut body
        && members.shift_remove("@type").is_some()
        && members.is_empty()
    {
        return Ok(None);
    }
    json::restore_integers(&mut body);
    Ok(Some(body.to_string().into()))
}
