//! Which partition's shard has each cluster's state, so that members which never meet cannot both take one on.

use bytes::Bytes;
use object_store::ObjectStoreExt;
use serde::{Deserialize, Serialize};

use crate::{Error, Lake, Result, ShardId, layout};

#[derive(Serialize, Deserialize)]
struct Claim {
    cluster: String,
    shard: String,
    topic: String,
}

impl Lake {
    /// Records that `shard`, reading `topic`, keeps a cluster's state. It fails if another shard does.
    pub async fn claim(&self, shard: ShardId, topic: &str, cluster: &str) -> Result<()> {
        let (path, ours) =
            (layout::claim(cluster), Claim { cluster: cluster.into(), shard: shard.to_string(), topic: topic.into() });
        let json = Bytes::from(serde_json::to_vec(&ours).expect("a claim is plain data"));
        if self.put_if_absent(&path, json.clone()).await? {
            return Ok(());
        }
        let stored = self.get(&path).await?.ok_or(Error::Busy)?;
        let theirs: Claim = serde_json::from_slice(&stored).map_err(|cause| Error::damaged(&path, cause))?;
        let holder = ShardId::parse(&theirs.shard).ok_or_else(|| Error::damaged(&path, "it names no shard"))?;
        if holder == shard {
            return Ok(());
        }
        // A stream of another topic, or of this one before it grew, has left no state if it committed nothing.
        let partitions = |shard| if let ShardId::Partition { count, .. } = shard { count } else { 0 };
        if (theirs.topic != topic || partitions(holder) != partitions(shard)) && self.head(holder).await?.number == 0 {
            return Ok(self.store.put(&path, json.into()).await.map(drop)?);
        }
        Err(Error::Claimed { cluster: ours.cluster, holder, wanted: shard })
    }
}
