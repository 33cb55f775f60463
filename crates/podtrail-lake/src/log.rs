//! A shard's commit log: entries numbered from 1 without gaps, never changed and never deleted.

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use object_store::PutPayload;
use object_store::path::Path;

use crate::current::Current;
use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::layout::{self, FileName};
use crate::shard::{Position, ShardId};
use crate::store::{CONCURRENT_REQUESTS, Store};

/// How many markers of a shard are kept. With one, a listing could miss both it and its successor.
const MARKERS: u64 = 2;

/// One shard's log.
#[derive(Clone)]
pub(crate) struct Log {
    pub(crate) store: Store,
    pub(crate) shard: ShardId,
}

/// Which entries a log has.
pub(crate) struct Listing {
    /// Their numbers, in order.
    pub(crate) present: Vec<u64>,
    /// An error for each run of missing entries.
    pub(crate) gaps: Vec<Error>,
}

/// The shards that a writer has begun on. One may have no commit yet.
pub(crate) async fn begun_shards(store: &Store) -> Result<Vec<ShardId>> {
    Ok(store.folders(&layout::shards()).await?.iter().filter_map(|name| ShardId::parse(name)).collect())
}

/// How far the logs must reach, by the markers and by the names of the files in the tables.
pub(crate) async fn reached(store: &Store) -> Result<Position> {
    let mut reached = Current::list(store).await?.published;
    for name in store.list_tables().await?.iter().filter_map(|file| FileName::parse(file.location.as_ref())) {
        reached.advance(name.shard, name.last);
    }
    Ok(reached)
}

impl Log {
    pub(crate) fn new(store: &Store, shard: ShardId) -> Self {
        Self { store: store.clone(), shard }
    }

    /// Lists the whole log, which other files show to have reached the commit `reached`.
    pub(crate) async fn list(&self, reached: u64) -> Result<Listing> {
        let mut listed: Vec<_> =
            self.store.paths(&layout::log(self.shard)).await?.iter().filter_map(layout::commit_of).collect();
        listed.sort_unstable();
        listed.dedup();
        let (mut present, mut gaps, mut next) = (listed.clone(), Vec::new(), 1);
        for end in listed.into_iter().chain([reached + 1]) {
            // A listing can pass an entry's place before it is written, and still see the one after it.
            while next < end && self.has(next).await? {
                present.push(next);
                next += 1;
            }
            let first = layout::entry(self.shard, next);
            match end.saturating_sub(next) {
                0 => {}
                1 => gaps.push(Error::missing(first)),
                _ => gaps.push(Error::damaged(first, format!("it is missing, as is each entry up to {}", end - 1))),
            }
            next = end + 1;
        }
        present.sort_unstable();
        Ok(Listing { present, gaps })
    }

    /// The number of the newest commit; 0 if there is none. A log that lacks an entry is refused.
    pub(crate) async fn newest(&self, reached: u64) -> Result<u64> {
        let Listing { present, gaps } = self.list(reached).await?;
        gaps.into_iter().next().map_or(Ok(present.last().copied().unwrap_or(0)), Err)
    }

    pub(crate) async fn has(&self, number: u64) -> Result<bool> {
        Ok(self.store.size(&layout::entry(self.shard, number)).await?.is_some())
    }

    /// The entry with this number. Number 0 stands before the first, and is empty.
    pub(crate) async fn entry(&self, number: u64) -> Result<Entry> {
        if number == 0 {
            return Ok(Entry::default());
        }
        let path = layout::entry(self.shard, number);
        Entry::decode(&path, &self.store.get(&path).await?.ok_or_else(|| Error::missing(&path))?)
    }

    /// The entries with these numbers, in that order.
    pub(crate) fn entries(&self, numbers: Vec<u64>) -> BoxStream<'_, Result<Entry>> {
        stream::iter(numbers).map(|number| self.entry(number)).buffered(CONCURRENT_REQUESTS).boxed()
    }

    /// Moves an entry's files into their tables, in the order of the tables' names, and then shows them to readers.
    /// Anyone may, any number of times.
    ///
    /// A file that is no longer staged has been moved. That, and not a look at the table, is the test, so a file that
    /// compaction has since merged away does not come back.
    pub(crate) async fn publish(&self, entry: &Entry) -> Result<()> {
        for (name, _) in entry.files(self.shard) {
            self.store.rename(&layout::staged(&name, &entry.attempt), &name.path()).await?;
        }
        self.store.put(&layout::marker(self.shard, entry.number), PutPayload::new()).await?;
        if entry.number > MARKERS {
            self.store.discard(vec![layout::marker(self.shard, entry.number - MARKERS)]).await;
        }
        Ok(())
    }

    /// Deletes what a published entry has made useless: superseded state, and whatever killed writers have left.
    pub(crate) async fn sweep(&self, entry: &Entry) -> Result<()> {
        let (shard, number) = (self.shard, entry.number);
        let is_before = |path: &Path, end: u64| layout::commit_of(path).is_some_and(|commit| commit < end);
        let mut useless = self.store.paths(&layout::staging(shard)).await?;
        useless.retain(|path| is_before(path, number + 1));

        let own = layout::state(shard, number, &entry.attempt);
        let is_abandoned = |path: &Path| layout::commit_of(path) == Some(number) && *path != own;
        let states = self.store.paths(&layout::states(shard)).await?;
        useless.extend(states.into_iter().filter(|path| is_before(path, entry.chain.base) || is_abandoned(path)));

        let is_old = |(of, marked): (ShardId, u64)| of == shard && marked + MARKERS <= number;
        let markers = self.store.paths(&layout::current()).await?;
        useless.extend(markers.into_iter().filter(|path| layout::parse_marker(path).is_some_and(is_old)));
        self.store.delete(useless).await
    }
}
