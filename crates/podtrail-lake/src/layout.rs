//! Every path in a lake.

use std::fmt;

use chrono::NaiveDate;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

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

pub(crate) fn log(shard: ShardId) -> Path {
    Path::from(format!("{}/{shard}/log", shards()))
}

pub(crate) fn entry(shard: ShardId, number: u64) -> Path {
    Path::from(format!("{}/{number:010}.json", log(shard)))
}

pub(crate) fn markers(shard: ShardId) -> Path {
    Path::from(format!("{}/{shard}/published", shards()))
}

/// An empty file which says that a commit's files have all reached their tables.
pub(crate) fn marker(shard: ShardId, number: u64) -> Path {
    Path::from(format!("{}/{number:010}", markers(shard)))
}

pub(crate) fn manifests(shard: ShardId) -> Path {
    Path::from(format!("{}/{shard}/manifests", shards()))
}

pub(crate) fn manifest(shard: ShardId, number: u64) -> Path {
    Path::from(format!("{}/{number:010}.zst", manifests(shard)))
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

/// The commit that a file in one of a shard's folders was written for.
pub(crate) fn commit_of(path: &Path) -> Option<u64> {
    path.filename()?.split(['-', '.']).next()?.parse().ok()
}

/// Where compaction writes a file before it is whole.
pub(crate) fn compacting() -> Path {
    Path::from("_podtrail/compacting")
}

/// A cluster's name comes from a log, so the path has its digest.
pub(crate) fn claim(cluster: &str) -> Path {
    Path::from(format!("_podtrail/clusters/{}.json", Digest::of([cluster])))
}

pub(crate) fn cutoffs() -> Path {
    Path::from("_podtrail/retained-from")
}

/// An empty file which says that retention has been applied to the days before `date`.
pub(crate) fn cutoff(date: NaiveDate) -> Path {
    Path::from(format!("{}/{date}", cutoffs()))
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

/// Where compaction records what it has done to the files in `folder`.
pub(crate) fn records(folder: &Path) -> Path {
    Path::from(format!("{RECORDS}/{folder}"))
}

const RECORDS: &str = "_podtrail/compacted";

/// What a record says of the file that it is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    /// It was written whole, and has taken the place of the files that it covers.
    Merged,
    /// It was never written, because retention left no row of the files that it covers.
    Dropped,
    /// It is missing, and a person has accepted that.
    Lost,
}

impl Record {
    fn extension(self) -> &'static str {
        match self {
            Self::Merged => "merged",
            Self::Dropped => "dropped",
            Self::Lost => "lost",
        }
    }

    /// A record is an empty file, so that one listing reads them all.
    pub(crate) fn path(self, file: &FileName) -> Path {
        Path::from(format!("{RECORDS}/{}.{}", file.path(), self.extension()))
    }

    pub(crate) fn parse(path: &Path) -> Option<(FileName, Self)> {
        let (file, extension) = path.as_ref().strip_prefix(RECORDS)?.strip_prefix('/')?.rsplit_once('.')?;
        let record = [Self::Merged, Self::Dropped, Self::Lost].into_iter().find(|one| one.extension() == extension);
        FileName::parse(file).zip(record)
    }
}

/// What a published file's path says: which of a shard's commits it holds the rows of, for a table and a date.
///
/// Within a table, a date and a shard, a merged file covers every file whose name sorts before its own. Because each
/// begins at the first commit, two merged files can never overlap in part, whichever compactors wrote them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct FileName {
    pub(crate) table: String,
    pub(crate) date: NaiveDate,
    pub(crate) shard: ShardId,
    pub(crate) last: u64,
    /// How many compactions are behind it. With none, it holds the commit `last` alone.
    pub(crate) pass: u32,
    /// A merged file's digest; in format 1, a random name.
    tag: String,
}

impl FileName {
    pub(crate) fn committed(table: &str, date: NaiveDate, shard: ShardId, number: u64) -> Self {
        Self { table: table.to_owned(), date, shard, last: number, pass: 0, tag: String::new() }
    }

    /// The name that covers the files from `oldest` to `newest`.
    pub(crate) fn merged(oldest: &Self, newest: &Self, digest: Digest) -> Self {
        Self { pass: oldest.pass + 1, tag: digest.to_string(), ..newest.clone() }
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        self.tag.parse().ok()
    }

    /// Whether the two hold rows of the same table, date and shard.
    pub(crate) fn is_sibling(&self, other: &Self) -> bool {
        (self.date, self.shard, &self.table) == (other.date, other.shard, &other.table)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.pass > 0 && self.is_sibling(other) && other < self
    }

    pub(crate) fn parse(path: &str) -> Option<Self> {
        let (table, rest) = path.split_once("/date=")?;
        let (date, name) = rest.split_once('/')?;
        let parts: Vec<_> = name.strip_suffix(".parquet")?.split('-').collect();
        let (shard, last, pass, tag) = match parts[..] {
            [shard, _, last] => (shard, last, 0, ""),
            [shard, _, last, pass, tag] => (shard, last, pass.parse().ok()?, tag),
            _ => return None,
        };
        let (date, shard, last) = (date.parse().ok()?, ShardId::parse(shard)?, last.parse().ok()?);
        let name = Self { table: table.to_owned(), date, shard, last, pass, tag: tag.to_owned() };
        (name.path().as_ref() == path).then_some(name)
    }

    pub(crate) fn path(&self) -> Path {
        let (Self { shard, last, pass, tag, .. }, day) = (self, day(&self.table, self.date));
        Path::from(match pass {
            0 => format!("{day}/{shard}-{last:010}-{last:010}.parquet"),
            _ => format!("{day}/{shard}-{:010}-{last:010}-{pass}-{tag}.parquet", 1),
        })
    }
}

impl From<FileName> for String {
    fn from(name: FileName) -> Self {
        name.path().into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not the name of a table's file")]
pub(crate) struct BadName(String);

impl TryFrom<String> for FileName {
    type Error = BadName;

    fn try_from(path: String) -> Result<Self, BadName> {
        Self::parse(&path).ok_or(BadName(path))
    }
}
