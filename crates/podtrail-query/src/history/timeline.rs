//! Each revision with its author, what it changed, and the findings that it brought or ended.

use std::collections::HashMap;

use datafusion::prelude::not;
use serde::Deserialize;
use serde_json::{Value, json};

use super::diff;
use super::line::{Line, Tone};
use super::object::{Object, Source};
use super::revision::{Revision, lives, stamp};
use crate::error::Result;
use crate::session::{Engine, Session, is_incident};

#[derive(Deserialize)]
struct Finding {
    revision_id: String,
    check_id: String,
    container: Option<String>,
    field: Option<String>,
    severity: String,
    certainty: String,
    message: String,
}

impl Finding {
    fn is_among(&self, others: &[&Self]) -> bool {
        others.iter().any(|f| (&f.check_id, &f.container, &f.field) == (&self.check_id, &self.container, &self.field))
    }
}

/// By `revision_id`, worst first.
type Findings = HashMap<String, Vec<Finding>>;

pub(crate) async fn tell(session: &Session, object: &Object) -> Result<Vec<Line>> {
    let lives = lives(&session.engine, object).await?;
    let findings = findings(&session.engine, object).await?;
    let (mut lines, mut shown) = (Vec::new(), Shown::default());
    for (index, life) in lives.iter().enumerate() {
        let mut title = format!("{object}, cluster {}", life[0].cluster);
        if object.source() == Source::Dependents {
            let [kind, name] = [&life[0].kind, &life[0].name].map(|text| text.as_deref().unwrap_or("?"));
            title += &format!(": its {}/{name}", kind.to_lowercase());
        } else {
            shown = Shown::default();
            if lives.len() > 1 {
                title += &format!(" (object {} of {} with this name)", index + 1, lives.len());
            }
        }
        if index > 0 {
            lines.push(Line::new(Tone::Note, ""));
        }
        lines.push(Line::new(Tone::Heading, title));
        tell_life(life, &findings, &mut shown, &mut lines)?;
    }
    Ok(lines)
}

async fn findings(engine: &Engine, object: &Object) -> Result<Findings> {
    engine.narrow("its_findings", "findings", [object.filters(), vec![not(is_incident())]].concat()).await?;
    let sql = "SELECT revision_id, check_id, container, field, severity, certainty, message FROM its_findings
               ORDER BY severity_rank(severity) DESC, check_id, container, field";
    let mut findings = Findings::new();
    for finding in engine.select::<Finding>(sql).await? {
        findings.entry(finding.revision_id.clone()).or_default().push(finding);
    }
    Ok(findings)
}

fn tell_life(life: &[Revision], findings: &Findings, shown: &mut Shown, lines: &mut Vec<Line>) -> Result<()> {
    let (mut standing, mut expected) = (Vec::new(), 1);
    for revision in life {
        lines.push(Line::new(Tone::Note, ""));
        let sequence = revision.sequence.unwrap_or(expected - 1);
        if sequence > expected {
            let text = format!("(revisions dropped by retention: {}. Their changes show below)", sequence - expected);
            lines.push(Line::new(Tone::Note, text));
        }
        expected = sequence + 1;
        lines.push(Line::new(Tone::Heading, heading(revision)));

        let edits = if revision.is_judged() { shown.advance(revision)? } else { Vec::new() };
        lines.extend(remark(revision, !edits.is_empty()).map(|remark| Line::new(Tone::Note, format!("  ({remark})"))));
        lines.extend(edits);

        let found: Vec<_> = revision.revision_id.iter().filter_map(|id| findings.get(id)).flatten().collect();
        for Finding { severity, certainty, check_id, message, .. } in found.iter().filter(|f| !f.is_among(&standing)) {
            let doubt = if certainty == "possible" { ", possible" } else { "" };
            lines.push(Line::new(Tone::Found, format!("  found {check_id} ({severity}{doubt}): {message}")));
        }
        let is_recheck = revision.reason.as_deref() == Some("rules-changed");
        let is_superseded = |f: &mut &Finding| revision.is_judged() && (is_recheck || revision.ran(&f.check_id));
        for Finding { check_id, field, .. } in standing.extract_if(.., is_superseded).filter(|f| !f.is_among(&found)) {
            let place = field.as_ref().map(|field| format!(" at {field}")).unwrap_or_default();
            let verb = if is_recheck { "no longer found:" } else { "fixed" };
            lines.push(Line::new(Tone::Fixed, format!("  {verb} {check_id}{place}")));
        }
        standing.extend(found);
    }
    Ok(())
}

