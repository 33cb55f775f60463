//! GKE: a Cloud Logging LogEntry, from which the event has to be put together again.

use std::borrow::Cow;

use crate::entry::{Head, Need, Record};
use crate::event::{Stage, Verb};
use crate::fault::Fault;
use crate::json::Json;
use crate::native::{Annotations, Client, LoggedBody, Parts};
use crate::needle::Needle;
use crate::options::Options;
use crate::{limits, time};

const DRY_RUN_LABEL: &str = "command.gke.io/dryRun";

static STATUS_KIND: Needle = Needle::new(r#""Status"#);

/// Whether an entry with this payload is one of a Kubernetes API server's.
pub(crate) fn is_kubernetes(payload: &Json<'_>) -> Result<bool, Fault> {
    payload.members().ok_or(Fault::Malformed("protoPayload"))?;
    Ok(payload.word("serviceName") == "k8s.io")
}

pub(crate) fn event(entry: &Json<'_>, payload: &Json<'_>, options: &Options) -> Result<Record, Fault> {
    if entry.size() > limits::EVENT_BYTES {
        return Err(Fault::EventTooLong);
    }
    let time = entry.get("timestamp").ok_or(Fault::Missing("timestamp"))?;
    let time = time::exported(time).ok_or(Fault::NotTime("timestamp"))?;
    let method = payload.get("methodName").and_then(Json::text).ok_or(Fault::Missing("methodName"))?;
    let (path, user) = (payload.word("resourceName"), payload.word("authenticationInfo.principalEmail"));
    let is_under_way = entry.word("operation.first") == "true" && entry.word("operation.last") != "true";
    let stage = if is_under_way { Stage::ResponseStarted } else { Stage::ResponseComplete };
    let (noun, verb) = method.rsplit_once('.').unwrap_or_default();
    let (verb, target) = (verb.parse().unwrap_or_default(), Target::of(noun, &path).unwrap_or_default());
    let Target { api_group, api_version, resource, subresource, namespace, name } = target;
    // BigQuery has the bodies as JSON text.
    let request = payload.get("request").or_else(|| payload.get("requestJson"));
    let response = payload.get("response").or_else(|| payload.get("responseJson"));
    let (code, message) = status(payload, response, verb, subresource);
    let mut labels = Annotations::default();
    let added = entry.get("labels").map_or(Some(()), |object| labels.add(object, ""));
    let deprecated = labels.is_deprecated();
    let head = Head { stage, verb, user: &user, api_group, resource, subresource, namespace, code, deprecated };
    // The end of a connection lacks the time of its start, without which it would count as a second connection.
    let is_end = entry.word("operation.last") == "true" && entry.word("operation.first") != "true";
    if is_end && matches!(subresource, "exec" | "attach" | "portforward") {
        return Ok(Record::Skipped(time));
    }
    let need = (options.need)(&head);
    if need == Need::Nothing {
        return Ok(Record::Skipped(time));
    }
    let id = ["operation.id", "insertId"].iter().find_map(|path| entry.get(path)?.text());
    added.ok_or(Fault::Malformed("labels"))?;
    let dry_run = labels.pairs().any(|[key, value]| key.eq_ignore_ascii_case(DRY_RUN_LABEL) && !value.is_empty());
    let [source_ip, user_agent] =
        ["requestMetadata.callerIp", "requestMetadata.callerSuppliedUserAgent"].map(|path| payload.word(path).into());
    let parts = Parts {
        head,
        audit_id: &id.ok_or(Fault::Missing("insertId"))?,
        level: "",
        received: time,
        time,
        client: &Client { source_ip, user_agent, ..Client::default() },
        api_version,
        uri: if dry_run { "?dryRun=All" } else { "" },
        name,
        uid: "",
        message: &message,
        annotations: &labels,
        bodies: [LoggedBody::of(request, need, true)?, LoggedBody::of(response, need, true)?],
    };
    Ok(Record::Event(parts.event()))
}

/// The object that a request named.
#[derive(Default)]
struct Target<'a> {
    api_group: &'a str,
    api_version: &'a str,
    resource: &'a str,
    subresource: &'a str,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Target<'a> {
    /// From a method's noun, such as `io.k8s.core.v1.pods.status`, and `core/v1/namespaces/NS/pods/NAME/status`.
    fn of(noun: &'a str, path: &'a str) -> Option<Self> {
        let mut segments = path.split('/');
        let (group, api_version) = (segments.next()?, segments.next()?);
        let mut words = noun.rsplit('.');
        let (resource, subresource) = match [words.next()?, words.next()?] {
            [resource, version] if version == api_version => (resource, ""),
            [subresource, resource] => {
                words.next().filter(|version| *version == api_version).map(|_| (resource, subresource))?
            }
        };
        let (namespace, name) = match [(); 4].map(|()| segments.next().unwrap_or_default()) {
            ["namespaces", namespace, kind, name] if kind == resource => (namespace, name),
            ["namespaces", name, ..] if resource == "namespaces" => (name, name),
            [_, name, ..] => ("", name),
        };
        let api_group = if group == "core" { "" } else { group };
        Some(Self { api_group, api_version, resource, subresource, namespace, name })
    }
}

/// The HTTP status and its message: from a `Status` response, or else from the entry's gRPC status.
fn status<'j>(
    payload: &'j Json<'_>,
    response: Option<&'j Json<'_>>,
    verb: Verb,
    subresource: &str,
) -> (u16, Cow<'j, str>) {
    let number = |text: Cow<'_, str>| text.parse::<f64>().ok().map(|number| number as u16);
    // The search spares every other response a parse.
    let may_be_status = |body: &&Json<'_>| body.raw().is_none_or(|raw| STATUS_KIND.find(raw).is_some());
    let response = response.filter(may_be_status).filter(|body| body.word("kind") == "Status");
    let message = response.and_then(|body| body.get("message")?.text());
    let message = message.unwrap_or_else(|| payload.word("status.message"));
    let grpc = number(payload.word("status.code")).unwrap_or_default();
    let code = response.and_then(|body| number(body.word("code"))).unwrap_or_else(|| match grpc {
        0 if verb == Verb::Create => 201,
        0 => 200,
        // gRPC has no code for switching protocols.
        2 if matches!(subresource, "exec" | "attach" | "portforward") => 101,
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
    (code, if code < 300 && message == "OK" { "".into() } else { message })
}
