//! Makes an event of the parts that vector search has found.
//!
//! Plain strings are taken as they stand. Every other part that is used is parsed, unless the same text has been.

use std::cell::RefCell;

use memchr::memchr;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::cursor::Front;
use super::layout::{Layout, REQUEST, RESPONSE};
use super::packed::Loose;
use super::recent::Recent;
use super::user::{self, User};
use super::{Annotations, lacks_bodies, skeleton, sound, time};
use crate::json::Text;
use crate::{Event, Need, Needle};

static IMPERSONATED: Needle = Needle::new(r#""impersonatedUser""#);
static RESPONSE_KEY: Needle = Needle::new(RESPONSE);

thread_local! {
    static CLIENTS: RefCell<Recent<Client>> = RefCell::new(Recent::new());
    static ANNOTATIONS: RefCell<Recent<Annotations<'static>>> = RefCell::new(Recent::new());
}

/// The fields from `user` to `userAgent`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ClientFields {
    user: User,
    impersonated_user: Option<User>,
    #[serde(rename = "authenticationMetadata")]
    _authentication: Option<IgnoredAny>,
    #[serde(rename = "sourceIPs", default)]
    source_ips: Value,
    user_agent: Option<String>,
}

struct Client {
    impersonated: Option<String>,
    user_agent: Option<String>,
    details: String,
}

impl Client {
    fn parse(members: &str) -> Option<Self> {
        let ClientFields { user, impersonated_user, source_ips, user_agent, .. } =
            sound::parse(&["{", members, "}"].concat())?;
        let details = user::details(impersonated_user.as_ref().unwrap_or(&user), &source_ips);
        Some(Self {
            impersonated: impersonated_user.map(|user| user.username.unwrap_or_default()),
            user_agent,
            details,
        })
    }
}

#[derive(Default, Deserialize)]
struct Status<'a> {
    #[serde(borrow, default)]
    message: Text<'a>,
}

/// None if a part is damaged, or is not what the API server would write there.
pub(super) fn event(layout: &Layout<'_>) -> Option<Box<Event>> {
    let Front { head, level, audit_id, uri, name, uid, api_version, client, status } = layout.front;
    if layout.before.bytes().fold(u8::MAX, u8::min) < b' ' {
        return None;
    }
    let client = CLIENTS.with_borrow_mut(|recent| recent.get(client, || Client::parse(client)))?;
    let written = layout.annotations.unwrap_or("{}");
    let read = || sound::parse(written).map(Annotations::into_owned);
    let annotations = ANNOTATIONS.with_borrow_mut(|recent| recent.get(written, read))?;
    let Text(uri) = match memchr(b'\\', uri.as_bytes()) {
        Some(_) => sound::parse(uri)?,
        None => Text(uri[1..uri.len() - 1].into()),
    };
    let status: Status<'_> = status.map_or(Some(Status::default()), sound::parse)?;
    let (bodies, unread) = match layout.need {
        _ if layout.bodies.is_empty() => Default::default(),
        Need::Later if has_only_bodies(layout, &client) => (Default::default(), Some(layout.text)),
        Need::Later | Need::Whole => (bodies(layout.bodies)?, None),
        Need::Metadata | Need::Nothing => has_only_bodies(layout, &client).then(Default::default)?,
    };
    let loose = Loose {
        head,
        audit_id,
        received: time(layout.received)?,
        time: time(layout.staged)?,
        impersonated: client.impersonated.as_deref(),
        requester: &client.details,
        api_version,
        user_agent: client.user_agent.as_deref().unwrap_or_default(),
        uri: &uri,
        name,
        uid,
        message: &status.message.0,
        annotations: &annotations,
        metadata_only: lacks_bodies(level),
        bodies,
        unread,
    };
    Some(loose.pack())
}

/// The request and the response, if both are sound and nothing else stands with them.
fn bodies<'a>(text: &'a str) -> Option<[[&'a str; 2]; 2]> {
    let (request, response) = text.split_at(RESPONSE_KEY.find(text).unwrap_or(text.len()));
    let check =
        |text: &'a str, key| if text.is_empty() { Some([""; 2]) } else { skeleton::check(text.strip_prefix(key)?) };
    Some([check(request, REQUEST)?, check(response, RESPONSE)?])
}

/// Whether the bodies can be left unread: they are no stand-ins, and no field that is used can be among them.
fn has_only_bodies(layout: &Layout<'_>, client: &Client) -> bool {
    let objects = layout.bodies.ends_with('}') && !layout.bodies.starts_with(r#","requestObject":""#);
    let all_found = layout.annotations.is_some() && client.user_agent.is_some();
    objects && all_found && IMPERSONATED.find(layout.bodies).is_none()
}
