//! One audit event, whatever shape it arrived in.

use arcstr::Substr;
use serde::{Deserialize, Serialize};

use crate::details::{self, Tag};
use crate::loss::Loss;

/// Microseconds since 1970-01-01 UTC.
pub type Micros = i64;

/// How far the request had come when the event was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stage {
    /// The server has the request and has not yet acted.
    RequestReceived,
    /// A long-running request has sent its headers.
    ResponseStarted,
    /// The response was sent.
    #[default]
    ResponseComplete,
    /// The server panicked.
    Panic,
}

impl Stage {
    pub(crate) fn parse(name: &[u8]) -> Option<Self> {
        match name {
            b"RequestReceived" => Some(Self::RequestReceived),
            b"ResponseStarted" => Some(Self::ResponseStarted),
            b"ResponseComplete" => Some(Self::ResponseComplete),
            b"Panic" => Some(Self::Panic),
            _ => None,
        }
    }
}

/// What the request asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verb {
    /// `create`, also on a subresource.
    Create,
    /// `update`.
    Update,
    /// `patch`, of any type.
    Patch,
    /// `delete`.
    Delete,
    /// `deletecollection`.
    DeleteCollection,
    /// A read, or a request for something that is not a resource.
    #[default]
    Other,
}

impl Verb {
    pub(crate) fn parse(name: &[u8]) -> Self {
        let writes = [Self::Create, Self::Update, Self::Patch, Self::Delete, Self::DeleteCollection];
        writes.into_iter().find(|verb| verb.as_str().as_bytes() == name).unwrap_or_default()
    }

    /// The verb as the log spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Other => "other",
        }
    }
}

/// The object that a request named. A part that the log lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRef {
    /// Empty for the core group.
    pub api_group: Substr,
    /// The plural, such as `pods`.
    pub resource: Substr,
    /// Such as `status` or `binding`.
    pub subresource: Substr,
    /// A request for a Namespace may carry its name here too.
    pub namespace: Substr,
    /// Empty for a create that uses `generateName`.
    pub name: Substr,
    /// Copied by the server from the request body.
    pub uid: Substr,
}

/// An audit event, with its bodies left as JSON text. Its strings share their memory, so copy one to keep it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Chosen by the server, or by the client. What [`Event::groups`] and its like give is kept with this string, so
    /// it is cloned and serialized with the event, is not compared, and is lost if the field is replaced.
    #[serde(flatten, with = "details")]
    pub audit_id: Substr,
    /// The request's stage.
    pub stage: Stage,
    /// The request's verb.
    pub verb: Verb,
    /// `requestReceivedTimestamp`.
    pub received: Micros,
    /// `stageTimestamp`.
    pub time: Micros,
    /// Who the request acted as.
    pub user: Substr,
    /// Who authenticated, if they impersonated `user`.
    pub impersonator: Option<Substr>,
    /// The client's own account of itself.
    pub user_agent: Substr,
    /// The request URI's query, without the `?` and still percent-encoded.
    pub query: Substr,
    /// The object that the request named.
    pub object: ObjectRef,
    /// The HTTP status; 0 if the log has none.
    pub code: u16,
    /// `responseStatus.message`; empty if the log has none.
    pub message: Substr,
    /// The event's annotations, except `authorization.k8s.io/reason` and a decision of `allow`.
    pub annotations: Vec<(Substr, Substr)>,
    /// Whether the audit policy's level left the bodies out, so that their absence says nothing of the request.
    pub metadata_only: bool,
    /// Whether the server or a shipper removed a body.
    pub truncated: bool,
    /// `requestObject`: a well-formed JSON object or array within the depth limit. Any `managedFields` in it may be
    /// left out.
    pub request: Option<Substr>,
    /// `responseObject`: likewise.
    pub response: Option<Substr>,
    /// The event's text, perhaps quoted as a JSON string, if its bodies were left unread; see [`Event::read_whole`].
    pub unread: Option<Substr>,
}

impl Event {
    /// Roughly how much memory it takes.
    pub fn size(&self) -> usize {
        let texts = [&self.audit_id, &self.user, &self.user_agent, &self.query, &self.message];
        let bodies = [&self.request, &self.response, &self.unread].into_iter().flatten();
        let annotations = self.annotations.iter().flat_map(|(key, value)| [key, value]);
        let details = self.audit_id.range().start;
        size_of::<Self>() + details + texts.into_iter().chain(bodies).chain(annotations).map(Substr::len).sum::<usize>()
    }

    /// The groups of [`Event::user`]. GKE logs none.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.details(Tag::Group)
    }

    /// The UID of [`Event::user`]; empty if the log has none.
    pub fn user_uid(&self) -> &str {
        self.details(Tag::UserUid).next().unwrap_or_default()
    }

    /// Each value in the `extra` of [`Event::user`], with its key. A key's values come together.
    pub fn user_extra(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut key = "";
        details::all(&self.audit_id).filter_map(move |detail| {
            key = Tag::ExtraKey.of(detail).unwrap_or(key);
            Some((key, Tag::ExtraValue.of(detail)?))
        })
    }

    /// The address that the request's connection came from; empty if the log has none.
    ///
    /// It is the last of `sourceIPs`. Those before it come from the request's headers, where a client can put anything.
    pub fn source_ip(&self) -> &str {
        self.details(Tag::SourceIp).next().unwrap_or_default()
    }

    /// `objectRef.apiVersion`, such as `v1`, without the group; empty if the log has none.
    pub fn api_version(&self) -> &str {
        self.details(Tag::ApiVersion).next().unwrap_or_default()
    }

    /// Whether the log has the request's URI. If not, as on GKE, [`Event::query`] says nothing of selectors, and
    /// shows a dry run only where the provider has marked it.
    pub fn has_uri(&self) -> bool {
        self.details(Tag::NoUri).next().is_none()
    }

    pub(crate) fn loss(&self) -> Option<Loss> {
        let first = details::all(&self.audit_id).next()?;
        let losses = [(Tag::BodiesLeftOut, Loss::BodiesLeftOut), (Tag::BodyReplaced, Loss::BodyReplaced)];
        losses.into_iter().find_map(|(tag, loss)| tag.of(first).map(|_| loss))
    }

    fn details(&self, tag: Tag) -> impl Iterator<Item = &str> {
        details::all(&self.audit_id).filter_map(move |detail| tag.of(detail))
    }
}
