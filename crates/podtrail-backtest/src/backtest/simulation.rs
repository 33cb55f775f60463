//! Puts the writes to pods and workloads in the order of time, and passes each to its namespace's ledger.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::NaiveDate;
use podtrail_kube::Tree;
use podtrail_kube::quota::Charge;
use podtrail_violations::Row;

use super::judge::{Findings, Judge};
use super::ledger::{Ledger, Step};
use super::pod_resources::PodResources;
use super::revision::{Change, Place, object_key};
use super::times::Times;

/// The finalizer of every Job's pods, which their controller takes away as soon as they end.
const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";

/// The past under the proposed LimitRanges and quotas.
#[derive(Default)]
pub(super) struct Simulation<'a> {
    pub(super) ledgers: HashMap<Place, Ledger<'a>>,
    /// The findings of each refused request, by the number of its row.
    pub(super) refused: HashMap<u64, Findings>,
    /// The lake has its days in order, but a log that was loaded late comes last within its day.
    day: Option<NaiveDate>,
    waiting: HashMap<Place, Vec<(u64, Step)>>,
    /// Lets the replicas among the waiting steps share their resources.
    interned: HashSet<Arc<PodResources>>,
}

impl<'a> Simulation<'a> {
    /// Takes the next row of `revisions`, if the proposal has LimitRanges or quotas for its namespace.
    pub(super) fn add(&mut self, judge: Judge<'a>, times: Times, number: u64, row: Row<'_>) -> anyhow::Result<()> {
        let Some(limits) = judge.proposal.limits.get(row.text("namespace")) else { return Ok(()) };
        let (time, change, has_spec) = (row.time("time"), Change::of(row), !row.text("spec").is_empty());
        if self.day.replace(time.date_naive()) != Some(time.date_naive()) {
            self.flush()?;
        }
        if change == Change::Unchanged && !has_spec {
            return Ok(());
        }
        let (place, is_pod) = (Place::of(row), row.text("kind") == "Pod");
        let resources = (is_pod && has_spec).then(|| PodResources::read(row)).transpose()?.map(|read| {
            let shared = self.interned.get(&read).cloned().unwrap_or_else(|| Arc::new(read));
            self.interned.insert(shared.clone());
            shared
        });
        let object = Tree::parse(row.text("object")).unwrap_or_default();
        let [owners, finalizers] = ["ownerReferences", "finalizers"].map(|key| object["metadata"][key].items());
        let owner = owners.iter().find(|owner| owner["controller"] == true.into());
        let step = Step {
            name: (!is_pod).then(|| ["kind", "name"].map(|column| row.text(column).to_owned())),
            owner: owner.map(|owner| ["kind", "name"].map(|key| owner[key].text().to_owned())),
            is_held: is_pod && finalizers.iter().any(|finalizer| finalizer.as_str() != Some(JOB_TRACKING)),
            time,
            change,
            key: (!row.text("name").is_empty()).then(|| object_key(row)),
            is_resize: row.text("subresource") == "resize",
            count: resources.is_none().then(|| Charge::of_object(row.text("api_group"), row.text("resource"))),
            resources,
        };
        self.ledgers.entry(place.clone()).or_insert_with(|| Ledger::new(judge, &place, limits, times));
        self.waiting.entry(place).or_default().push((number, step));
        Ok(())
    }

    /// Applies the steps that wait. Call it after the last row.
    pub(super) fn flush(&mut self) -> anyhow::Result<()> {
        self.interned.clear();
        for (place, mut steps) in self.waiting.drain() {
            let ledger = self.ledgers.get_mut(&place).expect("a namespace gets its ledger with its first step");
            steps.sort_by_key(|(_, step)| step.time);
            for (number, step) in steps {
                self.refused.extend(Some((number, ledger.apply(step)?)).filter(|(_, found)| !found.is_empty()));
            }
        }
        Ok(())
    }
}
