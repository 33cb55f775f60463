//! One object's revisions, told in order.

mod diff;
mod object;

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, SecondsFormat, Utc};
pub use object::Object;
use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::session::Session;

/// A line of a history. Its text may hold anything that the log did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// What kind of line it is.
    pub tone: Tone,
    /// The line, without its end.
    pub text: String,
}

/// What a line of a history says, for those who colour it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tone {
    /// Begins a life or a revision.
    Heading,
    /// A remark, or nothing.
    Note,
    /// Came into the spec.
    Added,
    /// Left the spec.
    Removed,
    /// A finding that the revision brought.
    Found,
    /// A finding that the revision fixed.
    Fixed,
}

impl Line {
    fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self { tone, text: text.into() }
    }
}

#[derive(Deserialize)]
struct Revision {
    time: DateTime<Utc>,
    cluster: String,
    object_id: Option<String>,
    revision_id: String,
    /// None for a late event, which did not become the object's state.
    sequence: Option<i64>,
    change: String,
    user: Option<String>,
    impersonator: Option<String>,
    origin_user: Option<String>,
    evidence: Option<String>,
    certainty: Option<String>,
    node: Option<String>,
    spec: Option<String>,
}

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

impl Revision {
    /// Whether it has all the object's findings, and not only adds some.
    fn is_judged(&self) -> bool {
        !matches!(self.change.as_str(), "scheduled" | "finished" | "deleted")
    }

    fn spec(&self) -> Result<Option<Value>> {
        self.spec.as_deref().map(serde_json::from_str).transpose().map_err(Error::failed)
    }

    fn heading(&self) -> String {
        let number = self.sequence.map(|number| format!("#{number}"));
        let mut text = format!("{}  {}  {}", number.as_deref().unwrap_or("late"), stamp(self.time), self.change);
        if let Some(node) = self.node.as_ref().filter(|_| self.change == "scheduled") {
            text += &format!(" to {node}");
        }
        if let Some(user) = &self.user {
            // Whoever sent the request that showed or affected the object did not write its spec.
            let is_author = !matches!(self.change.as_str(), "observed" | "reevaluated");
            text += &format!(" {} {user}", if is_author { "by" } else { "at a request by" });
        }
        if let Some(impersonator) = &self.impersonator {
            text += &format!(" (impersonated by {impersonator})");
        }
        if let Some(origin) = self.origin_user.as_ref().filter(|_| self.is_judged() && self.origin_user != self.user) {
            text += &format!(", from a template by {origin}");
        }
        text
    }

    /// What a reader should know besides the diff.
    fn remark(&self, has_diff: bool) -> Option<&'static str> {
        match (self.change.as_str(), self.evidence.as_deref(), self.certainty.as_deref()) {
            _ if !self.is_judged() => None,
            _ if self.spec.is_none() => Some("the log has no body for this request, so the spec is unknown"),
            ("reevaluated", ..) => Some("same spec: its LimitRanges, the server's version or the nodes changed"),
            ("updated", ..) if !has_diff => {
                Some("same spec: only env values, which are not kept, or the template's annotations or labels changed")
            }
            (_, _, Some("possible")) => Some("the log leaves parts of this spec in doubt"),
            (_, Some("reconstructed"), _) => Some("rebuilt from the request"),
            _ => None,
        }
    }
}

fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Each life of the name, oldest first, with its revisions in order.
async fn lives(session: &Session, object: &Object) -> Result<Vec<Vec<Revision>>> {
    let engine = &session.engine;
    engine.narrow("its_revisions", "revisions", object.filters()).await?;
    let sql = "SELECT time, cluster, object_id, revision_id, nullif(sequence, 0) AS sequence, change, user,
                      impersonator, origin_user, evidence, certainty, node, spec,
                      min(time) OVER (PARTITION BY object_id) AS born
               FROM its_revisions ORDER BY born, object_id, sequence NULLS LAST, time";
    let revisions: Vec<Revision> = engine.select(sql).await?;
    let clusters: Vec<_> = BTreeSet::from_iter(revisions.iter().map(|r| r.cluster.as_str())).into_iter().collect();
    match clusters[..] {
        [] => return Err(object.not_found(engine).await?),
        [_] => {}
        _ => return Err(Error::Unknown(format!("{object} is in {}: choose one with --cluster", clusters.join(", ")))),
    }
    let mut lives: Vec<Vec<Revision>> = Vec::new();
    for revision in revisions {
        match lives.last_mut().filter(|life| life[0].object_id == revision.object_id) {
            Some(life) if revision.sequence.is_some() => life.push(revision),
            Some(life) => life.insert(life.iter().take_while(|r| r.time <= revision.time).count(), revision),
            None => lives.push(vec![revision]),
        }
    }
    Ok(lives)
}

