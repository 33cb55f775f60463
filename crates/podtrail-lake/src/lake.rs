//! Finding a lake, or making one.

use std::sync::Arc;

use object_store::ObjectStore;

use crate::error::{Error, Result};
use crate::format::Format;
use crate::store::Store;
use crate::{layout, location};

/// A lake in a folder or an object store. Clones share the store.
#[derive(Clone, Debug)]
pub struct Lake {
    /// Its files, for those who keep their own beside the tables.
    pub store: Store,
}

impl Lake {
    /// Opens the lake in a folder or at a bucket's URL. It writes nothing.
    pub async fn open(location: &str) -> Result<Self> {
        let store = location::store(location, false)?;
        if Format::read(&store).await?.is_none() {
            if store.folders(&layout::shards()).await?.is_empty() {
                return Err(Error::NoLake(location.to_owned()));
            }
            // A lake that is being made has its format before it has a shard, so a second look settles it.
            Format::read(&store).await?.ok_or_else(|| Error::missing(layout::format()))?;
        }
        Ok(Self { store })
    }

    /// Opens the lake for writing, and makes it if there is none.
    pub async fn create(location: &str) -> Result<Self> {
        Self::writable(location::store(location, true)?).await
    }

    /// Like [`Self::create`], at the root of any store.
    pub async fn create_in(objects: Arc<dyn ObjectStore>) -> Result<Self> {
        Self::writable(Store { objects, folder: None }).await
    }

    async fn writable(store: Store) -> Result<Self> {
        let (path, json) = (layout::format(), Format::PENDING.json());
        if Format::read(&store).await?.is_none() {
            store.put_if_absent(&path, json.clone()).await?;
        }
        // A store that can fence writers refuses to create the file again.
        if store.put_if_absent(&path, json).await? { Err(Error::NoConditionalPut) } else { Ok(Self { store }) }
    }
}
