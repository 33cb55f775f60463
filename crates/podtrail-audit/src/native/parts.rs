//! Makes an event of its parts, and gives its strings one allocation.
//!
//! One thread makes an event and another reads and frees it, so each allocation costs both a cache miss.

use std::cell::RefCell;

use arcstr::{ArcStr, Substr};

use super::annotations::Annotations;
use super::body::Body;
use crate::details::Tag;
use crate::entry::Head;
use crate::event::{Event, Micros, ObjectRef, Verb};

const HAVE_POD_SPEC: [&str; 7] =
    ["pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"];

/// An event whose strings are still borrowed. What the log lacks is empty.
pub(crate) struct Parts<'a> {
    pub(crate) head: Head<'a>,
    pub(crate) audit_id: &'a str,
    pub(crate) level: &'a str,
    pub(crate) received: Micros,
    pub(crate) time: Micros,
    pub(crate) impersonated: Option<&'a str>,
    pub(crate) user_agent: &'a str,
    /// The details of the user and the source, as [`Tag`] writes them.
    pub(crate) details: &'a str,
    pub(crate) api_version: &'a str,
    /// Only a query, from its `?`, if the log has no URI but tells that much.
    pub(crate) uri: &'a str,
    pub(crate) name: &'a str,
    pub(crate) uid: &'a str,
    pub(crate) message: &'a str,
    pub(crate) annotations: &'a Annotations<'a>,
    /// The request and the response.
    pub(crate) bodies: [Body<'a>; 2],
    pub(crate) unread: Option<&'a str>,
}

impl Parts<'_> {
    pub(crate) fn event(&self) -> Box<Event> {
        thread_local!(static BUFFER: RefCell<String> = RefCell::default());
        let Self { head, annotations, .. } = *self;
        let query = memchr::memchr(b'?', self.uri.as_bytes()).map_or("", |mark| &self.uri[mark + 1..]);
        let user = self.impersonated.unwrap_or(head.user);
        let named = [head.api_group, head.resource, head.subresource, head.namespace, self.name, self.uid];
        let told = [self.audit_id, user, query, self.message, self.user_agent];
        let bodies = self.bodies.each_ref().map(Body::pieces);
        let mut taken = 0;
        let text = BUFFER.with_borrow_mut(|buffer| {
            buffer.clear();
            self.write_details(buffer);
            taken = buffer.len();
            buffer.extend(told);
            buffer.extend(named);
            buffer.extend(annotations.pairs().flatten());
            buffer.extend(bodies.as_flattened().iter().copied());
            ArcStr::from(buffer.as_str())
        });
        let mut take = |length: usize| {
            taken += length;
            text.substr(taken - length..taken)
        };
        let present = |text: Substr| Some(text).filter(|text| !text.is_empty());
        // The fields stand in the order of their text.
        Box::new(Event {
            audit_id: take(self.audit_id.len()),
            user: take(user.len()),
            query: take(query.len()),
            message: take(self.message.len()),
            user_agent: take(self.user_agent.len()),
            object: ObjectRef {
                api_group: take(head.api_group.len()),
                resource: take(head.resource.len()),
                subresource: take(head.subresource.len()),
                namespace: take(head.namespace.len()),
                name: take(self.name.len()),
                uid: take(self.uid.len()),
            },
            annotations: annotations.pairs().map(|[key, value]| (take(key.len()), take(value.len()))).collect(),
            request: present(take(bodies[0].map(str::len).iter().sum())),
            response: present(take(bodies[1].map(str::len).iter().sum())),
            unread: self.unread.map(Substr::from),
            stage: head.stage,
            verb: head.verb,
            received: self.received,
            time: self.time,
            impersonator: self.impersonated.map(|_| head.user.into()),
            code: head.code,
            metadata_only: self.is_metadata_only(),
            truncated: annotations.is_truncated() || self.has_replaced_body(),
        })
    }

    fn write_details(&self, buffer: &mut String) {
        if self.has_replaced_body() {
            Tag::BodyReplaced.write("", buffer);
        } else if self.lacks_bodies() {
            Tag::BodiesLeftOut.write("", buffer);
        }
        Tag::ApiVersion.write(self.api_version, buffer);
        if matches!(self.uri.as_bytes(), [] | [b'?', ..]) {
            Tag::NoUri.write("", buffer);
        }
        buffer.push_str(self.details);
    }

    fn is_metadata_only(&self) -> bool {
        matches!(self.level, "Metadata" | "None")
    }

    fn has_replaced_body(&self) -> bool {
        self.bodies.iter().any(|body| matches!(body, Body::Replaced))
    }

    /// Whether the API server is sure to have logged a body, and there is none. Where the log does not tell the level,
    /// that is so only of pods and workloads, whose bodies every provider logs.
    fn lacks_bodies(&self) -> bool {
        matches!(self.bodies, [Body::Absent, Body::Absent])
            && matches!((self.head.verb, self.head.subresource), (Verb::Create | Verb::Update, ""))
            && matches!(self.head.code, 200 | 201)
            && !self.is_metadata_only()
            && (!self.level.is_empty() || HAVE_POD_SPEC.contains(&self.head.resource))
            && !self.annotations.is_truncated()
    }
}
