//! Tells from rows that are not yet committed whether they could open or resolve a violation, or are an incident.
//!
//! A stream commits early for such rows. This only decides when rows are committed, so it may err, and is much cheaper
//! than the fold: it counts the live objects that have each subject, and reports a count that leaves or reaches zero.

use foldhash::HashMap;
use podtrail_core::{Batch, Table};
use podtrail_state::Change;

use crate::fold::{Key, is_incident, key};
use crate::row::{Cell, cells};
use crate::violation::Violation;

const WORKLOAD: [&str; 4] = ["cluster", "namespace", "workload_kind", "workload_name"];

/// Notices the rows that could cause an alert. Its memory is that of the live objects that have findings.
#[derive(Default)]
pub struct ChangeDetector {
    /// The subjects that each live object has.
    objects: HashMap<Key, Vec<Key>>,
    /// How many of those objects have each subject.
    holders: HashMap<Key, u32>,
}

impl ChangeDetector {
    /// Starts from the violations that are `open`, and takes each to be held by its workload's own object.
    pub fn new(open: impl IntoIterator<Item = Violation>) -> Self {
        let mut detector = Self::default();
        for it in open {
            let workload = key(0, &[&it.cluster, &it.namespace, &it.workload_kind, &it.workload_name]);
            let subject = key(workload, &[&it.check_id, &it.container, &it.field, it.certainty.into()]);
            detector.hold(workload, subject);
        }
        detector
    }

    /// Takes in a shard's next rows, which must have each revision together with its findings.
    pub fn detects_change(&mut self, batches: &[Batch]) -> bool {
        let of = |table| batches.iter().filter(move |batch| batch.table == table).map(|batch| &batch.rows);
        let (mut is_changed, mut found) = (false, HashMap::<&str, Vec<Key>>::default());
        for rows in of(Table::Findings) {
            let subjects = cells(rows, ["container", "field", "certainty"]).zip(cells(rows, WORKLOAD));
            for (finding, (rest, workload)) in cells(rows, ["outcome", "revision_id", "check_id"]).zip(subjects) {
                let ([_, revision, check], [container, field, certainty]) = (finding, rest);
                if is_incident(finding) {
                    is_changed = true;
                } else {
                    let subject =
                        key(key(0, &workload.map(Cell::text)), &[check, container, field, certainty].map(Cell::text));
                    found.entry(revision.text()).or_default().push(subject);
                }
            }
        }
        for rows in of(Table::Revisions) {
            for ([id, change, kind, name], workload) in
                cells(rows, ["revision_id", "change", "kind", "name"]).zip(cells(rows, WORKLOAD))
            {
                let ([id, kind, name], workload) = ([id, kind, name].map(Cell::text), workload.map(Cell::text));
                let ([cluster, namespace, workload_kind, _], change) = (workload, change.change());
                // A pod without a name is never heard of again, so its findings are added to its workload's.
                let object = key(0, &if name.is_empty() { workload } else { [cluster, namespace, kind, name] });
                // A finished run stands for its CronJob until it is deleted, by which time there is a later one.
                let ends = change == Change::Deleted || (change == Change::Finished && workload_kind != "CronJob");
                let is_replaced = !name.is_empty() && (ends || change.has_spec());
                let former = if is_replaced { self.objects.remove(&object) } else { None };
                for subject in found.remove(id).unwrap_or_default() {
                    is_changed |= if ends { !self.holders.contains_key(&subject) } else { self.hold(object, subject) };
                }
                for subject in former.unwrap_or_default() {
                    is_changed |= self.release(subject);
                }
            }
        }
        is_changed
    }

    /// Tells whether the object is the first to have the subject.
    fn hold(&mut self, object: Key, subject: Key) -> bool {
        let subjects = self.objects.entry(object).or_default();
        if subjects.contains(&subject) {
            return false;
        }
        subjects.push(subject);
        let holders = self.holders.entry(subject).or_default();
        *holders += 1;
        *holders == 1
    }

    /// Tells whether no object has the subject any more.
    fn release(&mut self, subject: Key) -> bool {
        let holders = self.holders.entry(subject).or_insert(1);
        *holders -= 1;
        *holders == 0 && self.holders.remove(&subject).is_some()
    }
}
