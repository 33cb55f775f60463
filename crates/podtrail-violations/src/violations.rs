//! A lake's violations as of one snapshot: its checkpoint, with the later commits folded in.

use std::ops::RangeBounds;

use arcstr::ArcStr;
use chrono::NaiveDate;
use foldhash::HashMap;
use podtrail_audit::{Micros, date, midnight};
use podtrail_core::Table;
use podtrail_lake::Snapshot;

use crate::checkpoint::{self, Checkpoint};
use crate::error::Result;
use crate::row::Row;
use crate::scan::each_row;
use crate::steps::Steps;

/// A lake's violations, live objects, namespaces and coverage. [`View`](crate::View) reads them by the current rules.
///
/// A clone shares the state of each namespace until one of them changes it.
#[derive(Clone)]
pub struct Violations {
    pub(crate) snapshot: Snapshot,
    pub(crate) state: Checkpoint,
    /// The start of the first day that retention keeps.
    pub(crate) cutoff: Micros,
    /// Whether `state` is ahead of the lake's checkpoint.
    pub(crate) is_changed: bool,
}

impl Violations {
    /// Loads the lake's checkpoint and folds the commits after it. A lake without one is folded from its start. It
    /// writes nothing.
    pub async fn load(snapshot: &Snapshot) -> Result<Self> {
        // While the lake has all its rows, a checkpoint is only a shortcut.
        let has_all_rows = snapshot.retained_from().is_none();
        let state = match read_checkpoint(snapshot).await {
            Ok(state) if has_all_rows && state.resolved.has_lost_file(snapshot) => Checkpoint::default(),
            Err(error) if has_all_rows && error.is_damage() => {
                tracing::warn!("{error}. The violations are worked out again from the lake's rows");
                Checkpoint::default()
            }
            state => state?,
        };
        let mut violations = Self { state, ..Self::none(snapshot) };
        violations.fold_new_commits().await?;
        Ok(violations)
    }

    /// Those of a lake without rows, for a reader that needs only their columns.
    pub fn none(snapshot: &Snapshot) -> Self {
        let cutoff = snapshot.retained_from().map_or(Micros::MIN, midnight);
        Self { snapshot: snapshot.clone(), state: Checkpoint::default(), cutoff, is_changed: false }
    }

    /// Moves on to a later snapshot of the same lake. After an error, load the violations again.
    pub async fn advance(&mut self, snapshot: &Snapshot) -> Result<()> {
        let [known, saved] = [&self.snapshot, snapshot].map(|it| it.attachment_id(checkpoint::ATTACHMENT));
        if known != saved || !snapshot.position().includes(&self.state.position) {
            *self = Self::load(snapshot).await?;
            return Ok(());
        }
        self.snapshot = snapshot.clone();
        self.fold_new_commits().await
    }

    /// The snapshot that they are of.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    async fn fold_new_commits(&mut self) -> Result<()> {
        let (snapshot, state) = (&self.snapshot, &mut self.state);
        if state.position == *snapshot.position() {
            return Ok(());
        }
        self.is_changed = true;
        let position = std::mem::replace(&mut state.position, snapshot.position().clone());
        let new_files = |table: Table| (table, snapshot.files_after(table.name(), &position));

        let columns = ["time", "end", "cluster", "kind", "events", "levels"];
        let add_span = |span: Row<'_>| state.cluster_mut(span.text("cluster")).coverage.add(span);
        each_row(snapshot, new_files(Table::Spans), &columns, add_span).await?;
        state.clusters.values_mut().for_each(|cluster| cluster.coverage.compress());

        let columns = ["time", "cluster", "kind", "name", "change", "labels"];
        let add_namespace = |row: Row<'_>| {
            if row.text("kind") == "Namespace" {
                state.namespace_mut(row.text("cluster"), row.text("name")).0.note_revision(row);
            }
        };
        each_row(snapshot, new_files(Table::NamespaceRevisions), &columns, add_namespace).await?;

        // The fold takes steps in time order. A namespace that gets an older one is set aside, with its oldest time.
        let mut late = HashMap::<(ArcStr, ArcStr), Micros>::default();
        let mut steps = Steps::after(snapshot, &position);
        let days = steps.days();
        for &day in &days {
            let fold = steps.read_day(day, |step| {
                let (namespace, resolved) = state.namespace_mut(step.cluster, step.namespace);
                let name = || (step.cluster.into(), step.namespace.into());
                if step.time < namespace.head.clock || (!late.is_empty() && late.contains_key(&name())) {
                    late.entry(name()).and_modify(|oldest| *oldest = step.time.min(*oldest)).or_insert(step.time);
                    return Ok(());
                }
                namespace.apply(step, recent(&days), &mut resolved.unsaved)
            });
            fold.await?;
        }
        self.fold_again(late, ..).await
    }

    /// Takes each of these namespaces back to a state before its time, and folds its later steps of `days`.
    pub(crate) async fn fold_again(
        &mut self,
        namespaces: HashMap<(ArcStr, ArcStr), Micros>,
        days: impl RangeBounds<NaiveDate>,
    ) -> Result<()> {
        let (mut clocks, mut first_day) = (HashMap::default(), NaiveDate::MAX);
        for (name, time) in namespaces {
            let (namespace, _) = self.state.namespace_mut(&name.0, &name.1);
            // A head that is its own base cannot go back, but may have newer steps to take in.
            let day = namespace.rewind(time).unwrap_or(date(time.max(namespace.head.clock)));
            first_day = first_day.min(day);
            clocks.insert(name, namespace.head.clock);
        }
        self.state.resolved.withdraw(&clocks);
        let by_name: HashMap<_, _> =
            clocks.iter().map(|((cluster, name), clock)| ((&**cluster, &**name), *clock)).collect();
        let is_unfolded =
            |cluster: &str, name: &str, time| by_name.get(&(cluster, name)).is_some_and(|&clock| time > clock);
        let mut steps = Steps::in_order(&self.snapshot, first_day, &is_unfolded);
        let all_days = steps.days();
        for &day in all_days.iter().filter(|day| days.contains(day)) {
            let fold = steps.read_day(day, |step| {
                let (namespace, resolved) = self.state.namespace_mut(step.cluster, step.namespace);
                namespace.apply(step, recent(&all_days), &mut resolved.unsaved)
            });
            fold.await?;
        }
        Ok(())
    }
}

/// The first of `days` whose start is worth keeping for late rows. The last may come from a wrong clock.
fn recent(days: &[NaiveDate]) -> NaiveDate {
    days[days.len().saturating_sub(2)]
}

async fn read_checkpoint(snapshot: &Snapshot) -> Result<Checkpoint> {
    snapshot.attachment(checkpoint::ATTACHMENT).await?.map_or_else(|| Ok(Checkpoint::default()), Checkpoint::decode)
}

/// Checks that this release can read every part of the lake's checkpoint.
pub async fn verify(snapshot: &Snapshot) -> Result<()> {
    let mut checkpoint = read_checkpoint(snapshot).await?;
    checkpoint.states_mut().try_for_each(|state| state.fold().map(drop))?;
    for day in checkpoint.resolved.days(..) {
        checkpoint.resolved.read(snapshot, day).await?;
    }
    Ok(())
}
