//! PodSpecs as state keeps them: without secrets, and each distinct one once.
//!
//! Replicas differ only in their node and in the random end of their token volume's name. Those two are kept with
//! each pod, so that the rest is shared, parsed once and checked once.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use compact_str::CompactString;
use foldhash::HashMap;
use memchr::memmem::Finder;
use podtrail_kube::admission::{TOKEN_VOLUME, UNKNOWN_SUFFIX};
use podtrail_kube::defaults::{CONTAINER_LISTS, objects};
use podtrail_kube::{Misfit, Outline};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::{Memo, body};

/// Takes the place of every literal `env` value.
const REDACTED: &str = "[redacted]";

static TOKEN: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(TOKEN_VOLUME));

/// A shared PodSpec. It is saved as its ID, and read back as a stand-in that has no text.
#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) id: u128,
    /// JSON with sorted keys.
    pub(crate) text: Box<str>,
    /// Where in the text `nodeName` belongs.
    pub(crate) node_at: usize,
}

impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.id.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { id: u128::deserialize(deserializer)?, text: Box::default(), node_at: 0 })
    }
}

impl Spec {
    pub(crate) fn tree(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Its top-level fields, unread.
    pub(crate) fn fields(&self) -> HashMap<Cow<'_, str>, &RawValue> {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

/// One object's PodSpec as JSON text.
#[derive(Clone, Copy, Debug)]
pub struct SpecText<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) token: &'a str,
    pub(crate) node: &'a str,
}

impl SpecText<'_> {
    /// About how long the text is.
    pub fn size(&self) -> usize {
        self.spec.text.len()
    }
}

impl fmt::Display for SpecText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, tail) = self.spec.text.split_at_checked(self.spec.node_at).unwrap_or((&self.spec.text, ""));
        swap_suffix(head, UNKNOWN_SUFFIX, self.token, f)?;
        if !self.node.is_empty() {
            let (before, after) = if head == "{" { ("", if tail == "}" { "" } else { "," }) } else { (",", "") };
            write!(f, "{before}\"nodeName\":{}{after}", Value::from(self.node))?;
        }
        swap_suffix(tail, UNKNOWN_SUFFIX, self.token, f)
    }
}

/// The text between the places where the token volume's name ends in `suffix`, which is left out.
fn around_suffix<'a>(text: &'a str, suffix: &str) -> impl Iterator<Item = &'a str> {
    let ends = TOKEN.find_iter(text.as_bytes()).map(|start| start + TOKEN_VOLUME.len());
    let mut ends = ends.filter(move |&end| text[end..].starts_with(suffix));
    let mut done = Some(0);
    std::iter::from_fn(move || {
        let start = done?;
        let end = ends.find(|&end| end >= start);
        done = end.map(|end| end + suffix.len());
        Some(&text[start..end.unwrap_or(text.len())])
    })
}

/// Writes `text`, with the token volume's suffix changed from `old` to `new` unless `new` is empty.
fn swap_suffix(text: &str, old: &str, new: &str, out: &mut impl fmt::Write) -> fmt::Result {
    if new.is_empty() {
        return out.write_str(text);
    }
    let mut pieces = around_suffix(text, old);
    out.write_str(pieces.next().unwrap_or_default())?;
    pieces.try_for_each(|piece| out.write_str(new).and_then(|()| out.write_str(piece)))
}

/// The token volume's suffix in JSON text; empty if it has none.
fn token_suffix(text: &str) -> &str {
    let suffix = TOKEN.find_iter(text.as_bytes()).find_map(|start| {
        let (suffix, rest) = text[start + TOKEN_VOLUME.len()..].split_at_checked(UNKNOWN_SUFFIX.len())?;
        (rest.starts_with('"') && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(suffix)
    });
    suffix.unwrap_or_default()
}

/// JSON text with the token volume's suffix masked, and that suffix.
pub(crate) fn mask_token(text: &str) -> (Cow<'_, str>, &str) {
    let suffix = token_suffix(text);
    if suffix.is_empty() {
        return (text.into(), suffix);
    }
    let mut masked = String::with_capacity(text.len());
    swap_suffix(text, suffix, UNKNOWN_SUFFIX, &mut masked).expect("a string takes any text");
    (masked.into(), suffix)
}

/// A hash of JSON text that does not depend on a pod's token volume's suffix, and that suffix. A template has none.
pub(crate) fn masked_hash(text: &str, is_pod: bool) -> (u128, &str) {
    let suffix = if is_pod { token_suffix(text) } else { "" };
    if suffix.is_empty() {
        return (xxh3_128(text.as_bytes()), suffix);
    }
    let chain = |before: u128, piece: &str| {
        xxh3_128([before, xxh3_128(piece.as_bytes())].map(u128::to_le_bytes).as_flattened())
    };
    (around_suffix(text, suffix).fold(0, chain), suffix)
}

/// What is known of a spec's literal `env` values, which are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Env {
    /// All were there, and hash to this. It is too short to guess a secret from.
    Digest(u16),
    /// All had been redacted before.
    Redacted,
    /// Some had, so the others were just written.
    Mixed,
}

