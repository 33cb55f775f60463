//! Finds an event's head and time by vector search, in text that is laid out exactly as the API server writes it.
//!
//! Nothing is assumed. From each end, the search hops from one quote or brace to the next and checks that the
//! expected key stands there; the two must meet, or leave only the bodies between them. A key cannot be faked from
//! within a string, where its quotes would be escaped. At the first surprise the caller parses the text instead.

use std::ops::Range;
use std::sync::LazyLock;

use arcstr::ArcStr;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr_iter};

use super::cursor::{Cursor, Front};
use super::{lacks_bodies, query, time};
use crate::{Event, Filter, Micros, Need, ObjectRef, json};

/// How the API server begins every line of its log.
pub(crate) const START: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/"#;
const TIME_LENGTH: usize = "2006-01-02T15:04:05.000000Z".len();

static AUDIT_ID: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""auditID""#));
static IMPERSONATED: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""impersonatedUser""#));
static NEXT_KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#"},""#));

/// Whether `text` may hold more than one event.
pub(crate) fn has_several_events(text: &[u8]) -> bool {
    AUDIT_ID.find_iter(text).nth(1).is_some()
}

pub(super) struct Layout<'a> {
    /// What the filter makes of the head.
    pub(super) need: Need,
    text: &'a str,
    front: Front<'a>,
    before: &'a str,
    bodies: &'a str,
    received: &'a str,
    staged: &'a str,
    annotated: bool,
}

impl<'a> Layout<'a> {
    /// An event that is needed whole is about to be parsed, so damage is not looked for in it here.
    #[inline]
    pub(super) fn of(text: &'a str, filter: Filter) -> Option<Self> {
        let mut cursor = Cursor(text);
        let front = cursor.front()?;
        let need = filter(&front.head);
        let parsed_next = need == Need::Whole;
        let (before, rest) = text.split_at(text.len() - cursor.0.len());
        let (timed, annotated) = match rest.strip_suffix(r#"Z"}"#) {
            Some(_) => (&rest[..rest.len() - 1], false),
            None => (&rest[..before_annotations(rest.as_bytes(), parsed_next)?], true),
        };
        let (timed, staged) = strip_time(timed, r#","stageTimestamp":""#)?;
        let (bodies, received) = strip_time(timed, r#","requestReceivedTimestamp":""#)?;
        // Other keys could stand among the bodies, so the head must be whole without them.
        let is_body = bodies.starts_with(r#","requestObject":"#) || bodies.starts_with(r#","responseObject":"#);
        let whole_head = is_body && front.head.code != 0 && !front.head.resource.is_empty();
        // The head could be that of one event, cut short, and the tail that of the next.
        let is_one = bodies.is_empty() || whole_head && (parsed_next || AUDIT_ID.find(bodies.as_bytes()).is_none());
        is_one.then_some(Self { need, text, front, before, bodies, received, staged, annotated })
    }

    /// `stageTimestamp`.
    pub(super) fn time(&self) -> Option<Micros> {
        time(self.staged)
    }

    /// Where the bodies stand, with their keys.
    pub(super) fn bodies(&self) -> Range<usize> {
        self.before.len()..self.before.len() + self.bodies.len()
    }

    /// The event's text without its bodies, if it has some and nothing else could be lost with them.
    pub(super) fn without_bodies(&self) -> Option<String> {
        self.user_agent()?;
        Some([self.before, &self.text[self.bodies().end..]].concat())
    }

    /// An event that keeps its text unread, if it has bodies and its head has told all the rest.
    pub(super) fn unread(&self) -> Option<Event> {
        let Front { head, level, audit_id, uri, name, uid, plain, .. } = self.front;
        let user_agent = self.user_agent().filter(|_| plain && memchr(b'\\', self.before.as_bytes()).is_none())?;
        let text = ArcStr::from(self.text);
        let copy = |part: &str| {
            let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - self.text.as_ptr().addr() };
            text.substr(start..start + part.len())
        };
        Some(Event {
            audit_id: copy(audit_id),
            stage: head.stage,
            verb: head.verb,
            received: time(self.received)?,
            time: self.time()?,
            user: copy(head.user),
            user_agent: copy(user_agent),
            query: copy(query(uri)),
            object: ObjectRef {
                api_group: copy(head.api_group),
                resource: copy(head.resource),
                subresource: copy(head.subresource),
                namespace: copy(head.namespace),
                name: copy(name),
                uid: copy(uid),
            },
            code: head.code,
            metadata_only: lacks_bodies(level),
            unread: Some(copy(self.text)),
            ..Event::default()
        })
    }

    /// The user agent, if the event has bodies and every other field is outside them, where it belongs.
    fn user_agent(&self) -> Option<&'a str> {
        let objects = self.bodies.ends_with('}') && !self.bodies.starts_with(r#","requestObject":""#);
        let (before, agent) = self.front.client.strip_suffix('"')?.rsplit_once('"')?;
        let in_place = self.annotated && objects && before.ends_with(r#"],"userAgent":"#);
        (in_place && IMPERSONATED.find(self.bodies.as_bytes()).is_none()).then_some(agent)
    }
}

/// The length of what precedes the annotations, if they end the event.
fn before_annotations(text: &[u8], parsed_next: bool) -> Option<usize> {
    const KEY: &[u8] = br#","annotations":"#;
    let (&before_quote, _) = text.strip_suffix(br#""}}"#)?.split_last()?;
    let mut braces = memrchr_iter(b'{', text).enumerate();
    let (passed, start) = braces.find(|&(_, at)| text[..at].ends_with(KEY))?;
    let annotations = &text[start..text.len() - 1];
    // With no other brace in them and a quote that can only close a string, they cannot have been cut.
    let plain =
        passed == 0 && memchr(b'}', annotations) == Some(annotations.len() - 1) && !b"\\:,{".contains(&before_quote);
    let last = || parsed_next && NEXT_KEY.find(annotations).is_none();
    (plain || last() || json::is_well_formed(annotations)).then(|| start - KEY.len())
}

/// Takes `key`, a time and its closing quote off the end of `text`.
#[inline(always)]
fn strip_time<'a>(text: &'a str, key: &str) -> Option<(&'a str, &'a str)> {
    let text = text.strip_suffix('"')?;
    let (rest, time) = text.split_at_checked(text.len().checked_sub(TIME_LENGTH)?)?;
    Some((rest.strip_suffix(key)?, time))
}
