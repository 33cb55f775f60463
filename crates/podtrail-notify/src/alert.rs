//! What is sent.

use chrono::{DateTime, Utc};
use podtrail_violations::Violation;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The columns that say what a violation is about. Of the violations that share them, at most one is open.
const SUBJECT: [&str; 7] = ["cluster", "namespace", "workload_kind", "workload_name", "check_id", "container", "field"];

/// The most characters that a shortened alert keeps of a text. No ID and no name in Kubernetes is longer.
const SHORT_TEXT: usize = 256;

/// What a violation is about, in the order of [`SUBJECT`].
pub(crate) fn subject(it: &Violation) -> [&str; 7] {
    [&it.cluster, &it.namespace, &it.workload_kind, &it.workload_name, &it.check_id, &it.container, &it.field]
        .map(|text| text.as_str())
}

/// A row of `violations`, `incidents` or `actions`, with the columns that it had when it was read. Ledgers and
/// outboxes keep rows from one release to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Row(pub(crate) Map<String, Value>);

impl Row {
    pub(crate) fn of(violation: &Violation) -> Self {
        serde_json::from_value(serde_json::json!(violation)).expect("a violation is an object")
    }

    /// Null is the empty string.
    pub(crate) fn text(&self, column: &str) -> &str {
        self.0.get(column).and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn time(&self, column: &str) -> Option<DateTime<Utc>> {
        self.text(column).parse().ok()
    }

    /// The ID of its violation, finding or action.
    pub(crate) fn id(&self) -> &str {
        let ids = ["violation_id", "finding_id", "action_id"].map(|column| self.text(column));
        ids.into_iter().find(|id| !id.is_empty()).unwrap_or_default()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.text("status") == "open"
    }

    pub(crate) fn subject(&self) -> [&str; 7] {
        SUBJECT.map(|column| self.text(column))
    }

    pub(crate) fn set(&mut self, column: &str, value: impl Into<Value>) {
        self.0.insert(column.to_owned(), value.into());
    }

    pub(crate) fn copy(&mut self, columns: &[&str], from: &Self) {
        columns.iter().for_each(|&column| self.set(column, from.0.get(column).cloned()));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum State {
    Opened,
    Resolved,
    Incident,
    Action,
}

/// As JSON, this is what a webhook and a topic receive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Alert {
    /// The same whenever this alert is sent again.
    pub(crate) id: String,
    pub(crate) state: State,
    /// The violation's page. It is added when the alert is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(flatten)]
    pub(crate) row: Row,
}

impl Alert {
    /// `earlier` is how often the violation has opened and closed before, as when an exception hid it for a while.
    pub(crate) fn new(state: State, row: Row, earlier: u32) -> Self {
        let id = match earlier {
            0 => format!("{}-{state}", row.id()),
            _ => format!("{}-{state}-{}", row.id(), earlier + 1),
        };
        Self { id, state, url: None, row }
    }

    /// The check's ID, or for an action a name like one.
    pub(crate) fn name(&self) -> String {
        match self.state {
            State::Action => format!("action.{}", self.row.text("action")),
            _ => self.row.text("check_id").to_owned(),
        }
    }

    /// What happened, in a line.
    pub(crate) fn summary(&self) -> String {
        let row = &self.row;
        if self.state != State::Action {
            return row.text("message").to_owned();
        }
        let [action, resource, name, outcome] =
            ["action", "resource", "name", "outcome"].map(|column| row.text(column));
        let words = row.0.get("command").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let done = format!("{action} {resource}/{name} ({outcome}): {}", Vec::from_iter(words).join(" "));
        done.trim_end_matches(": ").to_owned()
    }

    /// The same alert for a receiver that finds it too large: without maps and lists, and with long texts cut.
    pub(crate) fn shortened(&self) -> Self {
        let mut short = self.clone();
        for (_, value) in &mut short.row.0 {
            match value {
                Value::String(text) => *text = text.chars().take(SHORT_TEXT).collect(),
                Value::Array(_) | Value::Object(_) => *value = Value::Null,
                _ => {}
            }
        }
        short.row.set("shortened", true);
        short
    }
}
