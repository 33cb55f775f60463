//! Looks into an envelope without parsing more of it than is asked for.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;

/// A JSON string, borrowed unless it has escapes.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

/// A well-formed JSON value.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(crate) struct Json<'a>(#[serde(borrow)] &'a RawValue);

impl<'a> Json<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        parse(bytes)
    }

    pub(crate) fn raw(self) -> &'a str {
        self.0.get()
    }

    /// The value as a `T`, if it is one.
    pub(crate) fn to<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.raw()).ok()
    }

    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        self.to().map(|Text(text)| text)
    }

    pub(crate) fn object(self) -> Option<Object<'a>> {
        // Failing to parse a long string as an object would copy it into the error.
        let Members(members) = self.raw().starts_with('{').then(|| self.to())??;
        Some(Object { raw: self.raw(), members })
    }

    pub(crate) fn items(self) -> Option<Vec<Json<'a>>> {
        self.to()
    }
}

/// A well-formed JSON object.
#[derive(Default)]
pub(crate) struct Object<'a> {
    raw: &'a str,
    members: Vec<(Text<'a>, Json<'a>)>,
}

impl<'a> Object<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let Members(members) = parse(bytes)?;
        Ok(Self { raw: utf8(bytes)?, members })
    }

    pub(crate) fn raw(&self) -> &'a str {
        self.raw
    }

    /// The member called `path`, or else the one that its dot-separated names lead to. A null counts as absent.
    pub(crate) fn get(&self, path: &str) -> Option<Json<'a>> {
        self.members.iter().find_map(|(Text(name), value)| match path.strip_prefix(name.as_ref())? {
            "" => Some(*value).filter(|value| value.raw() != "null"),
            rest => rest.strip_prefix('.').and_then(|rest| value.object()?.get(rest)),
        })
    }

    pub(crate) fn text(&self, path: &str) -> Option<Cow<'a, str>> {
        self.get(path)?.text()
    }

    /// The string at `path`, or an empty one.
    pub(crate) fn word(&self, path: &str) -> Cow<'a, str> {
        self.text(path).unwrap_or_default()
    }
}

struct Members<'a>(Vec<(Text<'a>, Json<'a>)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

pub(crate) fn is_well_formed(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str, String> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| "the record is not valid UTF-8".into())
}

/// Parses a `T`. The error quotes nothing from the record.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    let bytes = bytes.trim_ascii_end();
    serde_json::from_str(utf8(bytes)?).map_err(|error| match error.classify() {
        _ if bytes.ends_with(b"[Truncated...]") => "the record was cut short by CloudWatch's size limit".into(),
        Category::Eof => format!("the record is cut short after {} bytes", bytes.len()),
        Category::Syntax => format!("the record is not valid JSON: {error}"),
        Category::Data | Category::Io => "the record does not have the shape of its envelope".into(),
    })
}

/// Makes integers again of the whole numbers in `value`, which has been through doubles.
pub(crate) fn restore_integers(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(restore_integers),
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|double| double.fract() == 0.0 && double.abs() <= i64::MAX as f64);
            *number = whole.map_or_else(|| number.clone(), |double| (double as i64).into());
        }
        _ => {}
    }
}
