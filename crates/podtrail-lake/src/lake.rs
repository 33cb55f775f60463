//! Finding a lake, or making one.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use serde::Deserialize;

use crate::{Error, Result, ShardId, layout, store};

/// The version of the layout, the log's entries and the state that they point to.
pub(crate) const FORMAT: u32 = 1;

/// A lake in a folder or an object store. Clones share the store.
#[derive(Clone, Debug)]
pub struct Lake {
    pub(crate) store: Arc<dyn ObjectStore>,
}

impl Lake {
    /// Opens the lake in a folder or at an `s3://` URL. It writes nothing.
    pub async fn open(location: &str) -> Result<Self> {
        let lake = Self { store: store::rooted(location, false)? };
        if lake.exists().await? { Ok(lake) } else { Err(Error::NoLake(location.to_owned())) }
    }

    /// Opens the lake for writing, and makes it if there is none.
    pub async fn create(location: &str) -> Result<Self> {
        Self::create_in(store::rooted(location, true)?).await
    }

    /// Like [`Self::create`], at the root of any store.
    pub async fn create_in(store: Arc<dyn ObjectStore>) -> Result<Self> {
        let lake = Self { store };
        let marker = Bytes::from(format!("{{\"format\":{FORMAT}}}\n"));
        if !lake.exists().await? {
            lake.put_if_absent(&layout::format(), marker.clone()).await?;
        }
        // The probe: a store that can fence writers refuses to create the marker again.
        if lake.put_if_absent(&layout::format(), marker).await? { Err(Error::NoConditionalPut) } else { Ok(lake) }
    }

    /// The store, with the lake at its root.
    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.store.clone()
    }

    async fn exists(&self) -> Result<bool> {
        let Some(marker) = self.get(&layout::format()).await? else { return Ok(false) };
        check_format(&layout::format(), &marker).map(|()| true)
    }

    async fn put_if_absent(&self, path: &Path, bytes: Bytes) -> Result<bool> {
        match self.store.put_opts(path, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// The shards that a writer has begun on. One may have no commit yet.
    pub(crate) async fn shards(&self) -> Result<Vec<ShardId>> {
        let folders = self.store.list_with_delimiter(Some(&layout::shards())).await?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| ShardId::parse(folder.filename()?)).collect())
    }

    /// A file's bytes, if it exists.
    pub(crate) async fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        found(async { self.store.get(path).await?.bytes().await }.await)
    }

    /// Deletes files, in no order. Someone else may have got there first.
    pub(crate) async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let mut results = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            found(result)?;
        }
        Ok(())
    }
}

/// None in place of a "not found" error.
pub(crate) fn found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Refuses a JSON file of a later format, before anything else in it is looked at.
pub(crate) fn check_format(path: &Path, json: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = serde_json::from_slice(json).map_err(|cause| Error::damaged(path, cause))?;
    if format > FORMAT { Err(Error::NewerFormat(format)) } else { Ok(()) }
}
