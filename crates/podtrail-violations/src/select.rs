//! Picks what a command asks for. A name that matches nothing is an error, so that a misspelling does not
//! read as all clear.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use podtrail_checks::{Check, Severity};
use podtrail_core::{Matcher, Table};
use podtrail_kube::{Labels, Selector};

use crate::error::{Error, Result};
use crate::matching::TEAM_COLUMNS;
use crate::row::Row;
use crate::scan::each_row;
use crate::scope::Scope;
use crate::view::View;
use crate::violation::Violation;

/// Which of the open violations are wanted. The default is all that no exception covers.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// As for kubectl, over a workload's labels and, where it lacks one, its namespace's.
    pub selector: Option<String>,
    /// IDs of checks, or globs. An empty list means every check.
    pub checks: Vec<String>,
    /// Only those first seen from this time on.
    pub since: Option<DateTime<Utc>>,
    /// Only those of this severity or worse.
    pub min_severity: Option<Severity>,
}

impl View<'_> {
    /// Fails, with the nearest names, if the lake has never had the scope's cluster, or in that its namespace, or in
    /// that its team.
    pub async fn require(self, scope: &Scope) -> Result<()> {
        let mut within = Scope::default();
        if let Some(cluster) = &scope.cluster {
            let clusters = self.violations.state.clusters.keys().map(ToString::to_string).collect();
            self.require_name(&within, "cluster", cluster, clusters).await?;
            within.cluster = Some(cluster.clone());
        }
        let mut namespaces =
            Vec::from_iter(self.namespaces().filter(|(cluster, name, _)| within.has_place(cluster, name)));
        if let Some(namespace) = &scope.namespace {
            let names = namespaces.iter().map(|(_, name, _)| name.to_string()).collect();
            self.require_name(&within, "namespace", namespace, names).await?;
            within.namespace = Some(namespace.clone());
            namespaces.retain(|(_, name, _)| name.as_str() == namespace);
        }
        let Some(team) = &scope.team else { return Ok(()) };
        let mut teams: BTreeSet<_> = namespaces.iter().map(|(.., team)| team.to_string()).collect();
        if !teams.contains(team) {
            for it in self.live_objects(&within)? {
                teams.insert(self.team(&it.cluster, &it.namespace, it.workload_labels.as_ref(), None).to_string());
            }
        }
        self.require_name(&within, "team", team, teams).await
    }

    /// `known` has the current names. Only for another one are all tables read, to tell an old name from a wrong one.
    async fn require_name(self, within: &Scope, what: &str, wanted: &str, mut known: BTreeSet<String>) -> Result<()> {
        for table in Table::public() {
            if known.contains(wanted) {
                break;
            }
            self.each_row_of(table, &TEAM_COLUMNS, |row| {
                let name = if what == "team" { self.team_of(row) } else { row.text(what) };
                if !name.is_empty()
                    && !known.contains(name)
                    && within.has_place(row.text("cluster"), row.text("namespace"))
                {
                    known.insert(name.to_owned());
                }
            })
            .await?;
        }
        if known.contains(wanted) { Ok(()) } else { Err(Error::absent(what, wanted, known)) }
    }

    /// Fails, with the nearest names, if the lake has no write or connection by that user.
    pub async fn require_user(self, user: &str) -> Result<()> {
        let (columns, mut known) = (["user", "impersonator"], BTreeSet::<String>::new());
        // Older releases kept no actions.
        for table in [Table::Actions, Table::Revisions] {
            self.each_row_of(table, &columns, |row| {
                for name in columns.map(|column| row.text(column)) {
                    if !name.is_empty() && !known.contains(name) {
                        known.insert(name.to_owned());
                    }
                }
            })
            .await?;
            if known.contains(user) {
                return Ok(());
            }
        }
        Err(Error::absent("user", user, known))
    }

    /// Keeps those of `open` that are selected and that no exception covers. Gives a warning for each selected check
    /// that does not run, since its lack of violations says nothing.
    pub async fn select(self, open: &mut Vec<Violation>, selection: &Selection) -> Result<Vec<String>> {
        if let Some(text) = &selection.selector {
            let selector =
                Selector::parse(text).ok_or_else(|| Error::Unknown(format!("{text:?} is not a label selector")))?;
            open.retain(|it| selects(&selector, it.workload_labels.as_ref(), it.namespace_labels.as_ref()));
            if open.is_empty() && !self.has_ever_matched(&selector).await? {
                return Err(Error::Unknown(format!("no workload in the lake has ever matched the selector {text:?}")));
            }
        }
        let (mut checks, mut warnings, rules) = (Vec::new(), Vec::new(), &self.settings.checks);
        for pattern in &selection.checks {
            let matcher = self.check_matcher(pattern).await?;
            let mut running = rules.catalogue().checks().iter().filter(|check| rules.is_enabled(check));
            if !running.any(|check| matcher.names_check(check.id)) {
                warnings.push(format!("no check that matches {pattern:?} runs under the current rules"));
            }
            checks.push(matcher);
        }
        open.retain(|violation| {
            violation.exception_id.is_none()
                && (checks.is_empty() || checks.iter().any(|check| check.names_check(&violation.check_id)))
                && Some(violation.first_seen) >= selection.since
                && Some(violation.severity) >= selection.min_severity
        });
        Ok(warnings)
    }

    async fn has_ever_matched(self, selector: &Selector<'_>) -> Result<bool> {
        let mut has_matched = self.live_objects(&Scope::default())?.iter().any(|object| {
            selects(selector, object.workload_labels.as_ref(), self.labels_of(&object.cluster, &object.namespace))
        });
        if !has_matched {
            let columns = ["workload_labels", "namespace_labels"];
            self.each_row_of(Table::Revisions, &columns, |row| {
                has_matched |= selector.matches(|key| columns.iter().find_map(|labels| row.cell(labels).label(key)));
            })
            .await?;
        }
        Ok(has_matched)
    }

    async fn check_matcher(self, pattern: &str) -> Result<Matcher> {
        let matcher = Matcher::of_check(pattern).map_err(Error::Unknown)?;
        let current = Check::all().chain(self.settings.checks.catalogue().checks().iter().copied());
        let mut known: BTreeSet<_> = current.map(|check| check.id.to_owned()).collect();
        if !known.iter().any(|id| matcher.names_check(id)) {
            // Only the lake's rows know which policies there were before.
            let mut add = |id: &str| _ = known.contains(id) || known.insert(id.to_owned());
            self.each_row_of(Table::Revisions, &["added_checks"], |row| {
                row.cell("added_checks").texts().for_each(&mut add)
            })
            .await?;
            self.each_row_of(Table::Findings, &["check_id"], |row| add(row.text("check_id"))).await?;
        }
        match known.iter().any(|id| matcher.names_check(id)) {
            true => Ok(matcher),
            false => Err(Error::absent("check", pattern, known)),
        }
    }

    async fn each_row_of(self, table: Table, columns: &[&str], each: impl FnMut(Row<'_>)) -> Result<()> {
        each_row(self.snapshot(), (table, self.snapshot().files(table.name(), ..)), columns, each).await
    }
}

fn selects(selector: &Selector<'_>, own: Option<&Labels>, of_namespace: Option<&Labels>) -> bool {
    selector.matches(|key| own.into_iter().chain(of_namespace).find_map(|labels| labels.get(key)))
}
