//! The objects in a text that people give to `kubectl apply`.
//!
//! Each object is kept as JSON text with the line breaks of its source, so a file takes about its own size in memory.

mod error;
mod lines;
mod yaml;

use serde_json::value::RawValue;

use crate::Tree;
pub use error::{BadManifest, NoObject};
pub use lines::Lines;
use lines::{LineCounter, members, text};

/// An API server refuses a larger request.
const MOST_OBJECT_BYTES: usize = 3 << 20;
const MOST_DOCUMENTS: usize = 200_000;
const MOST_LIST_DEPTH: usize = 8;

/// One document of a text, or one item of a list in it.
#[derive(Clone, Debug)]
pub struct Document {
    /// The line on which it starts.
    pub line: usize,
    /// Its `apiVersion`, or empty if it has none.
    pub api_version: String,
    /// Its `kind`, or empty if it has none.
    pub kind: String,
    json: String,
}

impl Document {
    /// Its API group, which is empty for the core group, and its version.
    pub fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    /// Fails unless it has an `apiVersion` and a `kind`.
    pub fn check_is_object(&self) -> Result<(), NoObject> {
        let keys = [("apiVersion", &self.api_version), ("kind", &self.kind)];
        keys.into_iter().find(|(_, value)| value.is_empty()).map_or(Ok(()), |(key, _)| Err(NoObject(key)))
    }

    /// How many bytes it takes as JSON.
    pub fn size(&self) -> usize {
        self.json.len()
    }

    /// Its content. An item of a list such as a `DeploymentList` gets the kind that the list gives it.
    pub fn tree(&self) -> Result<Tree<'_>, BadManifest> {
        if self.json.bytes().filter(|byte| !byte.is_ascii_whitespace()).count() > MOST_OBJECT_BYTES {
            return Err(BadManifest::new(self.line, "this object is larger than the 3 MiB that an API server takes"));
        }
        let parsed = serde_json::from_str(&self.json);
        let mut tree: Tree<'_> = parsed.map_err(|error| BadManifest::of_json(self.line, &error))?;
        if !self.kind.is_empty() {
            tree.fill("apiVersion", &*self.api_version);
            tree.fill("kind", &*self.kind);
        }
        Ok(tree)
    }

    /// Where its fields stand.
    pub fn lines(&self) -> Result<Lines, BadManifest> {
        self.tree().map(|_| Lines::of(&self.json, self.line))
    }
}

/// The documents of a YAML text, or of JSON values that follow one another. A list gives its items. Empty documents
/// are left out, and so are the lines that Helm prints when it pulls a chart.
pub fn documents(text: &str) -> Result<Vec<Document>, BadManifest> {
    // JSON is also YAML, unless one object follows another without `---`.
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let is_json = matches!(values.next(), Some(Ok(first)) if first.get().starts_with('{'))
        && text[values.byte_offset()..].trim_start().chars().next().is_none_or(|next| next == '{');
    let json = if is_json { text } else { &yaml::to_json(text)? };
    let (mut all, mut counter) = (Vec::new(), LineCounter::new(json, 1));
    for value in serde_json::Deserializer::from_str(json).into_iter::<&RawValue>() {
        let value = value.map_err(|error| BadManifest::of_json(1, &error))?.get();
        add(value, counter.line_of(value), ["", ""], 0, &mut all)?;
    }
    Ok(all)
}

/// `implied` has the `apiVersion` and the `kind` of a value that states neither.
fn add(json: &str, line: usize, implied: [&str; 2], depth: usize, all: &mut Vec<Document>) -> Result<(), BadManifest> {
    let fields = members(json);
    if json == "null" || (json.starts_with('{') && fields.keys().all(|key| key == "Pulled" || key == "Digest")) {
        return Ok(());
    }
    let stated = ["apiVersion", "kind"].map(|key| fields.get(key).and_then(|value| text(value.get())));
    let [api_version, kind] =
        if stated == [None, None] { implied.map(str::to_owned) } else { stated.map(Option::unwrap_or_default) };
    let items = match fields.get("items") {
        Some(items) => serde_json::from_str::<Option<Vec<&RawValue>>>(items.get()).ok(),
        None => (kind == "List").then_some(None),
    };
    match kind.strip_suffix("List").zip(items) {
        Some(_) if depth == MOST_LIST_DEPTH => Err(BadManifest::new(line, "lists are nested more than 8 deep")),
        Some((item_kind, items)) => {
            let mut counter = LineCounter::new(json, line);
            let mut items = items.into_iter().flatten().map(RawValue::get);
            items.try_for_each(|item| add(item, counter.line_of(item), [&api_version, item_kind], depth + 1, all))
        }
        None if all.len() == MOST_DOCUMENTS => Err(BadManifest::new(line, "there are more than 200,000 documents")),
        None => {
            all.push(Document { line, api_version, kind, json: json.to_owned() });
            Ok(())
        }
    }
}
