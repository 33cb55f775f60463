//! Reading request and response bodies, no further than is needed.

use std::borrow::Cow;
use std::ops::Range;

use chrono::DateTime;
use compact_str::CompactString;
use podtrail_audit::Micros;
use podtrail_kube::{Labels, Misfit, Qos, defaults};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use sonic_rs::{JsonValueTrait, LazyValue};
use xxhash_rust::xxh3::xxh3_128;

use crate::Memo;
use crate::kind::Kind;
use crate::spec::mask_token;

/// Reads a part of a body. The slow second try tolerates nulls, and finds the field at fault.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Misfit> {
    sonic_rs::from_str(text).or_else(|_| Misfit::read(&tree(text)?))
}

/// The whole body, without nulls.
pub(crate) fn tree(text: &str) -> Result<Value, Misfit> {
    let mut value = Misfit::read(&mut serde_json::Deserializer::from_str(text))?;
    defaults::drop_nulls(&mut value);
    Ok(value)
}

fn borrow<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Misfit> {
    sonic_rs::from_str(text).or_else(|_| Misfit::read(&mut sonic_rs::Deserializer::from_str(text)))
}

fn or_default<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(source: D) -> Result<T, D::Error> {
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    owner_references: Vec<Owner>,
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
    owner_references: Vec<Owner>,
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

    /// Whether it has been deleted and has no grace period left, so that only finalizers can hold it.
    pub(crate) fn is_due(&self) -> bool {
        self.deletion_timestamp.is_some() && self.deletion_grace_period_seconds.unwrap_or(0) == 0
    }

    /// Whether it has been deleted and is still running out its grace period.
    pub(crate) fn is_in_grace(&self) -> bool {
        self.deletion_timestamp.is_some() && !self.is_due()
    }
}

fn time(text: &str) -> Option<Micros> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_micros())
}

/// The top of any body.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Top {
    pub(crate) kind: CompactString,
    pub(crate) metadata: Header,
}

impl Top {
    /// Reads a body no further than its metadata, and gives the text after that. None if it is at all unusual.
    pub(crate) fn peek(text: &str) -> Option<(Self, &str)> {
        let kind = sonic_rs::get(text, ["kind"]).ok()?.as_str()?.into();
        let metadata = sonic_rs::get(text, ["metadata"]).ok()?;
        let rest = &text[span(metadata.as_raw_str(), text)?.end..];
        Some((Self { kind, metadata: sonic_rs::from_str(metadata.as_raw_str()).ok()? }, rest))
    }
}

/// Where `part` stands in `whole`, if it is a slice of it.
fn span(part: &str, whole: &str) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (start + part.len() <= whole.len()).then_some(start..start + part.len())
}

/// Where a pod's `spec` and `status` stand in the text after its metadata, by a hash of that text.
pub(crate) type Layouts = Memo<Option<[Range<usize>; 2]>>;

/// A pod or workload, with its PodSpec left as text.
pub(crate) struct Body<'a> {
    pub(crate) kind: CompactString,
    pub(crate) header: Header,
    /// A workload's `template.metadata`.
    pub(crate) template: Header,
    /// None if the body is something else, such as a Status or a PartialObjectMetadata.
    spec: Option<Cow<'a, str>>,
    status: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
struct Layer<'a, S> {
    #[serde(default, deserialize_with = "or_default")]
    kind: CompactString,
    #[serde(default, deserialize_with = "or_default")]
    metadata: Header,
    spec: Option<S>,
    #[serde(borrow)]
    status: Option<LazyValue<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadSpec<'a> {
    #[serde(borrow)]
    template: Option<Layer<'a, LazyValue<'a>>>,
    #[serde(borrow)]
    job_template: Option<Box<Layer<'a, WorkloadSpec<'a>>>>,
}

impl<'a> Body<'a> {
    pub(crate) fn read(text: &'a str, kind: Kind) -> Result<Self, Misfit> {
        let raw = |value: Option<LazyValue<'a>>| value.map(|value| value.as_raw_cow());
        let mut body = if kind == Kind::Pod {
            let Layer { kind, metadata, spec, status } = borrow(text)?;
            Self { kind, header: metadata, template: Header::default(), spec: raw(spec), status: raw(status) }
        } else {
            let top: Layer<'_, WorkloadSpec<'_>> = borrow(text)?;
            let holder =
                if kind == Kind::CronJob { top.spec.and_then(|spec| spec.job_template?.spec) } else { top.spec };
            let (template, spec) =
                holder.and_then(|spec| spec.template).map(|pod| (pod.metadata, pod.spec)).unwrap_or_default();
            Self { kind: top.kind, header: top.metadata, template, spec: raw(spec), status: None }
        };
        body.spec.take_if(|_| !body.kind.is_empty() && body.kind != kind.name());
        Ok(body)
    }

    /// The same for a pod that is being created. After the metadata its text is that of its replicas, so that part
    /// need be passed over only once.
    pub(crate) fn read_new_pod(text: &'a str, layouts: &Layouts) -> Result<Self, Misfit> {
        let known = Top::peek(text).filter(|(top, _)| top.kind == "Pod").and_then(|(top, rest)| {
            let layout = layouts.get(xxh3_128(mask_token(rest).0.as_bytes()), || {
                let body = Self::read(text, Kind::Pod).ok()?;
                Some([span(&body.spec?, rest)?, span(&body.status?, rest)?])
            });
            let [spec, status] = layout?.map(|span| rest.get(span).map(Cow::from));
            Some(Self { kind: top.kind, header: top.metadata, template: Header::default(), spec, status })
        });
        known.map_or_else(|| Self::read(text, Kind::Pod), Ok)
    }

    pub(crate) fn spec(&self) -> Option<&str> {
        self.spec.as_deref()
    }

    /// Whether it has the object's metadata, with or without the rest.
    pub(crate) fn has_metadata(&self) -> bool {
        self.spec.is_some() || self.kind == "PartialObjectMetadata"
    }

    pub(crate) fn pod_status(&self) -> Result<PodStatus, Misfit> {
        let text = self.status.as_deref().filter(|_| self.kind != "Status");
        text.map_or(Ok(PodStatus::default()), |text| read(text).map_err(|misfit| misfit.within("status")))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    pub(crate) phase: CompactString,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) qos_class: Option<Qos>,
}

impl PodStatus {
    /// The phase, if it is one that a pod never leaves.
    pub(crate) fn final_phase(&self) -> Option<CompactString> {
        matches!(&*self.phase, "Succeeded" | "Failed").then(|| self.phase.clone())
    }
}
