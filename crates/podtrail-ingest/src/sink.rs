//! A shard joined to its commit log. Every writer's rows and state reach the lake through here.

#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};
use podtrail_core::{Batch, Failure, PanickedEvent, Shard, Source, SourceId};
use podtrail_lake::{Lake, Outcome, Saved, ShardId, Snapshot, Writer, unpack_state};
use serde_json::Value;
use tracing::warn;

use crate::archive::archive_error;
use crate::restore::{damaged_state, empty_shard, shard_ids};
use crate::run::Run;
use crate::threads::Threads;
use crate::writers::Writers;

/// Rows go to the encoder in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;

type UrgencyTest = Box<dyn FnMut(&[Batch]) -> bool + Send>;

/// After a lost commit or an error, drop it. Opening it again reloads.
pub(crate) struct Sink {
    pub(crate) shard: Shard,
    /// The shard's overflow has it too.
    outlet: Arc<Mutex<Outlet>>,
    lake: Lake,
    run: Run,
}

/// Where rows go on their way to a commit.
#[derive(Default)]
struct Outlet {
    writers: Writers,
    /// Sees all rows, and tells whether they should be committed soon.
    urgency_test: Option<UrgencyTest>,
    has_urgent_rows: bool,
    /// Why some rows were lost, after which nothing may be committed.
    failure: Option<anyhow::Error>,
}

impl Outlet {
    fn append(&mut self, rows: Vec<Batch>) {
        self.has_urgent_rows |= self.urgency_test.as_mut().is_some_and(|test| test(&rows));
        if self.failure.is_none() {
            self.failure = rows.into_iter().try_for_each(|batch| self.writers.append(batch)).err();
        }
    }
}

