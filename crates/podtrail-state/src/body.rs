//! Reading request and response bodies, no further than is needed.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use podtrail_audit::Needle;
use podtrail_kube::{Labels, Misfit, Qos, defaults};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sonic_rs::LazyValue;

use crate::cache::Cache;
use crate::kind::Kind;
use crate::metadata::Header;
use crate::redaction::{Redactor, Removed};
use crate::spec::{Spec, mask_token};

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

/// The kind of a body that is laid out as the API server writes it, the text of its metadata, and the text from its
/// spec on. The cut may be within the metadata, and then neither side of it parses.
fn split_after_metadata(text: &str) -> Option<(&str, &str, &str)> {
    static SPEC: Needle = Needle::new(r#"},"spec":{"#);
    let (kind, rest) = text.strip_prefix(r#"{"kind":""#)?.split_once('"')?;
    let (_, rest) = rest.strip_prefix(r#","apiVersion":""#)?.split_once('"')?;
    let rest = rest.strip_prefix(r#","metadata":"#)?;
    let end = SPEC.find(rest)?;
    Some((kind, &rest[..=end], &rest[end + SPEC.text().len() - 1..]))
}

/// The text of each part of a body.
struct Parts<'a> {
    kind: Cow<'a, str>,
    metadata: Option<Cow<'a, str>>,
    spec: Option<Cow<'a, str>>,
    status: Option<Cow<'a, str>>,
}

impl<'a> Parts<'a> {
    /// Finds them by search, in the API server's layout. If a cut is wrong, one of the parts does not parse.
    fn cut(text: &'a str) -> Option<Self> {
        static STATUS: Needle = Needle::new(r#"},"status":"#);
        let (kind, metadata, rest) = split_after_metadata(text)?;
        let end = STATUS.find(rest)?;
        let status = rest[end + STATUS.text().len()..].strip_suffix('}')?;
        let [metadata, spec, status] = [metadata, &rest[..=end], status].map(|part| Some(part.into()));
        Some(Self { kind: kind.into(), metadata, spec, status })
    }

    fn parse(text: &'a str) -> Result<Self, Misfit> {
        #[derive(Deserialize)]
        #[serde(bound = "'de: 'a")]
        struct Unread<'a> {
            kind: Option<String>,
            metadata: Option<LazyValue<'a>>,
            spec: Option<LazyValue<'a>>,
            status: Option<LazyValue<'a>>,
        }
        let explain = |_| Misfit::read(&mut sonic_rs::Deserializer::from_str(text));
        let Unread { kind, metadata, spec, status } = sonic_rs::from_str(text).or_else(explain)?;
        let [metadata, spec, status] = [metadata, spec, status].map(|part| part.map(|part| part.as_raw_cow()));
        Ok(Self { kind: kind.unwrap_or_default().into(), metadata, spec, status })
    }
}

fn read_part<T: Default + DeserializeOwned>(text: Option<&str>, name: &str) -> Result<T, Misfit> {
    text.map_or(Ok(T::default()), read).map_err(|misfit| misfit.within(name))
}

/// A pod or workload, or what a server sent in its place.
#[derive(Debug)]
pub(crate) struct Body {
    pub(crate) header: Header,
    /// None if the body is something else, such as a Status or a PartialObjectMetadata.
    pub(crate) spec: Option<ObjectSpec>,
    /// The default, unless it is a pod.
    pub(crate) status: PodStatus,
    /// Whether it has the object's metadata, with or without the rest.
    pub(crate) has_metadata: bool,
}

impl Body {
    pub(crate) fn read(text: &str, kind: Kind, keep_env_values: bool) -> Result<Self, Misfit> {
        let of = |parts: Parts<'_>| {
            let header = read_part(parts.metadata.as_deref(), "metadata")?;
            let is_object = parts.kind.is_empty() || parts.kind == kind.name();
            let spec = parts.spec.filter(|_| is_object).map(|text| ObjectSpec::read(&text, kind, keep_env_values));
            let spec = spec.transpose()?.flatten();
            let status = read_part(parts.status.as_deref().filter(|_| is_object && kind == Kind::Pod), "status")?;
            Ok(Self { has_metadata: spec.is_some() || parts.kind == "PartialObjectMetadata", header, spec, status })
        };
        Parts::cut(text).and_then(|parts| of(parts).ok()).map_or_else(|| of(Parts::parse(text)?), Ok)
    }

    /// Parses the spec, so that [`Self::read`] finds it done.
    pub(crate) fn prepare(text: &str, kind: Kind, keep_env_values: bool) {
        let parts = Parts::cut(text).or_else(|| Parts::parse(text).ok());
        if let Some(spec) = parts.filter(|parts| parts.kind == kind.name()).and_then(|parts| parts.spec) {
            // A fault is reported when the event is applied.
            _ = ObjectSpec::read(&spec, kind, keep_env_values);
        }
    }

    /// Of a whole object that a patch or a webhook has made.
    pub(crate) fn of(mut object: Value, kind: Kind, keep_env_values: bool) -> Result<Self, Misfit> {
        defaults::drop_nulls(&mut object);
        let header = object.get("metadata").map(Misfit::read_tree).transpose()?.unwrap_or_default();
        let mut spec = take(&mut object, "spec").unwrap_or_default();
        let token = if kind == Kind::Pod { mask_token_in(&mut spec) } else { CompactString::default() };
        let spec = ObjectSpec::of(spec, kind, keep_env_values)?.map(|spec| ObjectSpec { token, ..spec });
        Ok(Self { header, spec, status: PodStatus::default(), has_metadata: true })
    }
}

/// The `spec` of a pod or workload.
#[derive(Clone, Debug)]
pub(crate) struct ObjectSpec {
    pub(crate) pod: Arc<Spec>,
    /// What is known of the credentials that were in it.
    pub(crate) removed: Removed,
    /// A pod's node.
    pub(crate) node: CompactString,
    /// The end of the name of a pod's token volume.
    pub(crate) token: CompactString,
    pub(crate) workload: WorkloadSpec,
}

/// A workload's `spec`, but for the PodSpec. A pod's is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct WorkloadSpec {
    pub(crate) replicas: Option<i64>,
    /// The template's.
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
    /// All of it but `replicas`, as JSON with sorted keys.
    pub(crate) rest: Option<Arc<str>>,
}

/// Stands for a pod's node in the text that its replicas share.
const SOME_NODE: &str = "?";

impl ObjectSpec {
    /// None if a workload has no template. Replicas and an object's later writes repeat the text, but for the node,
    /// the token volume's name and the number of replicas. With those taken out, each text is parsed once.
    fn read(text: &str, kind: Kind, keep_env_values: bool) -> Result<Option<Self>, Misfit> {
        static NODE: Needle = Needle::new(r#""nodeName":""#);
        let parse = |pieces: &[&str]| Self::cached(pieces, kind, keep_env_values);
        if kind != Kind::Pod {
            let counted = text.strip_prefix(r#"{"replicas":"#).and_then(|rest| rest.split_once(','));
            let Some((replicas, rest)) = counted.and_then(|(count, rest)| Some((count.parse().ok()?, rest))) else {
                return parse(&[text]);
            };
            let mut spec = parse(&["{", rest])?;
            spec.iter_mut().for_each(|spec| spec.workload.replicas = Some(replicas));
            return Ok(spec);
        }
        let (text, token) = mask_token(text);
        let named = NODE.find(&*text).map(|start| text.split_at(start + NODE.text().len()));
        let named =
            named.and_then(|(head, rest)| Some((head, rest.split_once('"').filter(|(node, _)| !node.contains('\\'))?)));
        if let Some((head, (node, tail))) = named
            && let Ok(Some(spec)) = parse(&[head, SOME_NODE, "\"", tail])
            && spec.node == SOME_NODE
        {
            return Ok(Some(Self { node: node.into(), token: token.into(), ..spec }));
        }
        Ok(parse(&[&text])?.map(|spec| Self { token: token.into(), ..spec }))
    }

    fn cached(pieces: &[&str], kind: Kind, keep_env_values: bool) -> Result<Option<Self>, Misfit> {
        type Parsed = Result<Option<ObjectSpec>, Misfit>;
        static PARSED: LazyLock<Cache<String, Parsed>> = LazyLock::new(|| Cache::of_megabytes(32));
        let prefix = [if keep_env_values { "+" } else { "-" }, kind.spec()];
        let key = [&prefix, pieces].concat().concat();
        PARSED.get(&key, || {
            let spec = tree(&key[1 + kind.spec().len()..]).map_err(|misfit| misfit.within("spec"));
            (key.clone(), spec.and_then(|spec| Self::of(spec, kind, keep_env_values)), 1024 + 3 * key.len())
        })
    }

    /// Takes a `spec` that has no nulls apart. None if a workload has no template.
    pub(crate) fn of(mut spec: Value, kind: Kind, keep_env_values: bool) -> Result<Option<Self>, Misfit> {
        let mut redactor = Redactor::new(keep_env_values);
        let (mut pod, node) = if kind == Kind::Pod {
            let node = take(&mut spec, "nodeName").map(|node| Misfit::read_tree(&node));
            (spec.take(), node.transpose().map_err(|misfit| misfit.within("spec.nodeName"))?)
        } else {
            let Some(pod) = template(&mut spec, kind)?.and_then(|template| take(template, "spec")) else {
                return Ok(None);
            };
            (pod, None)
        };
        redactor.pod_spec(&mut pod);
        let pod = Spec::intern(&mut pod).map_err(|misfit| misfit.within(&path(kind.spec())))?;
        let workload =
            if kind == Kind::Pod { WorkloadSpec::default() } else { WorkloadSpec::of(spec, kind, &mut redactor)? };
        Ok(Some(Self { pod, removed: redactor.removed(), node: node.unwrap_or_default(), token: "".into(), workload }))
    }
}

impl WorkloadSpec {
    /// Reads a `spec` that has no nulls, and whose template has lost its PodSpec.
    pub(crate) fn of(mut spec: Value, kind: Kind, redactor: &mut Redactor) -> Result<Self, Misfit> {
        let replicas = take(&mut spec, "replicas").map(|count| Misfit::read_tree(&count));
        let replicas = replicas.transpose().map_err(|misfit| misfit.within("spec.replicas"))?;
        redactor.value(&mut spec);
        spec.sort_all_objects();
        let header = template(&mut spec, kind)?.and_then(|template| template.get("metadata")).map(Misfit::read_tree);
        let header = header.transpose().map_err(|misfit| misfit.within(&(path(kind.template()) + ".metadata")))?;
        let Header { labels, annotations, .. } = header.unwrap_or_default();
        Ok(Self { replicas, labels, annotations, rest: Some(spec.to_string().into()) })
    }
}

/// Masks the end of the token volume's name in a PodSpec, and gives it.
fn mask_token_in(spec: &mut Value) -> CompactString {
    let text = spec.to_string();
    let (masked, token) = mask_token(&text);
    if let Some(Ok(masked)) = (!token.is_empty()).then(|| serde_json::from_str(&masked)) {
        *spec = masked;
    }
    token.into()
}

fn take(parent: &mut Value, key: &str) -> Option<Value> {
    parent.as_object_mut()?.remove(key)
}

fn path(pointer: &str) -> String {
    pointer[1..].replace('/', ".")
}

/// The pod template in a workload's `spec`, if it has one.
fn template(spec: &mut Value, kind: Kind) -> Result<Option<&mut Value>, Misfit> {
    let (pointer, mut place) = (kind.template(), spec);
    let mut end = "/spec".len();
    loop {
        if !place.is_object() {
            return Err(Misfit::new(&path(&pointer[..end]), "expected an object"));
        }
        let Some(key) = pointer[end..].split('/').nth(1) else { return Ok(Some(place)) };
        let Some(inner) = place.get_mut(key) else { return Ok(None) };
        (place, end) = (inner, end + 1 + key.len());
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
    /// The status in a pod, or in a patch to one.
    pub(crate) fn read(text: &str) -> Result<Self, Misfit> {
        let parts = Parts::parse(text)?;
        read_part(parts.status.as_deref().filter(|_| parts.kind != "Status"), "status")
    }

    /// The phase, if it is one that a pod never leaves.
    pub(crate) fn final_phase(&self) -> Option<CompactString> {
        matches!(&*self.phase, "Succeeded" | "Failed").then(|| self.phase.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_in_the_servers_layout_reads_as_it_would_in_any_other() {
        let pod = |more: &str| format!(r#"{{"containers":[],"volumes":[{{"name":"kube-api-access-aaaaa"}}]{more}}}"#);
        let workload = |before: &str, after: &str| {
            format!(r#"{{{before}"template":{{"metadata":{{"labels":{{"a":"b"}}}},"spec":{}}}{after}}}"#, pod(""))
        };
        for (kind, spec, end) in [
            (Kind::Pod, pod(""), r#","status":{"phase":"Failed","qosClass":"Burstable"}"#),
            (Kind::Pod, pod(r#","nodeName":"a""#), r#","status":{}"#),
            (Kind::Pod, pod(r#","nodeName":"b""#), r#","status":{}"#),
            (Kind::Pod, pod(r#","nodeSelector":{"nodeName":"c"},"nodeName":"d""#), r#","status":{}"#),
            (Kind::Pod, pod(""), r#","status":{"phase":7}"#),
            (Kind::Pod, pod(""), r#","status":{"phase":"Failed"},"more":{}"#),
            (Kind::Pod, pod(""), ""),
            (Kind::Pod, r#"{"containers":7}"#.into(), r#","status":{}"#),
            (Kind::Deployment, workload(r#""replicas":1,"#, ""), r#","status":{"replicas":1}"#),
            (Kind::Deployment, workload(r#""replicas":20,"#, ""), r#","status":{}"#),
            (Kind::CronJob, workload("", ""), r#","status":{}"#),
            (Kind::StatefulSet, workload("", r#","claims":[{"spec":{},"status":{}}]"#), r#","status":{}"#),
        ] {
            let head = format!(r#""kind":"{}","apiVersion":"v1","metadata":{{"name":"a"}}"#, kind.name());
            let text = format!(r#"{{{head},"spec":{spec}{end}}}"#);
            let indented = format!("{:#}", serde_json::from_str::<Value>(&text).unwrap());
            let [quick, plain] = [&text, &indented].map(|text| format!("{:?}", Body::read(text, kind, false)));
            assert_eq!(quick, plain, "{text}");
        }
    }
}
