//! The files under `_podtrail/alerts/`, as compressed JSON.

use std::io::Write;

use object_store::path::Path;
use podtrail_lake::{Lake, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// The file in a route's folder that has its ledger.
pub(crate) const LEDGER: &str = "ledger.json.zst";

/// A folder of the lake.
#[derive(Clone)]
pub(crate) struct Folder {
    store: Store,
    path: Path,
}

impl Folder {
    /// The folder that has one for each route.
    pub(crate) fn routes(lake: &Lake) -> Self {
        Self { store: lake.store.clone(), path: Path::from("_podtrail/alerts/routes") }
    }

    /// A route's folder of the batches that its receiver has yet to take.
    pub(crate) fn batches(&self) -> Self {
        self.child("outbox")
    }

    /// The folders in it.
    pub(crate) async fn children(&self) -> Result<Vec<Self>> {
        let paths = self.store.objects.list_with_delimiter(Some(&self.path)).await;
        let paths = paths.map_err(|error| Error::Store(error.into()))?.common_prefixes;
        Ok(paths.into_iter().map(|path| Self { store: self.store.clone(), path }).collect())
    }

    /// Any name stays one folder within this one.
    pub(crate) fn child(&self, name: &str) -> Self {
        Self { store: self.store.clone(), path: self.file(name) }
    }

    fn file(&self, name: &str) -> Path {
        self.path.clone().join(name)
    }

    /// The names of its files, in order.
    pub(crate) async fn list(&self) -> Result<Vec<String>> {
        let paths = self.store.paths(&self.path).await.map_err(Error::Store)?;
        let mut names: Vec<_> = paths.iter().filter_map(|path| path.filename().map(str::to_owned)).collect();
        names.sort();
        Ok(names)
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.file(name);
        let Some(bytes) = self.store.get(&path).await.map_err(Error::Store)? else { return Ok(None) };
        let value = zstd::decode_all(&bytes[..]).and_then(|json| Ok(serde_json::from_slice(&json)?));
        value.map(Some).map_err(|cause| Error::Damaged { path: path.to_string(), cause })
    }

    pub(crate) async fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.store.put(&self.file(name), pack(value).expect("plain data, into memory")).await.map_err(Error::Store)
    }

    /// Someone else may have got there first.
    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        self.store.delete(vec![self.file(name)]).await.map_err(Error::Store)
    }
}

/// Deletes the copies of rows that releases before format 3 kept beside the routes.
pub(crate) async fn delete_old_checkpoint(Lake { store }: &Lake) -> Result<()> {
    let paths = store.paths(&"_podtrail/alerts/checkpoint".into()).await.map_err(Error::Store)?;
    store.delete(paths).await.map_err(Error::Store)
}

fn pack(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    encoder.write_all(&serde_json::to_vec(value)?)?;
    encoder.finish()
}
