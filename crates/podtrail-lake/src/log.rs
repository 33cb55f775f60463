//! A shard's commit log: entries numbered from 1 without gaps, never changed and never deleted.

use std::time::Duration;

use bytes::Bytes;
use chrono::NaiveDate;
use futures::TryStreamExt;
use object_store::{ObjectStoreExt, PutMode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lake::{check_format, found};
use crate::layout::{self, FileName};
use crate::state::Chain;
use crate::{Error, Lake, Result, ShardId};

/// How often an entry is put while the store says neither that it is there nor that another is.
const PUTS: u32 = 5;

/// One commit. The default stands before the first, as number 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) format: u32,
    pub(crate) number: u64,
    /// Names its writer's try, and the files that were written for it.
    pub(crate) attempt: String,
    /// The table and date of each Parquet file.
    pub(crate) files: Vec<(String, NaiveDate)>,
    pub(crate) has_state: bool,
    pub(crate) chain: Chain,
    pub(crate) metadata: Value,
}

impl Lake {
    /// The newest entry, found in a number of requests that grows with the logarithm of the log's length.
    pub(crate) async fn head(&self, shard: ShardId) -> Result<Entry> {
        let (mut present, mut absent) = (0, 1);
        while self.has_entry(shard, absent).await? {
            (present, absent) = (absent, absent * 2);
        }
        while absent - present > 1 {
            let middle = present.midpoint(absent);
            if self.has_entry(shard, middle).await? { present = middle } else { absent = middle }
        }
        if present == 0 { Ok(Entry::default()) } else { self.entry(shard, present).await }
    }

    pub(crate) async fn has_entry(&self, shard: ShardId, number: u64) -> Result<bool> {
        Ok(found(self.store.head(&layout::entry(shard, number)).await)?.is_some())
    }

    pub(crate) async fn entry(&self, shard: ShardId, number: u64) -> Result<Entry> {
        let path = layout::entry(shard, number);
        let json = self.get(&path).await?.ok_or_else(|| Error::damaged(&path, "it is missing"))?;
        check_format(&path, &json)?;
        serde_json::from_slice(&json).map_err(|cause| Error::damaged(&path, cause))
    }

    /// Creates an entry. False if another writer took its number. After an error the outcome is unknown.
    pub(crate) async fn append(&self, shard: ShardId, entry: &Entry) -> Result<bool> {
        let path = layout::entry(shard, entry.number);
        let json = Bytes::from(serde_json::to_vec(entry).expect("an entry is plain data"));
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
        for (table, date) in &entry.files {
            let staged = layout::staged(shard, entry.number, &entry.attempt, table, *date);
            found(self.store.rename(&staged, &FileName::committed(shard, entry.number).path(table, *date)).await)?;
        }
        Ok(())
    }

    /// Deletes what a published entry has made useless: files staged by losers and by the killed, and superseded state.
    pub(crate) async fn sweep(&self, shard: ShardId, entry: &Entry) -> Result<()> {
        for (folder, first_needed) in
            [(layout::staging(shard), entry.number + 1), (layout::states(shard), entry.chain.base)]
        {
            let mut paths: Vec<_> = self.store.list(Some(&folder)).map_ok(|file| file.location).try_collect().await?;
            paths.retain(|path| layout::commit_of(path).is_some_and(|number| number < first_needed));
            self.delete(paths).await?;
        }
        Ok(())
    }
}
