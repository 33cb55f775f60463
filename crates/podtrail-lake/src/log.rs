//! A shard's commit log: entries numbered from 1 without gaps, never changed and never deleted.

use std::ops::RangeInclusive;
use std::time::Duration;

use futures::{TryStreamExt, future};
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode, PutPayload};

use crate::entry::Entry;
use crate::{Error, Lake, Result, ShardId, layout};

/// How often an entry is put while the store says neither that it is there nor that another is.
const PUTS: u32 = 5;
pub(crate) const CONCURRENT_READS: usize = 32;

/// The end of a log.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    /// The newest commit.
    pub(crate) number: u64,
    /// The newest commit whose files are all known to have reached their tables: `number`, or the one before.
    pub(crate) published: u64,
}

/// Which entries a log has.
pub(crate) struct LogListing {
    pub(crate) present: Vec<u64>,
    pub(crate) gaps: Vec<RangeInclusive<u64>>,
}

impl LogListing {
    /// An error for each run of missing entries.
    pub(crate) fn errors(&self, shard: ShardId) -> impl Iterator<Item = Error> {
        self.gaps.iter().map(move |gap| {
            let first = layout::entry(shard, *gap.start());
            match gap.end() - gap.start() {
                0 => Error::missing(first),
                _ => Error::damaged(first, format!("it is missing, as is each entry up to {}", gap.end())),
            }
        })
    }
}

impl Lake {
    /// The shards that have a commit, in order.
    pub async fn shards(&self) -> Result<Vec<ShardId>> {
        let mut shards = Vec::new();
        for shard in self.begun_shards().await? {
            if self.head(shard).await?.number > 0 {
                shards.push(shard);
            }
        }
        shards.sort();
        Ok(shards)
    }

    /// Finds the end without listing the log: from the newest marker, by steps that double and then halve.
    pub(crate) async fn head(&self, shard: ShardId) -> Result<Head> {
        let marked = self.newest_in(&layout::markers(shard)).await?;
        let (mut present, mut absent) = (marked, marked + 1);
        while self.has_entry(shard, absent).await? {
            (present, absent) = (absent, absent + (absent - marked));
        }
        while absent - present > 1 {
            let middle = present.midpoint(absent);
            if self.has_entry(shard, middle).await? { present = middle } else { absent = middle }
        }
        Ok(Head { number: present, published: marked.max(present.saturating_sub(1)) })
    }

    pub(crate) async fn newest_entry(&self, shard: ShardId) -> Result<Entry> {
        match self.head(shard).await?.number {
            0 => Ok(Entry::default()),
            number => self.entry(shard, number).await,
        }
    }

    /// The newest commit that has a file in one of a shard's folders; 0 if none has.
    pub(crate) async fn newest_in(&self, folder: &Path) -> Result<u64> {
        Ok(self.commits_in(folder).await?.pop().unwrap_or(0))
    }

    async fn commits_in(&self, folder: &Path) -> Result<Vec<u64>> {
        let files = self.store.list(Some(folder));
        let numbers = files.try_filter_map(|file| future::ok(layout::commit_of(&file.location)));
        let mut numbers: Vec<_> = numbers.try_collect().await?;
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    /// Lists a whole log, which other files show to have reached the commit `reached`.
    pub(crate) async fn list_log(&self, shard: ShardId, reached: u64) -> Result<LogListing> {
        let reached = reached.max(self.newest_in(&layout::markers(shard)).await?);
        let mut present = self.commits_in(&layout::log(shard)).await?;
        let ends: Vec<_> = present.iter().copied().chain([reached + 1]).collect();
        let (mut gaps, mut next) = (Vec::new(), 1);
        for end in ends {
            // A listing can pass an entry's place before it is written, and still see the one after it.
            while next < end && self.has_entry(shard, next).await? {
                present.push(next);
                next += 1;
            }
            if next < end {
                gaps.push(next..=end - 1);
            }
            next = end + 1;
        }
        Ok(LogListing { present, gaps })
    }

    /// Refuses a log that lacks an entry.
    pub(crate) async fn check_log(&self, shard: ShardId, reached: u64) -> Result<()> {
        self.list_log(shard, reached).await?.errors(shard).next().map_or(Ok(()), Err)
    }

    pub(crate) async fn has_entry(&self, shard: ShardId, number: u64) -> Result<bool> {
        Ok(self.size(&layout::entry(shard, number)).await?.is_some())
    }

    pub(crate) async fn entry(&self, shard: ShardId, number: u64) -> Result<Entry> {
        let path = layout::entry(shard, number);
        Entry::decode(&path, &self.get(&path).await?.ok_or_else(|| Error::missing(&path))?)
    }

    /// Creates an entry. False if another writer took its number. After an error the outcome is unknown.
    pub(crate) async fn append(&self, shard: ShardId, entry: &Entry) -> Result<bool> {
        let path = layout::entry(shard, entry.number);
        let json = entry.encode();
        let mut puts = 0;
        loop {
            let Err(error) = self.store.put_opts(&path, json.clone().into(), PutMode::Create.into()).await else {
                return Ok(true);
            };
            // No error proves anything: the put may have landed, and "already exists" may be a passing conflict.
            if let Some(stored) = self.get(&path).await? {
                return Ok(stored == json);
            }
            puts += 1;
            if puts == PUTS {
                return Err(error.into());
            }
            tokio::time::sleep(Duration::from_millis(10 << puts)).await;
        }
    }

    /// Moves an entry's files into their tables, in the order of the tables' names. Anyone may, any number of times.
    ///
    /// A file that is no longer staged has been moved. That, and not a look at the table, is the test, so a file that
    /// compaction has since merged away does not come back.
    pub(crate) async fn publish(&self, shard: ShardId, entry: &Entry) -> Result<()> {
        for placement in entry.placements(shard) {
            self.rename(&placement.staged, &placement.name.path()).await?;
        }
        if entry.has_digests() {
            self.store.put(&layout::marker(shard, entry.number), PutPayload::new()).await?;
        }
        Ok(())
    }

    /// Whether none of an entry's files is still staged.
    pub(crate) async fn is_published(&self, shard: ShardId, entry: &Entry) -> Result<bool> {
        let staged = self.list(&layout::staging(shard)).await?;
        Ok(entry.placements(shard).iter().all(|placement| staged.iter().all(|file| file.location != placement.staged)))
    }

    /// Deletes what a published entry has made useless: files staged by the killed, superseded state, and markers.
    pub(crate) async fn sweep(&self, shard: ShardId, entry: &Entry) -> Result<()> {
        self.delete_before(&layout::staging(shard), entry.number + 1).await?;
        self.delete_before(&layout::states(shard), entry.chain.base).await?;
        self.delete_before(&layout::markers(shard), entry.number).await
    }

    /// Deletes the files in one of a shard's folders that were written for commits before `number`.
    pub(crate) async fn delete_before(&self, folder: &Path, number: u64) -> Result<()> {
        let paths = self.list(folder).await?.into_iter().map(|file| file.location);
        self.delete(paths.filter(|path| layout::commit_of(path).is_some_and(|commit| commit < number)).collect()).await
    }
}
