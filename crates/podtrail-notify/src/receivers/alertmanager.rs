//! Alerts as Alertmanager's API takes them. An alert is its labels, and fires until its `endsAt`.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Map, Value, json};

use crate::alert::{Alert, Row, State};

pub(super) const PATH: &str = "/api/v2/alerts";

/// How long a violation fires unless it is renewed, so that a stopped `notify` does not soon look like a fix.
const LEASE: TimeDelta = TimeDelta::days(7);
/// How long what is already over fires, for Alertmanager to have time to pass it on.
const NOTICE: TimeDelta = TimeDelta::hours(1);

/// An incident has no `violation_id`, so that a request which is refused again and again is one alert.
const LABELS: [&str; 9] = [
    "severity",
    "cluster",
    "namespace",
    "workload_kind",
    "workload_name",
    "container",
    "field",
    "violation_id",
    "outcome",
];
const ANNOTATIONS: [&str; 6] = ["value", "certainty", "introduced_by", "resolution", "name", "user"];

pub(super) fn body(route: &str, alerts: &[Alert], now: DateTime<Utc>) -> Vec<Value> {
    let is_brief = |alert: &Alert| alert.state == State::Opened && !alert.row.is_open();
    let brief: HashSet<_> = alerts.iter().filter(|alert| is_brief(alert)).map(|alert| alert.row.id()).collect();
    let entry = |Alert { state, row, .. }: &Alert| {
        let start = row.time("first_seen").or(row.time("time")).map_or(now, |start| start.min(now));
        let end = match state {
            State::Opened if row.is_open() => now + LEASE,
            State::Opened | State::Incident => now + NOTICE,
            State::Resolved if brief.contains(row.id()) => return None,
            State::Resolved => now,
        };
        Some(json!({
            "labels": pairs(&[("alertname", row.text("check_id")), ("route", route)], &LABELS, row),
            "annotations": pairs(&[("summary", row.text("message"))], &ANNOTATIONS, row),
            "startsAt": start,
            "endsAt": end,
        }))
    };
    alerts.iter().filter_map(entry).collect()
}

/// `given`, and the row's `columns` under their own names. To Alertmanager an empty value is none.
fn pairs(given: &[(&str, &str)], columns: &[&str], row: &Row) -> Map<String, Value> {
    let all = given.iter().copied().chain(columns.iter().map(|&column| (column, row.text(column))));
    all.filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value.into())).collect()
}
