//! The objects in policy files, and errors that say where they stand.

use podtrail_kube::manifest::{self, BadManifest, NoObject};
use podtrail_kube::{FieldError, Tree};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::expression::CompileError;

/// A file of policies and what goes with them, in YAML or JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyFile {
    /// What messages call it.
    pub name: String,
    /// Its content.
    pub text: String,
}

/// Files that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct LoadError {
    place: String,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error(transparent)]
    Syntax(#[from] BadManifest),
    #[error(transparent)]
    NoObject(NoObject),
    #[error(
        "there is no ValidatingAdmissionPolicy, Kyverno policy or Gatekeeper constraint that could refuse a request"
    )]
    NoPolicy,
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error("{path} does not compile: {error}, in `{}`", excerpt(.expression))]
    Compile { path: String, expression: String, error: CompileError },
    #[error("it differs from the one of that name at {0}")]
    Twice(String),
    #[error("the rule {0:?}: {1}")]
    InRule(String, Box<Problem>),
    /// The rule is valid, and only podtrail cannot judge it. That stops no other rule.
    #[error("{0}")]
    NotJudged(String),
}

impl Problem {
    pub(super) fn at(self, place: impl Into<String>) -> LoadError {
        LoadError { place: place.into(), problem: Box::new(self) }
    }
}

pub(super) fn not_judged<T>(reason: &str) -> Result<T, Problem> {
    Err(Problem::NotJudged(reason.to_owned()))
}

/// One object of a file.
#[derive(Debug)]
pub(super) struct Document {
    /// Its file and line.
    pub(super) origin: String,
    pub(super) json: Tree<'static>,
}

impl PolicyFile {
    /// Its objects. There are none if it is some other YAML file, as folders of policies often have.
    pub(super) fn documents(&self) -> Result<Vec<Document>, LoadError> {
        let unreadable = |error| Problem::Syntax(error).at(&self.name);
        let documents = manifest::documents(&self.text).map_err(unreadable)?;
        if documents.iter().all(|document| document.kind.is_empty()) {
            return Ok(Vec::new());
        }
        let read = |document: &manifest::Document| {
            let origin = format!("{}:{}", self.name, document.line);
            document.check_is_object().map_err(|error| Problem::NoObject(error).at(&origin))?;
            Ok(Document { origin, json: document.tree().map_err(unreadable)?.to_static() })
        };
        documents.iter().map(read).collect()
    }
}

impl Document {
    pub(super) fn group(&self) -> &str {
        self.json["apiVersion"].text().split_once('/').unwrap_or_default().0
    }

    pub(super) fn kind(&self) -> &str {
        self.json["kind"].text()
    }

    pub(super) fn name(&self) -> &str {
        self.json["metadata"]["name"].text()
    }

    pub(super) fn namespace(&self) -> &str {
        self.json["metadata"]["namespace"].text()
    }

    pub(super) fn spec(&self) -> &Tree<'static> {
        &self.json["spec"]
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["annotations"][key].as_str()
    }

    /// Its name becomes part of a check's ID.
    pub(super) fn check_name(&self) -> Result<(), Problem> {
        if self.name().is_empty() || !self.name().chars().all(suits_name) {
            return Err(FieldError::new("metadata.name", "expected lower-case letters, digits, '-' and '.'").into());
        }
        Ok(())
    }

    pub(super) fn blame(&self, problem: Problem) -> LoadError {
        problem.at(format!("{}: {} {:?}", self.origin, self.kind(), self.name()))
    }
}

pub(super) fn of_kind<'d>(documents: &'d [Document], group: &str, kind: &str) -> impl Iterator<Item = &'d Document> {
    documents.iter().filter(move |document| document.group() == group && document.kind() == kind)
}

pub(super) fn suits_name(character: char) -> bool {
    matches!(character, 'a'..='z' | '0'..='9' | '-' | '.')
}

/// Reads what stands at `path`. A field that is left blank counts as absent, as it does to the server.
pub(super) fn typed<T: DeserializeOwned>(json: &Tree<'_>, path: &str) -> Result<T, Problem> {
    let mut json = if json.is_null() { Tree::object([]) } else { json.clone() };
    json.drop_nulls();
    Ok(FieldError::read(&json).map_err(|error| error.within(path))?)
}

/// The start of an expression, on one line.
pub(super) fn excerpt(expression: &str) -> String {
    let line = one_line(expression);
    line.char_indices().nth(400).map_or(line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
