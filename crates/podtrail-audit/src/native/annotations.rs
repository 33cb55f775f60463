//! An event's annotations, without the two that say only that, and why, it was authorized.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::Text;

#[derive(Default)]
pub(crate) struct Annotations<'a>(Vec<[Cow<'a, str>; 2]>);

impl Annotations<'_> {
    /// Each key and its value.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = [&str; 2]> {
        self.0.iter().map(|[key, value]| [&**key, &**value])
    }

    pub(super) fn into_owned(self) -> Annotations<'static> {
        Annotations(self.0.into_iter().map(|pair| pair.map(|text| text.into_owned().into())).collect())
    }

    /// Whether the server says that it removed the event's bodies.
    pub(crate) fn is_truncated(&self) -> bool {
        self.pairs().any(|pair| pair == ["audit.k8s.io/truncated", "true"])
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Annotations<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Annotations<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Text(mut key)) = map.next_key()? {
            // Elasticsearch shippers write the dots of a key's domain as underscores, which no domain has.
            if memchr::memchr(b'_', key.as_bytes()).is_some()
                && let Some((domain, name)) = key.split_once('/').filter(|(domain, _)| domain.contains('_'))
            {
                key = format!("{}/{name}", domain.replace('_', ".")).into();
            }
            if key == "authorization.k8s.io/reason" {
                map.next_value::<IgnoredAny>()?;
            } else if let Some(Text(value)) = map.next_value()?
                && (&*key, &*value) != ("authorization.k8s.io/decision", "allow")
            {
                self.0.push([key, value]);
            }
        }
        Ok(self)
    }
}
