//! Reading request and response bodies, no further than is needed.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;
use podtrail_audit::Needle;
use podtrail_kube::{Misfit, Qos, defaults};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sonic_rs::LazyValue;

use crate::Memo;
use crate::kind::Kind;
use crate::metadata::{Header, or_default};
use crate::spec::{Specs, Split, masked_hash};

/// Reads a part of a body. The slow second try tolerates nulls, and finds the field at fault.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Misfit> {
    sonic_rs::from_str(text).or_else(|_| Misfit::read(&tree(text)?))
}

/// The whole body, without nulls.
pub(crate) fn tree(text: &str) -> Result<Value, Misfit> {
    let explain = |_| Misfit::read(&mut serde_json::Deserializer::from_str(text));
    let mut value = serde_json::from_str(text).or_else(explain)?;
    defaults::drop_nulls(&mut value);
    Ok(value)
}

fn borrow<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Misfit> {
    sonic_rs::from_str(text).or_else(|_| Misfit::read(&mut sonic_rs::Deserializer::from_str(text)))
}

/// The top of any body.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Top<H = Header> {
    pub(crate) kind: CompactString,
    pub(crate) metadata: H,
}

impl<H: Default + DeserializeOwned> Top<H> {
    /// Reads a body no further than its metadata, unless it is at all unusual.
    pub(crate) fn read(text: &str) -> Result<Self, Misfit> {
        let peek = |(kind, metadata, _): (&str, _, _)| Some((kind.into(), sonic_rs::from_str(metadata).ok()?));
        let peeked = split_after_metadata(text).and_then(peek);
        peeked.map_or_else(|| read(text), |(kind, metadata)| Ok(Self { kind, metadata }))
    }
}