/// Replaces each literal `env` value with the marker.
pub(crate) fn redact(spec: &mut Value) -> Env {
    let (mut hasher, mut literal, mut redacted) = (Xxh3Default::new(), false, false);
    for list in CONTAINER_LISTS {
        for variable in objects(spec, list).flat_map(|container| objects(container, "env")) {
            match variable.get_mut("value") {
                Some(Value::String(value)) if value == REDACTED => redacted = true,
                Some(Value::String(value)) if !value.is_empty() => {
                    hasher.update(value.as_bytes());
                    hasher.update(&[0]);
                    (*value, literal) = (REDACTED.to_owned(), true);
                }
                _ => {}
            }
        }
    }
    match (redacted, literal) {
        (false, _) => Env::Digest(hasher.digest() as u16),
        (true, false) => Env::Redacted,
        (true, true) => Env::Mixed,
    }
}

/// A PodSpec, split into what is shared and what is not.
#[derive(Clone, Debug)]
pub(crate) struct Split {
    pub(crate) spec: Arc<Spec>,
    pub(crate) env: Env,
    pub(crate) node: CompactString,
    pub(crate) token: CompactString,
}

/// Every spec in use.
#[derive(Default)]
pub(crate) struct Specs {
    pub(crate) keep_env_values: bool,
    live: RefCell<HashMap<u128, Weak<Spec>>>,
    by_text: Memo<Result<Split, Misfit>>,
    outlines: Memo<Arc<Outline>>,
}

impl Specs {
    pub(crate) fn new(keep_env_values: bool) -> Self {
        Self { keep_env_values, ..Self::default() }
    }

    /// Takes in a PodSpec's text. That of a template keeps its node and its volumes' names.
    pub(crate) fn read(&self, text: &str, is_pod: bool) -> Result<Split, Misfit> {
        let (hash, token) = masked_hash(text, is_pod);
        let masked = || if is_pod { mask_token(text).0 } else { text.into() };
        let split = self.by_text.get(hash ^ u128::from(is_pod), || self.split(body::tree(&masked())?, is_pod))?;
        Ok(Split { token: token.into(), ..split })
    }

    pub(crate) fn split(&self, mut spec: Value, is_pod: bool) -> Result<Split, Misfit> {
        let outline = Outline::read(&spec)?;
        let env = if self.keep_env_values { Env::Digest(0) } else { redact(&mut spec) };
        let node = spec.as_object_mut().filter(|_| is_pod).and_then(|fields| fields.remove("nodeName"));
        spec.sort_all_objects();
        let text = spec.to_string();
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|key, _| key.as_str() < "nodeName");
        }
        let spec = self.share(text.into(), spec.to_string().len() - 1);
        self.outlines.get(spec.id, || outline.into());
        Ok(Split {
            spec,
            env,
            node: node.as_ref().and_then(Value::as_str).unwrap_or_default().into(),
            token: "".into(),
        })
    }

    pub(crate) fn share(&self, text: Box<str>, node_at: usize) -> Arc<Spec> {
        let id = xxh3_128(text.as_bytes());
        let mut live = self.live.borrow_mut();
        if let Some(spec) = live.get(&id).and_then(Weak::upgrade) {
            return spec;
        }
        if live.len() == live.capacity() {
            live.retain(|_, spec| spec.strong_count() > 0);
            let room = live.len();
            live.reserve(room);
        }
        let spec = Arc::new(Spec { id, text, node_at });
        live.insert(id, Arc::downgrade(&spec));
        spec
    }

    pub(crate) fn outline(&self, spec: &Spec) -> Arc<Outline> {
        self.outlines.get(spec.id, || Outline::read(&spec.tree()).unwrap_or_default().into())
    }
}
