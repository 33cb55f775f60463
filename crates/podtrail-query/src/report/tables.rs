//! The columns of the report's three tables.

use chrono::{DateTime, Utc};

use super::facts::{Facts, Refusals, Violation};
use super::summary::check;
use super::table::Place::{Cell, Detail, Flag, Minor};
use super::table::{Column, Kind, Table, place_columns};
use super::text::{joined, minute};
use crate::exceptions::Review;

pub(super) fn violations(facts: &Facts, exceptions: &[Review]) -> Table {
    let rows = || facts.violations.iter();
    let exception = |row: &Violation| {
        let review = exceptions.iter().find(|review| Some(&review.id) == row.exception_id.as_ref());
        review.map(|review| format!("{}: {}", review.id, review.reason)).unwrap_or_default()
    };
    let ending =
        |row: &Violation| joined(", ", &[&row.resolved_at.as_ref().map(minute).unwrap_or_default(), &row.resolution]);
    let mut columns =
        vec![Column::new("workload", "Workload", Cell, rows().map(|r| name(&r.workload_name))).searched()];
    columns.extend(place_columns(clusters(facts), rows().map(|r| [&*r.cluster, &r.namespace, &r.team])));
    columns.extend([
        Column::new("check", "Check", Cell, rows().map(|r| &r.check_id)).kind(Kind::Long).chosen().searched(),
        Column::severity(rows().map(|r| r.severity)),
        certainty(rows().map(Violation::is_certain)),
        Column::among(["open", "excepted", "resolved"], "status", "Status", Flag, rows().map(Violation::status))
            .initially("open"),
        Column::new("message", "Finding", Detail, rows().map(|r| &r.message)).searched(),
        Column::new("kind", "Kind", Detail, rows().map(|r| &r.workload_kind)),
        Column::new("field", "Field", Detail, rows().map(|r| joined(" = ", &[&r.field, &r.value]))).kind(Kind::Code),
        fix(rows().map(|r| &*r.check_id)),
        Column::new("pods", "Pods", Minor, rows().map(|r| r.pods)).kind(Kind::Number),
        time("first", "First seen", Minor, rows().map(|r| r.first_seen)),
        time("last", "Last seen", Detail, rows().map(|r| r.last_seen)),
        Column::new("author", "Introduced by", Minor, rows().map(|r| author(&r.introduced_by))).searched(),
        Column::new("resolved", "Resolved", Detail, rows().map(ending)),
        Column::new("exception", "Exception", Detail, rows().map(exception)),
        id("ID", rows().map(|r| &*r.violation_id)),
    ]);
    let unresolved = rows().filter(|row| row.resolved_at.is_none()).count() as u64;
    Table::new("violations", "violation", unresolved + facts.evidence.resolved, columns)
}

pub(super) fn refusals(facts: &Facts) -> Table {
    let rows = || facts.refusals.iter();
    let request = |row: &Refusals| {
        let status = row.status_code.map(|code| format!("answered {code}")).unwrap_or_default();
        joined(", ", &[&joined(" ", &[&row.verb, &row.kind]), &status])
    };
    let mut columns =
        vec![Column::new("workload", "Workload", Cell, rows().map(|r| name(&r.workload_name))).searched()];
    columns.extend(place_columns(clusters(facts), rows().map(|r| [&*r.cluster, &r.namespace, &r.team])));
    columns.extend([
        Column::new("by", "Refused by", Cell, rows().map(|r| &r.refused_by)).chosen(),
        Column::new("dry", "Dry run", Flag, rows().map(|r| if r.dry_run { "dry run" } else { "" })),
        Column::new("refuser", "Its name", Detail, rows().map(|r| &r.refuser)).searched(),
        Column::new("reason", "The server's reason", Cell, rows().map(|r| &r.reason)).kind(Kind::Long).searched(),
        Column::new("requests", "Requests", Cell, rows().map(|r| r.requests)).weight(),
        Column::new("kind", "Kind", Detail, rows().map(|r| &r.workload_kind)),
        Column::new("request", "Request", Detail, rows().map(request)),
        Column::new("user", "User", Detail, rows().map(|r| &r.user)).searched(),
        time("first", "First", Detail, rows().map(|r| r.first)),
        time("last", "Latest", Minor, rows().map(|r| r.latest)),
        id("Latest audit ID", rows().map(|r| &*r.audit_id)),
    ]);
    Table::new("refusals", "refused request", rows().next().map_or(0, |row| row.total), columns)
}

pub(super) fn incidents(facts: &Facts) -> Table {
    let rows = || facts.incidents.iter();
    let mut columns = vec![Column::new("object", "Object", Cell, rows().map(|r| name(&r.name))).searched()];
    columns.extend(place_columns(clusters(facts), rows().map(|r| [&*r.cluster, &r.namespace, &r.team])));
    columns.extend([
        Column::new("check", "Check", Cell, rows().map(|r| &r.check_id)).kind(Kind::Long).chosen().searched(),
        Column::severity(rows().map(|r| r.severity)),
        certainty(rows().map(|r| &*r.certainty != "possible")),
        Column::new("outcome", "Outcome", Cell, rows().map(|r| r.outcome.replace('_', " "))).chosen(),
        Column::new("message", "Finding", Detail, rows().map(|r| &r.message)).searched(),
        Column::new("kind", "Kind", Detail, rows().map(|r| &r.kind)),
        fix(rows().map(|r| &*r.check_id)),
        Column::new("times", "Times", Minor, rows().map(|r| r.incidents)).weight(),
        time("first", "First", Detail, rows().map(|r| r.first)),
        time("last", "Latest", Minor, rows().map(|r| r.latest)),
        Column::new("author", "Author", Minor, rows().map(|r| author(&r.author))).searched(),
        id("Latest finding ID", rows().map(|r| &*r.finding_id)),
    ]);
    Table::new("incidents", "incident", rows().next().map_or(0, |row| row.total), columns)
}

pub(super) fn certainty(rows: impl Iterator<Item = bool>) -> Column {
    Column::new("certainty", "Certainty", Flag, rows.map(|is_certain| if is_certain { "" } else { "possible" }))
}

pub(super) fn fix<'a>(checks: impl Iterator<Item = &'a str>) -> Column {
    Column::new("fix", "Fix", Detail, checks.map(|id| check(id).map_or("", |check| check.fix))).kind(Kind::Prose)
}

pub(super) fn time(
    key: &'static str,
    title: &'static str,
    place: super::table::Place,
    rows: impl Iterator<Item = DateTime<Utc>>,
) -> Column {
    Column::new(key, title, place, rows.map(|time| minute(&time))).kind(Kind::Time)
}

pub(super) fn name(name: &str) -> &str {
    if name.is_empty() { "(unnamed)" } else { name }
}

fn author(name: &str) -> &str {
    if name.is_empty() { "(not in the log)" } else { name }
}

fn id<'a>(title: &'static str, rows: impl Iterator<Item = &'a str>) -> Column {
    Column::new("id", title, Detail, rows).kind(Kind::Code)
}

fn clusters(facts: &Facts) -> impl Iterator<Item = &str> {
    facts.clusters.iter().map(|name| &**name)
}
