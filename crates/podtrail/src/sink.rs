//! A shard joined to its commit log.

#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use chrono::NaiveDate;
use podtrail_audit::Entry;
use podtrail_core::{Archive, ArchiveError, Batch, Shard, Source, SourceId, Table};
pub(crate) use podtrail_lake::Outcome;
use podtrail_lake::{Lake, Saved, ShardId, Writer, pack_state, unpack_state};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::pipeline::Run;
use crate::threads::Threads;

/// Rows go to the encoder in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;
/// The most work that a killed replay loses.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// How much Parquet and how many deletions a replay lets wait for a commit. It grows with the state, which each commit
/// has to save.
const LEAST_ROOM: usize = 6 << 20;
const ROOM_PER_OBJECT: usize = 256;

/// The runtime for all storage and network calls. Block on it only from a thread that is not one of its own.
pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("the system can start threads"));
    &RUNTIME
}

/// Who writes, and so to which shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "kafka"), allow(dead_code, reason = "only a stream has the other roles"))]
pub(crate) enum Role {
    Replay,
    Topic,
    Partition { index: u32, count: u32 },
}

/// A lake, for a shard to read back what it has applied.
struct Committed(Lake);

impl Archive for Committed {
    fn read(
        &self,
        table: Table,
        days: RangeInclusive<NaiveDate>,
        schema: &SchemaRef,
        each: &mut dyn FnMut(&RecordBatch),
    ) -> Result<(), ArchiveError> {
        Ok(runtime().block_on(self.0.read(table.name(), days, schema, |batch| each(&batch)))?)
    }
}

/// The lake's own error again, by which a stream knows whether to try again.
pub(crate) fn archive_error(error: ArchiveError, lake: &str) -> anyhow::Error {
    let error =
        error.downcast::<podtrail_lake::Error>().map_or_else(anyhow::Error::from_boxed, |error| (*error).into());
    error.context(format!("cannot read what the lake {lake} has applied"))
}

/// The shards that hold a lake's clusters: its partitions' if it has any, and then `topic`, which has the rest.
fn shards_of(run: &Run) -> anyhow::Result<(Lake, Vec<ShardId>)> {
    let opened: podtrail_lake::Result<_> = runtime().block_on(async {
        let lake = Lake::open(&run.lake).await?;
        let shards = lake.shards().await?;
        Ok((lake, shards))
    });
    let (lake, mut shards) = opened.with_context(|| format!("cannot open the lake {}", run.lake))?;
    shards.sort_by_key(|shard| (*shard == ShardId::Topic, *shard));
    Ok((lake, shards))
}

fn restore(lake: &Lake, state: &[u8], run: &Run) -> anyhow::Result<Shard> {
    let mut shard = Shard::with_archive(run.settings.clone(), Box::new(Committed(lake.clone())));
    unpack_state(state).and_then(|state| shard.restore(state)).with_context(|| damaged_state(run))?;
    Ok(shard)
}

/// After a lost commit or an error, drop it. Opening it again reloads.
pub(crate) struct Sink {
    pub(crate) shard: Shard,
    writer: Writer,
    run: Run,
    /// What the `topic` shard left for the partition shards that follow it.
    inheritance: Saved,
    committed: Instant,
    /// The room for Parquet when it was last worked out, which takes counting the objects.
    room: usize,
}

impl Sink {
    /// Makes the lake if need be, finishes the shard's last commit, and restores its state.
    pub(crate) fn open(run: &Run, role: Role) -> anyhow::Result<Self> {
        Self::open_in(Lake::create(&run.lake), run, role)
    }

    /// The shards of an existing lake, only to be read. A cluster's state is in the first that has it.
    pub(crate) fn restored(run: &Run) -> anyhow::Result<Vec<Shard>> {
        let (lake, shards) = shards_of(run)?;
        let saved =
            |shard| runtime().block_on(lake.saved(shard)).with_context(|| format!("cannot open the lake {}", run.lake));
        shards.into_iter().map(|shard| restore(&lake, &saved(shard)?.state, run)).collect()
    }

    /// Makes a change to each shard of an existing lake that can be written, and commits it.
    pub(crate) fn change_each(run: &Run, mut change: impl FnMut(&mut Shard)) -> anyhow::Result<()> {
        let (lake, mut shards) = shards_of(run)?;
        let is_split = shards.first().is_some_and(|first| *first != ShardId::Topic);
        shards.retain(|shard| !is_split || *shard != ShardId::Topic);
        for id in shards {
            let opened = runtime().block_on(lake.writer(id));
            let mut writer = opened.with_context(|| format!("cannot open the lake {}", run.lake))?;
            let shard = restore(&lake, &writer.take_state(), run)?;
            let mut sink = Self::of(shard, writer, run, Saved::default());
            change(&mut sink.shard);
            sink.commit_replay()?;
        }
        Ok(())
    }

    fn of(shard: Shard, writer: Writer, run: &Run, inheritance: Saved) -> Self {
        Self { shard, writer, run: run.clone(), inheritance, committed: Instant::now(), room: LEAST_ROOM }
    }

