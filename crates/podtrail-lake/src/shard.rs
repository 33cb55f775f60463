//! Shards, and how far their logs have come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A set of sources with its own state and commit log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(into = "String", try_from = "String")]
pub enum ShardId {
    /// A whole topic, and the replayed clusters that no partition has.
    #[strum(to_string = "topic")]
    Topic,
    /// One partition of a topic that is keyed by cluster.
    #[strum(to_string = "p{index}of{count}")]
    Partition {
        /// The partition.
        index: u32,
        /// How many the topic has.
        count: u32,
    },
}

impl ShardId {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        if name == "topic" {
            return Some(Self::Topic);
        }
        let (index, count) = name.strip_prefix('p')?.split_once("of")?;
        Some(Self::Partition { index: index.parse().ok()?, count: count.parse().ok()? })
    }
}

impl From<ShardId> for String {
    fn from(shard: ShardId) -> Self {
        shard.to_string()
    }
}

impl TryFrom<String> for ShardId {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(&name).ok_or_else(|| format!("{name:?} is not the name of a shard"))
    }
}

/// One commit of each shard, which stands for it and all before it. The default is before every commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position(BTreeMap<ShardId, u64>);

impl Position {
    /// The number of a shard's last commit; 0 if it has none.
    pub(crate) fn of(&self, shard: ShardId) -> u64 {
        self.0.get(&shard).copied().unwrap_or_default()
    }

    /// Whether it has every commit that `other` has.
    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(shard, number)| number <= self.of(shard))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ShardId, u64)> {
        self.0.iter().map(|(&shard, &number)| (shard, number))
    }

    /// Moves a shard forward to the commit `number`, and never back.
    pub(crate) fn advance(&mut self, shard: ShardId, number: u64) {
        if number > self.of(shard) {
            self.0.insert(shard, number);
        }
    }
}
