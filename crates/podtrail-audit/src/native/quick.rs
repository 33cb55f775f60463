//! Reads an event that is laid out as the API server writes it, from the parts that vector search has found.
//!
//! Plain strings are taken as they stand. Every other part that is used is parsed, unless the same text has been.

use std::cell::RefCell;

use super::annotations::Annotations;
use super::body::Body;
use super::cursor::Front;
use super::layout::{Layout, REQUEST, RESPONSE, START};
use super::parts::Parts;
use super::recent::Recent;
use super::{requester, skeleton};
use crate::entry::{Need, Record};
use crate::json::{self, Json};
use crate::needle::Needle;
use crate::options::Options;
use crate::{limits, time};

static IMPERSONATED: Needle = Needle::new("impersonatedUser");
static RESPONSE_KEY: Needle = Needle::new(RESPONSE);

thread_local! {
    static CLIENTS: RefCell<Recent<Client>> = RefCell::new(Recent::new());
    static ANNOTATIONS: RefCell<Recent<Annotations<'static>>> = RefCell::new(Recent::new());
}

/// What the fields from `user` to `userAgent` say.
struct Client {
    impersonated: Option<String>,
    user_agent: Option<String>,
    details: String,
}

impl Client {
    const KEYS: [&str; 5] = ["user", "impersonatedUser", "authenticationMetadata", "sourceIPs", "userAgent"];

    fn parse(members: &str) -> Option<Self> {
        let text = ["{", members, "}"].concat();
        let client = Json::parse(text.as_bytes(), |key| key == "user").ok()?;
        client.members()?.iter().all(|(key, _)| Self::KEYS.contains(&&**key)).then_some(())?;
        let string = |path| match client.field(path).ok()? {
            Some(value) => Some(Some(value.text()?.into_owned())),
            None => Some(None),
        };
        let impersonated = string("impersonatedUser.username")?;
        let acting = client.get(if impersonated.is_some() { "impersonatedUser" } else { "user" });
        let details = requester::details(acting, client.get("sourceIPs"));
        Some(Self { impersonated, user_agent: string("userAgent")?, details })
    }
}

/// Parses no more than the filter needs. Any other layout gives `None`, and is left to [`super::Fields`]: so does
/// damage, and any event if a field must name its cluster.
pub(crate) fn read_quickly(bytes: &[u8], options: &Options) -> Option<Record> {
    options.cluster_field.is_none().then_some(())?;
    let bytes = bytes.trim_ascii_end();
    // Most of what is not an event is turned away before its whole length is looked at.
    if bytes.len() > limits::EVENT_BYTES || !(bytes.starts_with(START) || bytes.starts_with(br#"{"level":"#)) {
        return None;
    }
    record(&Layout::of(json::utf8(bytes).ok()?, options)?)
}

/// None if a part is damaged, or is not what the API server would write there.
pub(super) fn record(layout: &Layout<'_>) -> Option<Record> {
    let time = time::parse(layout.staged)?;
    if layout.need == Need::Nothing {
        return Some(Record::Skipped(time));
    }
    let Front { head, level, audit_id, uri, name, uid, api_version, client, status } = layout.front;
    if layout.before.bytes().fold(u8::MAX, u8::min) < b' ' {
        return None;
    }
    let client = CLIENTS.with_borrow_mut(|recent| recent.get(client, || Client::parse(client)))?;
    let written = layout.annotations.unwrap_or("{}");
    let annotations = ANNOTATIONS.with_borrow_mut(|recent| recent.get(written, || parse_annotations(written)))?;
    let status = status.map(|status| Json::parse(status.as_bytes(), |_| false)).transpose().ok()?;
    let message = status.as_ref().and_then(|status| status.get("message"));
    let unread = [Body::Unread, Body::Unread];
    let (bodies, unread) = match layout.need {
        Need::Later | Need::Whole if layout.bodies.is_empty() => ([Body::Absent, Body::Absent], None),
        _ if layout.bodies.is_empty() => (unread, None),
        Need::Later if has_only_bodies(layout, &client) => (unread, Some(layout.text)),
        Need::Later | Need::Whole => (bodies(layout.bodies)?, None),
        Need::Metadata | Need::Nothing => has_only_bodies(layout, &client).then_some((unread, None))?,
    };
    let parts = Parts {
        head,
        audit_id,
        level,
        received: time::parse(layout.received)?,
        time,
        impersonated: client.impersonated.as_deref(),
        user_agent: client.user_agent.as_deref().unwrap_or_default(),
        details: &client.details,
        api_version,
        uri: &json::unescape(uri)?,
        name,
        uid,
        message: &message.map_or(Some("".into()), Json::text)?,
        annotations: &annotations,
        bodies,
        unread,
    };
    Some(Record::Event(parts.event()))
}

fn parse_annotations(text: &str) -> Option<Annotations<'static>> {
    let object = Json::parse(text.as_bytes(), |_| false).ok()?;
    let mut annotations = Annotations::default();
    annotations.add(&object, "")?;
    Some(annotations.into_owned())
}

/// The request and the response, if both are well formed and nothing else stands with them.
fn bodies<'a>(text: &'a str) -> Option<[Body<'a>; 2]> {
    let (request, response) = text.split_at(RESPONSE_KEY.find(text).unwrap_or(text.len()));
    let check = |text: &'a str, key| match text {
        "" => Some(Body::Absent),
        _ => skeleton::check(text.strip_prefix(key)?).map(|[before, after]| Body::Json([before, after, ""])),
    };
    Some([check(request, REQUEST)?, check(response, RESPONSE)?])
}

/// Whether the bodies can be left unread: they are no placeholders, and no field that is used can be among them.
fn has_only_bodies(layout: &Layout<'_>, client: &Client) -> bool {
    let first = layout.bodies.split_once(':').unwrap_or_default().1;
    let objects = first.starts_with(['{', '[']) && layout.bodies.ends_with('}');
    let all_found = layout.annotations.is_some() && client.user_agent.is_some();
    objects && all_found && IMPERSONATED.find(layout.bodies).is_none()
}
