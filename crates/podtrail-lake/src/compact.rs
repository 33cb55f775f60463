//! Compaction: a shard's files of one day become one, without the rows that retention drops.
//!
//! It writes no entry, so it cannot unseat a writer. The merged file appears in one step, and from then on covers its
//! sources, so a kill at any point leaves each row live exactly once. Where no row stays, a record covers them instead.

use std::collections::{BTreeSet, HashSet};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use chrono::{NaiveDate, TimeDelta, Utc};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use tokio::io::AsyncWriteExt;

use crate::digest::{Digest, Hasher};
use crate::download::Download;
use crate::encode::parquet_writer;
use crate::files::{Listed, Listing, Scope, TRIES};
use crate::layout::{self, FileName, Record};
use crate::manifest::Committed;
use crate::{Error, Lake, Result, TableFile};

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
    /// As of before any listing.
    committed: Committed,
}

impl Lake {
    /// Compacts a table with the columns of `schema`, oldest day first. Safe beside writers and other compactors.
    /// It stops at a file that is missing or damaged.
    pub async fn compact(
        &self,
        table: &str,
        schema: &SchemaRef,
        retention: Option<&Retention<'_>>,
    ) -> Result<Compacted> {
        self.delete_abandoned().await?;
        for shard in self.begun_shards().await? {
            let head = self.head(shard).await?;
            if head.published < head.number {
                self.publish(shard, &self.entry(shard, head.number).await?).await?;
            }
        }
        let compaction = Compaction::new(self, table, schema, retention).await?;
        let listing = compaction.listing(&Scope::table(table)).await?;
        let groups = compaction.groups(&listing.live);
        let names = groups.iter().map(|group| group.oldest).chain(listing.covered.keys());
        let days: BTreeSet<_> = names.map(|name| name.date).collect();
        if let Some(retention) = retention.filter(|_| !compaction.expiring.is_empty()) {
            self.record_cutoff(retention.before).await?;
        }
        let mut rows_dropped = 0;
        for date in days {
            rows_dropped += compaction.day(date).await?;
        }
        let files_after = self.files(table).await?.len() as u64;
        Ok(Compacted { files_before: listing.live.len() as u64, files_after, rows_dropped })
    }

    /// What [`Self::compact`] would do. It writes nothing.
    pub async fn compact_dry_run(
        &self,
        table: &str,
        schema: &SchemaRef,
        retention: Option<&Retention<'_>>,
    ) -> Result<Compacted> {
        let compaction = Compaction::new(self, table, schema, retention).await?;
        let live = compaction.listing(&Scope::table(table)).await?.live;
        let mut done = Compacted { files_before: live.len() as u64, files_after: live.len() as u64, rows_dropped: 0 };
        for group in compaction.groups(&live) {
            let mut count = Rows::default();
            for file in self.download(group.sources).await? {
                compaction.kept_rows(&file, &mut count)?.try_for_each(|rows| rows.map(drop))?;
            }
            done.files_after -= group.sources.len() as u64 - u64::from(count.kept > 0);
            done.rows_dropped += count.dropped;
        }
        Ok(done)
    }

    /// The first day that retention has left whole, if it has ever been applied to a file. Format 1 did not record it.
    pub async fn retained_from(&self) -> Result<Option<NaiveDate>> {
        let cutoffs = self.list(&layout::cutoffs()).await?;
        Ok(cutoffs.iter().filter_map(|file| file.location.filename()?.parse().ok()).max())
    }

    async fn record_cutoff(&self, date: NaiveDate) -> Result<()> {
        let earlier = self.retained_from().await?;
        if earlier < Some(date) {
            self.store.put(&layout::cutoff(date), PutPayload::new()).await?;
            self.delete(earlier.map(layout::cutoff).into_iter().collect()).await?;
        }
        Ok(())
    }

    /// Deletes what killed compactors left, once no live one can still be at work on it.
    async fn delete_abandoned(&self) -> Result<()> {
        let files = self.list(&layout::compacting()).await?;
        let abandoned = files.into_iter().filter(|file| Utc::now() - file.last_modified > TimeDelta::days(1));
        self.delete(abandoned.map(|file| file.location).collect()).await
    }
}

/// The files of one shard and day, in commit order.
struct Group<'a> {
    sources: &'a [Listed],
    oldest: &'a FileName,
    newest: &'a FileName,
}

#[derive(Default)]
struct Rows {
    kept: u64,
    dropped: u64,
}

impl<'a> Compaction<'a> {
    async fn new(
        lake: &'a Lake,
        table: &'a str,
        schema: &'a SchemaRef,
        retention: Option<&'a Retention<'a>>,
    ) -> Result<Self> {
        let mut committed = lake.committed(|name| name.table == table).await?;
        if let Some(error) = committed.unreadable.take() {
            return Err(error);
        }
        // Format 1 has no marker to say that its last commit is published, but then nothing of it is staged.
        for (&shard, published) in &mut committed.published {
            let head = lake.newest_entry(shard).await?;
            if !head.has_digests() && lake.is_published(shard, &head).await? {
                *published = head.number;
            }
        }
        let old = retention.iter().flat_map(|rule| rule.known.iter().filter(|file| file.date < rule.before));
        let expiring = old.map(|file| &file.object.location).collect();
        Ok(Self { lake, table, schema, retention, expiring, committed })
    }

    async fn listing(&self, scope: &Scope<'_>) -> Result<Listing> {
        self.lake.listing(scope, &self.committed.files).await?.whole()
    }

