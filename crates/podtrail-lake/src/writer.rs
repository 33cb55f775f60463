//! The writer of one shard.

use arrow::array::RecordBatch;
use chrono::NaiveDate;
use futures::{StreamExt, stream};
use object_store::PutPayload;
use object_store::path::Path;
use serde_json::Value;

use crate::current::Current;
use crate::digest::Digest;
use crate::encode::Encoder;
use crate::entry::{Entry, Written};
use crate::error::{Error, Result};
use crate::format::FORMAT;
use crate::lake::Lake;
use crate::log::{self, Log};
use crate::manifest::Manifest;
use crate::shard::ShardId;
use crate::{layout, old_formats, state};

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
    log: Log,
    head: Entry,
    state: Vec<u8>,
    encoder: Option<Encoder>,
    refuses_split: bool,
    needs_base: bool,
    has_committed: bool,
    spent: bool,
}

impl Writer {
    /// Opens a shard's log, and finishes its last commit and the lake's last update. It does not disturb another
    /// writer until it commits.
    ///
    /// A log that lacks an entry is refused, since the commit that took its number would replace that entry's files.
    pub async fn open(lake: &Lake, shard: ShardId) -> Result<Self> {
        refuse_split(&Log::new(&lake.store, shard)).await?;
        Ok(Self { refuses_split: true, ..Self::open_any(lake, shard).await? })
    }

    /// Opens the shard `topic` even if the lake is sharded by partition, for the clusters that no partition has.
    pub async fn open_beside_partitions(lake: &Lake) -> Result<Self> {
        Self::open_any(lake, ShardId::Topic).await
    }

    async fn open_any(lake: &Lake, shard: ShardId) -> Result<Self> {
        let (store, log) = (&lake.store, Log::new(&lake.store, shard));
        let (head, state) = state::load(&log, log::reached(store).await?.of(shard)).await?;
        let Current { manifest, published } = Current::list(store).await?;
        if published.of(shard) < head.number {
            log.publish(&head).await?;
        }
        if let Some((number, _)) = manifest
            && let Some(manifest) = Manifest::read(store, number).await?
        {
            manifest.finish(store).await?;
        }
        let lake = lake.clone();
        Ok(Self {
            lake,
            log,
            head,
            state,
            encoder: None,
            refuses_split: false,
            needs_base: false,
            has_committed: false,
            spent: false,
        })
    }

    /// The shard that it writes.
    pub fn shard(&self) -> ShardId {
        self.log.shard
    }

    /// The number of the shard's last commit; 0 before the first.
    pub fn last_commit(&self) -> u64 {
        self.head.number
    }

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
        self.needs_base || self.head.chain.wants_base(self.head.number + 1)
    }

    /// Makes the next state that is committed a base, with which all earlier state is deleted.
    pub fn require_base(&mut self) {
        self.needs_base = true;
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
            chain: self.head.chain.extended(number, state.len() as u64, self.wants_base()),
            metadata,
        };
        let (log, shard) = (&self.log, self.log.shard);
        if self.refuses_split {
            refuse_split(log).await?;
        }
        if !self.has_committed {
            old_formats::migrate(&log.store).await?;
        }
        let staged = entry.files(shard).map(|(name, _)| layout::staged(&name, &entry.attempt));
        let mut puts: Vec<_> = staged.zip(files.into_values()).collect();
        if entry.has_state {
            puts.push((layout::state(shard, number, &entry.attempt), state.into()));
        }
        if !attempt(log, &entry, puts).await? {
            return Ok(Outcome::Lost);
        }
        // The next entry must not exist until this one is published, because recovery looks only at the newest.
        log.publish(&entry).await?;
        let is_base = entry.chain.base == number;
        if is_base || !self.has_committed {
            match log.sweep(&entry).await {
                // Whoever requires a base relies on the earlier state being gone.
                Err(error) if self.needs_base => return Err(error),
                Err(error) => tracing::warn!("cannot delete unused files: {error}"),
                Ok(()) => {}
            }
        }
        self.needs_base &= !is_base;
        (self.head, self.has_committed, self.spent) = (entry, true, false);
        Ok(Outcome::Committed)
    }
}

/// Once partition shards exist, the clusters' state is in them, and in no shard of another kind or count.
async fn refuse_split(Log { store, shard: wanted }: &Log) -> Result<()> {
    for shard in log::begun_shards(store).await? {
        let ShardId::Partition { count: found, .. } = shard else { continue };
        let is_alike = matches!(*wanted, ShardId::Partition { count, .. } if count == found);
        if !is_alike && Log::new(store, shard).has(1).await? {
            return Err(Error::Split { wanted: *wanted, found });
        }
    }
    Ok(())
}

/// Puts an entry's files and then the entry. False if another writer took its number.
///
/// Once the entry is known not to be in the log its files are deleted, so that attempts do not fill a disk.
async fn attempt(log: &Log, entry: &Entry, files: Vec<(Path, PutPayload)>) -> Result<bool> {
    let store = &log.store;
    let paths = files.iter().map(|(path, _)| path.clone()).collect();
    let put = |(path, bytes): (Path, PutPayload)| async move { store.put(&path, bytes).await };
    // Every put is waited for, or one could land after the deletion.
    let puts: Vec<_> = stream::iter(files).map(put).buffer_unordered(CONCURRENT_PUTS).collect().await;
    let refused = match puts.into_iter().collect() {
        Err(error) => Err(error),
        Ok(()) => match store.create(&layout::entry(log.shard, entry.number), entry.encode()).await {
            Ok(false) => Ok(false),
            Err(error) if store.folder.is_some() && matches!(log.has(entry.number).await, Ok(false)) => Err(error),
            committed_or_unknown => return committed_or_unknown,
        },
    };
    store.discard(paths).await;
    refused
}
