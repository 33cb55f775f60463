//! An object's revisions, read from the lake and put in order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::NaiveDate;
use podtrail_core::Table;
use podtrail_lake::Snapshot;
use podtrail_state::Change::{Created, Deleted, Observed};

use super::History;
use super::object::{Object, Rows};
use super::revision::{Finding, Revision};
use crate::error::{Error, Result};
use crate::fold::{INCIDENT_COLUMNS, is_incident};
use crate::row::{Row, columns};
use crate::scan::search;
use crate::view::View;

/// By `revision_id`.
type Findings = HashMap<String, Vec<Finding>>;

impl History {
    /// Reads an object's revisions of the days that are `wanted`. It is an error if there are none.
    pub async fn read(snapshot: &Snapshot, object: &Object, wanted: impl Fn(NaiveDate) -> bool) -> Result<Self> {
        let mut revisions = Vec::new();
        read_rows(snapshot, object, object.table(), &wanted, &Revision::COLUMNS, |row| {
            revisions.push(Revision::read(row))
        })
        .await?;
        let clusters = Vec::from_iter(BTreeSet::from_iter(revisions.iter().map(|it| it.cluster.as_str())));
        if clusters.is_empty() {
            return Err(object.not_found(snapshot, &wanted).await?);
        } else if clusters.len() > 1 {
            return Err(Error::Unknown(format!("{object} is in {}: choose one with --cluster", clusters.join(", "))));
        }
        // Of what a workload owns, templates say more than the pods made from them.
        if revisions.iter().any(|revision| revision.kind != "Pod") {
            revisions.retain(|revision| revision.kind != "Pod");
        }

        let mut findings = Findings::new();
        let days: BTreeSet<_> =
            revisions.iter().filter(|it| it.revision_id.is_some()).map(|it| it.time.date_naive()).collect();
        let names = [&Finding::COLUMNS[..], &INCIDENT_COLUMNS].concat();
        read_rows(snapshot, object, Table::Findings, &|day| days.contains(&day), &names, |row| {
            if !is_incident(INCIDENT_COLUMNS.map(|column| row.cell(column))) {
                findings.entry(row.text("revision_id").into()).or_default().push(Finding::read(row));
            }
        })
        .await?;

        let mut lives =
            if object.rows == Rows::OfNamespaces { lives_by_time(revisions) } else { lives_by_id(revisions) };
        let mut before: Option<&Revision> = None;
        for life in &mut lives {
            // What a workload owns is told as one story, each ReplicaSet against the one before.
            before = before.filter(|_| object.rows == Rows::OfDependents);
            compare_findings(life, &mut findings);
            for revision in life.iter_mut().filter(|revision| revision.has_body()) {
                revision.edits = Revision::diff(before, revision)?;
                before = Some(revision);
            }
        }
        Ok(Self { object: object.clone(), lives })
    }

    /// Fails unless the object, as it last was, belongs to that team.
    pub fn require_team(&self, view: View<'_>, wanted: &str) -> Result<()> {
        let revisions = || self.lives.iter().flatten().rev();
        let own = revisions().find_map(|revision| revision.workload_labels.as_ref());
        let of_namespace = revisions().find_map(|revision| revision.namespace_labels.as_ref());
        match view.team(&self.lives[0][0].cluster, &self.object.namespace, own, of_namespace) {
            team if team == wanted => Ok(()),
            team => Err(Error::Unknown(format!("{} belongs to the team {team:?}, and not to {wanted:?}", self.object))),
        }
    }
}

async fn read_rows(
    snapshot: &Snapshot,
    object: &Object,
    table: Table,
    wanted: &impl Fn(NaiveDate) -> bool,
    names: &[&str],
    each: impl FnMut(Row<'_>),
) -> Result<()> {
    let mut files = snapshot.files(table.name(), ..);
    files.retain(|file| wanted(file.date));
    let object = object.clone();
    let batches = search(snapshot, files, columns(table, names), move |file| object.rows_in(file, table)).await?;
    batches.iter().flat_map(Row::all).for_each(each);
    Ok(())
}

/// Rows of `namespace_revisions` have no numbers, and each creation or deletion parts two lives.
fn lives_by_time(mut revisions: Vec<Revision>) -> Vec<Vec<Revision>> {
    revisions.sort_by_key(|it| (it.time, it.change != Created, it.change == Deleted));
    let same_life = |a: &Revision, b: &Revision| b.change != Created && (a.change != Deleted || b.change == Deleted);
    let numbered = |(revision, number): (&Revision, i64)| Revision { sequence: Some(number), ..revision.clone() };
    revisions.chunk_by(same_life).map(|life| tidied(life.iter().zip(1..).map(numbered).collect())).collect()
}

fn lives_by_id(mut revisions: Vec<Revision>) -> Vec<Vec<Revision>> {
    revisions.sort_by_key(|revision| (revision.sequence.is_none(), revision.sequence, revision.time));
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for revision in revisions {
        let life = by_id.entry(revision.object_id.clone()).or_default();
        life.insert(if revision.sequence.is_some() { life.len() } else { place_of_late(life, &revision) }, revision);
    }
    let mut lives: Vec<_> = by_id.into_values().map(tidied).collect();
    lives.sort_by_cached_key(|life| life.iter().map(|revision| revision.time).min());
    lives
}

/// A late revision stands at its time, but a spec never behind the last numbered revision, whatever the clocks say.
fn place_of_late(life: &[Revision], late: &Revision) -> usize {
    let by_time = life.iter().take_while(|revision| revision.time <= late.time).count();
    let last = life.iter().rposition(|it| it.sequence.is_some() && (it.change.has_spec() || it.change.is_end()));
    by_time.min(last.filter(|_| late.change.has_spec()).unwrap_or(by_time))
}

/// An object finishes once and is deleted once, though logs that were loaded out of order may tell that twice.
fn tidied(mut revisions: Vec<Revision>) -> Vec<Revision> {
    let mut ends = HashSet::new();
    revisions.retain(|revision| !revision.change.is_end() || ends.insert(revision.change));
    if let Some(first) = revisions.iter_mut().find(|revision| revision.has_body()) {
        first.lacks_earlier = !matches!(first.change, Created | Observed);
    }
    revisions
}

fn compare_findings(life: &mut [Revision], findings: &mut Findings) {
    let mut standing: Vec<Finding> = Vec::new();
    for revision in life {
        let mut own = revision.revision_id.as_ref().and_then(|id| findings.remove(id)).unwrap_or_default();
        own.sort_by(|a, b| (Reverse(a.severity), a.subject()).cmp(&(Reverse(b.severity), b.subject())));
        let is_among =
            |finding: &Finding, others: &[Finding]| others.iter().any(|it| it.subject() == finding.subject());
        revision.found = own.iter().filter(|finding| !is_among(finding, &standing)).cloned().collect();
        for finding in std::mem::take(&mut standing).into_iter().filter(|finding| !is_among(finding, &own)) {
            match revision.checks.resolves(&finding.check_id, revision.reason).filter(|_| revision.change.has_spec()) {
                Some(resolution) => revision.ended.push((finding, resolution)),
                None => standing.push(finding),
            }
        }
        standing.extend(own);
    }
}
