//! Hops through the fields that the API server writes before an event's bodies, and expects each key in its place.

use wide::u8x32;

use crate::entry::Head;
use crate::event::Stage;
use crate::needle::Needle;

static STATUS_END: Needle = Needle::new(r#"},"re"#);

/// What stands before the bodies. Its plain strings have no escapes.
pub(super) struct Front<'a> {
    pub(super) head: Head<'a>,
    pub(super) level: &'a str,
    pub(super) audit_id: &'a str,
    /// As JSON.
    pub(super) uri: &'a str,
    pub(super) name: &'a str,
    pub(super) uid: &'a str,
    pub(super) api_version: &'a str,
    /// The members from `user` up to `objectRef`, as JSON.
    pub(super) client: &'a str,
    /// `responseStatus` as JSON, unless it has only a code.
    pub(super) status: Option<&'a str>,
}

/// The text that has not been passed yet.
pub(super) struct Cursor<'a>(pub(super) &'a str);

impl<'a> Cursor<'a> {
    /// Passes everything up to the bodies.
    #[inline(always)]
    pub(super) fn front(&mut self) -> Option<Front<'a>> {
        // The items of an EventList lack the kind and the version.
        self.expect(r#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#).or_else(|| self.expect("{"))?;
        let level = self.take(r#""level":""#)?;
        let audit_id = self.take(r#","auditID":""#)?;
        // Trying the usual text first lets the processor run on, where a search would make it wait for the result.
        let stage = match self.expect(r#","stage":"ResponseComplete""#) {
            Some(()) => Stage::ResponseComplete,
            None => self.take(r#","stage":""#)?.parse().ok()?,
        };
        let uri = self.quoted(r#","requestURI":""#)?;
        let verb = self.take(r#","verb":""#)?.parse().unwrap_or_default();
        let client = self.0.strip_prefix(',')?;
        let user = self.take(r#","user":{"username":""#)?;
        let head = Head { stage, verb, user, ..Head::default() };
        let mut front =
            Front { head, level, audit_id, uri, name: "", uid: "", api_version: "", client: "", status: None };
        loop {
            let (passed, rest) = self.split([b'{'])?;
            let up_to =
                |key: &str| passed.ends_with(key).then(|| client.split_at(client.len() - rest.len() - key.len()));
            if let Some((members, _)) = up_to(r#","objectRef":"#) {
                (front.client, self.0) = (members, rest);
                self.object_ref(&mut front)?;
                break;
            }
            if let Some(split) = up_to(r#","responseStatus":"#) {
                (front.client, self.0) = split;
                break;
            }
            up_to(r#","extra":"#)
                .or_else(|| up_to(r#","impersonatedUser":"#))
                .or_else(|| up_to(r#","authenticationMetadata":"#))?;
            self.0 = &rest[1..];
        }
        if self.expect(r#","responseStatus":"#).is_some() {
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
        front.api_version = match self.expect(r#","apiVersion":"v1""#) {
            Some(()) => "v1",
            None => self.optional(r#","apiVersion":""#)?,
        };
        self.optional(r#","resourceVersion":""#)?;
        front.head.subresource = self.optional(r#","subresource":""#)?;
        self.expect("}")
    }

    /// Passes `responseStatus`, which its code ends.
    #[inline(always)]
    fn status(&mut self, front: &mut Front<'a>) -> Option<()> {
        const BARE: &str = r#"{"metadata":{},"code":"#;
        const START: &str = r#"{"metadata":{},""#;
        let bare = self.0.starts_with(BARE);
        let told = || Some(START.len() + STATUS_END.find(self.0.strip_prefix(START)?)?);
        let (status, rest) = self.0.split_at_checked(if bare { BARE.len() + 3 } else { told()? } + 1)?;
        let (before, &[hundreds @ b'1'..=b'9', tens @ b'0'..=b'9', units @ b'0'..=b'9', b'}']) =
            status.as_bytes().split_last_chunk()?
        else {
            return None;
        };
        front.head.code = [hundreds, tens, units].iter().fold(0, |code, digit| code * 10 + u16::from(digit - b'0'));
        (self.0, front.status) = (rest, Some(status).filter(|_| !bare));
        before.ends_with(br#","code":"#).then_some(())
    }

    #[inline(always)]
    fn expect(&mut self, literal: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(literal)?;
        Some(())
    }

    /// Passes `key` and gives its string, with the quotes. If it has an escaped one, the next key will not follow.
    #[inline(always)]
    fn quoted(&mut self, key: &str) -> Option<&'a str> {
        let from_quote = self.0.get(key.len() - 1..)?;
        from_quote.get(..self.string(key, [b'"'])?.len() + 2)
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
