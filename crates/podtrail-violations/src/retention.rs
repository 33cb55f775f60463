//! What retention keeps of the days that it drops.
//!
//! The fold's state at the cut-off becomes the checkpoint's base, so violations need none of the old rows. Those that
//! stay describe the objects that were there at the cut-off, for `history --at`, `running` and the backtest.

use arcstr::ArcStr;
use arrow::array::{BooleanArray, RecordBatch};
use chrono::NaiveDate;
use foldhash::HashMap;
use podtrail_audit::{Micros, midnight};
use podtrail_core::Table;
use podtrail_lake::{Position, Snapshot};

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::fold::{Key, id};
use crate::row::{Cell, Row, passing};
use crate::scan::each_row;
use crate::violations::Violations;

const NAMESPACE_COLUMNS: [&str; 6] = ["cluster", "kind", "namespace", "name", "time", "change"];

/// The lake as the first kept day began.
pub(crate) struct Retention {
    pub(crate) first_day: NaiveDate,
    /// The commits from which it was worked out.
    position: Position,
    base: Checkpoint,
    /// For each pod and workload that had not been deleted, the time of the revision that gave it its spec.
    objects: HashMap<Key, Micros>,
    /// For each Namespace and LimitRange, the time of its last row, and whether that deleted it.
    namespace_objects: HashMap<[ArcStr; 4], (Micros, bool)>,
}

impl Retention {
    pub(crate) async fn plan(violations: &Violations, first_day: NaiveDate) -> Result<Self> {
        let (snapshot, cutoff) = (&violations.snapshot, midnight(first_day));
        let mut past = violations.clone();
        let every_namespace =
            past.state.namespaces().map(|(cluster, name, _)| ((cluster.clone(), name.clone()), cutoff));
        past.fold_again(every_namespace.collect(), ..first_day).await?;

        let mut objects = HashMap::default();
        for cluster in past.state.clusters.values_mut() {
            for namespace in cluster.namespaces.values_mut() {
                namespace.sweep(Micros::MIN, &mut Vec::new())?;
                objects.extend(namespace.head.fold()?.objects().map(|object| (object.key, object.revised_at)));
                namespace.head.pack();
            }
        }

        let (table, mut namespace_objects) = (Table::NamespaceRevisions, HashMap::default());
        let note = |row: Row<'_>| {
            let (name, last) = namespace_row(NAMESPACE_COLUMNS.map(|column| row.cell(column)));
            namespace_objects.entry(name).and_modify(|known| *known = last.max(*known)).or_insert(last);
        };
        each_row(snapshot, (table, snapshot.files(table.name(), ..first_day)), &NAMESPACE_COLUMNS, note).await?;
        Ok(Self { first_day, position: snapshot.position().clone(), base: past.state, objects, namespace_objects })
    }

    /// Whether it still holds for a later snapshot, because no commit since has added to the old days.
    pub(crate) fn holds_for(&self, snapshot: &Snapshot) -> bool {
        snapshot.files_after(Table::Revisions.name(), &self.position).iter().all(|file| file.date >= self.first_day)
    }

    /// Makes the violations independent of the rows that are dropped.
    pub(crate) fn absorb(&self, violations: &mut Violations) {
        let cutoff = midnight(self.first_day);
        for (cluster, name, base) in self.base.namespaces() {
            violations.state.namespace_mut(cluster, name).0.set_base(base.head.clone(), cutoff);
        }
        for cluster in violations.state.clusters.values_mut() {
            cluster.namespaces.retain(|_, namespace| !namespace.was_gone_before(cutoff));
        }
        (violations.cutoff, violations.is_changed) = (cutoff, true);
    }

    /// True for each row of an old day that stays.
    pub(crate) fn keeps(&self, table: Table, batch: &RecordBatch) -> BooleanArray {
        let is_current = |object: Cell<'_>, time: Cell<'_>, has_spec: bool| {
            let revised_at = id(object).and_then(|key| self.objects.get(&key));
            revised_at.is_some_and(|&revised_at| !has_spec || time.micros() >= Some(revised_at))
        };
        match table {
            Table::Revisions => passing(batch, ["object_id", "time", "change"], |[object, time, change]| {
                is_current(object, time, change.change().has_spec())
            }),
            Table::Findings => passing(batch, ["object_id", "time", "revision_id"], |[object, time, revision]| {
                !revision.text().is_empty() && is_current(object, time, true)
            }),
            Table::NamespaceRevisions => passing(batch, NAMESPACE_COLUMNS, |cells| {
                let (name, (time, _)) = namespace_row(cells);
                self.namespace_objects.get(&name) == Some(&(time, false))
            }),
            _ => vec![table == Table::Spans; batch.num_rows()].into(),
        }
    }
}

/// The object that a row of `namespace_revisions` is about, the row's time, and whether it deleted the object.
fn namespace_row([cluster, kind, namespace, name, time, change]: [Cell<'_>; 6]) -> ([ArcStr; 4], (Micros, bool)) {
    let object = [cluster, kind, namespace, name].map(|cell| cell.text().into());
    (object, (time.micros().unwrap_or_default(), change.text() == "deleted"))
}
