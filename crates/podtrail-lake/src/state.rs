//! A shard's state: a base and the deltas since, each a zstd frame.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::sync::mpsc::{SyncSender, sync_channel};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::digest::Digest;
use crate::entry::Entry;
use crate::log::CONCURRENT_READS;
use crate::{Error, Lake, Result, ShardId, layout};

const BUFFER: usize = 128 << 10;
const QUEUED_BLOCKS: usize = 8;

/// Compresses what `write` writes, as it writes it and on another thread, for [`crate::Writer::commit`].
pub fn pack_state(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let (blocks, queue) = sync_channel::<Vec<u8>>(QUEUED_BLOCKS);
    let packer = std::thread::Builder::new().spawn(move || {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
        encoder.include_checksum(true)?;
        queue.iter().try_for_each(|block| encoder.write_all(&block))?;
        encoder.finish()
    })?;
    let mut buffered = BufWriter::with_capacity(BUFFER, Handover(blocks));
    let written = write(&mut buffered).and_then(|()| buffered.flush());
    drop(buffered);
    let packed = packer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    written.map(|()| packed)
}

struct Handover(SyncSender<Vec<u8>>);

impl Write for Handover {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads [`Saved::state`]: what was written for the base, and then for each delta.
pub fn unpack_state(state: &[u8]) -> io::Result<Box<dyn BufRead + '_>> {
    if state.is_empty() {
        return Ok(Box::new(io::empty()));
    }
    Ok(Box::new(BufReader::with_capacity(BUFFER, zstd::Decoder::with_buffer(state)?)))
}

/// What a shard's last commit holds besides rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Saved {
    /// The base, followed by each delta. Empty for a new shard.
    pub state: Vec<u8>,
    /// Null for a new shard.
    pub metadata: Value,
}

impl Lake {
    /// A shard's state and metadata, without becoming its writer.
    pub async fn saved(&self, shard: ShardId) -> Result<Saved> {
        self.check_log(shard, 0).await?;
        let (head, state) = self.load(shard).await?;
        Ok(Saved { state, metadata: head.metadata })
    }

    /// The newest entry and its state.
    pub(crate) async fn load(&self, shard: ShardId) -> Result<(Entry, Vec<u8>)> {
        loop {
            let head = self.newest_entry(shard).await?;
            match self.state(shard, &head).await {
                // A live writer has made a new base, and swept the old one away.
                Err(Error::Damaged { .. }) if self.has_entry(shard, head.number + 1).await? => {}
                state => return Ok((head, state?)),
            }
        }
    }

    async fn state(&self, shard: ShardId, head: &Entry) -> Result<Vec<u8>> {
        if head.chain.base == 0 {
            return Ok(Vec::new());
        }
        let parts = stream::iter(head.chain.base..=head.number).map(|number| self.state_of(shard, number));
        let parts: Vec<Bytes> = parts.buffered(CONCURRENT_READS).try_collect().await?;
        Ok(parts.concat())
    }

    /// What one commit wrote of the state.
    pub(crate) async fn state_of(&self, shard: ShardId, number: u64) -> Result<Bytes> {
        let entry = self.entry(shard, number).await?;
        if !entry.has_state {
            return Ok(Bytes::new());
        }
        let path = layout::state(shard, number, &entry.attempt);
        let bytes = self.get(&path).await?.filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or_else(|| Error::damaged(&path, "it is missing or empty"))?;
        let mismatch = entry.state_digest.and_then(|digest| digest.mismatch(Digest::of([&bytes])));
        mismatch.map_or(Ok(bytes), |cause| Err(Error::damaged(&path, cause)))
    }
}
