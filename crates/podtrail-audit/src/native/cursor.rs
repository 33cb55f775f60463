//! Hops through the fields that the API server writes before an event's bodies, and expects each key in its place.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use wide::u8x32;

use crate::{Head, Stage, Verb};

static STATUS_END: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#"},"re"#));

/// What stands before the bodies. Only the head's strings are sure to have no escapes.
pub(super) struct Front<'a> {
    pub(super) head: Head<'a>,
    pub(super) level: &'a str,
    pub(super) audit_id: &'a str,
    pub(super) uri: &'a str,
    pub(super) name: &'a str,
    pub(super) uid: &'a str,
    /// The text just before `objectRef`, which should end with the user agent.
    pub(super) client: &'a str,
    /// Nobody was impersonated, and the status is only a code.
    pub(super) plain: bool,
}

/// The text that has not been passed yet.
pub(super) struct Cursor<'a>(pub(super) &'a str);

impl<'a> Cursor<'a> {
    /// Passes everything up to the bodies.
    #[inline(always)]
    pub(super) fn front(&mut self) -> Option<Front<'a>> {
        // The items of an EventList lack the kind and the version.
        self.expect(r#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#).or_else(|| self.expect("{"))?;
        let level = self.pass(r#""level":""#)?;
        let audit_id = self.pass(r#","auditID":""#)?;
        let stage = Stage::parse(self.take(r#","stage":""#)?.as_bytes())?;
        let uri = self.pass(r#","requestURI":""#)?;
        let verb = Verb::parse(self.take(r#","verb":""#)?.as_bytes());
        let user = self.take(r#","user":{"username":""#)?;
        let head = Head { stage, verb, user, api_group: "", resource: "", subresource: "", namespace: "", code: 0 };
        let mut front = Front { head, level, audit_id, uri, name: "", uid: "", client: "", plain: true };
        loop {
            let (passed, rest) = self.split([b'{'])?;
            if let Some(client) = passed.strip_suffix(r#","objectRef":"#) {
                (self.0, front.client) = (rest, client);
                self.object_ref(&mut front)?;
                break;
            }
            if let Some(before) = passed.strip_suffix(r#","responseStatus":"#) {
                self.0 = &self.0[before.len()..];
                break;
            }
            if passed.ends_with(r#","impersonatedUser":"#) {
                front.plain = false;
            } else if !passed.ends_with(r#","extra":"#) && !passed.ends_with(r#","authenticationMetadata":"#) {
                return None;
            }
            self.0 = &rest[1..];
        }
        if self.expect(r#","responseStatus":{"metadata":{}"#).is_some() {
            self.status(&mut front)?;
        }
        Some(front)
    }

    #[inline(always)]
    fn object_ref(&mut self, front: &mut Front<'a>) -> Option<()> {
        front.head.resource = self.take(r#"{"resource":""#)?;
        front.head.namespace = self.optional(r#","namespace":""#)?;
        front.name = self.optional(r#","name":""#)?;
        front.uid = self.optional(r#","uid":""#)?;
        front.head.api_group = self.optional(r#","apiGroup":""#)?;
        self.optional(r#","apiVersion":""#)?;
        self.optional(r#","resourceVersion":""#)?;
        front.head.subresource = self.optional(r#","subresource":""#)?;
        self.expect("}")
    }

    /// Passes the rest of `responseStatus`, which its code ends.
    #[inline(always)]
    fn status(&mut self, front: &mut Front<'a>) -> Option<()> {
        const KEY: &str = r#","code":"#;
        let bare = self.0.starts_with(KEY);
        let length = if bare { KEY.len() + 3 } else { STATUS_END.find(self.0.as_bytes())? };
        let (status, rest) = self.0.split_at_checked(length)?;
        let (before, digits) = status.as_bytes().split_last_chunk::<3>()?;
        self.0 = rest.strip_prefix('}').filter(|_| before.ends_with(KEY.as_bytes()))?;
        let append = |code: u16, digit: &u8| digit.is_ascii_digit().then(|| code * 10 + u16::from(digit - b'0'));
        front.head.code = digits.iter().try_fold(0, append)?;
        front.plain &= bare;
        Some(())
    }

    #[inline(always)]
    fn expect(&mut self, literal: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(literal)?;
        Some(())
    }

    /// Passes `key` and gives its string. If that has an escaped quote, the next key will not be found after it.
    #[inline(always)]
    fn pass(&mut self, key: &str) -> Option<&'a str> {
        self.string(key, [b'"'])
    }

    /// Passes `key` and gives its string, which must have no escapes.
    #[inline(always)]
    fn take(&mut self, key: &str) -> Option<&'a str> {
        self.string(key, [b'"', b'\\'])
    }

    #[inline(always)]
    fn optional(&mut self, key: &str) -> Option<&'a str> {
        if self.0.starts_with(key) { self.take(key) } else { Some("") }
    }

    #[inline(always)]
    fn string<const N: usize>(&mut self, key: &str, stops: [u8; N]) -> Option<&'a str> {
        self.expect(key)?;
        let (string, rest) = self.split(stops)?;
        self.0 = rest.strip_prefix('"')?;
        Some(string)
    }

    /// Splits at the first of `stops`. The hops are so short that a call to `memchr` would cost more than its search.
    /// The last few bytes are not searched: an event's times stand there.
    #[inline(always)]
    fn split<const N: usize>(&self, stops: [u8; N]) -> Option<(&'a str, &'a str)> {
        for (index, block) in self.0.as_bytes().as_chunks::<32>().0.iter().enumerate() {
            let hits = |all: u8x32, &stop: &u8| all | u8x32::from_array(*block).simd_eq(u8x32::splat(stop));
            let found = stops.iter().fold(u8x32::ZERO, hits).to_bitmask();
            if found != 0 {
                return self.0.split_at_checked(index * 32 + found.trailing_zeros() as usize);
            }
        }
        None
    }
}
