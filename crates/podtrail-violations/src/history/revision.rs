//! A row of `revisions` or `namespace_revisions`.

use chrono::{DateTime, SecondsFormat, Utc};
use podtrail_checks::Severity;
use podtrail_kube::Labels;
use podtrail_state::{Change, Reason};
use serde_json::{Value, json};

use super::diff::{self, Edit};
use crate::error::{Error, Result};
use crate::fold::CheckSet;
use crate::row::Row;
use crate::violation::{Certainty, Resolution};

/// One step in an object's life. The fields without a comment of their own are the columns of those names.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "docs/reference/tables.md describes the columns")]
pub struct Revision {
    pub time: DateTime<Utc>,
    pub(super) cluster: String,
    pub kind: String,
    pub name: Option<String>,
    pub workload_kind: Option<String>,
    pub workload_name: Option<String>,
    pub(super) workload_labels: Option<Labels>,
    pub(super) namespace_labels: Option<Labels>,
    pub(super) revision_id: Option<String>,
    /// None if it was loaded after a later one.
    pub(super) sequence: Option<i64>,
    pub change: Change,
    pub reason: Option<Reason>,
    pub user: Option<String>,
    pub impersonator: Option<String>,
    pub(super) origin_user: Option<String>,
    pub(super) replicas: Option<i64>,
    pub(super) node: Option<String>,
    pub mutations: Value,
    /// What it changed, against the revision before.
    pub edits: Vec<Edit>,
    /// Whether the object had a spec before that the lake lacks. Its `edits` and `found` are then all that it has, and
    /// not what it brought.
    pub lacks_earlier: bool,
    /// The findings that the revision before did not have, worst first.
    pub found: Vec<Finding>,
    /// The findings that it ended, and how.
    pub ended: Vec<(Finding, Resolution)>,
    pub(super) object_id: Option<String>,
    pub(super) is_rebuilt: bool,
    pub(super) is_in_doubt: bool,
    pub(super) spec: Option<String>,
    /// The object without its pod spec.
    pub(super) object: Option<String>,
    pub(super) labels: Option<Labels>,
    pub(super) checks: CheckSet,
}

/// One finding of a revision. Its fields are the columns of those names.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "docs/reference/tables.md describes the columns")]
pub struct Finding {
    pub check_id: String,
    pub(super) container: Option<String>,
    pub(super) field: Option<String>,
    pub(super) severity: Severity,
    pub(super) certainty: Certainty,
    pub(super) message: String,
}

impl Finding {
    pub(super) const COLUMNS: [&str; 6] = ["check_id", "container", "field", "severity", "certainty", "message"];

    pub(super) fn read(row: Row<'_>) -> Self {
        Self {
            check_id: row.text("check_id").into(),
            container: row.cell("container").optional_text(),
            field: row.cell("field").optional_text(),
            severity: row.cell("severity").severity(),
            certainty: Certainty::of(row.text("certainty")),
            message: row.text("message").into(),
        }
    }

    pub(super) fn subject(&self) -> (&str, Option<&str>, Option<&str>) {
        (&self.check_id, self.container.as_deref(), self.field.as_deref())
    }
}

impl Revision {
    #[rustfmt::skip]
    pub(super) const COLUMNS: [&str; 26] = [
        "time", "cluster", "kind", "name", "workload_kind", "workload_name", "workload_labels", "namespace_labels",
        "revision_id", "sequence", "change", "reason", "user", "impersonator", "origin_user", "replicas", "node",
        "mutations", "object_id", "evidence", "certainty", "spec", "object", "labels", "added_checks", "disabled_checks",
    ];

    pub(super) fn read(row: Row<'_>) -> Self {
        let text = |column| row.cell(column).optional_text();
        Self {
            time: row.time("time"),
            cluster: row.text("cluster").into(),
            kind: row.text("kind").into(),
            name: text("name"),
            workload_kind: text("workload_kind"),
            workload_name: text("workload_name"),
            workload_labels: row.labels("workload_labels"),
            namespace_labels: row.labels("namespace_labels"),
            revision_id: text("revision_id"),
            sequence: row.cell("sequence").number().filter(|number| *number > 0),
            change: row.cell("change").change(),
            reason: row.text("reason").parse().ok(),
            user: text("user"),
            impersonator: text("impersonator"),
            origin_user: text("origin_user"),
            replicas: row.cell("replicas").number(),
            node: text("node"),
            mutations: row.json("mutations"),
            edits: Vec::new(),
            lacks_earlier: false,
            found: Vec::new(),
            ended: Vec::new(),
            object_id: text("object_id"),
            is_rebuilt: row.text("evidence") == "reconstructed",
            is_in_doubt: row.text("certainty") == "possible",
            spec: text("spec"),
            object: text("object"),
            labels: row.labels("labels"),
            checks: CheckSet::of_row(row),
        }
    }

    /// Whether it only judged the object by other rules.
    pub fn is_recheck(&self) -> bool {
        self.reason == Some(Reason::RulesChanged)
    }

    /// Whether a request that the log has changed that field, or something within it.
    pub fn changed(&self, field: &str) -> bool {
        let is_within = |(Edit::Added(line) | Edit::Removed(line)): &Edit| {
            line.strip_prefix(field).is_some_and(|rest| rest.starts_with([':', '.', '[']))
        };
        let is_request = matches!(self.change, Change::Created | Change::Updated) && self.reason.is_none();
        is_request && !self.lacks_earlier && self.edits.iter().any(is_within)
    }

    /// Whether the lake has the object as it was at this revision.
    pub(super) fn has_body(&self) -> bool {
        self.change.has_spec() && (self.spec.is_some() || self.object.is_some())
    }

    /// What leads from one revision with a body to another. With no `old`, that is the whole object.
    pub(super) fn diff(old: Option<&Self>, new: &Self) -> Result<Vec<Edit>> {
        let rest = |it: &Self| Ok::<_, Error>(parse(it.object.as_deref())?.map(diff::without_bookkeeping));
        let mut edits = match (old.map(rest).transpose()?, rest(new)?) {
            (None, Some(new)) => diff::between(None, &new),
            (Some(Some(old)), Some(new)) => diff::between(Some(&old), &new),
            // Of all but the pod spec, a row of format 1 has only the labels.
            _ => diff::between(old.map(Self::only_labels).as_ref(), &new.only_labels()),
        };
        if let Some(spec) = parse(new.spec.as_deref())? {
            edits.extend(diff::between(parse(old.and_then(|old| old.spec.as_deref()))?.as_ref(), &spec));
        }
        Ok(edits)
    }

    fn only_labels(&self) -> Value {
        diff::without_bookkeeping(json!({"metadata": {"labels": self.labels}}))
    }
}

pub(super) fn parse(json: Option<&str>) -> Result<Option<Value>> {
    json.map(serde_json::from_str).transpose().map_err(Error::row)
}

pub(super) fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}
