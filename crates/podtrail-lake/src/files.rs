//! Which files make up a table, while writers add to it and compactors replace parts of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::digest::Digest;
use crate::inventory::{Covers, Expected, Inventory, Presence};
use crate::layout::{self, FileName};
use crate::{Error, Lake, Result, ShardId};

/// How often to start over because a compactor changed the files.
pub(crate) const TRIES: usize = 20;
/// How many listings in a row must lack a file before a compactor is ruled out as the cause.
const LISTINGS_TO_MISS: usize = 3;

/// A Parquet file of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableFile {
    /// The UTC date of its rows.
    pub date: NaiveDate,
    /// Its path within the lake, and its size. A path never gets other contents.
    pub object: ObjectMeta,
}

/// Some days of a table.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    pub(crate) table: &'a str,
    pub(crate) days: RangeInclusive<NaiveDate>,
}

impl<'a> Scope<'a> {
    pub(crate) fn table(table: &'a str) -> Self {
        Self { table, days: NaiveDate::MIN..=NaiveDate::MAX }
    }

    pub(crate) fn day(table: &'a str, date: NaiveDate) -> Self {
        Self { table, days: date..=date }
    }

    pub(crate) fn has(&self, name: &FileName) -> bool {
        self.days.contains(&name.date) && name.table == self.table
    }

    fn folder(&self) -> Path {
        if self.days.start() == self.days.end() {
            layout::day(self.table, *self.days.start())
        } else {
            self.table.into()
        }
    }
}

/// A file that the store has, and what is known of it.
#[derive(Clone)]
pub(crate) struct Listed {
    pub(crate) file: TableFile,
    /// None if podtrail did not name it. Such a file is live, as it is to a glob.
    pub(crate) name: Option<FileName>,
    pub(crate) digest: Option<Digest>,
}

impl Listed {
    pub(crate) fn path(&self) -> &Path {
        &self.file.object.location
    }
}

#[derive(Default)]
pub(crate) struct Listing {
    /// Together they hold each row once. In the order of date, shard and commit.
    pub(crate) live: Vec<Listed>,
    /// The files whose place a merged file or a drop has taken, under the name of that.
    pub(crate) covered: BTreeMap<FileName, Vec<Path>>,
    /// The files that should be live, and are not there.
    pub(crate) missing: Vec<(FileName, Presence)>,
}

impl Listing {
    /// Refuses a listing in which a committed file is missing or has another size.
    pub(crate) fn whole(self) -> Result<Self> {
        if let Some((name, _)) = self.missing.iter().find(|(_, presence)| *presence == Presence::Required) {
            return Err(Error::MissingFile { path: name.path().into() });
        }
        for listed in &self.live {
            if let Some(cause) = listed.digest.and_then(|digest| digest.size_mismatch(listed.file.object.size)) {
                return Err(Error::damaged_file(listed.path(), cause));
            }
        }
        Ok(self)
    }
}

impl Lake {
    /// The files that hold each of a table's rows once, oldest day first. It fails if a committed file is missing or
    /// has another size; their contents are not read.
    ///
    /// A compactor may delete one before it is read: then list again.
    pub async fn files(&self, table: &str) -> Result<Vec<TableFile>> {
        Ok(self.live(&Scope::table(table)).await?.into_iter().map(|listed| listed.file).collect())
    }

    pub(crate) async fn live(&self, scope: &Scope<'_>) -> Result<Vec<Listed>> {
        let committed = self.committed(|name| scope.has(name)).await?;
        Ok(self.listing(scope, &committed.files).await?.whole()?.live)
    }

    /// Compares the store's files with those that were `committed` before the call.
    ///
    /// One listing is not a snapshot: it can pass a merged file's place before that is written, and the places of its
    /// sources after they are deleted. The next listing has that file, so two are read together.
    pub(crate) async fn listing(&self, scope: &Scope<'_>, committed: &Inventory) -> Result<Listing> {
        let mut expected = Inventory::default();
        expected.add_from(committed, |name| scope.has(name));
        let (mut before, mut missing, mut repeats) = (self.list_files(scope).await?, Vec::new(), 0);
        for _ in 0..TRIES {
            expected.add_from(&self.records(&scope.folder()).await?, |name| scope.has(name));
            expected.prune();
            let now = self.list_files(scope).await?;
            before.extend(now.clone());
            let listing = compare(before.into_values().collect(), &expected);
            if listing.live.iter().all(|listed| now.contains_key(listed.path())) {
                repeats = if listing.missing == missing { repeats + 1 } else { 1 };
                if listing.missing.is_empty() || repeats == LISTINGS_TO_MISS {
                    return Ok(listing);
                }
                missing = listing.missing;
            }
            before = now;
        }
        Err(Error::Busy)
    }

    async fn list_files(&self, scope: &Scope<'_>) -> Result<BTreeMap<Path, TableFile>> {
        let files = self.list(&scope.folder()).await?.into_iter().filter_map(|object| {
            let date = layout::date_of(&object.location).filter(|date| scope.days.contains(date))?;
            Some((object.location.clone(), TableFile { date, object }))
        });
        Ok(files.collect())
    }

    /// For each shard, the newest commit that has a file in a table.
    pub(crate) async fn newest_in_tables(&self) -> Result<BTreeMap<ShardId, u64>> {
        let mut newest = BTreeMap::new();
        for table in self.tables().await? {
            let files = self.list(&table.into()).await?;
            for name in files.iter().filter_map(|file| FileName::parse(file.location.as_ref())) {
                let last = newest.entry(name.shard).or_default();
                *last = name.last.max(*last);
            }
        }
        Ok(newest)
    }
}

fn compare(files: Vec<TableFile>, expected: &Inventory) -> Listing {
    let describe = |file: TableFile| {
        let name = FileName::parse(file.object.location.as_ref());
        let known = name.as_ref().and_then(|name| expected.get(name));
        let digest = name.as_ref().and_then(FileName::digest).or(known.and_then(|known| known.digest));
        // A merged file that is not yet recorded, and not of its full size, is a copy that has not finished.
        let is_partial = known.is_none() && digest.is_some_and(|digest| digest.size != file.object.size);
        (!is_partial).then_some(Listed { file, name, digest })
    };
    let mut files: Vec<_> = files.into_iter().filter_map(describe).collect();
    files.sort_by(|a, b| (a.file.date, &a.name).cmp(&(b.file.date, &b.name)));
    let present: BTreeSet<_> = files.iter().filter_map(|listed| listed.name.as_ref()).collect();
    let drops = expected.iter().filter(|(_, known)| known.presence == Presence::Dropped).map(|(name, _)| name);
    let covers = Covers::among(present.iter().copied().chain(drops));

    let mut listing = Listing::default();
    for (name, &Expected { presence, .. }) in expected.iter() {
        if presence <= Presence::Required && !present.contains(name) && covers.of(name).is_none() {
            listing.missing.push((name.clone(), presence));
        }
    }
    for listed in files {
        match listed.name.as_ref().and_then(|name| covers.of(name)) {
            Some(cover) => listing.covered.entry(cover.clone()).or_default().push(listed.file.object.location),
            None => listing.live.push(listed),
        }
    }
    listing
}
