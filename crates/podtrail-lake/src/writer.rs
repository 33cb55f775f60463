//! The writer of one shard.

use arrow::array::RecordBatch;
use chrono::NaiveDate;
use futures::{StreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use serde_json::Value;

use crate::digest::Digest;
use crate::encode::Encoder;
use crate::entry::{Entry, Written};
use crate::lake::FORMAT;
use crate::manifest::MANIFEST_INTERVAL;
use crate::{Error, Lake, Result, ShardId, layout};

const CONCURRENT_PUTS: usize = 8;

/// What came of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The rows, the state and the metadata are in the lake.
    Committed,
    /// There was nothing new, so nothing was written.
    Unchanged,
    /// Another writer committed first. Drop the writer, and all state that was built on its last commit.
    Lost,
}

/// Appends commits to a shard's log, from the entry that was the newest when it was opened.
pub struct Writer {
    lake: Lake,
    shard: ShardId,
    head: Entry,
    state: Vec<u8>,
    encoder: Option<Encoder>,
    swept: bool,
    spent: bool,
}

impl Lake {
    /// Opens a shard's log, and finishes its last commit. It does not disturb another writer until it commits.
    ///
    /// A log that lacks an entry is refused, since the commit that took its number would replace that entry's files.
    pub async fn writer(&self, shard: ShardId) -> Result<Writer> {
        self.refuse_split(shard).await?;
        let in_tables = self.newest_in_tables().await?.get(&shard).copied().unwrap_or(0);
        self.check_log(shard, in_tables).await?;
        let (head, state) = self.load(shard).await?;
        if self.size(&layout::marker(shard, head.number)).await?.is_none() {
            self.publish(shard, &head).await?;
        }
        Ok(Writer { lake: self.clone(), shard, head, state, encoder: None, swept: false, spent: false })
    }

    /// Once partition shards exist, the clusters' state is in them, and in no shard of another kind or count.
    async fn refuse_split(&self, wanted: ShardId) -> Result<()> {
        for shard in self.begun_shards().await? {
            let ShardId::Partition { count: found, .. } = shard else { continue };
            if !matches!(wanted, ShardId::Partition { count, .. } if count == found) && self.has_entry(shard, 1).await?
            {
                return Err(Error::Split { wanted, found });
            }
        }
        Ok(())
    }
}

impl Writer {
    /// The lake that it writes to.
    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    /// The state as of opening, for [`crate::unpack_state`]. The writer keeps no copy.
    pub fn take_state(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.state)
    }

    /// The last commit's metadata; null before the first.
    pub fn metadata(&self) -> &Value {
        &self.head.metadata
    }

    /// Whether the next commit's state must be whole, and not the change since the last.
    pub fn wants_base(&self) -> bool {
        self.head.chain.wants_base(self.head.number + 1)
    }

    /// Adds rows of one UTC date to the next commit. It blocks while the encoder is behind.
    pub fn append(&mut self, table: &str, date: NaiveDate, rows: RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 || self.encoder.get_or_insert_with(Encoder::start).send((table.to_owned(), date), rows)
        {
            return Ok(());
        }
        self.spent = true;
        self.encoder.take().map(Encoder::finish).transpose()?;
        Err(Error::Spent)
    }

    /// Whether it is time to commit, to keep memory bounded.
    pub fn is_full(&self) -> bool {
        self.encoder.as_ref().is_some_and(Encoder::is_full)
    }

    /// How much finished Parquet is waiting in memory for the next commit.
    pub fn waiting_bytes(&self) -> usize {
        self.encoder.as_ref().map_or(0, Encoder::written)
    }

    /// Commits the appended rows with `metadata` and `state`, which is from [`crate::pack_state`], or empty if it has
    /// not changed. After an error the commit may or may not have happened: open a new writer to find out.
    pub async fn commit(&mut self, state: Vec<u8>, metadata: Value) -> Result<Outcome> {
        if self.spent {
            return Err(Error::Spent);
        }
        if self.encoder.is_none() && state.is_empty() && metadata == self.head.metadata {
            return Ok(Outcome::Unchanged);
        }
        self.spent = true;
        let files = self.encoder.take().map(Encoder::finish).transpose()?.unwrap_or_default();
        let number = self.head.number + 1;
        let entry = Entry {
            format: FORMAT,
            number,
            attempt: layout::unique(),
            files: files
                .iter()
                .map(|((table, date), bytes)| Written(table.clone(), *date, Some(Digest::of(bytes))))
                .collect(),
            has_state: !state.is_empty(),
            state_digest: (!state.is_empty()).then(|| Digest::of([&state])),
            chain: self.head.chain.extended(number, state.len() as u64),
            metadata,
        };
        self.lake.refuse_split(self.shard).await?;
        if self.head.format < FORMAT {
            self.lake.upgrade().await?;
        }
        let staged = entry.placements(self.shard).into_iter().map(|placement| placement.staged);
        let mut puts: Vec<_> = staged.zip(files.into_values()).collect();
        if entry.has_state {
            puts.push((layout::state(self.shard, number, &entry.attempt), state.into()));
        }
        if !self.lake.attempt(self.shard, &entry, puts).await? {
            return Ok(Outcome::Lost);
        }
        // The next entry must not exist until this one is published, because recovery looks only at the newest.
        self.lake.publish(self.shard, &entry).await?;
        let wants_manifest = number.is_multiple_of(MANIFEST_INTERVAL);
        if wants_manifest && let Err(error) = self.lake.save_manifest(self.shard, number).await {
            tracing::warn!("cannot write a manifest: {error}");
        }
        if !self.swept || entry.chain.base == number || wants_manifest {
            let swept = self.lake.sweep(self.shard, &entry).await;
            self.swept = swept.inspect_err(|error| tracing::warn!("cannot delete unused files: {error}")).is_ok();
        }
        (self.head, self.spent) = (entry, false);
        Ok(Outcome::Committed)
    }
}

impl Lake {
    /// Puts an entry's files and then the entry. False if another writer took its number.
    ///
    /// Once the entry is known not to be in the log its files are deleted, so that attempts do not fill a disk.
    async fn attempt(&self, shard: ShardId, entry: &Entry, files: Vec<(Path, PutPayload)>) -> Result<bool> {
        let paths = files.iter().map(|(path, _)| path.clone()).collect();
        let put = |(path, bytes): (Path, PutPayload)| async move { self.store.put(&path, bytes).await.map(drop) };
        // Every put is waited for, or one could land after the deletion.
        let puts: Vec<_> = stream::iter(files).map(put).buffer_unordered(CONCURRENT_PUTS).collect().await;
        let refused = match puts.into_iter().collect() {
            Err(error) => Err(Error::Store(error)),
            Ok(()) => match self.append(shard, entry).await {
                Ok(false) => Ok(false),
                Err(error) if self.is_folder && matches!(self.has_entry(shard, entry.number).await, Ok(false)) => {
                    Err(error)
                }
                committed_or_unknown => return committed_or_unknown,
            },
        };
        self.discard(paths).await;
        refused
    }
}
