//! A finding that is not in the lake, as the row of `findings` that it would be.

use std::sync::LazyLock;

use arrow::datatypes::SchemaRef;
use chrono::{DateTime, Utc};
use podtrail_checks::{Finding, Severity};
use podtrail_core::{Settings, Subject, Table, team};
use podtrail_kube::{Labels, Tree};
use podtrail_state::Object;
use podtrail_violations::Row;
use serde::ser::{Serialize, SerializeMap, Serializer};

static COLUMNS: LazyLock<SchemaRef> = LazyLock::new(|| Table::Findings.schema());

/// It serializes with every column of `findings`, in their order.
pub struct FindingRow<'a> {
    /// Gives the columns that are not set here.
    base: Option<Row<'a>>,
    set: Vec<(&'static str, Tree<'static>)>,
}

impl<'a> FindingRow<'a> {
    pub(crate) fn new(base: Option<Row<'a>>) -> Self {
        Self { base, set: Vec::new() }
    }

    /// A text column, or nothing for null.
    pub fn text(&self, column: &str) -> &str {
        match self.own(column) {
            Some(value) => value.text(),
            None => self.base.map_or("", |row| row.text(column)),
        }
    }

    /// Whether it holds in every state of the cluster that the log allows.
    pub fn is_certain(&self) -> bool {
        self.text("certainty") == "certain"
    }

    /// Its severity, if it is certain and no exception covers it. This is what `--fail-on` compares.
    pub fn counts_as(&self) -> Option<Severity> {
        self.text("severity").parse().ok().filter(|_| self.is_certain() && self.text("exception_id").is_empty())
    }

    pub(crate) fn is_of_policy(&self) -> bool {
        self.text("check_id").starts_with("policy.")
    }

    /// What makes two findings on one object the same.
    pub(crate) fn identity(&self) -> [String; 4] {
        ["check_id", "container", "field", "value"].map(|column| self.text(column).to_owned())
    }

    /// Sets a column, which may be one that `findings` lacks.
    pub(crate) fn set_value(&mut self, column: &'static str, value: Tree<'static>) {
        self.set.retain(|(name, _)| *name != column);
        self.set.push((column, value));
    }

    /// Sets text columns. The lake has null for an empty text.
    pub(crate) fn set<const N: usize>(&mut self, texts: [(&'static str, &str); N]) {
        for (column, text) in texts {
            self.set_value(column, if text.is_empty() { Tree::Null } else { text.to_owned().into() });
        }
    }

    /// Sets the columns that tell what was found, and the exception that covers it at `time`. The columns that name
    /// the object must be there already.
    pub(crate) fn set_finding(
        &mut self,
        finding: &Finding,
        settings: &Settings,
        [workload_labels, namespace_labels]: [Option<&Labels>; 2],
        time: DateTime<Utc>,
    ) {
        let [cluster, namespace, workload] = ["cluster", "namespace", "workload_name"].map(|column| self.text(column));
        let (own, of_namespace) = (|key: &str| workload_labels?.get(key), |key: &str| namespace_labels?.get(key));
        let (Finding { check, container, field, .. }, team) =
            (finding, team(&settings.team_label, namespace, own, of_namespace));
        let subject = Subject { check, cluster, namespace, workload, container, field, team };
        let exception =
            settings.exception_at(time.timestamp_micros(), |matcher| matcher.matches(&subject, own, of_namespace));
        let mut object = Object::default();
        [object.kind, object.namespace, object.name, object.workload_kind, object.workload_name] =
            ["kind", "namespace", "name", "workload_kind", "workload_name"].map(|column| self.text(column));
        let message = podtrail_core::finding_message(&object, finding).to_string();
        self.set([
            ("podtrail_version", env!("CARGO_PKG_VERSION")),
            ("check_id", finding.check),
            ("severity", finding.severity.into()),
            ("certainty", if finding.certain { "certain" } else { "possible" }),
            ("container", &finding.container),
            ("field", &finding.field),
            ("value", &finding.value),
            ("message", &message),
            ("exception_id", exception.map_or("", |exception| &exception.id)),
        ]);
    }

    fn own(&self, column: &str) -> Option<&Tree<'static>> {
        self.set.iter().find(|(name, _)| *name == column).map(|(_, value)| value)
    }
}

impl Serialize for FindingRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let added = self.set.iter().map(|(name, _)| *name).filter(|name| COLUMNS.column_with_name(name).is_none());
        for column in COLUMNS.fields().iter().map(|field| field.name().as_str()).chain(added.collect::<Vec<_>>()) {
            match self.own(column) {
                Some(value) => map.serialize_entry(column, value)?,
                None => map.serialize_entry(column, &self.base.map(|row| row.json(column)))?,
            }
        }
        map.end()
    }
}
