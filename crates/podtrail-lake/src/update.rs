//! Replaces the manifest: merged files, dropped or changed rows and new attachments all count from one moment.
//!
//! An update writes no log entry, so it cannot unseat a writer. A kill leaves the lake as it was before or after.

use std::collections::{BTreeMap, HashSet};
use std::ops::{Bound, RangeBounds};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use bytes::Bytes;
use chrono::NaiveDate;
use object_store::path::Path;

use crate::digest::Digest;
use crate::error::{Error, MaybeStale, Result};
use crate::lake::Lake;
use crate::layout::{self, FileName};
use crate::manifest::{Attachment, Manifest};
use crate::merge::{Edit, Merge, Merged};
use crate::old_formats;
use crate::shard::ShardId;
use crate::snapshot::{Snapshot, TRIES};
use crate::table_file::TableFile;

/// What an update has staged is taken for abandoned after this time, so an update gives up after half of it.
const ABANDONED: Duration = Duration::from_secs(48 * 3600);
/// How many updates' IDs a manifest has.
const REMEMBERED_UPDATES: usize = 32;
/// Files below the first size are merged whenever there are two, and those above the second are left to `compact`.
const SMALL_FILE: (u64, u64) = (256 << 10, 4 << 20);
/// The most files that one call of [`merge_small_files`] writes, so that it is quick even on a neglected lake.
const SMALL_MERGES: usize = 64;

/// What an update did to a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compacted {
    /// Its files before.
    pub files_before: u64,
    /// Its files after.
    pub files_after: u64,
    /// The rows that were dropped.
    pub rows_dropped: u64,
    /// The rows in the files that were written again because some row of theirs was dropped or changed.
    pub rows_rewritten: u64,
}

/// What to do to some days of a table.
struct Task<'a> {
    table: String,
    schema: SchemaRef,
    days: (Bound<NaiveDate>, Bound<NaiveDate>),
    edit: Box<Edit<'a>>,
}

/// Changes to a lake that are committed together.
pub struct Update<'a> {
    id: String,
    began: Instant,
    /// The lake as it was when the update was planned.
    planned: Snapshot,
    /// The lake whose attachments the update replaces. It is None once another update has got there first.
    attached_to: Option<Snapshot>,
    /// None stands for a name that is detached.
    attachments: BTreeMap<String, Option<Attachment>>,
    rewrites: Vec<Task<'a>>,
    /// Runs of files to merge, with their table's columns.
    merges: Vec<(Vec<TableFile>, SchemaRef)>,
    retained_from: Option<NaiveDate>,
    /// The work that is done and waits for the commit.
    pub(crate) done: Vec<Merged>,
}

impl<'a> Update<'a> {
    /// An update of the lake that `snapshot` shows.
    pub fn new(snapshot: &Snapshot) -> Self {
        Self {
            id: layout::unique(),
            began: Instant::now(),
            planned: snapshot.clone(),
            attached_to: Some(snapshot.clone()),
            attachments: BTreeMap::new(),
            rewrites: Vec::new(),
            merges: Vec::new(),
            retained_from: None,
            done: Vec::new(),
        }
    }

    /// Stages bytes that are to be kept with the lake under `name`, in place of any that are.
    pub async fn attach(&mut self, name: &str, bytes: impl Into<Bytes>) -> Result<()> {
        let bytes = bytes.into();
        let attachment = Attachment { id: layout::unique(), digest: Digest::of([&bytes]) };
        let path = attachment.path();
        self.attachments.insert(name.to_owned(), Some(attachment));
        let stored = self.planned.lake().store.put(&path, bytes).await;
        if stored.is_err() {
            self.abandon(&self.planned.clone(), true).await;
        }
        stored
    }

    /// Removes the attachment `name`, if there is one.
    pub fn detach(&mut self, name: &str) {
        self.attachments.insert(name.to_owned(), None);
    }

    /// Makes one file of each shard's day in a table, with the columns of `schema`.
    pub fn merge(&mut self, table: &str, schema: SchemaRef) {
        let files = self.planned.files(table, ..);
        let needs_merge = |files: &&[TableFile]| files.len() > 1 || files[0].digest.is_none();
        self.merges.extend(siblings(&files).filter(needs_merge).map(|files| (files.to_vec(), schema.clone())));
    }

    /// Merges a table's `days`, and replaces each batch of their rows with what `edit` gives for it. Rows that are
    /// committed after the snapshot stay as they are. The days of two rewrites of one table must not overlap.
    pub fn rewrite(
        &mut self,
        table: &str,
        schema: SchemaRef,
        days: impl RangeBounds<NaiveDate>,
        edit: impl Fn(&RecordBatch) -> Result<RecordBatch, ArrowError> + Send + Sync + 'a,
    ) {
        let days = (days.start_bound().cloned(), days.end_bound().cloned());
        self.rewrites.push(Task { table: table.to_owned(), schema, days, edit: Box::new(edit) });
    }