    fn open_in(lake: impl Future<Output = podtrail_lake::Result<Lake>>, run: &Run, role: Role) -> anyhow::Result<Self> {
        let opened: podtrail_lake::Result<_> = runtime().block_on(async {
            let lake = lake.await?;
            let Role::Partition { index, count } = role else {
                return Ok((lake.writer(ShardId::Topic).await?, Saved::default()));
            };
            let writer = lake.writer(ShardId::Partition { index, count }).await?;
            Ok((writer, lake.saved(ShardId::Topic).await?))
        });
        let (mut writer, inheritance) = opened.with_context(|| format!("cannot open the lake {}", run.lake))?;
        let state = writer.take_state();
        let mut shard = restore(writer.lake(), &state, run)?;
        if role != Role::Replay {
            shard.recheck(false);
        }
        Ok(Self::of(shard, writer, run, inheritance))
    }

    /// Opens a source of the shard, under the cluster that the run forces, if any.
    pub(crate) fn source(&mut self, source: Source) -> SourceId {
        self.shard.open(Source { cluster: self.run.cluster(source.cluster), ..source })
    }

    /// Gives the shard a source's next entries: whole messages, which name the cluster `header`.
    pub(crate) fn order(&mut self, source: SourceId, header: Option<&str>, entries: Vec<Entry>) -> anyhow::Result<()> {
        if !self.inheritance.state.is_empty() {
            for cluster in self.shard.unmet_clusters(source, header, &entries) {
                let adopted = unpack_state(&self.inheritance.state).and_then(|state| self.shard.adopt(&cluster, state));
                adopted.with_context(|| damaged_state(&self.run))?;
                self.shard.recheck(false);
            }
        }
        self.shard.order(source, header, entries);
        Ok(())
    }

    /// [`Self::order`], and applies what is due on this thread.
    pub(crate) fn push(&mut self, source: SourceId, header: Option<&str>, entries: Vec<Entry>) -> anyhow::Result<()> {
        self.order(source, header, entries)?;
        self.apply(&Threads::default())
    }

    /// Applies the events that are due, those of different clusters side by side.
    pub(crate) fn apply(&mut self, threads: &Threads) -> anyhow::Result<()> {
        self.shard.apply_due_in(threads.count(), |jobs| threads.run_all(jobs));
        let rows = if self.shard.row_bytes() >= BATCH_BYTES { self.shard.take_rows() } else { Vec::new() };
        self.encode(rows)
    }

    /// Whether it is time to commit, to keep memory bounded.
    pub(crate) fn is_full(&self) -> bool {
        self.writer.is_full()
    }

    /// The metadata of the last commit; null before the first.
    pub(crate) fn metadata(&self) -> &Value {
        self.writer.metadata()
    }

    /// For a partition's shard, the metadata of the `topic` shard's last commit.
    #[cfg(feature = "kafka")]
    pub(crate) fn topic_metadata(&self) -> &Value {
        &self.inheritance.metadata
    }

    /// Commits the rows so far, the state and `metadata` together.
    pub(crate) fn commit(&mut self, metadata: Value) -> anyhow::Result<Outcome> {
        let rows = self.shard.take_last_rows();
        self.encode(rows)?;
        let mut state = Vec::new();
        if self.shard.has_changed() {
            state =
                pack_state(|out| self.shard.save(self.writer.wants_base(), out)).context("cannot save the state")?;
        }
        let outcome = runtime().block_on(self.writer.commit(state, metadata));
        (self.committed, self.room) = (Instant::now(), LEAST_ROOM);
        outcome.with_context(|| format!("cannot commit to the lake {}", self.run.lake))
    }

    /// Commits a replay's work so far, if that is due.
    pub(crate) fn checkpoint(&mut self) -> anyhow::Result<()> {
        let waiting = self.writer.waiting_bytes() + self.shard.deletion_bytes();
        if waiting > self.room {
            self.room = LEAST_ROOM + ROOM_PER_OBJECT * self.shard.objects();
        }
        let is_due = waiting > self.room || self.is_full() || self.committed.elapsed() >= CHECKPOINT_INTERVAL;
        if is_due { self.commit_replay() } else { Ok(()) }
    }

    /// Applies what is held back, and commits the end of a replay.
    pub(crate) fn finish(&mut self) -> anyhow::Result<()> {
        self.shard.flush();
        self.commit_replay()
    }

    /// A stream's offsets are carried forward, for when it resumes.
    fn commit_replay(&mut self) -> anyhow::Result<()> {
        ensure!(
            self.commit(self.metadata().clone())? != Outcome::Lost,
            "another podtrail wrote to the lake {} meanwhile: run this command again once the other has stopped",
            self.run.lake
        );
        Ok(())
    }

    fn encode(&mut self, rows: Vec<Batch>) -> anyhow::Result<()> {
        if let Some(error) = self.shard.take_failure() {
            return Err(archive_error(error, &self.run.lake));
        }
        for batch in rows {
            self.writer.append(batch.table.name(), batch.date, batch.rows).context("cannot encode rows")?;
        }
        Ok(())
    }
}

fn damaged_state(run: &Run) -> String {
    format!("the state in the lake {} is damaged, so restore it from a backup or start a new lake", run.lake)
}
