//! A body that does not fit its kind.

use std::fmt;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Tree;

/// Where a body departs from its kind, and what should stand there. It quotes no value, since bodies hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct Misfit {
    path: String,
    problem: String,
}

impl Misfit {
    /// A fault at `path`.
    pub fn new(path: &str, problem: &str) -> Self {
        Self { path: path.to_owned(), problem: problem.to_owned() }
    }

    /// Deserializes, and on failure names the field.
    pub fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(source: D) -> Result<T, Self> {
        serde_path_to_error::deserialize(source).map_err(|error| {
            let path = error.path().to_string();
            Self::new(if path == "." { "" } else { &path }, &expectation(error.inner()))
        })
    }

    /// The same for a [`Value`], which is read again to name the field, so that a sound one is read faster.
    pub fn read_tree<'de, T: Deserialize<'de>>(tree: &'de Value) -> Result<T, Self> {
        T::deserialize(tree).or_else(|_| Self::read(tree))
    }

    /// The same for a [`Tree`].
    pub fn read_typed<'de, T: Deserialize<'de>>(tree: &'de Tree<'_>) -> Result<T, Self> {
        T::deserialize(tree).or_else(|_| Self::read(tree))
    }

    /// The same fault, seen from the object that holds this one at `parent`.
    pub fn within(self, parent: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        Self { path: format!("{parent}{dot}{}", self.path), ..self }
    }
}

/// A serde error without the offending value that precedes the expectation, and the position that follows it.
fn expectation(error: &dyn fmt::Display) -> String {
    let text = error.to_string();
    let sentence = text.split(" at line ").next().unwrap_or_default();
    match sentence.rfind("expected ") {
        Some(start) => sentence[start..].to_owned(),
        None if sentence.starts_with("missing field") || sentence.starts_with("duplicate field") => sentence.to_owned(),
        None => "has the wrong type".to_owned(),
    }
}
