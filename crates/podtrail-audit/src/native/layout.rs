//! Finds an event's head and time by vector search, in text that is laid out exactly as the API server writes it.
//!
//! Nothing is assumed. From each end, the search hops from one quote or brace to the next and checks that the
//! expected key stands there; the two must meet, or leave only the bodies between them. A key cannot be faked from
//! within a string, where its quotes would be escaped. At the first surprise the caller parses the text instead.

use memchr::{memchr, memrchr_iter};

use super::cursor::{Cursor, Front};
use crate::entry::Need;
use crate::json;
use crate::needle::Needle;
use crate::options::Options;

/// How the API server begins every line of its log.
pub(crate) const START: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/"#;
pub(super) const REQUEST: &str = r#","requestObject":"#;
pub(super) const RESPONSE: &str = r#","responseObject":"#;
const ANNOTATIONS: &str = r#","annotations":"#;
const TIME_LENGTH: usize = "2006-01-02T15:04:05.000000Z".len();

static AUDIT_ID: Needle = Needle::new("auditID");

/// Whether `text` may hold more than one event.
pub(crate) fn has_several_events(text: &[u8]) -> bool {
    AUDIT_ID.find(text).is_some_and(|first| AUDIT_ID.find(&text[first + 1..]).is_some())
}

/// Where the parts of an event stand in its text.
pub(super) struct Layout<'a> {
    /// What the filter makes of the head.
    pub(super) need: Need,
    pub(super) text: &'a str,
    pub(super) front: Front<'a>,
    /// All the text before the bodies.
    pub(super) before: &'a str,
    /// With their keys. They and `text` may still be escaped.
    pub(super) bodies: &'a str,
    pub(super) received: &'a str,
    pub(super) staged: &'a str,
    pub(super) annotations: Option<&'a str>,
}

impl<'a> Layout<'a> {
    /// Damage is not looked for in a part that is about to be parsed.
    #[inline]
    pub(super) fn of(text: &'a str, options: &Options) -> Option<Self> {
        let mut cursor = Cursor(text);
        let front = cursor.front()?;
        let need = options.need(&front.head);
        let (before, rest) = text.split_at(text.len() - cursor.0.len());
        let (timed, annotations) = match rest.strip_suffix('}')? {
            timed if timed.ends_with(r#"Z""#) => (timed, None),
            rest => split_annotations(rest, need != Need::Nothing).map(|(timed, object)| (timed, Some(object)))?,
        };
        let (timed, staged) = strip_time(timed, r#","stageTimestamp":""#)?;
        let (bodies, received) = strip_time(timed, r#","requestReceivedTimestamp":""#)?;
        let is_body = bodies.starts_with(REQUEST) || bodies.starts_with(RESPONSE);
        let layout = Self { need, text, front, before, bodies, received, staged, annotations };
        (bodies.is_empty() || is_body && layout.is_one_event()).then_some(layout)
    }

    /// Whether what stands before the bodies and after them belongs to one event, and says all that its head does.
    #[inline]
    pub(super) fn is_one_event(&self) -> bool {
        // Other keys could stand among the bodies, so the head must be whole without them.
        let whole_head = self.front.head.code != 0 && !self.front.head.resource.is_empty();
        // The head could be that of one event, cut short, and the tail that of the next.
        whole_head && (self.need == Need::Whole || AUDIT_ID.find(self.bodies).is_none())
    }
}

/// What precedes the annotations, and their object, if that ends `text`.
#[inline(always)]
fn split_annotations(text: &str, parsed_next: bool) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let (&before_quote, _) = bytes.strip_suffix(br#""}"#)?.split_last()?;
    let mut braces = memrchr_iter(b'{', bytes).enumerate();
    let (passed, start) = braces.find(|&(_, at)| bytes[..at].ends_with(ANNOTATIONS.as_bytes()))?;
    let object = &bytes[start..];
    // With no other brace in them and a quote that can only close a string, they cannot have been cut.
    let plain = || passed == 0 && memchr(b'}', object) == Some(object.len() - 1) && !b"\\:,{".contains(&before_quote);
    (parsed_next || plain() || json::is_well_formed(object))
        .then(|| (&text[..start - ANNOTATIONS.len()], &text[start..]))
}

/// Takes `key`, a time and its closing quote off the end of `text`.
#[inline(always)]
fn strip_time<'a>(text: &'a str, key: &str) -> Option<(&'a str, &'a str)> {
    let text = text.strip_suffix('"')?;
    let (rest, time) = text.split_at_checked(text.len().checked_sub(TIME_LENGTH)?)?;
    Some((rest.strip_suffix(key)?, time))
}
