//! Writes the rows of several files of a table, date and shard as one file, perhaps dropping or changing some.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::TryStreamExt;
use object_store::buffered::BufWriter;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use tokio::io::AsyncWriteExt;

use crate::contents::Contents;
use crate::digest::{Digest, Hasher};
use crate::encode::{MERGED_GROUP_ROWS, parquet_writer};
use crate::error::{Error, Result};
use crate::layout::{self, FileName};
use crate::open_file::{COMMITS_KEY, CommitRows};
use crate::snapshot::Snapshot;
use crate::store::Store;
use crate::table_file::TableFile;

/// Gives the rows that are to take the place of a batch.
pub(crate) type Edit<'a> = dyn Fn(&RecordBatch) -> Result<RecordBatch, ArrowError> + Send + Sync + 'a;

/// What to make of some files.
pub(crate) struct Merge<'a> {
    /// They follow each other in the order of their commits.
    pub(crate) sources: Vec<TableFile>,
    pub(crate) schema: &'a SchemaRef,
    /// An edit, and the last commit whose rows it is for.
    pub(crate) edit: Option<(&'a Edit<'a>, u64)>,
}

/// What came of a merge.
#[derive(Default)]
pub(crate) struct Merged {
    pub(crate) sources: Vec<TableFile>,
    /// The staged file that has their rows. There is none if no row stays, or if the source can stay as it is.
    pub(crate) file: Option<(FileName, Digest)>,
    pub(crate) rows_kept: u64,
    pub(crate) rows_dropped: u64,
    /// Whether the edit has dropped or changed any row.
    pub(crate) is_edited: bool,
}

impl Merged {
    /// Whether the sources are to go. A file without a digest is written again to give it one.
    pub(crate) fn replaces_sources(&self) -> bool {
        self.is_edited || !matches!(&self.sources[..], [only] if only.digest.is_some())
    }
}

impl Merge<'_> {
    /// Stages the merged file, and reads it back.
    pub(crate) async fn write(&self, snapshot: &Snapshot) -> Result<Merged> {
        let name = FileName::merged(&self.sources[0].name, &self.sources[self.sources.len() - 1].name);
        let (store, path) = (&snapshot.lake().store, layout::staged_merge(&name));
        let mut output = Output::new(store, &name, self.schema.clone())?;
        let merged = match self.copy_rows(snapshot, Some(&mut output)).await {
            Ok(merged) if merged.rows_kept > 0 && merged.replaces_sources() => merged,
            unwanted => return output.upload.abort().await.map_err(Error::from).and(unwanted),
        };
        let finished = async {
            let digest = output.finish().await?;
            Contents::fetch(store, &path, Some(digest)).await?.ok_or_else(|| Error::Unconfirmed(path.to_string()))?;
            Ok(digest)
        };
        match finished.await {
            Ok(digest) => Ok(Merged { file: Some((name, digest)), ..merged }),
            Err(error) => {
                store.discard(vec![path]).await;
                Err(error)
            }
        }
    }

    /// Without an `output`, it only tells what [`Self::write`] would give.
    pub(crate) async fn copy_rows(&self, snapshot: &Snapshot, mut output: Option<&mut Output>) -> Result<Merged> {
        let mut merged = Merged { sources: self.sources.clone(), ..Merged::default() };
        let mut files = snapshot.open_each(self.sources.clone());
        for source in &self.sources {
            let file = files.try_next().await?.expect("each source is opened");
            if let Some(newer) = file.schema().fields().iter().find(|field| self.schema.index_of(field.name()).is_err())
            {
                return Err(Error::NewerColumn { path: source.path(), column: newer.name().clone() });
            }
            let commits = file.commits.clone();
            for part in by_commit(file.rows(self.schema.clone())?, commits) {
                let (commit, mut rows) = part?;
                if let Some((edit, _)) = self.edit.filter(|(_, last)| commit <= *last) {
                    let edited = edit(&rows)?;
                    merged.is_edited = merged.is_edited || edited.columns() != rows.columns();
                    merged.rows_dropped += rows.num_rows().saturating_sub(edited.num_rows()) as u64;
                    rows = edited;
                }
                merged.rows_kept += rows.num_rows() as u64;
                if let Some(output) = &mut output {
                    output.write(commit, &rows).await?;
                }
            }
        }
        Ok(merged)
    }
}

/// Cuts a file's batches where one commit's rows end, and gives each part with its commit.
fn by_commit(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    commits: Vec<CommitRows>,
) -> impl Iterator<Item = Result<(u64, RecordBatch)>> {
    let (mut commits, (mut commit, mut left)) = (commits.into_iter(), (0, 0));
    batches.flat_map(move |batch| {
        let batch = match batch {
            Ok(batch) => batch,
            Err(error) => return vec![Err(error)],
        };
        let (mut parts, mut start) = (Vec::new(), 0);
        while start < batch.num_rows() {
            if left == 0 {
                (commit, left) = commits.next().unwrap_or((commit, usize::MAX));
            }
            let length = left.min(batch.num_rows() - start);
            parts.push(Ok((commit, batch.slice(start, length))));
            (start, left) = (start + length, left - length);
        }
        parts
    })
}

/// A Parquet file that is uploaded as it is written.
pub(crate) struct Output {
    file: ArrowWriter<Vec<u8>>,
    upload: BufWriter,
    hasher: Hasher,
    commits: Vec<CommitRows>,
}

impl Output {
    fn new(store: &Store, name: &FileName, schema: SchemaRef) -> Result<Self> {
        let upload = BufWriter::new(store.objects.clone(), layout::staged_merge(name));
        Ok(Self {
            file: parquet_writer(schema, MERGED_GROUP_ROWS)?,
            upload,
            hasher: Hasher::default(),
            commits: Vec::new(),
        })
    }

    async fn write(&mut self, commit: u64, rows: &RecordBatch) -> Result<()> {
        match self.commits.last_mut() {
            Some((last, count)) if *last == commit => *count += rows.num_rows(),
            _ if rows.num_rows() == 0 => {}
            _ => self.commits.push((commit, rows.num_rows())),
        }
        self.file.write(rows)?;
        let encoded = std::mem::take(self.file.inner_mut());
        if !encoded.is_empty() {
            self.hasher.update(&encoded);
            self.upload.put(encoded.into()).await?;
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<Digest> {
        let commits = serde_json::to_string(&self.commits).expect("numbers are plain data");
        self.file.append_key_value_metadata(KeyValue::new(COMMITS_KEY.to_owned(), commits));
        let end = self.file.into_inner()?;
        self.hasher.update(&end);
        self.upload.put(end.into()).await?;
        let failed = |cause: std::io::Error| object_store::Error::Generic { store: "upload", source: cause.into() };
        self.upload.shutdown().await.map_err(failed)?;
        Ok(self.hasher.finish())
    }
}