fn heading(revision: &Revision) -> String {
    let Revision { change, user, origin_user, .. } = revision;
    let number = revision.sequence.map(|number| format!("#{number}"));
    let mut text = format!("{}  {}  {change}", number.as_deref().unwrap_or("late"), stamp(revision.time));
    if let Some(node) = revision.node.as_ref().filter(|_| change == "scheduled") {
        text += &format!(" to {node}");
    }
    if let Some(user) = user {
        // Whoever sent the request that showed or affected the object did not write it.
        let is_author = !matches!(change.as_str(), "observed" | "reevaluated") && revision.reason.is_none();
        text += &format!(" {} {user}", if is_author { "by" } else { "at a request by" });
    }
    if let Some(impersonator) = &revision.impersonator {
        text += &format!(" (impersonated by {impersonator})");
    }
    if let Some(origin) = origin_user.as_ref().filter(|_| revision.is_judged() && origin_user != user) {
        text += &format!(", from a template by {origin}");
    }
    text
}

/// What a reader should know besides the diff.
fn remark(revision: &Revision, has_diff: bool) -> Option<&'static str> {
    let [reason, evidence, certainty] =
        [&revision.reason, &revision.evidence, &revision.certainty].map(|text| text.as_deref().unwrap_or_default());
    Some(match revision.change.as_str() {
        _ if reason == "retired" => "its cluster was retired",
        _ if reason == "missed" => "the log lacks the request that made this change",
        _ if reason == "rules-changed" => "same object: the rules changed",
        _ if !revision.is_judged() => return None,
        _ if revision.spec.is_none() && revision.object.is_none() => {
            "the log has no body for this request, so the spec is unknown"
        }
        "reevaluated" => "same spec: its namespace, the server's version or the nodes changed",
        "updated" if !has_diff => "only what the lake does not keep has changed, such as env values",
        _ if certainty == "possible" => "the log leaves parts of this spec in doubt",
        _ if evidence == "reconstructed" => "rebuilt from the request",
        _ => return None,
    })
}

/// The object as the lines so far have told it.
#[derive(Default)]
struct Shown {
    spec: Option<Value>,
    labels: Option<Value>,
    /// All but the pod spec. Rows of format 1 have only the labels of that.
    rest: Option<Value>,
}

impl Shown {
    /// The lines that lead to `revision`.
    fn advance(&mut self, revision: &Revision) -> Result<Vec<Line>> {
        let rest = revision.object()?.map(without_bookkeeping);
        let labels = json!({"metadata": {"labels": revision.labels}});
        let labels = if revision.labels.as_ref().is_some_and(|all| !all.is_empty()) { labels } else { json!({}) };
        let mut lines = match &rest {
            Some(rest) if self.rest.is_some() || self.spec.is_none() => diff::between(self.rest.as_ref(), rest),
            _ if revision.spec.is_some() => diff::between(self.labels.as_ref(), &labels),
            _ => return Ok(Vec::new()),
        };
        (self.rest, self.labels) = (rest, Some(labels));
        if let Some(spec) = revision.spec()? {
            lines.extend(diff::between(self.spec.as_ref(), &spec));
            self.spec = Some(spec);
        }
        Ok(lines)
    }
}

/// Leaves out what names the object, and what the server and controllers note on it without a revision.
fn without_bookkeeping(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind"));
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            metadata.retain(|key, _| matches!(key.as_str(), "labels" | "annotations" | "deletionTimestamp"));
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.retain(|key, _| !key.starts_with("deployment.kubernetes.io/"));
            }
        }
    }
    drop_empty(&mut object);
    object
}

/// A map that gains its first key has not lost anything.
fn drop_empty(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.values_mut().for_each(drop_empty);
        fields.retain(|_, value| !value.is_null() && value.as_object().is_none_or(|inner| !inner.is_empty()));
    }
}
