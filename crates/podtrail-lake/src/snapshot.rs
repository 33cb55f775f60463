//! What a lake holds at one moment.

use std::ops::RangeBounds;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use chrono::NaiveDate;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use object_store::ObjectMeta;
use parquet::file::reader::{ChunkReader, Length};

use crate::contents::{Contents, IN_MEMORY};
use crate::current::Current;
use crate::error::{Error, MaybeStale, Result};
use crate::format::Format;
use crate::lake::Lake;
use crate::layout::{self, FileName};
use crate::log::Log;
use crate::manifest::{Files, Manifest};
use crate::old_formats;
use crate::open_file::OpenFile;
use crate::shard::{Position, ShardId};
use crate::store::CONCURRENT_REQUESTS;
use crate::table_file::TableFile;

/// How often to start over because other processes have changed the lake.
pub(crate) const TRIES: usize = 50;
/// How many listings in a row must lack a file before a change under the listing is ruled out as the cause.
const LISTINGS: usize = 3;

/// The committed files and the attachments of a lake at one moment. It never changes, and clones are cheap.
///
/// It stays readable while files are merged. Once rows have been dropped or changed, or an attachment has been
/// replaced, reading what is gone gives [`Error::Stale`].
#[derive(Clone, Debug)]
pub struct Snapshot {
    lake: Lake,
    /// The stored manifest, with the later commits added to its position and files.
    pub(crate) manifest: Arc<Manifest>,
    /// The manifest's file. A lake of format 1 or 2 has none, and nor has one that has never been written to.
    pub(crate) stored: Option<ObjectMeta>,
    /// How many commits have been added to the stored manifest.
    pub(crate) added_commits: u64,
}

impl Snapshot {
    /// The lake as it is now.
    pub async fn load(lake: &Lake) -> Result<Self> {
        Self::latest(lake, None).await
    }

    /// The lake as it is now. That takes one request if nothing is new, and one more for each new commit.
    pub async fn refresh(&self) -> Result<Self> {
        Self::latest(&self.lake, Some(self)).await
    }

    /// Runs `work` on the lake as it is now, and again if its snapshot goes stale meanwhile.
    pub async fn read<T, E: From<Error> + MaybeStale>(
        lake: &Lake,
        mut work: impl AsyncFnMut(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        for _ in 0..TRIES {
            match work(&Self::load(lake).await?).await {
                Err(error) if error.is_stale() => {}
                done => return done,
            }
        }
        Err(Error::Busy.into())
    }

    /// Whether [`Self::refresh`] has found nothing new since `older`.
    pub fn is_same(&self, older: &Self) -> bool {
        Arc::ptr_eq(&self.manifest, &older.manifest)
    }

    /// The lake that it shows.
    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    /// The commits that it shows.
    pub fn position(&self) -> &Position {
        &self.manifest.position
    }

    /// The shards that have a commit, in order.
    pub fn shards(&self) -> Vec<ShardId> {
        self.position().iter().map(|(shard, _)| shard).collect()
    }

    /// A number that changes whenever committed rows are dropped or changed. Merging files leaves it alone.
    pub fn rewrites(&self) -> u64 {
        self.manifest.rewrites
    }

    /// The first day that retention has left whole, if it has ever been applied. Format 1 did not record it.
    pub fn retained_from(&self) -> Option<NaiveDate> {
        self.manifest.retained_from
    }

    /// The files that hold each row of a table's `days` once: oldest day first, and then by shard and commit.
    pub fn files(&self, table: &str, days: impl RangeBounds<NaiveDate>) -> Vec<TableFile> {
        self.files_where(|name| name.table == table && days.contains(&name.date))
    }

    /// A table's rows of the commits that `after` lacks, in the order of [`Self::files`].
    pub fn files_after(&self, table: &str, after: &Position) -> Vec<TableFile> {
        let files = self.files_where(|name| name.table == table && name.last > after.of(name.shard));
        let narrow = |file: TableFile| {
            let commits = after.of(file.name.shard) + 1..=self.position().of(file.name.shard);
            file.narrowed(commits)
        };
        files.into_iter().filter_map(narrow).collect()
    }

    pub(crate) fn files_where(&self, is_wanted: impl Fn(&FileName) -> bool) -> Vec<TableFile> {
        let files = self.manifest.files.iter().filter(|(name, _)| is_wanted(name));
        files.map(|(name, digest)| TableFile::new(name, *digest)).collect()
    }

    /// Makes sure that each file is at its [`TableFile::path`], for another engine to read. It writes only if a
    /// compaction has not yet moved its files there, as after a kill.
    pub async fn place_files(&self) -> Result<()> {
        let staged = self.lake.store.paths(&layout::compacting()).await?;
        if self.manifest.merged.iter().any(|file| staged.contains(&layout::staged_merge(file))) {
            self.manifest.finish(&self.lake.store).await?;
        }
        Ok(())
    }

    /// The rows of `files`, in that order, with the columns that [`OpenFile::rows`] gives for `schema`.
    pub fn batches(&self, files: Vec<TableFile>, schema: SchemaRef) -> BoxStream<'static, Result<RecordBatch>> {
        self.open_each(files).map(move |file| file?.rows(schema.clone()).map(stream::iter)).try_flatten().boxed()
    }

