//! An object's `metadata`: as a body has it, and as state keeps it.

use std::sync::Arc;

use chrono::DateTime;
use compact_str::CompactString;
use podtrail_audit::Micros;
use podtrail_kube::Labels;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use crate::kind::Kind;

pub(crate) fn or_default<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(source: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

/// What state keeps of an object's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// Its labels.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// The annotations that are watched. Others may be large, or hold secrets.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    /// Its finalizers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    owner_references: Arc<[Owner]>,
}

impl Metadata {
    pub(crate) fn controller(&self) -> Option<&Owner> {
        self.owner_references.iter().find(|owner| owner.controller == Some(true))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Owner {
    api_version: CompactString,
    pub(crate) kind: CompactString,
    pub(crate) name: CompactString,
    pub(crate) uid: CompactString,
    controller: Option<bool>,
}

impl Owner {
    /// Its kind, unless it is a custom resource, which may share a built-in kind's name.
    pub(crate) fn tracked_kind(&self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.name() == self.kind).filter(|_| !self.api_version.contains('.'))
    }
}

/// An object's `metadata` as a body has it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Header {
    #[serde(deserialize_with = "or_default")]
    pub(crate) name: CompactString,
    #[serde(deserialize_with = "or_default")]
    pub(crate) uid: CompactString,
    resource_version: Option<CompactString>,
    creation_timestamp: Option<CompactString>,
    deletion_timestamp: Option<CompactString>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Labels,
    annotations: Labels,
    #[serde(deserialize_with = "or_default")]
    pub(crate) finalizers: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Arc<[Owner]>,
}

impl Header {
    pub(crate) fn metadata(&self, watched: &[String]) -> Metadata {
        Metadata {
            labels: self.labels.clone(),
            annotations: self.annotations.only(watched),
            finalizers: self.finalizers.clone(),
            owner_references: self.owner_references.clone(),
        }
    }

    /// The labels and annotations that are watched.
    pub(crate) fn watched(&self, watched: &[String]) -> (Labels, Labels) {
        (self.labels.only(watched), self.annotations.only(watched))
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }

    pub(crate) fn resource_version(&self) -> Option<u64> {
        self.resource_version.as_ref()?.parse().ok()
    }

    pub(crate) fn created(&self) -> Option<Micros> {
        time(self.creation_timestamp.as_ref()?)
    }

    pub(crate) fn deleted(&self) -> Option<Micros> {
        time(self.deletion_timestamp.as_ref()?)
    }

    pub(crate) fn is_due(&self) -> bool {
        is_due(self.deletion_timestamp.is_some(), self.deletion_grace_period_seconds)
    }
}

/// The little of `metadata` that tells what a delete did.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Leaving {
    #[serde(deserialize_with = "or_default")]
    pub(crate) uid: CompactString,
    deletion_timestamp: Option<IgnoredAny>,
    deletion_grace_period_seconds: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) finalizers: Vec<String>,
}

impl Leaving {
    pub(crate) fn is_due(&self) -> bool {
        is_due(self.deletion_timestamp.is_some(), self.deletion_grace_period_seconds)
    }

    /// Whether it has been deleted and is still running out its grace period.
    pub(crate) fn is_in_grace(&self) -> bool {
        self.deletion_timestamp.is_some() && !self.is_due()
    }
}

/// Whether an object has been deleted and has no grace period left, so that only finalizers can hold it.
fn is_due(deleted: bool, grace_seconds: Option<i64>) -> bool {
    deleted && grace_seconds.unwrap_or(0) == 0
}

fn time(text: &str) -> Option<Micros> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_micros())
}
