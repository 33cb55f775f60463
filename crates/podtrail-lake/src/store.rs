//! The operations on files that the rest is built from, made safe against what object stores really do.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use crate::error::{Error, Result};

/// How many small requests are in flight at once.
pub(crate) const CONCURRENT_REQUESTS: usize = 32;
/// How often a copy is made, and how often each is looked for, before the store is given up on.
const COPIES: u32 = 3;
const LOOKS: u32 = 4;
/// How often a file is put while the store says neither that it is there nor that another is.
const PUTS: u32 = 5;

/// An object store with a lake at its root.
#[derive(Clone, Debug)]
pub struct Store {
    /// The store itself.
    pub objects: Arc<dyn ObjectStore>,
    /// Set if the store is a folder. There a rename is atomic, and a write that has failed cannot land later.
    pub(crate) folder: Option<PathBuf>,
}

impl Store {
    /// A file's bytes, if it exists.
    pub async fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        found(async { self.objects.get(path).await?.bytes().await }.await)
    }

    /// A file's size, if it exists.
    pub(crate) async fn size(&self, path: &Path) -> Result<Option<u64>> {
        Ok(found(self.objects.head(path).await)?.map(|file| file.size))
    }

    /// Every file under a folder, in no order.
    pub async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        Ok(self.objects.list(Some(folder)).try_collect().await?)
    }

    /// The paths of [`Self::list`].
    pub async fn paths(&self, folder: &Path) -> Result<Vec<Path>> {
        Ok(self.objects.list(Some(folder)).map_ok(|file| file.location).try_collect().await?)
    }

    /// The names of the folders in a folder.
    pub(crate) async fn folders(&self, parent: &Path) -> Result<Vec<String>> {
        let folders = self.objects.list_with_delimiter(Some(parent)).await?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| folder.filename().map(str::to_owned)).collect())
    }

    /// Every Parquet file in a table's day, committed or not. Other folders, such as `lost+found`, are not entered.
    pub(crate) async fn list_tables(&self) -> Result<Vec<ObjectMeta>> {
        let mut files = Vec::new();
        for name in self.folders(&Path::default()).await? {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let table = Path::from(name);
            if is_plain && self.folders(&table).await?.iter().any(|day| day.starts_with("date=")) {
                files.extend(self.list(&table).await?);
            }
        }
        files.retain(|file| file.location.extension() == Some("parquet"));
        Ok(files)
    }

    /// Writes a file in one step, in place of any that has the path.
    pub async fn put(&self, path: &Path, bytes: impl Into<PutPayload>) -> Result<()> {
        Ok(self.objects.put(path, bytes.into()).await.map(drop)?)
    }

    /// False if the store says that the file exists, as it also does when an earlier try of this call has landed.
    pub(crate) async fn put_if_absent(&self, path: &Path, bytes: Bytes) -> Result<bool> {
        let mut puts = 0;
        loop {
            puts += 1;
            match self.objects.put_opts(path, bytes.clone().into(), PutMode::Create.into()).await {
                Ok(_) => return Ok(true),
                Err(object_store::Error::AlreadyExists { .. }) => return Ok(false),
                // MinIO can reset a connection after a refusal, and the client does not repeat a conditional put.
                Err(object_store::Error::Generic { .. }) if puts < PUTS => pause(puts).await,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Creates a file with bytes that nobody else would write. False if another's file has the path. After an error
    /// the outcome is unknown.
    pub(crate) async fn create(&self, path: &Path, bytes: Bytes) -> Result<bool> {
        let mut puts = 0;
        loop {
            let Err(error) = self.objects.put_opts(path, bytes.clone().into(), PutMode::Create.into()).await else {
                return Ok(true);
            };
            // No error proves anything: the put may have landed, and "already exists" may be a passing conflict.
            if let Some(stored) = self.get(path).await? {
                return Ok(stored == bytes);
            }
            puts += 1;
            if puts == PUTS {
                return Err(error.into());
            }
            pause(puts).await;
        }
    }

    /// Moves a file, unless it has gone. The original is deleted only once the copy has been seen at its full size,
    /// because S3 can answer a failed copy with 200, and Azure answers before it has finished.
    pub(crate) async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let Some(size) = self.size(from).await? else { return Ok(()) };
        if self.folder.is_some() {
            return found(self.objects.rename(from, to).await).map(drop);
        }
        for _ in 0..COPIES {
            if found(self.objects.copy(from, to).await)?.is_none() {
                return Ok(());
            }
            for look in 0..LOOKS {
                match self.size(to).await? {
                    Some(copied) if copied == size => return found(self.objects.delete(from).await).map(drop),
                    Some(_) => tokio::time::sleep(Duration::from_millis(100 << (2 * look))).await,
                    None => break,
                }
            }
        }
        Err(Error::Unconfirmed(to.to_string()))
    }

    /// Deletes files, in no order. Someone else may have got there first.
    pub async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let mut results = self.objects.delete_stream(stream::iter(paths).map(Ok).boxed());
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

    /// Removes the folders that deleting `paths` has left empty. A bucket has no folders.
    pub(crate) fn remove_empty_folders(&self, paths: &[Path]) {
        let Some(root) = &self.folder else { return };
        let parents = paths.iter().flat_map(|path| std::path::Path::new(path.as_ref()).ancestors().skip(1));
        let folders: BTreeSet<_> = parents.filter(|folder| !folder.as_os_str().is_empty()).collect();
        // The system refuses to remove a folder that still has a file. In this order, each goes before its parent.
        folders.into_iter().rev().for_each(|folder| _ = std::fs::remove_dir(root.join(folder)));
    }
}

async fn pause(puts: u32) {
    tokio::time::sleep(Duration::from_millis(10 << puts)).await;
}

/// None in place of a "not found" error.
pub(crate) fn found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
