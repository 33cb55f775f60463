//! The columns of each table.

use podtrail_violations::Violation;

use super::fix_first::fix;
use crate::facts::{Incidents, Known, Refusals, Visible, Workload};
use crate::links::Links::Site;
use crate::table::Place::{Cell, Detail, Flag, Hidden, Minor, Under};
use crate::table::{Column, Kind, Table, Value};
use crate::text::{joined, minute, name};

/// A row that is about a workload.
pub(super) trait Placed {
    /// Its cluster, namespace, kind, name and team.
    fn names(&self) -> [&str; 5];

    fn workload(&self) -> Workload {
        let [name @ .., _team] = self.names();
        Workload::new(name)
    }
}

impl Placed for Violation {
    fn names(&self) -> [&str; 5] {
        [&self.cluster, &self.namespace, &self.workload_kind, &self.workload_name, &self.team]
    }
}

impl Placed for Refusals {
    fn names(&self) -> [&str; 5] {
        names(&self.workload, &self.team)
    }
}

impl Placed for Incidents {
    fn names(&self) -> [&str; 5] {
        names(&self.workload, &self.team)
    }
}

impl Placed for Known<'_> {
    fn names(&self) -> [&str; 5] {
        names(self.name, &self.team)
    }
}

pub(super) fn names<'a>(workload: &'a Workload, team: &'a str) -> [&'a str; 5] {
    [&workload.cluster, &workload.namespace, &workload.kind, &workload.name, team]
}

/// A table whose first columns say where each row is.
pub(super) fn table<'a, R: Placed>(
    id: &'static str,
    noun: &'static str,
    rows: Vec<&'a R>,
    rest: impl IntoIterator<Item = Column<R>>,
) -> Table<'a, R> {
    let has_many_clusters = rows.windows(2).any(|pair| pair[0].names()[0] != pair[1].names()[0]);
    let has_teams = rows.iter().any(|row| row.names()[1] != row.names()[4]);
    let place = [
        Column::new("workload", "Workload", Cell, |r: &R| name(r.names()[3]).into())
            .linked(|r| Site.workload(&r.workload())),
        Column::new("kind", "Kind", Under, |r: &R| r.names()[2].into()),
        Column::new("cluster", "Cluster", if has_many_clusters { Cell } else { Detail }, |r: &R| r.names()[0].into())
            .chosen()
            .linked(|r| Site.overview("cluster", r.names()[0])),
        Column::new("namespace", "Namespace", Cell, |r: &R| r.names()[1].into())
            .chosen()
            .linked(|r| Site.namespace(r.names()[0], r.names()[1])),
        Column::new("team", "Team", if has_teams { Detail } else { Hidden }, |r: &R| r.names()[4].into())
            .chosen()
            .linked(|r| Site.overview("team", r.names()[4])),
    ];
    Table { id, noun, columns: place.into_iter().chain(rest).collect(), rows }
}

/// `open`, `excepted` or `resolved`.
pub(crate) fn status(violation: &Violation) -> &'static str {
    match (violation.is_open(), &violation.exception_id) {
        (false, _) => "resolved",
        (true, Some(_)) => "excepted",
        (true, None) => "open",
    }
}

pub(super) fn severity<R>(value: fn(&R) -> Value<'_>) -> Column<R> {
    Column::new("severity", "Severity", Cell, value).kind(Kind::Severity).chosen()
}

pub(super) fn certainty(is_certain: bool) -> Value<'static> {
    if is_certain { "" } else { "possible" }.into()
}

fn author(name: &str) -> Value<'_> {
    if name.is_empty() { "(not in the log)" } else { name }.into()
}

