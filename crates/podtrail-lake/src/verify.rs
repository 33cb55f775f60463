//! Checks every log entry, the state, and every file of every table.

use std::collections::{BTreeSet, HashSet};
use std::io;

use futures::{StreamExt, stream};
use object_store::path::Path;

use crate::digest::Digest;
use crate::entry::Entry;
use crate::files::{Listed, Scope, TRIES};
use crate::inventory::{Inventory, Presence};
use crate::layout::{self, FileName, Record};
use crate::log::CONCURRENT_READS;
use crate::{Error, Lake, Result, ShardId, unpack_state};

const CONCURRENT_FILES: usize = 4;

/// What checking a lake found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// Each file that is missing or damaged, with what can be done.
    pub damage: Vec<Error>,
    /// The files that format 1 committed and that are not there. Its retention may have dropped them.
    pub absent: Vec<Path>,
    /// The Parquet files in the tables that podtrail did not write. Queries read them.
    pub foreign: Vec<Path>,
    /// How many entries the logs have.
    pub commits: u64,
    /// How many Parquet files were read.
    pub files: u64,
    /// How many of those have no checksum, and were only decoded.
    pub unchecked: u64,
}

impl Verification {
    /// Keeps damage for the report. Any other error ends the verification.
    fn note<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is_damage() => {
                self.damage.push(error);
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

impl Lake {
    /// Reads the whole lake and changes nothing. Safe beside writers and compactors.
    pub async fn verify(&self) -> Result<Verification> {
        let (mut found, mut committed) = (Verification::default(), self.records(&Path::default()).await?);
        let mut reached = self.newest_in_tables().await?;
        for shard in self.begun_shards().await? {
            reached.entry(shard).or_default();
        }
        for (shard, reached) in reached {
            self.verify_shard(shard, reached, &mut committed, &mut found).await?;
        }
        let mut tables: BTreeSet<_> = committed.iter().map(|(name, _)| name.table.clone()).collect();
        tables.extend(self.tables().await?);
        for table in tables {
            self.verify_table(&table, &committed, &mut found).await?;
        }
        Ok(found)
    }

    /// Records that the tables' missing files are lost for good, so that what is left can be queried and compacted.
    /// Gives their paths.
    pub async fn accept_missing(&self) -> Result<Vec<Path>> {
        let mut lost = Vec::new();
        for error in self.verify().await?.damage {
            let Error::MissingFile { path } = error else { continue };
            if let Some(name) = FileName::parse(&path) {
                self.record(&name, Record::Lost).await?;
                lost.push(name.path());
            }
        }
        Ok(lost)
    }

    /// Checks a shard's log and state, and adds the files of its published commits to `committed`.
    async fn verify_shard(
        &self,
        shard: ShardId,
        reached: u64,
        committed: &mut Inventory,
        found: &mut Verification,
    ) -> Result<()> {
        if let Some((_, manifest)) = found.note(self.stored_manifest(shard).await)?.flatten() {
            committed.add_from(&manifest, |_| true);
        }
        let log = self.list_log(shard, reached).await?;
        found.damage.extend(log.errors(shard));
        found.commits += log.present.len() as u64;
        let (newest, mut head) = (log.present.iter().max().copied(), None);
        let mut readable = HashSet::new();
        let entries = stream::iter(log.present).map(|number| self.entry(shard, number));
        let mut entries = entries.buffered(CONCURRENT_READS);
        while let Some(entry) = entries.next().await {
            let Some(entry) = found.note(entry)? else { continue };
            readable.insert(entry.number);
            if Some(entry.number) == newest { head = Some(entry) } else { committed.add_commit(shard, &entry) }
        }
        let Some(mut head) = head else { return Ok(()) };
        self.verify_staged(shard, &mut head, found).await?;
        committed.add_commit(shard, &head);

        let chain = (head.chain.base..=head.number).filter(|number| head.chain.base > 0 && readable.contains(number));
        for number in chain {
            match self.verify_state(shard, number).await {
                // A live writer has made a new base, and swept this one away.
                Err(_) if self.newest_entry(shard).await.is_ok_and(|now| now.chain.base > number) => break,
                checked => found.note(checked)?,
            };
        }
        Ok(())
    }

    /// Checks the files that the newest commit has not yet moved into their tables, and takes them out of `head`.
    async fn verify_staged(&self, shard: ShardId, head: &mut Entry, found: &mut Verification) -> Result<()> {
        let mut moved = Vec::new();
        for (placement, written) in head.placements(shard).into_iter().zip(std::mem::take(&mut head.files)) {
            match self.get(&placement.staged).await? {
                None => moved.push(written),
                Some(bytes) => {
                    let mismatch = placement.digest.and_then(|digest| digest.mismatch(Digest::of([bytes])));
                    found.damage.extend(mismatch.map(|cause| Error::damaged_file(&placement.staged, cause)));
                }
            }
        }
        head.files = moved;
        Ok(())
    }

    /// Format 1 has no digest of the state, but its zstd frames have checksums.
    async fn verify_state(&self, shard: ShardId, number: u64) -> Result<()> {
        let (entry, state) = (self.entry(shard, number).await?, self.state_of(shard, number).await?);
        if !entry.has_digests() {
            let unpacked = unpack_state(&state).and_then(|mut state| io::copy(&mut state, &mut io::sink()));
            unpacked.map_err(|cause| Error::damaged(layout::state(shard, number, &entry.attempt), cause))?;
        }
        Ok(())
    }

    async fn verify_table(&self, table: &str, committed: &Inventory, found: &mut Verification) -> Result<()> {
        let mut seen = HashSet::new();
        for _ in 0..TRIES {
            let listing = self.listing(&Scope::table(table), committed).await?;
            let unseen: Vec<_> = listing.live.into_iter().filter(|listed| seen.insert(listed.path().clone())).collect();
            let check = |listed: Listed| async move { (self.check(&listed).await, listed) };
            let (mut checks, mut overtaken) = (stream::iter(unseen).map(check).buffered(CONCURRENT_FILES), false);
            while let Some((checked, listed)) = checks.next().await {
                // A compactor has merged it into a file that the next listing has.
                if checked.as_ref().is_err_and(Error::is_not_found) {
                    overtaken = true;
                    continue;
                }
                found.note(checked)?;
                found.files += 1;
                found.unchecked += u64::from(listed.digest.is_none());
                if listed.name.is_none() {
                    found.foreign.push(listed.file.object.location);
                }
            }
            if !overtaken {
                for (name, presence) in listing.missing {
                    match presence {
                        Presence::Optional => found.absent.push(name.path()),
                        _ => found.damage.push(Error::MissingFile { path: name.path().into() }),
                    }
                }
                return Ok(());
            }
        }
        Err(Error::Busy)
    }
}
