//! Every path in a lake.

use std::fmt;

use chrono::NaiveDate;
use object_store::path::Path;

/// A set of sources with its own state and commit log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ShardId {
    /// Every replay, and a whole topic.
    Topic,
    /// One partition of a topic that is keyed by cluster.
    Partition {
        /// The partition.
        index: u32,
        /// How many the topic has.
        count: u32,
    },
}

impl fmt::Display for ShardId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic => out.write_str("topic"),
            Self::Partition { index, count } => write!(out, "p{index}of{count}"),
        }
    }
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

/// A name that no other attempt at a commit or a compaction has.
pub(crate) fn unique() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub(crate) fn format() -> Path {
    Path::from("_podtrail/format.json")
}

pub(crate) fn shards() -> Path {
    Path::from("_podtrail/shards")
}

pub(crate) fn entry(shard: ShardId, number: u64) -> Path {
    Path::from(format!("{}/{shard}/log/{number:010}.json", shards()))
}

pub(crate) fn states(shard: ShardId) -> Path {
    Path::from(format!("{}/{shard}/state", shards()))
}

pub(crate) fn state(shard: ShardId, number: u64, attempt: &str) -> Path {
    Path::from(format!("{}/{number:010}-{attempt}.zst", states(shard)))
}

pub(crate) fn staging(shard: ShardId) -> Path {
    Path::from(format!("{}/{shard}/staging", shards()))
}

pub(crate) fn staged(shard: ShardId, number: u64, attempt: &str, table: &str, date: NaiveDate) -> Path {
    Path::from(format!("{}/{number:010}-{attempt}-{table}-{date}.staged", staging(shard)))
}

/// The commit that a staged file or a state file was written for.
pub(crate) fn commit_of(path: &Path) -> Option<u64> {
    path.filename()?.split('-').next()?.parse().ok()
}

/// Where compaction writes a file before it is whole.
pub(crate) fn compacting() -> Path {
    Path::from("_podtrail/compacting")
}

pub(crate) fn day(table: &str, date: NaiveDate) -> Path {
    Path::from(format!("{table}/date={date}"))
}

/// The date of a Parquet file in a table's folder. None for anything else there.
pub(crate) fn date_of(path: &Path) -> Option<NaiveDate> {
    let (folder, name) = path.as_ref().split_once("/date=")?.1.split_once('/')?;
    let visible = name.ends_with(".parquet") && !name.starts_with(['.', '_']) && !name.contains('/');
    folder.parse().ok().filter(|_| visible)
}

/// What a published file's name says: which of a shard's commits it holds the rows of, for its table and date.
///
/// Within a shard and a date, a merged file covers every file whose name sorts before its own. Because each begins
/// at the first commit, two merged files can never overlap in part, whichever compactors wrote them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileName {
    pub(crate) shard: ShardId,
    pub(crate) last: u64,
    /// How many compactions are behind it. With none, it holds the commit `last` alone.
    pub(crate) pass: u32,
    attempt: String,
}

impl FileName {
    pub(crate) fn committed(shard: ShardId, number: u64) -> Self {
        Self { shard, last: number, pass: 0, attempt: String::new() }
    }

    pub(crate) fn merged(shard: ShardId, last: u64, pass: u32) -> Self {
        Self { shard, last, pass, attempt: unique() }
    }

    pub(crate) fn parse(path: &Path) -> Option<Self> {
        let parts: Vec<_> = path.filename()?.strip_suffix(".parquet")?.split('-').collect();
        let (shard, last, pass, attempt) = match parts[..] {
            [shard, first, last] if first == last => (shard, last, 0, ""),
            [shard, _, last, pass, attempt] => (shard, last, pass.parse().ok()?, attempt),
            _ => return None,
        };
        Some(Self { shard: ShardId::parse(shard)?, last: last.parse().ok()?, pass, attempt: attempt.to_owned() })
    }

    pub(crate) fn path(&self, table: &str, date: NaiveDate) -> Path {
        let (Self { shard, last, pass, attempt }, day) = (self, day(table, date));
        Path::from(match pass {
            0 => format!("{day}/{shard}-{last:010}-{last:010}.parquet"),
            _ => format!("{day}/{shard}-{:010}-{last:010}-{pass}-{attempt}.parquet", 1),
        })
    }
}