fn lock(outlet: &Mutex<Outlet>) -> MutexGuard<'_, Outlet> {
    outlet.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sink {
    /// Opens one shard of a lake, for a stream. It finishes the shard's last commit, and restores its state.
    #[cfg(any(test, feature = "kafka"))]
    pub(crate) fn open(lake: &Lake, id: ShardId, run: &Run) -> anyhow::Result<Self> {
        Self::of(lake, run, [run.opening(Writer::open(lake, id))])
    }

    /// Opens every shard of a lake. A cluster that no partition's shard has is kept in `topic`.
    pub(crate) fn open_all(lake: &Lake, run: &Run) -> anyhow::Result<Self> {
        let open = |id| match id {
            ShardId::Topic => run.opening(Writer::open_beside_partitions(lake)),
            ShardId::Partition { .. } => run.opening(Writer::open(lake, id)),
        };
        Self::of(lake, run, shard_ids(lake, run)?.into_iter().map(open))
    }

    fn of(lake: &Lake, run: &Run, writers: impl IntoIterator<Item = anyhow::Result<Writer>>) -> anyhow::Result<Self> {
        let (mut shard, outlet) = (empty_shard(lake, run), Arc::<Mutex<Outlet>>::default());
        shard.set_retained_from(run.opening(Snapshot::load(lake))?.retained_from());
        for writer in writers {
            lock(&outlet).writers.add(writer?, &mut shard, run)?;
        }
        // Rows can overflow only once every writer is there.
        let overflow = outlet.clone();
        shard.set_overflow(Arc::new(move |rows| lock(&overflow).append(rows)));
        Ok(Self { shard, outlet, lake: lake.clone(), run: run.clone() })
    }

    /// Makes the next commit replace all saved state, changed or not.
    pub(crate) fn replace_state(&mut self) {
        lock(&self.outlet).writers.replaces_state = true;
    }

    #[cfg(feature = "kafka")]
    pub(crate) fn set_urgency_test(&mut self, test: UrgencyTest) {
        lock(&self.outlet).urgency_test = Some(test);
    }

    /// Opens a source of the shard, under the cluster that the run forces, if any.
    pub(crate) fn source(&mut self, source: Source) -> SourceId {
        self.shard.open(Source { cluster: self.run.cluster(source.cluster), ..source })
    }

    /// Takes over what the `topic` shard has of a cluster, unless this sink has the cluster already.
    pub(crate) fn adopt(&mut self, cluster: &str) -> anyhow::Result<()> {
        if self.shard.state(cluster).is_none() {
            let saved = self.run.opening(Saved::load(&self.lake, ShardId::Topic))?;
            let adopted = unpack_state(&saved.state).and_then(|state| self.shard.adopt(cluster, state));
            adopted.with_context(|| damaged_state(&self.run))?;
        }
        Ok(())
    }

    /// Applies the events that are due, those of different clusters side by side.
    pub(crate) fn apply(&mut self, threads: &Threads) -> anyhow::Result<()> {
        self.shard.apply_due_in(threads.count(), |jobs| threads.run_all(jobs));
        match self.shard.failure() {
            Some(Failure::Archive(error)) => return Err(archive_error(error, &self.run.lake)),
            Some(Failure::Event(event)) => return Err(event.into()),
            None => {}
        }
        let rows = if self.shard.row_bytes() >= BATCH_BYTES { self.shard.take_rows() } else { Vec::new() };
        self.encode(rows)
    }

    /// Commits a row of `rejects` for an event that an earlier sink failed on, so that the next one skips the event.
    /// If another writer commits first, the next sink fails on it again.
    pub(crate) fn reject(mut self, event: &PanickedEvent) -> anyhow::Result<()> {
        warn!("{event}: it becomes a row of `rejects`, and the events since the last commit are read again");
        self.adopt(&event.cluster)?;
        self.shard.reject(event);
        self.commit(None).map(drop)
    }

    /// Whether it is time to commit, to keep memory bounded.
    pub(crate) fn is_full(&self) -> bool {
        lock(&self.outlet).writers.iter().any(Writer::is_full)
    }

    /// Whether a row since the last commit has met the urgency test.
    #[cfg(feature = "kafka")]
    pub(crate) fn has_urgent_rows(&mut self) -> anyhow::Result<bool> {
        let rows = self.shard.take_rows();
        self.encode(rows)?;
        Ok(lock(&self.outlet).has_urgent_rows)
    }

    /// Roughly how much memory waits for the next commit.
    pub(crate) fn waiting_bytes(&self) -> usize {
        lock(&self.outlet).writers.iter().map(Writer::waiting_bytes).sum::<usize>() + self.shard.deletion_bytes()
    }

    /// The metadata of the last commit of a stream's shard. It is null before the first.
    #[cfg(any(feature = "kafka", test))]
    pub(crate) fn metadata(&self) -> Value {
        lock(&self.outlet).writers.iter().next().map(Writer::metadata).cloned().unwrap_or_default()
    }

    /// Commits the rows so far and the state together, with new `metadata` if there is any.
    pub(crate) fn commit(&mut self, metadata: Option<&Value>) -> anyhow::Result<Outcome> {
        self.apply(&Threads::default())?;
        let rows = self.shard.take_last_rows();
        self.encode(rows)?;
        // Nothing is due any more, so saving the state makes no row that could overflow.
        let mut outlet = lock(&self.outlet);
        outlet.has_urgent_rows = false;
        let outcome = outlet.writers.commit(&mut self.shard, metadata);
        outcome.with_context(|| format!("cannot commit to the lake {}", self.run.lake))
    }

    /// Commits for a command that does not reload when it loses.
    pub(crate) fn commit_or_fail(&mut self) -> anyhow::Result<()> {
        ensure!(
            self.commit(None)? != Outcome::Lost,
            "another podtrail wrote to the lake {} meanwhile: run this command again once the other has stopped",
            self.run.lake
        );
        Ok(())
    }

    /// Also fails if rows that overflowed could not be encoded.
    fn encode(&mut self, rows: Vec<Batch>) -> anyhow::Result<()> {
        let mut outlet = lock(&self.outlet);
        outlet.append(rows);
        outlet.failure.take().map_or(Ok(()), Err).context("cannot encode rows")
    }
}
