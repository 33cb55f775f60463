//! Reads the lake's rows for a backtest, and decides which of them the asker may see.

use std::ops::{ControlFlow, Range};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use podtrail_audit::{DAY, midnight};
use podtrail_core::{Settings, Shard, Table};
use podtrail_kube::Labels;
use podtrail_violations::{Row, View, Violations};

use super::proposal::Proposal;
use super::revision::Place;

/// What to try, on which lake, and for whom.
pub struct Request<'a> {
    /// The lake, with its teams and its coverage.
    pub violations: &'a Violations,
    /// The lake's state, which tells what each namespace holds today.
    pub state: &'a Shard,
    /// The lake's rules, for its exceptions and its team label.
    pub settings: &'a Settings,
    /// The rules to try.
    pub proposal: &'a Proposal,
    /// Only the changes from this time on are judged. What is there today always is.
    pub since: Option<DateTime<Utc>>,
    /// Only the changes up to this time are judged.
    pub until: Option<DateTime<Utc>>,
    /// Whether something may be judged and reported.
    pub visible: &'a dyn Fn(&Ownership<'_>) -> bool,
    /// It is told how far the work is, from 0 to 1, before each row and object. `Break` ends it with an error.
    pub progress: &'a dyn Fn(f64) -> ControlFlow<()>,
}

/// Whose a workload or a namespace is.
#[derive(Clone, Copy, Debug)]
pub struct Ownership<'a> {
    /// Its cluster.
    pub cluster: &'a str,
    /// Its namespace.
    pub namespace: &'a str,
    /// The workload's kind. Empty for a namespace as a whole.
    pub workload_kind: &'a str,
    /// The workload's name. Empty for a namespace as a whole.
    pub workload_name: &'a str,
    /// The workload's team. For a namespace as a whole it is the team that has the namespace today.
    pub team: &'a str,
}

pub(super) struct Reader<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) view: View<'a>,
}

impl Reader<'_> {
    /// Gives `each` every row of a table with its number, which is the same at each reading. `progress` is the part of
    /// the whole work that this is.
    pub(super) async fn read(
        &self,
        table: Table,
        progress: Range<f64>,
        mut each: impl FnMut(u64, Row<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let snapshot = self.request.violations.snapshot();
        let files = snapshot.files(table.name(), ..);
        let Some((first, last)) = files.first().zip(files.last()) else { return Ok(()) };
        let (start, end) = (midnight(first.date), midnight(last.date) + DAY);
        let (mut batches, mut number, mut done) = (snapshot.batches(files, table.schema()), 0, 0.0_f64);
        while let Some(batch) = batches.try_next().await? {
            for row in Row::all(&batch) {
                done = done.max((row.time("time").timestamp_micros() - start) as f64 / (end - start) as f64);
                self.report(progress.start + done * (progress.end - progress.start))?;
                each(number, row)?;
                number += 1;
            }
        }
        Ok(())
    }

    pub(super) fn report(&self, progress: f64) -> anyhow::Result<()> {
        ensure!((self.request.progress)(progress).is_continue(), "the backtest was cancelled");
        Ok(())
    }

    /// The team of a row's workload, or of its namespace if it has none. None if it is not visible.
    pub(super) fn visible_team(&self, place: &Place, row: Row<'_>) -> Option<String> {
        let team = self.team(place, row.labels("workload_labels").as_ref());
        self.sees(place, ["workload_kind", "workload_name"].map(|column| row.text(column)), &team).then_some(team)
    }

    pub(super) fn sees_namespace(&self, place: &Place) -> bool {
        self.sees(place, ["", ""], &self.team(place, None))
    }

    fn sees(&self, place: &Place, [workload_kind, workload_name]: [&str; 2], team: &str) -> bool {
        let Place { cluster, namespace } = place;
        (self.request.visible)(&Ownership { cluster, namespace, workload_kind, workload_name, team })
    }

    /// The team of a workload with these labels, or without any that of its namespace.
    pub(super) fn team(&self, place: &Place, workload_labels: Option<&Labels>) -> String {
        self.view.team(&place.cluster, &place.namespace, workload_labels, None).to_string()
    }
}