/// The kind of a body that is laid out as the API server writes it, the text of its metadata, and the text after that.
/// The cut may be within the metadata, and then neither side of it parses.
fn split_after_metadata(text: &str) -> Option<(&str, &str, &str)> {
    static SPEC: Needle = Needle::new(r#"},"spec":{"#);
    let (kind, rest) = text.strip_prefix(r#"{"kind":""#)?.split_once('"')?;
    let (_, rest) = rest.strip_prefix(r#","apiVersion":""#)?.split_once('"')?;
    let rest = rest.strip_prefix(r#","metadata":"#)?;
    let (metadata, rest) = rest.split_at(SPEC.find(rest)? + 1);
    Some((kind, metadata, rest))
}

/// A body's PodSpec and its template's metadata, by a hash of the text between its own metadata and its status.
pub(crate) type Middles = Memo<Option<(Split, Option<Arc<Header>>)>>;

/// A pod or workload, with its PodSpec left unread.
pub(crate) struct Body<'a> {
    pub(crate) kind: CompactString,
    pub(crate) header: Header,
    /// A workload's `template.metadata`.
    pub(crate) template: Option<Arc<Header>>,
    /// None if the body is something else, such as a Status or a PartialObjectMetadata.
    spec: Option<Part<'a>>,
    /// The default, unless it is a pod.
    pub(crate) status: Result<PodStatus, Misfit>,
}

enum Part<'a> {
    Text(Cow<'a, str>),
    Read(Split),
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
        let unread = |spec: LazyValue<'a>| Part::Text(spec.as_raw_cow());
        let mut body = if kind == Kind::Pod {
            let Layer { kind, metadata, spec, status } = borrow(text)?;
            let status = status.filter(|_| kind != "Status").map(|status| read(status.as_raw_str()));
            let status = status.unwrap_or(Ok(PodStatus::default())).map_err(|misfit| misfit.within("status"));
            Self { kind, header: metadata, template: None, spec: spec.map(unread), status }
        } else {
            let top: Layer<'_, WorkloadSpec<'_>> = borrow(text)?;
            let holder =
                if kind == Kind::CronJob { top.spec.and_then(|spec| spec.job_template?.spec) } else { top.spec };
            let (template, spec) =
                holder.and_then(|spec| spec.template).map(|pod| (pod.metadata.into(), pod.spec)).unzip();
            let (spec, status) = (spec.flatten().map(unread), Ok(PodStatus::default()));
            Self { kind: top.kind, header: top.metadata, template, spec, status }
        };
        body.spec.take_if(|_| !body.kind.is_empty() && body.kind != kind.name());
        Ok(body)
    }

    /// The same for a body that is laid out as the API server writes it; None for any other. Replicas, and an object's
    /// later writes, repeat the text between its metadata and its status, so that is read only once. The header is left
    /// empty unless it is `wanted`.
    pub(crate) fn read_quickly(text: &str, kind: Kind, wanted: bool, middles: &Middles, specs: &Specs) -> Option<Self> {
        static STATUS: Needle = Needle::new(r#"},"status":"#);
        let (name, metadata, rest) = split_after_metadata(text).filter(|(name, ..)| *name == kind.name())?;
        let (middle, status) = rest.split_at(STATUS.find(rest)? + 1);
        let is_pod = kind == Kind::Pod;
        let (hash, token) = masked_hash(middle, is_pod);
        let (split, template) = middles.get(hash ^ kind as u128, || {
            let bare = format!(r#"{{"kind":"{name}"{middle}}}"#);
            let body = Body::read(&bare, kind).ok()?;
            Some((body.spec(kind, specs).ok()?.filter(|split| split.token == token)?, body.template))
        })?;
        let status = status[STATUS.text().len() - 1..].strip_suffix('}')?;
        Some(Self {
            kind: name.into(),
            header: if wanted { sonic_rs::from_str(metadata).ok()? } else { Header::default() },
            template,
            spec: Some(Part::Read(Split { token: token.into(), ..split })),
            status: Ok(if is_pod { sonic_rs::from_str(status).ok()? } else { PodStatus::default() }),
        })
    }

    pub(crate) fn has_spec(&self) -> bool {
        self.spec.is_some()
    }

    pub(crate) fn spec(&self, kind: Kind, specs: &Specs) -> Result<Option<Split>, Misfit> {
        let split = self.spec.as_ref().map(|spec| match spec {
            Part::Text(text) => specs.read(text, kind == Kind::Pod),
            Part::Read(split) => Ok(split.clone()),
        });
        split.transpose().map_err(|misfit| misfit.within(&kind.spec()[1..].replace('/', ".")))
    }

    /// Whether it has the object's metadata, with or without the rest.
    pub(crate) fn has_metadata(&self) -> bool {
        self.spec.is_some() || self.kind == "PartialObjectMetadata"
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

#[cfg(test)]
mod tests {
    use super::*;

    fn told(body: &Body<'_>, kind: Kind, specs: &Specs) -> String {
        format!("{:?}", (&body.kind, &body.header, &body.template, body.spec(kind, specs), &body.status))
    }

    #[test]
    fn the_quick_way_agrees_with_a_plain_read_or_declines() {
        let pod = |token: &str| format!(r#"{{"containers":[],"volumes":[{{"name":"kube-api-access-{token}"}}]}}"#);
        let workload = |more: &str| {
            format!(r#"{{"template":{{"metadata":{{"labels":{{"a":"b"}}}},"spec":{}}}{more}}}"#, pod("aaaaa"))
        };
        let (middles, specs) = (Middles::default(), Specs::default());
        for (kind, spec, end, is_quick) in [
            (Kind::Pod, pod("aaaaa"), r#","status":{}"#, true),
            (Kind::Pod, pod("bbbbb"), r#","status":{"phase":"Failed","qosClass":"Burstable"}"#, true),
            (Kind::Pod, pod("bbbbb"), r#","status":{"phase":7}"#, false),
            (Kind::Pod, pod("bbbbb"), r#","status":{"phase":"Failed"},"more":{}"#, false),
            (Kind::Pod, pod("bbbbb"), "", false),
            (Kind::Pod, r#"{"containers":7}"#.into(), r#","status":{}"#, false),
            (Kind::Deployment, workload(""), r#","status":{"replicas":1}"#, true),
            (Kind::Job, workload(""), r#","status":{"failed":1}"#, true),
            (Kind::CronJob, workload(""), r#","status":{}"#, false),
            (Kind::StatefulSet, workload(r#","claims":[{"spec":{},"status":{}}]"#), r#","status":{}"#, false),
        ] {
            let head = format!(r#""kind":"{}","apiVersion":"v1","metadata":{{"name":"a"}}"#, kind.name());
            let text = format!(r#"{{{head},"spec":{spec}{end}}}"#);
            let plain = told(&Body::read(&text, kind).unwrap(), kind, &specs);
            let quick = Body::read_quickly(&text, kind, true, &middles, &specs).map(|body| told(&body, kind, &specs));
            assert_eq!(quick, is_quick.then_some(plain), "{text}");
        }
    }
}
