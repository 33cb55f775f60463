//! Compaction: a shard's files of one day become one, without the rows that retention drops.
//!
//! It writes no entry, so it cannot unseat a writer. The merged file appears in one step, and from then on covers its
//! sources, so a kill at any point leaves each row live exactly once.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use chrono::{NaiveDate, TimeDelta, Utc};
use futures::TryStreamExt;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use tokio::io::AsyncWriteExt;

use crate::encode::parquet_writer;
use crate::files::TRIES;
use crate::lake::found;
use crate::layout::{self, FileName};
use crate::read::Reader;
use crate::{Error, Lake, Result, ShardId, TableFile};

const GROUP_ROWS: usize = 128 << 10;

/// Which rows of old days stay.
pub struct Retention<'a> {
    /// The first day that is kept whole.
    pub before: NaiveDate,
    /// The files that `keep` was worked out from. The rows of any other file stay.
    pub known: &'a [TableFile],
    /// True for each row that stays.
    pub keep: &'a (dyn Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Sync),
}

/// What compacting a table did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compacted {
    /// Its live files before.
    pub files_before: u64,
    /// Its live files after.
    pub files_after: u64,
    /// The rows that retention dropped.
    pub rows_dropped: u64,
}

struct Compaction<'a> {
    lake: &'a Lake,
    table: &'a str,
    schema: &'a SchemaRef,
    retention: Option<&'a Retention<'a>>,
    /// The files whose rows are put to the retention.
    expiring: HashSet<&'a Path>,
    /// Each shard's last commit that was wholly published before any listing.
    published: BTreeMap<ShardId, u64>,
}

impl Lake {
    /// Compacts a table with the columns of `schema`, oldest day first. Safe beside writers and other compactors.
    pub async fn compact(
        &self,
        table: &str,
        schema: &SchemaRef,
        retention: Option<&Retention<'_>>,
    ) -> Result<Compacted> {
        self.delete_abandoned().await?;
        let mut published = BTreeMap::new();
        for shard in self.shards().await? {
            let head = self.head(shard).await?;
            self.publish(shard, &head).await?;
            published.insert(shard, head.number);
        }
        let old = retention.iter().flat_map(|rule| rule.known.iter().filter(|file| file.date < rule.before));
        let expiring = old.map(|file| &file.object.location).collect();
        let compaction = Compaction { lake: self, table, schema, retention, expiring, published };

        let listing = self.listing(&Path::from(table)).await?;
        self.delete(listing.covered).await?;
        let days: BTreeSet<_> = compaction.groups(&listing.live).iter().map(|group| group.date).collect();
        let mut rows_dropped = 0;
        for date in days {
            rows_dropped += compaction.day(date).await?;
        }
        let files_after = self.files(table).await?.len() as u64;
        Ok(Compacted { files_before: listing.live.len() as u64, files_after, rows_dropped })
    }

    /// Deletes what killed compactors left, once no live one can still be at work on it.
    async fn delete_abandoned(&self) -> Result<()> {
        let files: Vec<_> = self.store.list(Some(&layout::compacting())).try_collect().await?;
        let abandoned = files.into_iter().filter(|file| Utc::now() - file.last_modified > TimeDelta::days(1));
        self.delete(abandoned.map(|file| file.location).collect()).await
    }
}

/// The files of one shard and day, in commit order, and the name of the file that will cover them.
struct Group<'a> {
    date: NaiveDate,
    sources: Vec<&'a ObjectMeta>,
    merged: FileName,
}

#[derive(Default)]
struct Rows {
    kept: u64,
    dropped: u64,
}

impl Compaction<'_> {
    /// The groups that have something to merge or to drop.
    fn groups<'a>(&self, live: &'a [TableFile]) -> Vec<Group<'a>> {
        let named = live.iter().filter_map(|file| Some((FileName::parse(&file.object.location)?, file)));
        // A listing may have missed a later commit's file and seen its successor's, and a range must have no holes.
        let settled = |name: &FileName| self.published.get(&name.shard).is_some_and(|&head| name.last <= head);
        let named: Vec<_> = named.filter(|(name, _)| settled(name)).collect();
        named
            .chunk_by(|(a, first), (b, second)| (first.date, a.shard) == (second.date, b.shard))
            .filter(|files| files.len() > 1 || self.expiring.contains(&files[0].1.object.location))
            .map(|files| {
                let ((oldest, file), (newest, _)) = (&files[0], &files[files.len() - 1]);
                let merged = FileName::merged(oldest.shard, newest.last, oldest.pass + 1);
                Group { date: file.date, sources: files.iter().map(|(_, file)| &file.object).collect(), merged }
            })
            .collect()
    }

    /// Gives the number of rows dropped.
    async fn day(&self, date: NaiveDate) -> Result<u64> {
        let (folder, mut dropped) = (layout::day(self.table, date), 0);
        for _ in 0..TRIES {
            let listing = self.lake.listing(&folder).await?;
            self.lake.delete(listing.covered).await?;
            let mut overtaken = false;
            for group in self.groups(&listing.live) {
                match self.replace(&group).await {
                    // Another compactor has merged a source away.
                    Err(error) if error.is_not_found() => overtaken = true,
                    rows => dropped += rows?,
                }
            }
            if !overtaken {
                self.lake.delete(self.lake.listing(&folder).await?.covered).await?;
                return Ok(dropped);
            }
        }
        Err(Error::Busy)
    }

    /// Covers a group's files with one, or deletes them if no row stays. Gives the number of rows dropped.
    async fn replace(&self, group: &Group<'_>) -> Result<u64> {
        let (store, staged) = (&self.lake.store, layout::compacting().join(layout::unique()));
        let mut upload = BufWriter::new(store.clone(), staged.clone());
        let rows = match self.merge(group, &mut upload).await {
            Ok(rows) if rows.kept > 0 && (rows.dropped > 0 || group.sources.len() > 1) => {
                upload.shutdown().await.map_err(upload_failed)?;
                store.rename(&staged, &group.merged.path(self.table, group.date)).await?;
                return Ok(rows.dropped);
            }
            unwanted => {
                upload.abort().await?;
                unwanted?
            }
        };
        if rows.kept == 0 {
            // Oldest first, so that a kill never leaves an object's creation without its deletion.
            for source in &group.sources {
                found(store.delete(&source.location).await)?;
            }
        }
        Ok(rows.dropped)
    }

    async fn merge(&self, group: &Group<'_>, upload: &mut BufWriter) -> Result<Rows> {
        let (mut file, mut count) = (parquet_writer::<Vec<u8>>(self.schema.clone(), GROUP_ROWS)?, Rows::default());
        for source in &group.sources {
            let retention = self.retention.filter(|_| self.expiring.contains(&source.location));
            let mut reader = Reader::open(&self.lake.store, source).await?;
            while let Some(rows) = reader.next(self.schema).await? {
                let kept = match retention {
                    Some(retention) => filter_record_batch(&rows, &(retention.keep)(&rows)?)?,
                    None => rows.clone(),
                };
                count.kept += kept.num_rows() as u64;
                count.dropped += (rows.num_rows() - kept.num_rows()) as u64;
                file.write(&kept)?;
                if !file.inner().is_empty() {
                    upload.put(std::mem::take(file.inner_mut()).into()).await?;
                }
            }
        }
        upload.put(file.into_inner()?.into()).await?;
        Ok(count)
    }
}

fn upload_failed(cause: std::io::Error) -> object_store::Error {
    object_store::Error::Generic { store: "upload", source: cause.into() }
}
