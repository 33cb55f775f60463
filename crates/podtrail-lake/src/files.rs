//! Which files make up a table, while writers add to it and compactors replace parts of it.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::layout::{self, FileName};
use crate::{Error, Lake, Result};

/// How often to start over because a compactor changed the files.
pub(crate) const TRIES: usize = 20;

/// A Parquet file of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableFile {
    /// The UTC date of its rows.
    pub date: NaiveDate,
    /// Its path within the lake, and its size. A path never gets other contents.
    pub object: ObjectMeta,
}

/// Files by date, shard and commit.
#[derive(Default)]
pub(crate) struct Listing {
    /// Together they hold each row once.
    pub(crate) live: Vec<TableFile>,
    /// A merged file has taken their place.
    pub(crate) covered: Vec<Path>,
}

impl Lake {
    /// The files that hold each of a table's rows once, oldest day first.
    ///
    /// A compactor may delete one before it is read: then list again.
    pub async fn files(&self, table: &str) -> Result<Vec<TableFile>> {
        Ok(self.listing(&Path::from(table)).await?.live)
    }

    /// One listing is not a snapshot: it can pass a merged file's place before that is written, and the places of its
    /// sources after they are deleted. The next listing has that file, so two are read together.
    pub(crate) async fn listing(&self, folder: &Path) -> Result<Listing> {
        let mut before = self.list(folder).await?;
        for _ in 0..TRIES {
            let now = self.list(folder).await?;
            before.extend(now.clone());
            let listing = sort_out(before.into_values().collect());
            if listing.live.iter().all(|file| now.contains_key(&file.object.location)) {
                return Ok(listing);
            }
            before = now;
        }
        Err(Error::Busy)
    }

    async fn list(&self, folder: &Path) -> Result<BTreeMap<Path, TableFile>> {
        let objects: Vec<_> = self.store.list(Some(folder)).try_collect().await?;
        let files = objects.into_iter().filter_map(|object| {
            Some((object.location.clone(), TableFile { date: layout::date_of(&object.location)?, object }))
        });
        Ok(files.collect())
    }
}

/// A file that podtrail did not name is live, as it is to a glob.
fn sort_out(files: Vec<TableFile>) -> Listing {
    let mut named: Vec<_> = files.into_iter().map(|file| (FileName::parse(&file.object.location), file)).collect();
    named.sort_by(|(a, first), (b, second)| (first.date, a).cmp(&(second.date, b)));
    let merged = named.iter().filter_map(|(name, file)| Some((name.clone().filter(|name| name.pass > 0)?, file.date)));
    let widest: HashMap<_, _> = merged.map(|(name, date)| ((date, name.shard), name)).collect();
    let mut listing = Listing::default();
    for (name, file) in named {
        if name.is_some_and(|name| widest.get(&(file.date, name.shard)).is_some_and(|widest| name < *widest)) {
            listing.covered.push(file.object.location);
        } else {
            listing.live.push(file);
        }
    }
    listing
}