    /// Records that the days before `date` are no longer whole.
    pub fn retain_from(&mut self, date: NaiveDate) {
        self.retained_from = Some(date);
    }

    /// After [`Error::Stale`], forgets the attachments and keeps the merged files. Attach what suits `newer`, and
    /// commit again. If it was rows that another update had changed, that commit is stale too.
    pub fn rebase(&mut self, newer: &Snapshot) {
        self.attachments.clear();
        self.attached_to = Some(newer.clone());
    }

    /// What [`Self::commit`] would do to each table. It writes nothing.
    pub async fn dry_run(&self) -> Result<BTreeMap<String, Compacted>> {
        let mut counted = Vec::new();
        for merge in self.left_to_do(&self.planned) {
            counted.push(merge.copy_rows(&self.planned, None).await?);
        }
        Ok(summary(&self.planned, &counted))
    }

    /// Does the work, and switches readers to its result in one step. It is safe beside writers and other updates.
    ///
    /// It gives [`Error::Stale`] and changes nothing if, since the snapshot, another update has replaced one of the
    /// attachments that this one sets, or has changed rows that this one may have been worked out from.
    pub async fn commit(&mut self) -> Result<BTreeMap<String, Compacted>> {
        let store = self.planned.lake().store.clone();
        old_formats::migrate(&store).await?;
        let (mut now, mut summarised) = (self.planned.clone(), BTreeMap::new());
        for _ in 0..TRIES {
            now = now.refresh().await?;
            now.manifest.finish(&store).await?;
            if now.manifest.updates.contains(&self.id) {
                delete_abandoned(&now).await?;
                return Ok(summarised);
            }
            match self.work(&now).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    self.abandon(&now, !error.is_stale() || self.is_overtaken(&now)).await;
                    return Err(error);
                }
            }
            summarised = summary(&now, &self.done);
            match self.applied_to(&now) {
                Some(manifest) => manifest.create(&store).await?,
                None => return Ok(summarised),
            }
        }
        Err(Error::Busy)
    }

    /// Writes the files that the lake as it is `now` needs. False if all were written already.
    async fn work(&mut self, now: &Snapshot) -> Result<bool> {
        let is_replaced =
            |old: &Snapshot| self.attachments.keys().any(|name| old.attachment_id(name) != now.attachment_id(name));
        if self.attached_to.as_ref().is_none_or(is_replaced) || self.is_overtaken(now) {
            return Err(Error::Stale);
        }
        let is_live = |files: &[TableFile]| files.iter().all(|file| now.manifest.files.contains_key(&file.name));
        // A merge whose files another update has merged first is given up. A rewrite is done again.
        self.merges.retain(|(files, _)| is_live(files));
        let outdated: Vec<_> = self.done.extract_if(.., |merged| !is_live(&merged.sources)).collect();
        now.lake().store.discard(staged_files(&outdated)).await;

        let (mut written, mut outcome) = (Vec::new(), Ok(false));
        for merge in self.left_to_do(now) {
            outcome = match merge.write(now).await {
                // The next look at the lake shows what has become of the files.
                Err(Error::Stale) => Ok(true),
                merged => merged.map(|merged| written.push(merged)).map(|()| true),
            };
            if outcome.is_err() {
                break;
            }
        }
        self.done.extend(written);
        outcome
    }

    /// Whether what it was worked out from, or what it has staged, can no longer be relied on.
    fn is_overtaken(&self, now: &Snapshot) -> bool {
        let depends_on_rows = !self.rewrites.is_empty() || !self.attachments.is_empty();
        (depends_on_rows && now.rewrites() != self.planned.rewrites()) || self.began.elapsed() > ABANDONED / 2
    }

    fn left_to_do(&self, now: &Snapshot) -> Vec<Merge<'_>> {
        let group = |file: &TableFile| (file.name.table.clone(), file.date, file.name.shard);
        let mut taken: HashSet<_> = self.done.iter().map(|merged| group(&merged.sources[0])).collect();
        let (planned, mut merges) = (self.planned.position(), Vec::new());
        for Task { table, schema, days, edit } in &self.rewrites {
            let mut files = now.files(table, *days);
            files.retain(|file| file.name.first <= planned.of(file.name.shard));
            for files in siblings(&files).filter(|files| taken.insert(group(&files[0]))) {
                let (edit, last): (&Edit<'_>, _) = (&**edit, planned.of(files[0].name.shard));
                merges.push(Merge { sources: files.to_vec(), schema, edit: Some((edit, last)) });
            }
        }
        for (files, schema) in self.merges.iter().filter(|(files, _)| taken.insert(group(&files[0]))) {
            merges.push(Merge { sources: files.clone(), schema, edit: None });
        }
        merges
    }

    /// The manifest that is to follow that of `now`. None if it would say the same.
    fn applied_to(&self, now: &Snapshot) -> Option<Manifest> {
        let mut next = Manifest { merged: Vec::new(), replaced: Vec::new(), ..Manifest::clone(&now.manifest) };
        for Merged { sources, file, .. } in self.done.iter().filter(|merged| merged.replaces_sources()) {
            for source in sources {
                next.files.remove(&source.name);
                next.replaced.push(source.path());
            }
            if let Some((name, digest)) = file {
                next.files.insert(name.clone(), Some(*digest));
                next.merged.push(name.clone());
            }
        }
        for (name, attachment) in &self.attachments {
            let replaced = match attachment {
                Some(attachment) => next.attachments.insert(name.clone(), attachment.clone()),
                None => next.attachments.remove(name),
            };
            next.replaced.extend(replaced.map(|replaced| replaced.path().into()));
        }
        next.retained_from = next.retained_from.max(self.retained_from);
        let is_same = next.replaced.is_empty()
            && now.added_commits == 0
            && (&next.attachments, next.retained_from) == (&now.manifest.attachments, now.retained_from());
        next.number += 1;
        next.rewrites += u64::from(self.done.iter().any(|merged| merged.is_edited));
        next.updates.push_front(self.id.clone());
        next.updates.truncate(REMEMBERED_UPDATES);
        (!is_same).then_some(next)
    }

    /// Deletes the staged attachments, and the merged files too if they are of no more use. The manifest of `now` must
    /// have been finished, so that no file that it names is still staged.
    async fn abandon(&mut self, now: &Snapshot, with_files: bool) {
        self.attached_to = None;
        let is_unused = |attachment: &&Attachment| !now.manifest.attachments.values().any(|used| used == *attachment);
        let mut paths: Vec<_> = self.attachments.values().flatten().filter(is_unused).map(Attachment::path).collect();
        if with_files {
            paths.extend(staged_files(&std::mem::take(&mut self.done)));
        }
        now.lake().store.discard(paths).await;
    }
}