    /// The groups that have something to merge or to drop.
    fn groups<'b>(&self, live: &'b [Listed]) -> Vec<Group<'b>> {
        // A listing may have missed a later commit's file and seen its successor's, and a range must have no holes.
        let is_settled =
            |name: &FileName| self.committed.published.get(&name.shard).is_some_and(|&last| name.last <= last);
        let siblings = live.chunk_by(|a, b| a.name.as_ref().zip(b.name.as_ref()).is_some_and(|(a, b)| a.is_sibling(b)));
        let groups = siblings.filter_map(|files| {
            let sources = &files[..files.partition_point(|listed| listed.name.as_ref().is_some_and(is_settled))];
            Some(Group { sources, oldest: sources.first()?.name.as_ref()?, newest: sources.last()?.name.as_ref()? })
        });
        groups.filter(|group| group.sources.len() > 1 || self.expiring.contains(group.sources[0].path())).collect()
    }

    /// Gives the number of rows dropped.
    async fn day(&self, date: NaiveDate) -> Result<u64> {
        let (day, mut dropped) = (Scope::day(self.table, date), 0);
        for _ in 0..TRIES {
            let listing = self.listing(&day).await?;
            let mut overtaken = false;
            for group in self.groups(&listing.live) {
                match self.replace(&group).await {
                    // Another compactor has merged a source away.
                    Err(error) if error.is_not_found() => overtaken = true,
                    rows => dropped += rows?,
                }
            }
            if !overtaken {
                self.delete_covered(&day).await?;
                return Ok(dropped);
            }
        }
        Err(Error::Busy)
    }

    /// Deletes the files that others cover, once those have been read back and recorded.
    async fn delete_covered(&self, day: &Scope<'_>) -> Result<()> {
        let Listing { live, covered, .. } = self.listing(day).await?;
        for (cover, mut paths) in covered {
            if let Some(merged) = live.iter().find(|listed| listed.name.as_ref() == Some(&cover)) {
                match self.lake.check(merged).await {
                    // Another compactor has merged it in turn, and deletes the rest.
                    Err(error) if error.is_not_found() => continue,
                    checked => checked?,
                }
                self.lake.record(&cover, Record::Merged).await?;
            }
            let records = self.lake.list(&layout::records(&layout::day(self.table, cover.date))).await?;
            let is_superseded = |path: &Path| Record::parse(path).is_some_and(|(name, _)| cover.covers(&name));
            paths.extend(records.into_iter().map(|record| record.location).filter(is_superseded));
            self.lake.delete(paths).await?;
        }
        Ok(())
    }

    /// Covers a group's files with one, or with a record if no row stays. Gives the number of rows dropped.
    async fn replace(&self, group: &Group<'_>) -> Result<u64> {
        let sources = self.lake.download(group.sources).await?;
        let staged = layout::compacting().join(layout::unique());
        let mut upload = BufWriter::new(self.lake.store(), staged.clone());
        match self.merge(&sources, &mut upload).await {
            Ok((rows, digest)) if rows.kept > 0 && (rows.dropped > 0 || sources.len() > 1) => {
                let merged = FileName::merged(group.oldest, group.newest, digest).path();
                let placed = async {
                    upload.shutdown().await.map_err(upload_failed)?;
                    self.lake.rename(&staged, &merged).await
                };
                if let Err(error) = placed.await {
                    self.lake.discard(vec![staged]).await;
                    return Err(error);
                }
                Ok(rows.dropped)
            }
            unwanted => {
                upload.abort().await?;
                let (rows, _) = unwanted?;
                if rows.kept == 0 {
                    // An earlier release would take the files that a record covers for live ones.
                    self.lake.upgrade().await?;
                    let name = FileName::merged(group.oldest, group.newest, Hasher::default().finish());
                    self.lake.record(&name, Record::Dropped).await?;
                }
                Ok(rows.dropped)
            }
        }
    }

    async fn merge(&self, sources: &[Download], upload: &mut BufWriter) -> Result<(Rows, Digest)> {
        let mut file = parquet_writer::<Vec<u8>>(self.schema.clone(), GROUP_ROWS)?;
        let (mut count, mut hasher) = (Rows::default(), Hasher::default());
        for source in sources {
            for rows in self.kept_rows(source, &mut count)? {
                file.write(&rows?)?;
                if !file.inner().is_empty() {
                    hasher.update(file.inner());
                    upload.put(std::mem::take(file.inner_mut()).into()).await?;
                }
            }
        }
        let end = file.into_inner()?;
        hasher.update(&end);
        upload.put(end.into()).await?;
        Ok((count, hasher.finish()))
    }

    /// The rows of a file that retention keeps.
    fn kept_rows(&self, file: &Download, count: &mut Rows) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        if let Some(newer) = file.schema()?.fields().iter().find(|field| self.schema.index_of(field.name()).is_err()) {
            return Err(Error::NewerColumn { path: file.path.to_string(), column: newer.name().clone() });
        }
        let retention = self.retention.filter(|_| self.expiring.contains(&file.path));
        Ok(file.rows(self.schema.clone())?.map(move |rows| {
            let rows = rows?;
            let kept = match retention {
                Some(retention) => filter_record_batch(&rows, &(retention.keep)(&rows)?)?,
                None => rows.clone(),
            };
            count.kept += kept.num_rows() as u64;
            count.dropped += (rows.num_rows() - kept.num_rows()) as u64;
            Ok(kept)
        }))
    }
}

fn upload_failed(cause: std::io::Error) -> object_store::Error {
    object_store::Error::Generic { store: "upload", source: cause.into() }
}
