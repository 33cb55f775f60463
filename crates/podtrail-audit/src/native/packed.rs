//! Gives an event's strings one allocation.
//!
//! One thread makes an event and another reads and frees it, so each allocation costs both a cache miss.

use std::cell::RefCell;

use arcstr::{ArcStr, Substr};

use super::Annotations;
use crate::details::Tag;
use crate::{Event, Head, Micros, ObjectRef};

/// An event whose strings are still borrowed.
pub(super) struct Loose<'a> {
    pub(super) head: Head<'a>,
    pub(super) audit_id: &'a str,
    pub(super) received: Micros,
    pub(super) time: Micros,
    pub(super) impersonated: Option<&'a str>,
    pub(super) user_agent: &'a str,
    /// The details of the user and the address.
    pub(super) requester: &'a str,
    pub(super) api_version: &'a str,
    pub(super) uri: &'a str,
    pub(super) name: &'a str,
    pub(super) uid: &'a str,
    pub(super) message: &'a str,
    pub(super) annotations: &'a Annotations<'a>,
    pub(super) metadata_only: bool,
    /// The request and the response, each in two pieces. An absent one is empty.
    pub(super) bodies: [[&'a str; 2]; 2],
    pub(super) unread: Option<&'a str>,
}

impl Loose<'_> {
    pub(super) fn pack(&self) -> Box<Event> {
        thread_local!(static BUFFER: RefCell<String> = RefCell::default());
        let Self { head, annotations, .. } = *self;
        let query = memchr::memchr(b'?', self.uri.as_bytes()).map_or("", |mark| &self.uri[mark + 1..]);
        let user = self.impersonated.unwrap_or(head.user);
        let named = [head.api_group, head.resource, head.subresource, head.namespace, self.name, self.uid];
        let told = [self.audit_id, user, query, self.message, self.user_agent];
        let mut taken = 0;
        let text = BUFFER.with_borrow_mut(|buffer| {
            buffer.clear();
            Tag::ApiVersion.write(self.api_version, buffer);
            if self.uri.is_empty() {
                Tag::NoUri.write("", buffer);
            }
            buffer.push_str(self.requester);
            taken = buffer.len();
            buffer.extend(told);
            buffer.extend(named);
            buffer.extend(annotations.pairs().flatten());
            buffer.extend(self.bodies.as_flattened().iter().copied());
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
            request: present(take(self.bodies[0].map(str::len).iter().sum())),
            response: present(take(self.bodies[1].map(str::len).iter().sum())),
            unread: self.unread.map(Substr::from),
            stage: head.stage,
            verb: head.verb,
            received: self.received,
            time: self.time,
            impersonator: self.impersonated.map(|_| head.user.into()),
            code: head.code,
            metadata_only: self.metadata_only,
            truncated: annotations.is_truncated(),
        })
    }
}
