//! What the `exceptions` section must meet.

use std::collections::HashMap;

use anyhow::{bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use super::{Pipeline, or_default, text};

/// Where in the file each exception stands.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Lines {
    #[serde(deserialize_with = "or_default")]
    exceptions: Vec<Spanned<IgnoredAny>>,
}

pub(super) fn check(pipeline: &Pipeline, file: &str) -> anyhow::Result<()> {
    let lines: Lines = text::yaml(file)?;
    let mut first_lines = HashMap::new();
    for (exception, place) in pipeline.exceptions.iter().zip(&lines.exceptions) {
        let (id, line) = (&exception.id, place.referenced.line());
        ensure!(!id.trim().is_empty(), "the exception at line {line} has an empty id");
        ensure!(!exception.reason.trim().is_empty(), "the exception {id:?} at line {line} has an empty reason");
        if let Some(first) = first_lines.insert(id, line) {
            bail!("the exceptions at lines {first} and {line} have the same id, {id:?}");
        }
        ensure!(
            podtrail_checks::CHECKS.iter().any(|check| exception.names_check(check.id)),
            "the `check` of the exception {id:?} at line {line} matches no check: `podtrail checks` lists them"
        );
    }
    Ok(())
}
