//! A shard joined to its commit log.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use podtrail_audit::Entry;
use podtrail_core::{Shard, Source, SourceId};
pub(crate) use podtrail_lake::Outcome;
use podtrail_lake::{Lake, Saved, ShardId, Writer, pack_state, unpack_state};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::pipeline::Run;

/// Rows go to the encoder in batches of about this size.
const BATCH_BYTES: usize = 1 << 20;
/// The most work that a killed replay loses.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// How much Parquet a replay lets wait for a commit. It grows with the state, which each commit has to save.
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

/// After a lost commit or an error, drop it. Opening it again reloads.
pub(crate) struct Sink {
    pub(crate) shard: Shard,
    writer: Writer,
    run: Run,
    role: Role,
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
        let mut shard = Shard::new(run.settings.clone());
        let restored = unpack_state(&writer.take_state()).and_then(|state| shard.restore(state));
        restored.with_context(|| damaged_state(run))?;
        Ok(Self { shard, writer, run: run.clone(), role, inheritance, committed: Instant::now(), room: LEAST_ROOM })
    }

    /// Opens a source of the shard, under the cluster that the run forces, if any.
    pub(crate) fn source(&mut self, source: Source) -> SourceId {
        self.shard.open(Source { cluster: self.run.cluster(source.cluster), ..source })
    }

    /// Gives the shard a source's next entries: whole messages, which name the cluster `header`.
    pub(crate) fn push(&mut self, source: SourceId, header: Option<&str>, entries: Vec<Entry>) -> anyhow::Result<()> {
        if !self.inheritance.state.is_empty() {
            for cluster in self.shard.unmet_clusters(source, header, &entries) {
                let adopted = unpack_state(&self.inheritance.state).and_then(|state| self.shard.adopt(&cluster, state));
                adopted.with_context(|| damaged_state(&self.run))?;
            }
        }
        self.shard.push(source, header, entries);
        if self.shard.row_bytes() >= BATCH_BYTES { self.encode_rows() } else { Ok(()) }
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
        self.encode_rows()?;
        if self.role == Role::Replay {
            self.shard.mark_replayed();
        }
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
        let waiting = self.writer.waiting_bytes();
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
            "another podtrail wrote to the lake {} during this replay: run it again once the other has stopped",
            self.run.lake
        );
        Ok(())
    }

    fn encode_rows(&mut self) -> anyhow::Result<()> {
        for batch in self.shard.take_rows() {
            self.writer.append(batch.table.name(), batch.date, batch.rows).context("cannot encode rows")?;
        }
        Ok(())
    }
}

fn damaged_state(run: &Run) -> String {
    format!("the state in the lake {} is damaged, so restore it from a backup or start a new lake", run.lake)
}