pub(crate) fn violations(rows: Vec<&Violation>) -> Table<'_, Violation> {
    fn ending(row: &Violation) -> String {
        let time = row.resolved_at.as_ref().map(minute).unwrap_or_default();
        joined(", ", &[&time, row.resolution.map_or("", Into::into)])
    }
    let column = Column::<Violation>::new;
    let own_page = |r: &Violation| Site.violation(&r.violation_id);
    table(
        "violations",
        "violation",
        rows,
        [
            column("check", "Check", Cell, |r| r.check_id.as_str().into()).chosen().linked(own_page),
            column("field", "Field", Under, |r| joined(" = ", &[&r.field, &r.value]).into()).kind(Kind::Code),
            severity(|r: &Violation| Value::Severity(r.severity)),
            column("certainty", "Certainty", Flag, |r| certainty(r.is_certain())),
            column("status", "Status", Flag, |r| status(r).into()).among(&["open", "excepted", "resolved"], "open"),
            column("message", "Finding", Detail, |r| r.message.as_str().into()),
            column("fix", "Fix", Detail, |r| fix(&r.check_id).into()).kind(Kind::Prose),
            column("pods", "Live pods", Minor, |r| Value::Number(r.live_pods)).kind(Kind::Number),
            column("first", "First seen", Minor, |r| Value::Time(r.first_seen)).kind(Kind::Time),
            column("last", "Last seen", Detail, |r| Value::Time(r.last_seen)).kind(Kind::Time),
            column("unseen", "Not seen since the gap at", Detail, |r| r.unseen_since.map_or("".into(), Value::Time))
                .kind(Kind::Time),
            column("author", "Introduced by", Minor, |r| author(r.introduced_by.as_deref().unwrap_or_default()))
                .linked(|r| r.introduced_by.as_ref().map(|user| Site.user(user, &r.first_seen)).unwrap_or_default()),
            column("resolved", "Resolved", Detail, |r| ending(r).into()),
            column("exception", "Exception", Detail, |r| r.exception_id.as_deref().unwrap_or_default().into()),
            column("id", "ID", Detail, |r| r.violation_id.as_str().into()).kind(Kind::Code).linked(own_page),
        ],
    )
}

pub(crate) fn refusals(visible: &Visible) -> Table<'_, Refusals> {
    fn request(row: &Refusals) -> String {
        let status = row.status_code.map(|code| format!("answered {code}")).unwrap_or_default();
        joined(", ", &[&joined(" ", &[&row.verb, &row.kind]), &status])
    }
    let column = Column::<Refusals>::new;
    table(
        "refusals",
        "refused request",
        visible.refusals(),
        [
            column("by", "Refused by", Cell, |r| r.refused_by.as_str().into()).chosen(),
            column("dry", "Dry run", Flag, |r| if r.dry_run { "dry run" } else { "" }.into()),
            column("refuser", "Its name", Under, |r| r.refuser.as_str().into()),
            column("reason", "The server's reason", Cell, |r| r.reason.as_str().into()).kind(Kind::Long),
            column("requests", "Requests", Cell, |r| Value::Number(r.requests.count)).weight(),
            column("request", "Request", Detail, |r| request(r).into()),
            column("user", "User", Detail, |r| r.user.as_str().into())
                .linked(|r| Site.user(&r.user, &r.requests.latest)),
            column("first", "First", Detail, |r| Value::Time(r.requests.first)).kind(Kind::Time),
            column("last", "Latest", Minor, |r| Value::Time(r.requests.latest)).kind(Kind::Time),
            column("id", "Latest audit ID", Detail, |r| r.audit_id.as_str().into()).kind(Kind::Code),
        ],
    )
}

pub(crate) fn incidents(visible: &Visible) -> Table<'_, Incidents> {
    let column = Column::<Incidents>::new;
    table(
        "incidents",
        "incident",
        visible.incidents(),
        [
            column("check", "Check", Cell, |r| r.check_id.as_str().into()).chosen().linked(|r| Site.check(&r.check_id)),
            column("field", "Field", Under, |r| r.field.as_str().into()).kind(Kind::Code),
            severity(|r: &Incidents| Value::Severity(r.severity)),
            column("certainty", "Certainty", Flag, |r| certainty(r.is_certain)),
            column("outcome", "Outcome", Cell, |r| r.outcome.replace('_', " ").into()).chosen(),
            column("message", "Finding", Detail, |r| r.message.as_str().into()),
            column("fix", "Fix", Detail, |r| fix(&r.check_id).into()).kind(Kind::Prose),
            column("times", "Times", Minor, |r| Value::Number(r.times.count)).weight(),
            column("first", "First", Detail, |r| Value::Time(r.times.first)).kind(Kind::Time),
            column("last", "Latest", Minor, |r| Value::Time(r.times.latest)).kind(Kind::Time),
            column("author", "Author", Minor, |r| author(&r.author)).linked(|r| Site.user(&r.author, &r.times.latest)),
            column("id", "Latest finding ID", Detail, |r| r.finding_id.as_str().into()).kind(Kind::Code),
        ],
    )
}

pub(crate) fn workloads<'a, 'k>(rows: &'a [Known<'k>]) -> Table<'a, Known<'k>> {
    let column = Column::<Known<'k>>::new;
    table(
        "workloads",
        "workload",
        rows.iter().collect(),
        [
            column("status", "Status", Flag, |r| if r.live_pods.is_some() { "live" } else { "gone" }.into())
                .among(&["live", "gone"], "live"),
            column("pods", "Live pods", Cell, |r| Value::Number(r.live_pods.unwrap_or_default())).kind(Kind::Number),
            column("last", "Latest revision", Minor, |r| Value::Time(r.activity.revisions.latest)).kind(Kind::Time),
        ],
    )
}