fn staged_files(merged: &[Merged]) -> Vec<Path> {
    merged.iter().filter_map(|merged| merged.file.as_ref()).map(|(name, _)| layout::staged_merge(name)).collect()
}

/// The runs of files that share a table, a date and a shard.
fn siblings(files: &[TableFile]) -> impl DoubleEndedIterator<Item = &[TableFile]> {
    files.chunk_by(|a, b| a.name.is_sibling(&b.name))
}

/// What `done` makes of each table of `before`.
fn summary(before: &Snapshot, done: &[Merged]) -> BTreeMap<String, Compacted> {
    let mut tables = BTreeMap::<String, Compacted>::new();
    for FileName { table, .. } in before.manifest.files.keys() {
        let table = tables.entry(table.clone()).or_default();
        (table.files_before, table.files_after) = (table.files_before + 1, table.files_after + 1);
    }
    for merged in done {
        let table = tables.entry(merged.sources[0].name.table.clone()).or_default();
        table.files_after -= merged.sources.len() as u64 - u64::from(merged.rows_kept > 0);
        table.rows_dropped += merged.rows_dropped;
        table.rows_rewritten += if merged.is_edited { merged.rows_kept } else { 0 };
    }
    tables
}

/// Deletes what killed updates have staged. Its age is measured against the manifest, so by the store's own clock.
async fn delete_abandoned(now: &Snapshot) -> Result<()> {
    let (store, Some(manifest)) = (&now.lake().store, &now.stored) else { return Ok(()) };
    let used: HashSet<_> = now.manifest.attachments.values().map(Attachment::path).collect();
    let mut staged = store.list(&layout::compacting()).await?;
    staged.extend(store.list(&layout::attachments()).await?);
    staged.retain(|file| file.last_modified + ABANDONED < manifest.last_modified && !used.contains(&file.location));
    store.delete(staged.into_iter().map(|file| file.location).collect()).await
}

/// Merges the small files that a shard's latest commits have left, and brings the manifest up to date. `schema_of`
/// gives a table's columns.
///
/// A file is merged with the newer ones only once they have half its size together. So a day has few files, and each
/// row is written only a few times.
pub async fn merge_small_files(
    lake: &Lake,
    shard: ShardId,
    schema_of: impl Fn(&str) -> Option<SchemaRef>,
) -> Result<()> {
    let snapshot = Snapshot::load(lake).await?;
    let mut update = Update::new(&snapshot);
    for files in siblings(&snapshot.files_where(|name| name.shard == shard)) {
        let mut newer = 0;
        let small = files.iter().rev().take_while(|file| {
            let limit = if newer == 0 { SMALL_FILE.1 } else { (2 * newer).clamp(SMALL_FILE.0, SMALL_FILE.1) };
            newer += file.size();
            file.digest.is_some() && file.size() <= limit
        });
        let small = &files[files.len() - small.count()..];
        if let Some(schema) = schema_of(&files[0].name.table).filter(|_| small.len() > 1) {
            update.merges.push((small.to_vec(), schema));
        }
    }
    update.merges.sort_by_key(|(files, _)| std::cmp::Reverse(files[0].date));
    update.merges.truncate(SMALL_MERGES);
    update.commit().await.map(drop)
}
