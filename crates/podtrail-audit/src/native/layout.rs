//! Finds an event's head and time by vector search, in text that is laid out exactly as the API server writes it.
//!
//! Nothing is assumed. From each end, the search hops from one quote or brace to the next and checks that the
//! expected key stands there; the two must meet, or leave only the bodies between them. A key cannot be faked from
//! within a string, where its quotes would be escaped. At the first surprise the caller parses the text instead.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memchr2, memrchr_iter};

use crate::{Filter, Head, Need, Stage, Verb, json};

/// How the API server begins every line of its log.
pub(crate) const START: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/"#;
const TIME_LENGTH: usize = "2006-01-02T15:04:05.000000Z".len();

static AUDIT_ID: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""auditID""#));
static IMPERSONATED: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#""impersonatedUser""#));
static NEXT_KEY: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#"},""#));
static STATUS_END: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#"},"re"#));

/// Whether `text` may hold more than one event.
pub(crate) fn has_several_events(text: &[u8]) -> bool {
    AUDIT_ID.find_iter(text).nth(1).is_some()
}

pub(super) struct Layout<'a> {
    /// What the filter makes of the head.
    pub(super) need: Need,
    /// `stageTimestamp`.
    pub(super) time: &'a str,
    before: &'a [u8],
    bodies: &'a [u8],
    after: &'a [u8],
    /// The user agent and the annotations are outside the bodies, where they belong.
    complete: bool,
}

