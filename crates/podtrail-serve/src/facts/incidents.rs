//! Findings that are no part of a violation, with those that are alike as one.

use std::collections::BTreeMap;

use arcstr::ArcStr;
use podtrail_checks::Severity;
use podtrail_kube::Labels;
use podtrail_violations::{Certainty, Incident};

use super::repeats::Repeats;
use super::workload::Workload;
use crate::text::{LONGEST, clip};

/// By subject, and by what else the incidents share.
pub(super) type AllIncidents = BTreeMap<(Workload, String), Incidents>;

/// One check's incidents on one subject by one author. The texts are those of the latest.
#[derive(Clone)]
pub(crate) struct Incidents {
    pub(crate) workload: Workload,
    pub(super) workload_labels: Option<Labels>,
    pub(crate) team: ArcStr,
    pub(crate) times: Repeats,
    pub(crate) finding_id: ArcStr,
    pub(crate) check_id: ArcStr,
    pub(crate) severity: Severity,
    pub(crate) is_certain: bool,
    pub(crate) outcome: ArcStr,
    pub(crate) author: ArcStr,
    pub(crate) field: ArcStr,
    pub(crate) message: ArcStr,
}

pub(super) fn add(all: &mut AllIncidents, incidents: &[Incident<'_>]) {
    for incident in incidents.iter().filter(|incident| incident.exception_id.is_none()) {
        let (row, text) = (incident.row, |name| incident.row.text(name));
        let [cluster, namespace, kind, name] = Workload::in_row(Workload::COLUMNS.map(text));
        let mut new = Incidents {
            workload: Workload::new([cluster, namespace, if kind.is_empty() { text("resource") } else { kind }, name]),
            workload_labels: row.labels("workload_labels"),
            team: ArcStr::new(),
            times: Repeats::default(),
            finding_id: text("finding_id").into(),
            check_id: text("check_id").into(),
            severity: incident.severity,
            is_certain: incident.certainty == Certainty::Certain,
            outcome: text("outcome").into(),
            author: text(if text("origin_user").is_empty() { "user" } else { "origin_user" }).into(),
            field: text("field").into(),
            message: clip(text("message"), LONGEST).into(),
        };
        let shared = (&new.check_id, new.severity, new.is_certain, &new.outcome, &new.author, &new.field);
        let group = all.entry((new.workload.clone(), format!("{shared:?}"))).or_insert_with(|| new.clone());
        if group.times.add(row.time("time")) {
            new.times = group.times;
            *group = new;
        }
    }
}
