//! The one form in which a PodSpec is kept: immutable, without credentials, and shared by all that have it.
//!
//! Replicas differ only in their node and in the random end of their token volume's name. Those two are kept with
//! each pod, so that the rest is parsed, admitted and checked once.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use foldhash::HashMap;
use memchr::memmem::Finder;
use podtrail_kube::admission::{TOKEN_VOLUME, UNKNOWN_SUFFIX};
use podtrail_kube::{Misfit, Outline, Tree};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

static TOKEN: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(TOKEN_VOLUME));

/// A PodSpec. It is saved as its ID, and read back as a stand-in that has no content.
#[derive(Debug, Default)]
pub struct Spec {
    id: u128,
    json: Box<str>,
    /// Where in the JSON `nodeName` belongs.
    node_at: usize,
    /// An outline takes as much memory as the JSON, so it lasts only while something else holds it.
    outline: Mutex<Weak<Outline>>,
    /// Holds it once it has been lent.
    lent: OnceLock<Arc<Outline>>,
}

impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.id.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { id: u128::deserialize(deserializer)?, ..Self::default() })
    }
}

/// Every spec that is in use, by its ID.
fn interned() -> MutexGuard<'static, HashMap<u128, Weak<Spec>>> {
    static INTERNED: LazyLock<Mutex<HashMap<u128, Weak<Spec>>>> = LazyLock::new(Mutex::default);
    INTERNED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Spec {
    /// Equal for equal content, and for no other: half of the JSON's SHA-256.
    pub fn id(&self) -> u128 {
        self.id
    }

    /// JSON with sorted keys. A pod's lacks its `nodeName`, and has a placeholder in its token volume's name.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The parts that checks and columns read.
    pub fn outline(&self) -> &Arc<Outline> {
        self.lent.get_or_init(|| self.shared_outline())
    }

    /// The same, without keeping it for as long as the spec lives.
    pub(crate) fn shared_outline(&self) -> Arc<Outline> {
        self.outline_or(|| Outline::of(&self.tree())).unwrap_or_default()
    }

    fn outline_or(&self, read: impl FnOnce() -> Result<Outline, Misfit>) -> Result<Arc<Outline>, Misfit> {
        let mut known = self.outline.lock().unwrap_or_else(PoisonError::into_inner);
        let outline = known.upgrade().map_or_else(|| read().map(Arc::new), Ok)?;
        *known = Arc::downgrade(&outline);
        Ok(outline)
    }

    pub(crate) fn tree(&self) -> Tree<'_> {
        sonic_rs::from_str(&self.json).unwrap_or_default()
    }

    pub(crate) fn has_pod_level_resources(&self) -> bool {
        self.shared_outline().sizing.has_pod_level()
    }

    /// The shared spec with this content, which has been redacted and has no nulls, and its outline.
    pub(crate) fn intern(spec: &Tree<'_>) -> Result<(Arc<Self>, Arc<Outline>), Misfit> {
        if !spec.is_object() {
            return Err(Misfit::new("", "expected a PodSpec"));
        }
        let (mut json, mut node_at) = (Vec::with_capacity(4096), 1);
        json.push(b'{');
        for (key, field) in spec.fields() {
            json.extend((json.len() > 1).then_some(b','));
            let written = sonic_rs::to_writer(&mut json, key).and_then(|()| {
                json.push(b':');
                sonic_rs::to_writer(&mut json, field)
            });
            written.expect("a vector takes any JSON");
            if key < "nodeName" {
                node_at = json.len();
            }
        }
        json.push(b'}');
        let shared = Self::restore(str::from_utf8(&json).expect("JSON is text"), node_at);
        let outline = shared.outline_or(|| Outline::of(spec))?;
        Ok((shared, outline))
    }

    /// What [`Self::restore`] takes.
    pub(crate) fn saved(&self) -> (usize, &str) {
        (self.node_at, &self.json)
    }

    /// The shared spec with this JSON.
    pub(crate) fn restore(json: &str, node_at: usize) -> Arc<Self> {
        let id = u128::from_le_bytes(*Sha256::digest(json).first_chunk().expect("a digest has 32 bytes"));
        let mut interned = interned();
        interned.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            if interned.len() == interned.capacity() {
                interned.retain(|_, spec| spec.strong_count() > 0);
                let room = interned.len();
                interned.reserve(room);
            }
            let spec = Arc::new(Self { id, json: json.into(), node_at, ..Self::default() });
            interned.insert(id, Arc::downgrade(&spec));
            spec
        })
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
        self.spec.json.len()
    }
}

impl fmt::Display for SpecText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (head, tail) = self.spec.json.split_at_checked(self.spec.node_at).unwrap_or((&self.spec.json, ""));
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