impl<'a> Layout<'a> {
    /// An event that is needed whole is about to be parsed, so damage is not looked for in it here.
    pub(super) fn of(text: &'a [u8], filter: Filter) -> Option<Self> {
        let mut cursor = Cursor(text);
        let head = cursor.head()?;
        let need = filter(&head);
        let parsed_next = need == Need::Whole;
        let (before, rest) = text.split_at(text.len() - cursor.0.len());
        let (timed, annotated) = match rest.strip_suffix(br#"Z"}"#) {
            Some(_) => (&rest[..rest.len() - 1], false),
            None => (before_annotations(rest, parsed_next)?, true),
        };
        let (timed, time) = strip_time(timed, br#","stageTimestamp":""#)?;
        let (bodies, _) = strip_time(timed, br#","requestReceivedTimestamp":""#)?;
        // Other keys could stand among the bodies, so the head must be whole without them.
        let is_body = bodies.starts_with(br#","requestObject":"#) || bodies.starts_with(br#","responseObject":"#);
        let whole_head = is_body && head.code != 0 && !head.resource.is_empty();
        // The head could be that of one event, cut short, and the tail that of the next.
        if !(bodies.is_empty() || whole_head && (parsed_next || AUDIT_ID.find(bodies).is_none())) {
            return None;
        }
        let complete = annotated && !bodies.is_empty();
        Some(Self { need, time: str::from_utf8(time).ok()?, before, bodies, after: &rest[bodies.len()..], complete })
    }

    /// The event's text without its bodies, if it has some and nothing else could be lost with them.
    pub(super) fn without_bodies(&self) -> Option<Vec<u8>> {
        let objects = self.bodies.ends_with(b"}") && !self.bodies.starts_with(br#","requestObject":""#);
        let agent = || memchr::memmem::find(self.before, br#"],"userAgent":""#).is_some();
        (self.complete && objects && agent() && IMPERSONATED.find(self.bodies).is_none())
            .then(|| [self.before, self.after].concat())
    }
}

/// What precedes the annotations, if they end the event.
fn before_annotations(text: &[u8], parsed_next: bool) -> Option<&[u8]> {
    const KEY: &[u8] = br#","annotations":"#;
    let (&before_quote, _) = text.strip_suffix(br#""}}"#)?.split_last()?;
    let mut braces = memrchr_iter(b'{', text).enumerate();
    let (passed, start) = braces.find(|&(_, at)| text[..at].ends_with(KEY))?;
    let annotations = &text[start..text.len() - 1];
    // With no other brace in them and a quote that can only close a string, they cannot have been cut.
    let plain =
        passed == 0 && memchr(b'}', annotations) == Some(annotations.len() - 1) && !b"\\:,{".contains(&before_quote);
    let last = || parsed_next && NEXT_KEY.find(annotations).is_none();
    (plain || last() || json::is_well_formed(annotations)).then(|| &text[..start - KEY.len()])
}

/// Takes `key`, a time and its closing quote off the end of `text`.
fn strip_time<'a>(text: &'a [u8], key: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (rest, time) = text.strip_suffix(b"\"")?.split_last_chunk::<TIME_LENGTH>()?;
    Some((rest.strip_suffix(key)?, time))
}

/// The text that has not been passed yet.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// Passes everything up to the bodies.
    fn head(&mut self) -> Option<Head<'a>> {
        // The items of an EventList lack the kind and the version.
        self.expect(br#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#).or_else(|| self.expect(b"{"))?;
        self.skip(br#""level":""#)?;
        self.skip(br#","auditID":""#)?;
        let stage = Stage::parse(self.take(br#","stage":""#)?)?;
        self.skip(br#","requestURI":""#)?;
        let verb = Verb::parse(self.take(br#","verb":""#)?);
        let user = str::from_utf8(self.take(br#","user":{"username":""#)?).ok()?;
        let mut head = Head { stage, verb, user, api_group: "", resource: "", subresource: "", namespace: "", code: 0 };
        loop {
            let (passed, rest) = self.0.split_at(memchr(b'{', self.0)?);
            if passed.ends_with(br#","objectRef":"#) {
                self.0 = rest;
                self.object_ref(&mut head)?;
                break;
            }
            if let Some(before) = passed.strip_suffix(br#","responseStatus":"#) {
                self.0 = &self.0[before.len()..];
                break;
            }
            let known: [&[u8]; 3] = [br#","extra":"#, br#","impersonatedUser":"#, br#","authenticationMetadata":"#];
            known.iter().find(|key| passed.ends_with(key))?;
            self.0 = &rest[1..];
        }
        if self.expect(br#","responseStatus":{"metadata":{}"#).is_some() {
            head.code = self.status_code()?;
        }
        Some(head)
    }

    fn object_ref(&mut self, head: &mut Head<'a>) -> Option<()> {
        head.resource = str::from_utf8(self.take(br#"{"resource":""#)?).ok()?;
        head.namespace = str::from_utf8(self.optional(br#","namespace":""#)?).ok()?;
        self.optional(br#","name":""#)?;
        self.optional(br#","uid":""#)?;
        head.api_group = str::from_utf8(self.optional(br#","apiGroup":""#)?).ok()?;
        self.optional(br#","apiVersion":""#)?;
        self.optional(br#","resourceVersion":""#)?;
        head.subresource = str::from_utf8(self.optional(br#","subresource":""#)?).ok()?;
        self.expect(b"}")
    }

    /// Passes the rest of `responseStatus`, which its code ends.
    fn status_code(&mut self) -> Option<u16> {
        const SHORTEST: usize = r#","code":200"#.len();
        let length = if self.0.starts_with(br#","code":"#) { SHORTEST } else { STATUS_END.find(self.0)? };
        let (status, rest) = self.0.split_at_checked(length)?;
        let (before, digits) = status.split_last_chunk::<3>()?;
        self.0 = rest.strip_prefix(b"}").filter(|_| before.ends_with(br#","code":"#))?;
        digits.iter().try_fold(0, |code, digit| digit.is_ascii_digit().then(|| code * 10 + u16::from(digit - b'0')))
    }

    #[inline(always)]
    fn expect(&mut self, literal: &[u8]) -> Option<()> {
        self.0 = self.0.strip_prefix(literal)?;
        Some(())
    }

    /// Passes `key` and its string. If that has an escaped quote, the next key will not be found after it.
    #[inline(always)]
    fn skip(&mut self, key: &[u8]) -> Option<()> {
        self.expect(key)?;
        self.0 = &self.0[memchr(b'"', self.0)? + 1..];
        Some(())
    }

    /// Passes `key` and gives its string, which must have no escapes.
    #[inline(always)]
    fn take(&mut self, key: &[u8]) -> Option<&'a [u8]> {
        self.expect(key)?;
        let (string, rest) = self.0.split_at(memchr2(b'"', b'\\', self.0)?);
        self.0 = rest.strip_prefix(b"\"")?;
        Some(string)
    }

    #[inline(always)]
    fn optional(&mut self, key: &[u8]) -> Option<&'a [u8]> {
        if self.0.starts_with(key) { self.take(key) } else { Some(&[]) }
    }
}
