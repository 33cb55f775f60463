//! Makes an event of its parts, and gives its strings one allocation.
//!
//! One thread makes an event and another reads and frees it, so each allocation costs both a cache miss.

use arcstr::ArcStr;

use super::annotations::Annotations;
use super::body::LoggedBody;
use super::client::Client;
use crate::entry::Head;
use crate::event::{Event, ObjectRef, Verb};
use crate::loss::Loss;
use crate::micros::Micros;

const HAVE_POD_SPEC: [&str; 7] =
    ["pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"];

/// An event whose strings are still borrowed. What the log lacks is empty.
pub(crate) struct Parts<'a> {
    pub(crate) head: Head<'a>,
    pub(crate) audit_id: &'a str,
    pub(crate) level: &'a str,
    pub(crate) received: Micros,
    pub(crate) time: Micros,
    pub(crate) client: &'a Client,
    pub(crate) api_version: &'a str,
    /// Only a query, from its `?`, if the log has no URI but tells that much.
    pub(crate) uri: &'a str,
    pub(crate) name: &'a str,
    pub(crate) uid: &'a str,
    pub(crate) message: &'a str,
    pub(crate) annotations: &'a Annotations<'a>,
    /// The request and the response.
    pub(crate) bodies: [LoggedBody; 2],
}

impl Parts<'_> {
    pub(crate) fn event(self) -> Box<Event> {
        let Self { head, client, annotations, .. } = self;
        let (path, query) = self.uri.split_once('?').unwrap_or((self.uri, ""));
        let user = client.impersonated.as_deref().unwrap_or(head.user);
        let told = [self.audit_id, user, query, self.message];
        let kind = [head.api_group, self.api_version, head.resource, head.subresource];
        let named = [head.namespace, self.name, self.uid];
        let texts: Vec<_> = told.into_iter().chain(kind).chain(named).chain(annotations.pairs().flatten()).collect();
        let (all, mut end) = (ArcStr::from(texts.concat()), 0);
        let mut take = |text: &str| {
            end += text.len();
            all.substr(end - text.len()..end)
        };
        let [audit_id, user, query, message] = told.map(&mut take);
        let [api_group, api_version, resource, subresource] = kind.map(&mut take);
        let [namespace, name, uid] = named.map(&mut take);
        let (metadata_only, loss) = (self.is_metadata_only(), self.loss());
        let [request, response] = self.bodies.map(LoggedBody::into_body);
        Box::new(Event {
            audit_id,
            stage: head.stage,
            verb: head.verb,
            received: self.received,
            time: self.time,
            user,
            user_uid: client.uid.clone(),
            groups: client.groups.clone(),
            user_extra: client.extra.clone(),
            impersonator: client.impersonated.as_ref().map(|_| head.user.into()),
            source_ip: client.source_ip.clone(),
            user_agent: client.user_agent.clone(),
            has_uri: !path.is_empty(),
            query,
            object: ObjectRef { api_group, api_version, resource, subresource, namespace, name, uid },
            code: head.code,
            message,
            annotations: annotations.pairs().map(|[key, value]| (take(key), take(value))).collect(),
            metadata_only,
            truncated: annotations.is_truncated() || loss == Some(Loss::BodyReplaced),
            loss,
            request,
            response,
        })
    }

    fn is_metadata_only(&self) -> bool {
        matches!(self.level, "Metadata" | "None")
    }

    fn loss(&self) -> Option<Loss> {
        let is_replaced = self.bodies.iter().any(|body| matches!(body, LoggedBody::Replaced));
        is_replaced.then_some(Loss::BodyReplaced).or(self.lacks_bodies().then_some(Loss::BodiesLeftOut))
    }

    /// Whether the API server is sure to have logged a body, and there is none. Where the log does not tell the level,
    /// that is so only of pods and workloads, whose bodies every provider logs.
    fn lacks_bodies(&self) -> bool {
        matches!(self.bodies, [LoggedBody::Absent, LoggedBody::Absent])
            && matches!((self.head.verb, self.head.subresource), (Verb::Create | Verb::Update, ""))
            && matches!(self.head.code, 200 | 201)
            && !self.is_metadata_only()
            && (!self.level.is_empty() || HAVE_POD_SPEC.contains(&self.head.resource))
            && !self.annotations.is_truncated()
    }
}