    /// Opens files in order. Small ones are fetched several at a time.
    pub(crate) fn open_each(&self, files: Vec<TableFile>) -> BoxStream<'static, Result<OpenFile>> {
        let mut groups: Vec<Vec<TableFile>> = Vec::new();
        for file in files {
            let has_room = |group: &&mut Vec<TableFile>| {
                let bytes: u64 = group.iter().chain([&file]).map(TableFile::size).sum();
                // The size of a file without a digest is not known.
                group.len() < CONCURRENT_REQUESTS && bytes <= IN_MEMORY && file.digest.is_some()
            };
            match groups.last_mut().filter(has_room) {
                Some(group) => group.push(file),
                None => groups.push(vec![file]),
            }
        }
        let snapshot = self.clone();
        let open = move |group: Vec<TableFile>| {
            let snapshot = snapshot.clone();
            async move {
                let mut opening = Vec::new();
                for file in &group {
                    opening.push(snapshot.open(file));
                }
                stream::iter(future::join_all(opening).await)
            }
        };
        stream::iter(groups).then(open).flatten().boxed()
    }

    /// Fetches a file and checks it. If it has been merged into another, its rows are taken from there.
    pub async fn open(&self, file: &TableFile) -> Result<OpenFile> {
        let (store, mut file) = (&self.lake.store, file.clone());
        for _ in 0..TRIES {
            // A merged file counts before it is moved into its table, and may be moved between two of these looks.
            let mut places = vec![file.name.path()];
            if !file.name.tag.is_empty() {
                places.extend([layout::staged_merge(&file.name), file.name.path()]);
            }
            let mut damage = None;
            for path in &places {
                match OpenFile::fetch(store, path, &file).await {
                    Ok(Some(open)) => return Ok(open),
                    Ok(None) => {}
                    // A copy into the table that is still under way looks like damage.
                    Err(error) if error.is_damage() => damage = Some(error),
                    Err(error) => return Err(error),
                }
            }
            let now = Self::load(&self.lake).await?;
            if now.manifest.files.contains_key(&file.name) {
                return Err(damage.unwrap_or_else(|| Error::MissingFile { path: file.path() }));
            }
            let merged = now.files_where(|name| name.covers(&file.name)).pop();
            let merged = merged.filter(|_| now.rewrites() == self.rewrites());
            file = merged.and_then(|merged| merged.narrowed(file.commits())).ok_or(Error::Stale)?;
        }
        Err(Error::Busy)
    }

    /// The names of the attachments, in order.
    pub fn attachment_names(&self) -> impl Iterator<Item = &str> {
        self.manifest.attachments.keys().map(String::as_str)
    }

    /// A text that changes whenever the attachment is replaced.
    pub fn attachment_id(&self, name: &str) -> Option<&str> {
        self.manifest.attachments.get(name).map(|attachment| attachment.id.as_str())
    }

    /// Fetches an attachment and checks it. None if there is none of that name.
    pub async fn attachment(&self, name: &str) -> Result<Option<Bytes>> {
        let Some(attachment) = self.manifest.attachments.get(name) else { return Ok(None) };
        match Contents::fetch(&self.lake.store, &attachment.path(), Some(attachment.digest)).await? {
            Some(contents) => Ok(Some(contents.get_bytes(0, contents.len() as usize)?)),
            None if self.refresh().await?.attachment_id(name) == Some(&attachment.id) => {
                Err(Error::MissingFile { path: attachment.path().into() })
            }
            None => Err(Error::Stale),
        }
    }

    async fn latest(lake: &Lake, known: Option<&Self>) -> Result<Self> {
        let store = &lake.store;
        let (mut without_manifest, mut behind) = (0, 0);
        for _ in 0..TRIES {
            let Current { manifest, published } = Current::list(store).await?;
            let Some((number, file)) = manifest else {
                if Format::read(store).await? != Some(Format::CURRENT) {
                    let old = Self::of_old_format(lake, known).await;
                    // A migration deletes what the old formats are read from, once it has written a manifest.
                    if Current::list(store).await?.manifest.is_none() {
                        return old;
                    }
                }
                without_manifest += 1;
                if without_manifest == LISTINGS {
                    return Err(Error::missing(format!("{}/manifest-*.zst", layout::current())));
                }
                continue;
            };
            let is_continued =
                |known: &&Self| known.stored.as_ref() == Some(&file) && published.includes(known.position());
            let start = match known.filter(is_continued) {
                Some(known) => known.clone(),
                None => match Manifest::read(store, number).await? {
                    Some(read) => {
                        Self { lake: lake.clone(), manifest: read.into(), stored: Some(file), added_commits: 0 }
                    }
                    None => continue,
                },
            };
            // Either the listing has missed a shard's markers as they changed, or the lake has been restored.
            if known.into_iter().chain([&start]).any(|seen| !published.includes(seen.position())) {
                behind += 1;
                if behind < LISTINGS {
                    continue;
                }
            }
            return start.extended(&published).await;
        }
        Err(Error::Busy)
    }

    async fn of_old_format(lake: &Lake, known: Option<&Self>) -> Result<Self> {
        if let Some(known) = known.filter(|known| known.stored.is_none())
            && !old_formats::has_commits_after(&lake.store, known.position()).await?
        {
            return Ok(known.clone());
        }
        let manifest = old_formats::manifest(&lake.store).await?.into();
        Ok(Self { lake: lake.clone(), manifest, stored: None, added_commits: 0 })
    }

    /// Adds the commits up to `published`.
    async fn extended(mut self, published: &Position) -> Result<Self> {
        for (shard, newest) in published.iter() {
            let numbers: Vec<_> = (self.position().of(shard) + 1..=newest).collect();
            if numbers.is_empty() {
                continue;
            }
            self.added_commits += numbers.len() as u64;
            let (log, mut files) = (Log::new(&self.lake.store, shard), Files::new());
            let mut entries = log.entries(numbers);
            while let Some(entry) = entries.try_next().await? {
                files.extend(entry.files(shard));
            }
            let manifest = Arc::make_mut(&mut self.manifest);
            manifest.files.extend(files);
            manifest.position.advance(shard, newest);
        }
        Ok(self)
    }
}
