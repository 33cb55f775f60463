//! One audit event, whatever shape it arrived in.

use std::sync::Arc;

use arcstr::Substr;
use serde::{Deserialize, Serialize};

use crate::body::Body;
use crate::loss::Loss;
use crate::micros::Micros;

/// How far the request had come when the event was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString)]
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

/// What the request asked for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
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

/// The object that a request named. A part that the log lacks is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRef {
    /// Empty for the core group.
    pub api_group: Substr,
    /// Such as `v1`, without the group.
    #[serde(default, skip_serializing_if = "Substr::is_empty")]
    pub api_version: Substr,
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

/// An audit event, in which what the log lacks is empty. Its strings share their memory, so copy one to keep it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Chosen by the server, or by the client.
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
    /// The UID of `user`.
    pub user_uid: Substr,
    /// The groups of `user`. GKE logs none.
    pub groups: Arc<[String]>,
    /// Each value in the `extra` of `user`, with its key. A key's values come together.
    pub user_extra: Arc<[(String, String)]>,
    /// Who authenticated, if they impersonated `user`.
    pub impersonator: Option<Substr>,
    /// The last of `sourceIPs`, where the connection came from. A client can forge those before it.
    pub source_ip: Substr,
    /// The client's own account of itself.
    pub user_agent: Substr,
    /// Whether the log has the request's URI. If not, as on GKE, `query` says nothing of selectors, and shows a dry
    /// run only where the provider has marked it.
    pub has_uri: bool,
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
    /// What a log store or an export has taken out of it.
    pub loss: Option<Loss>,
    /// `requestObject`, an object or an array. Its `managedFields` may be left out. It is well formed and within the
    /// depth limit, unless it was read with [`crate::Need::Later`].
    pub request: Option<Body>,
    /// `responseObject`, of which the same holds.
    pub response: Option<Body>,
}

impl Event {
    /// Roughly how much memory it takes.
    pub fn size(&self) -> usize {
        let bodies = [&self.request, &self.response].into_iter().flatten().map(|body| body.len());
        let extra = self.user_extra.iter().map(|(key, value)| key.len() + value.len());
        let texts = self.groups.iter().map(String::len).chain(extra).chain(bodies);
        size_of::<Self>() + self.audit_id.parent().len() + self.user_agent.len() + texts.sum::<usize>()
    }
}
