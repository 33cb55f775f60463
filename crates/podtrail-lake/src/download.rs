//! Fetches Parquet files whole and checks them, before a row of them is used.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::reader::{ChunkReader, Length};
use tempfile::SpooledTempFile;

use crate::digest::Hasher;
use crate::files::Listed;
use crate::{Error, Lake, Result};

/// A download that outgrows this moves to a temporary file.
const IN_MEMORY: usize = 32 << 20;
const REQUEST_BYTES: u64 = 4 << 20;
const CONCURRENT_REQUESTS: usize = 8;

/// A checked copy of a file, which no compactor can take away.
pub(crate) struct Download {
    pub(crate) path: Path,
    bytes: Slice,
}

impl Lake {
    pub(crate) async fn download(&self, files: &[Listed]) -> Result<Vec<Download>> {
        let mut requests = Vec::new();
        for listed in files {
            let size = listed.file.object.size;
            let starts = (0..size).step_by(REQUEST_BYTES as usize);
            requests.extend(starts.map(|start| (listed.path().clone(), start..size.min(start + REQUEST_BYTES))));
        }
        let get = |(path, range): (Path, Range<u64>)| async move { self.store.get_range(&path, range).await };
        let mut parts = stream::iter(requests).map(get).buffered(CONCURRENT_REQUESTS);

        let (mut spool, mut ranges, mut end) = (SpooledTempFile::new(IN_MEMORY), Vec::new(), 0);
        for listed in files {
            let mut hasher = Hasher::default();
            let mut own = parts.by_ref().take(listed.file.object.size.div_ceil(REQUEST_BYTES) as usize);
            while let Some(part) = own.try_next().await? {
                hasher.update(&part);
                spool.write_all(&part).map_err(Error::Temporary)?;
            }
            let found = hasher.finish();
            if let Some(cause) = listed.digest.and_then(|digest| digest.mismatch(found)) {
                return Err(Error::damaged_file(listed.path(), cause));
            }
            ranges.push((listed.path().clone(), end..end + found.size));
            end += found.size;
        }
        let spool = Arc::new(Mutex::new(spool));
        Ok(ranges
            .into_iter()
            .map(|(path, range)| Download { path, bytes: Slice { spool: spool.clone(), range } })
            .collect())
    }

    /// Reads a file back. One without a digest is decoded instead, which notices less.
    pub(crate) async fn check(&self, listed: &Listed) -> Result<()> {
        let downloads = self.download(std::slice::from_ref(listed)).await?;
        for file in downloads.iter().filter(|_| listed.digest.is_none()) {
            file.rows(file.schema()?)?.try_for_each(|rows| rows.map(drop))?;
        }
        Ok(())
    }
}

impl Download {
    pub(crate) fn schema(&self) -> Result<SchemaRef> {
        Ok(self.open()?.schema().clone())
    }

    /// The rows, with the columns of `schema`. One that the file is too old to have is null.
    pub(crate) fn rows(&self, schema: SchemaRef) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let file = self.open()?;
        let wanted = schema.fields().iter().filter_map(|field| file.schema().index_of(field.name()).ok());
        let projection = ProjectionMask::roots(file.parquet_schema(), wanted);
        let batches = file.with_projection(projection).build().map_err(|cause| self.damaged(cause))?;
        let conform = move |rows: RecordBatch| {
            let columns = schema.fields().iter().map(|field| {
                let column = rows.column_by_name(field.name()).cloned();
                column.unwrap_or_else(|| new_null_array(field.data_type(), rows.num_rows()))
            });
            RecordBatch::try_new(schema.clone(), columns.collect())
        };
        Ok(batches.map(move |rows| rows.and_then(&conform).map_err(|cause| self.damaged(cause))))
    }

    fn open(&self) -> Result<ParquetRecordBatchReaderBuilder<Slice>> {
        ParquetRecordBatchReaderBuilder::try_new(self.bytes.clone()).map_err(|cause| self.damaged(cause))
    }

    fn damaged(&self, cause: impl ToString) -> Error {
        Error::damaged_file(&self.path, cause)
    }
}

/// One file's part of a spool. All files share one, so that a day of many needs a single descriptor.
#[derive(Clone)]
struct Slice {
    spool: Arc<Mutex<SpooledTempFile>>,
    range: Range<u64>,
}

impl Slice {
    fn after(&self, offset: u64) -> Self {
        let Range { start, end } = self.range;
        Self { spool: self.spool.clone(), range: start.saturating_add(offset).min(end)..end }
    }
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
        spool.seek(SeekFrom::Start(self.range.start))?;
        let read = (&mut *spool).take(self.len()).read(buffer)?;
        self.range.start += read as u64;
        Ok(read)
    }
}

impl Length for Slice {
    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl ChunkReader for Slice {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.after(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let mut rest = self.after(start);
        if rest.len() < length as u64 {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        rest.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
