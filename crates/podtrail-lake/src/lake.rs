//! Finding a lake, or making one.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::Deserialize;

use crate::manifest::Manifests;
use crate::{Error, Result, ShardId, layout, store};

/// The version of the layout, the log's entries and the state that they point to.
pub(crate) const FORMAT: u32 = 2;
/// How often a copy is made, and how often each is looked for, before the store is given up on.
const COPIES: u32 = 3;
const LOOKS: u32 = 4;

/// A lake in a folder or an object store. Clones share the store.
#[derive(Clone, Debug)]
pub struct Lake {
    pub(crate) store: Arc<dyn ObjectStore>,
    /// In a folder a rename is atomic, and a write that has failed cannot land later.
    pub(crate) is_folder: bool,
    pub(crate) manifests: Manifests,
}

impl Lake {
    /// Opens the lake in a folder or at a bucket's URL. It writes nothing.
    pub async fn open(location: &str) -> Result<Self> {
        let lake = Self::at(store::rooted(location, false)?, store::is_folder(location));
        // A lake that is being made has its format before it has a shard.
        let has_shards = !lake.begun_shards().await?.is_empty();
        match lake.format().await? {
            Some(_) => Ok(lake),
            None if has_shards => Err(Error::missing(layout::format())),
            None => Err(Error::NoLake(location.to_owned())),
        }
    }

    /// Opens the lake for writing, and makes it if there is none.
    pub async fn create(location: &str) -> Result<Self> {
        Self::at(store::rooted(location, true)?, store::is_folder(location)).prepare().await
    }

    /// Like [`Self::create`], at the root of any store.
    pub async fn create_in(store: Arc<dyn ObjectStore>) -> Result<Self> {
        Self::at(store, false).prepare().await
    }

    fn at(store: Arc<dyn ObjectStore>, is_folder: bool) -> Self {
        Self { store, is_folder, manifests: Manifests::default() }
    }

    async fn prepare(self) -> Result<Self> {
        if self.format().await?.is_none() {
            self.put_if_absent(&layout::format(), format_json()).await?;
        }
        // The probe: a store that can fence writers refuses to create the file again.
        if self.put_if_absent(&layout::format(), format_json()).await? {
            Err(Error::NoConditionalPut)
        } else {
            Ok(self)
        }
    }

    /// The store, with the lake at its root.
    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.store.clone()
    }

    async fn format(&self) -> Result<Option<u32>> {
        self.get(&layout::format()).await?.map(|json| check_format(&layout::format(), &json)).transpose()
    }

    /// Makes earlier releases refuse the lake, before it gets anything that they would misread.
    pub(crate) async fn upgrade(&self) -> Result<()> {
        if self.format().await? != Some(FORMAT) {
            self.store.put(&layout::format(), format_json().into()).await?;
        }
        Ok(())
    }

    pub(crate) async fn put_if_absent(&self, path: &Path, bytes: Bytes) -> Result<bool> {
        match self.store.put_opts(path, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// The shards that a writer has begun on. One may have no commit yet.
    pub(crate) async fn begun_shards(&self) -> Result<Vec<ShardId>> {
        Ok(self.folders(&layout::shards()).await?.iter().filter_map(|name| ShardId::parse(name)).collect())
    }

    /// The tables that have files. Other folders beside them, such as `lost+found`, are not entered.
    pub(crate) async fn tables(&self) -> Result<Vec<String>> {
        let mut tables = Vec::new();
        for name in self.folders(&Path::default()).await? {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if is_plain && self.folders(&name.as_str().into()).await?.iter().any(|day| day.starts_with("date=")) {
                tables.push(name);
            }
        }
        Ok(tables)
    }

    async fn folders(&self, parent: &Path) -> Result<Vec<String>> {
        let folders = self.store.list_with_delimiter(Some(parent)).await?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| folder.filename().map(str::to_owned)).collect())
    }

    /// Every file under a folder, in no order.
    pub(crate) async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        Ok(self.store.list(Some(folder)).try_collect().await?)
    }

    /// A file's bytes, if it exists.
    pub(crate) async fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        found(async { self.store.get(path).await?.bytes().await }.await)
    }

    /// A file's size, if it exists.
    pub(crate) async fn size(&self, path: &Path) -> Result<Option<u64>> {
        Ok(found(self.store.head(path).await)?.map(|file| file.size))
    }

    /// Moves a file, unless it has gone. The original is deleted only once the copy has been seen at its full size,
    /// because S3 can answer a failed copy with 200, and Azure answers before it has finished.
    pub(crate) async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        if self.is_folder {
            return found(self.store.rename(from, to).await).map(drop);
        }
        let Some(size) = self.size(from).await? else { return Ok(()) };
        for _ in 0..COPIES {
            if found(self.store.copy(from, to).await)?.is_none() {
                return Ok(());
            }
            for look in 0..LOOKS {
                match self.size(to).await? {
                    Some(copied) if copied == size => return found(self.store.delete(from).await).map(drop),
                    Some(_) => tokio::time::sleep(Duration::from_millis(100 << (2 * look))).await,
                    None => break,
                }
            }
        }
        Err(Error::Unconfirmed(to.to_string()))
    }

    /// Deletes files, in no order. Someone else may have got there first.
    pub(crate) async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let mut results = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            found(result)?;
        }
        Ok(())
    }

    /// Deletes files that nothing refers to. If that fails they only take room, until a later sweep.
    pub(crate) async fn discard(&self, paths: Vec<Path>) {
        if let Err(error) = self.delete(paths).await {
            tracing::debug!("cannot delete unused files: {error}");
        }
    }
}

fn format_json() -> Bytes {
    format!("{{\"format\":{FORMAT}}}\n").into()
}

/// None in place of a "not found" error.
pub(crate) fn found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// A JSON file's format. A later one is refused before anything else in the file is looked at.
pub(crate) fn check_format(path: &Path, json: &[u8]) -> Result<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = serde_json::from_slice(json).map_err(|cause| Error::damaged(path, cause))?;
    match format {
        0 => Err(Error::damaged(path, "there is no format 0")),
        1..=FORMAT => Ok(format),
        _ => Err(Error::NewerFormat(format)),
    }
}
