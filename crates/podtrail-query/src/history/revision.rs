//! An object's revisions, read from the lake and put in order.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, SecondsFormat, Utc};
use podtrail_checks::CHECKS;
use serde::Deserialize;
use serde_json::Value;

use super::object::{Object, Source};
use crate::error::{Error, Result};
use crate::session::Engine;

const OF_PODS_AND_WORKLOADS: &str = "
    SELECT time, cluster, kind, name, object_id, revision_id, nullif(sequence, 0) AS sequence, change, reason, user,
           impersonator, origin_user, evidence, certainty, node, spec, object, labels, replicas, added_checks,
           disabled_checks, min(time) OVER (PARTITION BY object_id) AS born
    FROM its_revisions ORDER BY born, object_id, sequence NULLS LAST, time";

/// These rows have no numbers, and each creation or deletion parts two lives.
const OF_NAMESPACES: &str = "
    SELECT *, row_number() OVER (PARTITION BY object_id ORDER BY time, place) AS sequence
    FROM (
      SELECT *, CAST(count(CASE WHEN change = 'created' OR previous = 'deleted' AND change <> 'deleted' THEN 1 END)
                     OVER (ORDER BY time, place) AS TEXT) AS object_id
      FROM (
        SELECT *, lag(change) OVER (ORDER BY time, place) AS previous
        FROM (
          SELECT time, cluster, kind, name, change, user, impersonator, evidence, object, labels,
                 CASE change WHEN 'created' THEN 0 WHEN 'deleted' THEN 2 ELSE 1 END AS place
          FROM its_revisions
        )
      )
    )
    ORDER BY time, place";

/// A row of `revisions` or `namespace_revisions`.
#[derive(Deserialize)]
pub(super) struct Revision {
    pub(super) time: DateTime<Utc>,
    pub(super) cluster: String,
    pub(super) kind: Option<String>,
    pub(super) name: Option<String>,
    object_id: Option<String>,
    pub(super) revision_id: Option<String>,
    /// None if it was loaded after a later one.
    pub(super) sequence: Option<i64>,
    pub(super) change: String,
    pub(super) reason: Option<String>,
    pub(super) user: Option<String>,
    pub(super) impersonator: Option<String>,
    pub(super) origin_user: Option<String>,
    pub(super) evidence: Option<String>,
    pub(super) certainty: Option<String>,
    pub(super) node: Option<String>,
    pub(super) spec: Option<String>,
    pub(super) object: Option<String>,
    pub(super) labels: Option<BTreeMap<String, Option<String>>>,
    pub(super) replicas: Option<i64>,
    added_checks: Option<Vec<String>>,
    disabled_checks: Option<Vec<String>>,
}

impl Revision {
    /// Whether it has all the findings of the checks that ran, and not only adds some.
    pub(super) fn is_judged(&self) -> bool {
        !matches!(self.change.as_str(), "scheduled" | "finished" | "deleted")
    }

    pub(super) fn ran(&self, check: &str) -> bool {
        let has = |checks: &Option<Vec<String>>| checks.iter().flatten().any(|listed| listed == check);
        let is_on_by_default = CHECKS.iter().any(|built_in| built_in.id == check);
        self.evidence.as_deref() != Some("metadata")
            && (has(&self.added_checks) || (is_on_by_default && !has(&self.disabled_checks)))
    }

    pub(super) fn spec(&self) -> Result<Option<Value>> {
        parse(&self.spec)
    }

    /// The object without its pod spec.
    pub(super) fn object(&self) -> Result<Option<Value>> {
        parse(&self.object)
    }
}

fn parse(json: &Option<String>) -> Result<Option<Value>> {
    json.as_deref().map(serde_json::from_str).transpose().map_err(Error::failed)
}

pub(super) fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Each life of the name, oldest first, with its revisions in order.
pub(super) async fn lives(engine: &Engine, object: &Object) -> Result<Vec<Vec<Revision>>> {
    let (table, sql) = match object.source() {
        Source::NamespaceRevisions => ("namespace_revisions", OF_NAMESPACES),
        Source::Revisions | Source::Dependents => ("revisions", OF_PODS_AND_WORKLOADS),
    };
    engine.narrow("its_revisions", table, object.filters()).await?;
    let mut revisions: Vec<Revision> = engine.select(sql).await?;
    let clusters: Vec<_> = BTreeSet::from_iter(revisions.iter().map(|r| r.cluster.as_str())).into_iter().collect();
    match clusters[..] {
        [] => return Err(object.not_found(engine).await?),
        [_] => {}
        _ => return Err(Error::Unknown(format!("{object} is in {}: choose one with --cluster", clusters.join(", ")))),
    }
    // Of what a workload owns, templates say more than the pods made from them.
    let is_template = |revision: &Revision| revision.kind.as_deref() != Some("Pod");
    if revisions.iter().any(is_template) {
        revisions.retain(is_template);
    }

    let mut lives: Vec<Vec<Revision>> = Vec::new();
    for revision in revisions {
        match lives.last_mut().filter(|life| life[0].object_id == revision.object_id) {
            Some(life) if revision.sequence.is_some() => life.push(revision),
            Some(life) => life.insert(place_of_late(life, &revision), revision),
            None => lives.push(vec![revision]),
        }
    }
    for life in &mut lives {
        let mut ends = BTreeSet::new();
        life.retain(|r| !matches!(r.change.as_str(), "finished" | "deleted") || ends.insert(r.change.clone()));
    }
    Ok(lives)
}

/// A late revision stands at its time, but a spec never behind the last numbered revision, whatever the clocks say.
fn place_of_late(life: &[Revision], late: &Revision) -> usize {
    let by_time = life.iter().take_while(|revision| revision.time <= late.time).count();
    let last = life.iter().rposition(|revision| revision.sequence.is_some() && revision.change != "scheduled");
    by_time.min(last.filter(|_| late.is_judged()).unwrap_or(by_time))
}
