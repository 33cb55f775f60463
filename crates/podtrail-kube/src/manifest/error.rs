//! Text that kubectl would not take.

/// A fault in a manifest. It quotes no value, since manifests hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BadManifest {
    line: usize,
    problem: String,
}

/// A document that lacks this key.
#[derive(Debug, thiserror::Error)]
#[error("this is not a Kubernetes object: it has no {0}")]
pub struct NoObject(pub(super) &'static str);

impl BadManifest {
    pub(super) fn new(line: usize, problem: impl Into<String>) -> Self {
        Self { line, problem: problem.into() }
    }

    /// An error in JSON text that starts on `first_line`.
    pub(super) fn of_json(first_line: usize, error: &serde_json::Error) -> Self {
        let text = error.to_string();
        Self::new(first_line + error.line().saturating_sub(1), text.split(" at line ").next().unwrap_or_default())
    }
}