pub(crate) async fn tell(session: &Session, object: &Object) -> Result<Vec<Line>> {
    let lives = lives(session, object).await?;
    session.engine.narrow("its_findings", "findings", object.filters()).await?;
    let sql = "SELECT revision_id, check_id, container, field, severity, certainty, message FROM its_findings
               WHERE revision_id IS NOT NULL AND check_id NOT LIKE 'namespace.%'
               ORDER BY severity_rank(severity) DESC, check_id, container, field";
    let mut findings: HashMap<String, Vec<Finding>> = HashMap::new();
    for finding in session.engine.select::<Finding>(sql).await? {
        findings.entry(finding.revision_id.clone()).or_default().push(finding);
    }

    let mut lines = Vec::new();
    for (index, life) in lives.iter().enumerate() {
        let mut title = format!("{object}, cluster {}", life[0].cluster);
        if lives.len() > 1 {
            title += &format!(" (object {} of {} with this name)", index + 1, lives.len());
        }
        if index > 0 {
            lines.push(Line::new(Tone::Note, ""));
        }
        lines.push(Line::new(Tone::Heading, title));
        tell_life(life, &findings, &mut lines)?;
    }
    Ok(lines)
}

fn tell_life(life: &[Revision], findings: &HashMap<String, Vec<Finding>>, lines: &mut Vec<Line>) -> Result<()> {
    let (mut spec, mut standing, mut expected) = (None, Vec::new(), 1);
    for revision in life {
        lines.push(Line::new(Tone::Note, ""));
        let sequence = revision.sequence.unwrap_or(expected - 1);
        if sequence > expected {
            let text = format!("(revisions dropped by retention: {}. Their changes show below)", sequence - expected);
            lines.push(Line::new(Tone::Note, text));
        }
        expected = sequence + 1;
        lines.push(Line::new(Tone::Heading, revision.heading()));

        let new = revision.spec()?;
        let edits = new.as_ref().map(|new| diff::between(spec.as_ref(), new)).unwrap_or_default();
        lines.extend(revision.remark(!edits.is_empty()).map(|remark| Line::new(Tone::Note, format!("  ({remark})"))));
        lines.extend(edits);
        spec = new.or(spec);

        let found: Vec<_> = findings.get(&revision.revision_id).into_iter().flatten().collect();
        for Finding { severity, certainty, check_id, message, .. } in found.iter().filter(|f| !f.is_among(&standing)) {
            let doubt = if certainty == "possible" { ", possible" } else { "" };
            lines.push(Line::new(Tone::Found, format!("  found {check_id} ({severity}{doubt}): {message}")));
        }
        if revision.is_judged() {
            for Finding { check_id, field, .. } in standing.drain(..).filter(|f| !f.is_among(&found)) {
                let place = field.as_ref().map(|field| format!(" at {field}")).unwrap_or_default();
                lines.push(Line::new(Tone::Fixed, format!("  fixed {check_id}{place}")));
            }
        }
        standing.extend(found);
    }
    Ok(())
}

pub(crate) async fn spec_at(session: &Session, object: &Object, time: DateTime<Utc>) -> Result<String> {
    let lives = lives(session, object).await?;
    let end = |life: &[Revision]| life.iter().find(|revision| revision.change == "deleted").map(|r| r.time);
    let lived = |life: &&Vec<Revision>| life[0].time <= time && end(life).is_none_or(|end| time <= end);
    let Some(life) = lives.iter().rfind(lived) else {
        let span = |life: &Vec<Revision>| match end(life) {
            Some(end) => format!("from {} to {}", stamp(life[0].time), stamp(end)),
            None => format!("since {}", stamp(life[0].time)),
        };
        let spans = lives.iter().map(span).collect::<Vec<_>>().join(", and ");
        return Err(Error::Unknown(format!("the lake has no {object} at {}. It has it {spans}", stamp(time))));
    };

    let unknown = |why: &str| Error::Unknown(format!("the spec of {object} at {} is unknown: {why}", stamp(time)));
    let (past, future) = life.split_at(life.iter().rposition(|revision| revision.time <= time).map_or(0, |at| at + 1));
    if let (Some(last), Some(next)) = (past.last(), future.first())
        && last.time < time
        && last.sequence.zip(next.sequence).is_some_and(|(last, next)| last + 1 < next)
    {
        return Err(unknown(&format!(
            "retention dropped revisions between {} and {}",
            stamp(last.time),
            stamp(next.time)
        )));
    }
    let spec = past.iter().rfind(|revision| revision.spec.is_some()).map(Revision::spec).transpose()?.flatten();
    let mut spec = spec.ok_or_else(|| unknown("the log has no body for it by then"))?;
    // A binding sets this field without a new spec.
    if let (Some(binding), Some(fields)) = (past.iter().find(|r| r.change == "scheduled"), spec.as_object_mut()) {
        fields.extend(binding.node.clone().map(|node| ("nodeName".to_owned(), node.into())));
        fields.sort_keys();
    }
    serde_saphyr::to_string(&spec).map_err(Error::failed)
}
