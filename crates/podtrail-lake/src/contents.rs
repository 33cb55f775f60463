//! Fetches a file whole and checks it, before any of it is used.

use std::fs::File;
use std::io::{Read, Write};

use bytes::Bytes;
use futures::{StreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::digest::{Digest, Hasher};
use crate::error::{Error, Result};
use crate::store::{Store, found};

/// A larger file is kept in a temporary file while it is read.
pub(crate) const IN_MEMORY: u64 = 32 << 20;
/// A larger file is fetched in parts, so that no request outlasts its timeout.
const REQUEST_BYTES: u64 = 4 << 20;
const CONCURRENT_PARTS: usize = 8;

/// A file's bytes.
pub(crate) enum Contents {
    Memory(Bytes),
    Temporary(File),
}

impl Contents {
    /// Fetches a file, with one request if it is small, and compares it with `digest`. None if it is not there.
    pub(crate) async fn fetch(store: &Store, path: &Path, digest: Option<Digest>) -> Result<Option<Self>> {
        let fetched = match digest {
            Some(digest) if digest.size <= REQUEST_BYTES => {
                store.get(path).await?.map(|bytes| (Digest::of([&bytes]), Self::Memory(bytes)))
            }
            _ => Self::fetch_in_parts(store, path).await?,
        };
        let Some((found, contents)) = fetched else { return Ok(None) };
        match digest.and_then(|digest| digest.mismatch(found)) {
            Some(cause) => Err(Error::damaged_file(path, cause)),
            None => Ok(Some(contents)),
        }
    }

    async fn fetch_in_parts(store: &Store, path: &Path) -> Result<Option<(Digest, Self)>> {
        let Some(size) = store.size(path).await? else { return Ok(None) };
        let get = |start: u64| store.objects.get_range(path, start..size.min(start + REQUEST_BYTES));
        let mut parts = stream::iter((0..size).step_by(REQUEST_BYTES as usize)).map(get).buffered(CONCURRENT_PARTS);
        let mut file = (size > IN_MEMORY).then(tempfile::tempfile).transpose().map_err(Error::Temporary)?;
        let mut memory = Vec::with_capacity(if file.is_some() { 0 } else { size as usize });
        let mut hasher = Hasher::default();
        while let Some(part) = parts.next().await {
            let Some(part) = found(part)? else { return Ok(None) };
            hasher.update(&part);
            match &mut file {
                Some(file) => file.write_all(&part).map_err(Error::Temporary)?,
                None => memory.extend_from_slice(&part),
            }
        }
        Ok(Some((hasher.finish(), file.map_or_else(|| Self::Memory(memory.into()), Self::Temporary))))
    }
}

impl Length for Contents {
    fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Temporary(file) => Length::len(file),
        }
    }
}

impl ChunkReader for Contents {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(bytes.get_read(start)?),
            Self::Temporary(file) => Box::new(file.get_read(start)?),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self {
            Self::Memory(bytes) => bytes.get_bytes(start, length),
            Self::Temporary(file) => file.get_bytes(start, length),
        }
    }
}
