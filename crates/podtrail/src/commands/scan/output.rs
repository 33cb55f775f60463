//! A scan's findings as text and as SARIF.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use podtrail_checks::{Catalogue, Severity};
use serde_json::{Map, Value, json};

use crate::terminal::plain;

/// A row of `findings`, and where its cause stands.
pub(super) struct Located<'a> {
    pub(super) file: &'a Path,
    pub(super) line: u64,
    pub(super) row: Map<String, Value>,
}

impl Located<'_> {
    pub(super) fn text(&self, column: &str) -> &str {
        self.row.get(column).and_then(Value::as_str).unwrap_or_default()
    }

    fn severity(&self) -> Option<Severity> {
        self.text("severity").parse().ok()
    }

    fn is_certain(&self) -> bool {
        self.text("certainty") == "certain"
    }

    /// Its severity, if it is certain and no exception covers it.
    pub(super) fn counts_as(&self) -> Option<Severity> {
        self.severity().filter(|_| self.is_certain() && self.text("exception_id").is_empty())
    }
}

/// One line each, as compilers print them.
pub(super) fn text(out: &mut impl Write, findings: &[Located<'_>], objects: usize) -> io::Result<()> {
    for finding in findings {
        let [severity, check, message, exception] =
            ["severity", "check_id", "message", "exception_id"].map(|column| finding.text(column));
        let doubt = if finding.is_certain() { "" } else { " (possible)" };
        let excuse = if exception.is_empty() { String::new() } else { format!(" (exception {exception})") };
        let line =
            format!("{}:{}: {severity}{doubt}{excuse}: {message} [{check}]", finding.file.display(), finding.line);
        writeln!(out, "{}", plain(&line))?;
    }
    let possible = findings.iter().filter(|finding| !finding.is_certain()).count();
    writeln!(out, "Objects: {objects}. Findings: {}, of which {possible} are only possible.", findings.len())
}

/// A SARIF 2.1.0 log.
pub(super) fn sarif(findings: &[Located<'_>], catalogue: &Catalogue) -> Value {
    let ids: BTreeSet<_> = findings.iter().map(|finding| finding.text("check_id")).collect();
    let rules = ids.into_iter().filter_map(|id| catalogue.find(id).ok()).map(|check| {
        json!({
            "id": check.id, "shortDescription": {"text": check.summary}, "fullDescription": {"text": check.reason},
            "help": {"text": check.fix},
        })
    });
    let driver = json!({"name": "podtrail", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules)});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": Value::from_iter(findings.iter().map(result))}],
    })
}

fn result(finding: &Located<'_>) -> Value {
    let level = match finding.severity().filter(|_| finding.is_certain()) {
        Some(Severity::High | Severity::Critical) => "error",
        Some(Severity::Medium) => "warning",
        _ => "note",
    };
    let place = json!({"artifactLocation": {"uri": uri(finding.file)}, "region": {"startLine": finding.line.max(1)}});
    // Viewers read `[text](target)` in a message as a link.
    let message = finding.text("message").replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    let mut result = json!({
        "ruleId": finding.text("check_id"), "level": level, "message": {"text": message},
        "locations": [{"physicalLocation": place}],
        "properties": {"severity": finding.text("severity"), "certainty": finding.text("certainty")},
    });
    if let Some(exception) = Some(finding.text("exception_id")).filter(|id| !id.is_empty()) {
        result["suppressions"] = json!([{"kind": "external", "justification": exception}]);
    }
    result
}

/// A path as a URI reference. A relative one stays relative, which is what code scanning expects.
fn uri(file: &Path) -> String {
    let text = file.strip_prefix(".").unwrap_or(file).to_string_lossy();
    let segments = text
        .split(std::path::is_separator)
        .map(|segment| form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>().replace('+', "%20"));
    format!("{}{}", if file.is_absolute() { "file://" } else { "" }, segments.collect::<Vec<_>>().join("/"))
}
