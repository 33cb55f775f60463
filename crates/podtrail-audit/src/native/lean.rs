//! Copies a body without its `metadata.managedFields`, in the same pass that checks its syntax.
//!
//! They are two fifths of a typical response and nothing uses them, so each later parse of the body is spared them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use sonic_rs::LazyValue;

use crate::json::Text;

/// A body's JSON text.
pub(super) struct Lean(pub(super) String);

impl<'de> Deserialize<'de> for Lean {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut pieces = Vec::with_capacity(80);
        Copier { pieces: &mut pieces, in_metadata: false }.deserialize(deserializer)?;
        Ok(Self(pieces.concat()))
    }
}

/// Appends the text of the body, or of its metadata.
struct Copier<'p, 'de> {
    pieces: &'p mut Vec<Cow<'de, str>>,
    in_metadata: bool,
}

impl Copier<'_, '_> {
    fn scalar<E>(self, value: impl Into<Value>) -> Result<(), E> {
        self.pieces.push(value.into().to_string().into());
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Copier<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Copier<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut first = true;
        while let Some(Text(key)) = map.next_key()? {
            if self.in_metadata && key == "managedFields" {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            let is_metadata = !self.in_metadata && key == "metadata";
            self.pieces.push(if std::mem::take(&mut first) { "{" } else { "," }.into());
            match key {
                Cow::Borrowed(_) => self.pieces.extend(["\"".into(), key, "\":".into()]),
                Cow::Owned(unescaped) => self.pieces.push(format!("{}:", Value::from(unescaped)).into()),
            }
            if is_metadata {
                map.next_value_seed(Copier { pieces: self.pieces, in_metadata: true })?;
            } else {
                self.pieces.push(map.next_value::<LazyValue<'_>>()?.as_raw_cow());
            }
        }
        self.pieces.push(if first { "{}" } else { "}" }.into());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let mut first = true;
        while let Some(item) = list.next_element::<LazyValue<'_>>()? {
            self.pieces.extend([if std::mem::take(&mut first) { "[" } else { "," }.into(), item.as_raw_cow()]);
        }
        self.pieces.push(if first { "[]" } else { "]" }.into());
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.scalar(text)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.scalar(flag)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.scalar(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.scalar(number)
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.scalar(number)
    }
}
