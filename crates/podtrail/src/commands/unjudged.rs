//! What the checks could not judge. Of that, having no violations says nothing.

use podtrail_core::{Matcher, Settings, Table};
use podtrail_violations::{Error, Row, Scope, TEAM_COLUMNS, View, each_row};

pub(super) const NOTHING_JUDGED: &str =
    "No spec could be judged, because the audit level was Metadata. Log pods and workloads at RequestResponse.";

/// Whether `scope` has pods or workloads, and the log has the body of none. It reads the newest files first and stops
/// at the first body, so it reads one file of most lakes.
pub(super) async fn nothing_judged(view: View<'_>, scope: &Scope) -> Result<bool, Error> {
    let (snapshot, columns) = (view.snapshot(), [&TEAM_COLUMNS[..], &["change", "evidence"]].concat());
    let is_in_scope = |row: Row<'_>| scope.contains(row.text("cluster"), row.text("namespace"), view.team_of(row));
    let (mut has_spec, mut has_body) = (false, false);
    for file in snapshot.files(Table::Revisions.name(), ..).into_iter().rev() {
        let note = |row: Row<'_>| {
            if !has_body && matches!(row.text("change"), "created" | "observed" | "updated") && is_in_scope(row) {
                (has_spec, has_body) = (true, row.text("evidence") != "metadata");
            }
        };
        each_row(snapshot, (Table::Revisions, vec![file]), &columns, note).await?;
        if has_body {
            return Ok(false);
        }
    }
    Ok(has_spec)
}

/// A warning if the log lacks the spec of some of the live objects in `scope`.
pub(super) fn partly_judged(view: View<'_>, scope: &Scope) -> Result<Option<String>, Error> {
    let live = view.live_objects(scope)?;
    let (all, unjudged) = (live.len(), live.iter().filter(|object| !object.has_body).count());
    Ok((unjudged > 0).then(|| {
        format!(
            "{unjudged} of {all} live pods and workloads could not be judged, because the audit level was Metadata. \
             Log pods and workloads at RequestResponse"
        )
    }))
}

/// A warning for each policy that one of the `patterns` names, and that has rules which no live object can break.
pub(super) fn about_requests(settings: &Settings, patterns: &[String]) -> Vec<String> {
    let matchers = Vec::from_iter(patterns.iter().flat_map(|pattern| Matcher::of_check(pattern)));
    let policies = settings.checks.catalogue().policies().filter(|(policy, ..)| policy.judges_requests());
    let named = policies.map(|(_, id, _)| id).filter(|id| matchers.iter().any(|matcher| matcher.names_check(id)));
    let warning = |id| {
        format!(
            "{id} has rules about requests, or about objects other than pods and workloads. `podtrail recheck` cannot \
             apply those. They judge only the events that are read from then on, and give incidents, not violations"
        )
    };
    named.map(warning).collect()
}
