//! The facts of an event that have no field of their own in `Event`, a public struct that cannot gain one.
//!
//! An event's strings share one allocation. The details stand at its start, before the audit ID, each as a NUL, a tag
//! and its text. So they cost no allocation, and no field of a log can pass for one.

use arcstr::{ArcStr, Substr};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const SEPARATOR: char = '\0';

/// What a detail is. The letters are stored with an event, so they must not change.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Tag {
    Group = b'g',
    UserUid = b'u',
    /// A key of the user's `extra`. Its values follow it.
    ExtraKey = b'k',
    ExtraValue = b'x',
    SourceIp = b'i',
    ApiVersion = b'v',
    /// The log has no request URI.
    NoUri = b'n',
    /// These two are losses. One of them can only be the first detail.
    BodiesLeftOut = b'l',
    BodyReplaced = b'r',
}

impl Tag {
    /// The detail's text, if it has this tag.
    pub(crate) fn of(self, detail: &str) -> Option<&str> {
        detail.strip_prefix(char::from(self as u8))
    }

    /// Appends a detail.
    pub(crate) fn write(self, text: &str, details: &mut String) {
        details.extend([SEPARATOR, char::from(self as u8)]);
        match memchr::memchr(0, text.as_bytes()) {
            Some(_) => details.push_str(&text.replace(SEPARATOR, "\u{fffd}")),
            None => details.push_str(text),
        }
    }
}

fn before(audit_id: &Substr) -> &str {
    Some(&audit_id.parent()[..audit_id.range().start]).filter(|text| text.starts_with(SEPARATOR)).unwrap_or_default()
}

/// Each detail of the event that has `audit_id`, with its tag.
pub(crate) fn all(audit_id: &Substr) -> impl Iterator<Item = &str> {
    before(audit_id).split(SEPARATOR).skip(1)
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    audit_id: T,
    #[serde(default)]
    details: T,
}

pub(crate) fn serialize<S: Serializer>(audit_id: &Substr, serializer: S) -> Result<S::Ok, S::Error> {
    Stored { audit_id: audit_id.as_str(), details: before(audit_id) }.serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Substr, D::Error> {
    let Stored { audit_id, details } = Stored::<String>::deserialize(deserializer)?;
    Ok(ArcStr::from([&*details, &*audit_id].concat()).substr(details.len()..))
}
