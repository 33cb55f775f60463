//! Summaries of a shard's log, so that a reader learns which files were committed without reading every entry.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, future, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use tokio::sync::Mutex;

use crate::inventory::Inventory;
use crate::layout::{self, FileName};
use crate::log::CONCURRENT_READS;
use crate::{Error, Lake, Result, ShardId, pack_state, unpack_state};

/// A writer saves a manifest with each commit whose number is a multiple of this.
pub(crate) const MANIFEST_INTERVAL: u64 = 128;

/// The files of a shard's commits of format 2, less some that compaction has replaced.
#[derive(Debug, Default)]
pub(crate) struct Manifest {
    /// The last commit that it takes in.
    through: u64,
    files: Inventory,
    /// The path and the fault of an entry whose files are unknown.
    unreadable: Option<(String, String)>,
}

/// What a process has read so far, so that it reads no entry twice.
pub(crate) type Manifests = Arc<Mutex<BTreeMap<ShardId, Manifest>>>;

/// What the logs say at one moment.
#[derive(Default)]
pub(crate) struct Committed {
    pub(crate) files: Inventory,
    /// Each shard's last commit whose files have all reached their tables.
    pub(crate) published: BTreeMap<ShardId, u64>,
    /// An entry that could not be read. Its files are not among `files`.
    pub(crate) unreadable: Option<Error>,
}

impl Lake {
    /// The `wanted` files of every published commit.
    pub(crate) async fn committed(&self, wanted: impl Fn(&FileName) -> bool) -> Result<Committed> {
        let mut manifests = self.manifests.lock().await;
        for shard in self.begun_shards().await? {
            manifests.entry(shard).or_default();
        }
        let updates: Vec<_> = manifests.iter_mut().map(|(&shard, manifest)| self.update(shard, manifest)).collect();
        future::try_join_all(updates).await?;
        let mut committed = Committed::default();
        for (&shard, manifest) in manifests.iter() {
            committed.files.add_from(&manifest.files, &wanted);
            committed.published.insert(shard, manifest.through);
            let unreadable = manifest.unreadable.as_ref().map(|(path, cause)| Error::damaged(path, cause));
            committed.unreadable = committed.unreadable.or(unreadable);
        }
        Ok(committed)
    }

    async fn update(&self, shard: ShardId, manifest: &mut Manifest) -> Result<()> {
        let published = self.head(shard).await?.published;
        self.extend(shard, manifest, published).await
    }

    /// Brings a manifest up to the commit `published` or later.
    async fn extend(&self, shard: ShardId, manifest: &mut Manifest, published: u64) -> Result<()> {
        if manifest.through / MANIFEST_INTERVAL < published / MANIFEST_INTERVAL {
            match self.stored_manifest(shard).await {
                Ok(Some((through, files))) if through > manifest.through => {
                    *manifest = Manifest { through, files, unreadable: None };
                }
                Ok(_) => {}
                Err(error) if error.is_damage() => tracing::warn!("{error}"),
                Err(error) => return Err(error),
            }
        }
        let numbers = (manifest.through + 1..=published).rev();
        let mut entries = stream::iter(numbers).map(|number| self.entry(shard, number)).buffered(CONCURRENT_READS);
        while let Some(entry) = entries.next().await {
            match entry {
                Ok(entry) if entry.has_digests() => manifest.files.add_commit(shard, &entry),
                Ok(_) => break,
                // The rows may be all that is left of the lake, so they stay readable.
                Err(Error::Damaged { path, cause }) => {
                    if manifest.unreadable.is_none() {
                        tracing::warn!("{path} is damaged ({cause}), so rows may be missing: run `podtrail verify`");
                        manifest.unreadable = Some((path, cause));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        manifest.through = manifest.through.max(published);
        Ok(())
    }

    /// The newest manifest that a writer has saved, and its last commit.
    pub(crate) async fn stored_manifest(&self, shard: ShardId) -> Result<Option<(u64, Inventory)>> {
        let through = self.newest_in(&layout::manifests(shard)).await?;
        let path = layout::manifest(shard, through);
        let Some(packed) = self.get(&path).await? else { return Ok(None) };
        let files = unpack_state(&packed).and_then(|json| Ok(serde_json::from_reader(json)?));
        let damaged =
            |cause: std::io::Error| Error::DamagedManifest { path: path.to_string(), cause: cause.to_string() };
        Ok(Some((through, files.map_err(damaged)?)))
    }

    /// Saves a manifest as of a published commit, in place of the earlier ones.
    pub(crate) async fn save_manifest(&self, shard: ShardId, number: u64) -> Result<()> {
        let mut manifest = Manifest::default();
        self.extend(shard, &mut manifest, number).await?;
        if let Some((path, cause)) = manifest.unreadable {
            return Err(Error::Damaged { path, cause });
        }
        manifest.files.add_from(&self.records(&Path::default()).await?, |name| name.shard == shard);
        manifest.files.prune();
        let packed = pack_state(|out| Ok(serde_json::to_writer(out, &manifest.files)?));
        let packed =
            packed.map_err(|cause| object_store::Error::Generic { store: "manifest", source: cause.into() })?;
        self.store.put(&layout::manifest(shard, manifest.through), packed.into()).await?;
        self.delete_before(&layout::manifests(shard), manifest.through).await
    }
}
