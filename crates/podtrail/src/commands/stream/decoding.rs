//! Decodes one poll's messages on several threads, with the result of decoding them in order.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Context;
use podtrail_audit::{Decoder, Entry, Options};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// Less than this is not worth waking a thread for.
const LEAST_PART_BYTES: usize = 64 << 10;

/// A message's offset and value.
type Payload<'a> = (u64, &'a [u8]);

#[derive(Default)]
pub(super) struct Decoded {
    pub(super) entries: Vec<Entry>,
    /// How many of the entries each message gave.
    pub(super) counts: Vec<usize>,
}

impl Decoded {
    fn extend(&mut self, decoder: &mut Decoder, messages: &[Payload<'_>]) {
        for &(offset, payload) in messages {
            let before = self.entries.len();
            decoder.decode(payload, offset, &mut self.entries);
            self.counts.push(self.entries.len() - before);
        }
    }
}

pub(super) struct Decoding {
    options: Arc<Options>,
    /// The threads besides the caller's, if there are any.
    pool: Option<ThreadPool>,
}

impl Decoding {
    /// The caller counts as one of the `threads`.
    pub(super) fn start(options: Arc<Options>, threads: NonZeroUsize) -> anyhow::Result<Self> {
        // Deserializing YAML recurses, and takes much stack in a debug build.
        let builder = ThreadPoolBuilder::new().thread_name(|_| "decode".into()).stack_size(8 << 20);
        let pool = (threads.get() > 1).then(|| builder.num_threads(threads.get() - 1).build()).transpose();
        Ok(Self { options, pool: pool.context("cannot start the decoding threads")? })
    }

    pub(super) fn decoder(&self) -> Decoder {
        Decoder::new(self.options.clone())
    }

    /// Each later part of the messages gets a new decoder. That is right unless a record's pieces straddle the cut
    /// before it, and then the part is decoded again.
    pub(super) fn decode(&self, decoder: &mut Decoder, messages: &[Payload<'_>]) -> Decoded {
        let mut decoded = Decoded::default();
        let most_parts = messages.iter().map(|(_, payload)| payload.len()).sum::<usize>() / LEAST_PART_BYTES;
        let Some(pool) = self.pool.as_ref().filter(|_| most_parts > 1) else {
            decoded.extend(decoder, messages);
            return decoded;
        };
        let length = messages.len().div_ceil(most_parts.min(pool.current_num_threads() + 1));
        let (first, rest) = messages.split_at(length);
        let mut parts: Vec<_> = rest.chunks(length).map(|part| (part, self.decoder(), Decoded::default())).collect();
        let decode = |decoder: &mut Decoder, part: &[Payload<'_>], decoded: &mut Decoded| {
            decoded.extend(decoder, part);
            self.options.prepare_all(&decoded.entries);
        };
        pool.in_place_scope(|scope| {
            for (part, decoder, decoded) in &mut parts {
                scope.spawn(|_| decode(decoder, part, decoded));
            }
            decode(decoder, first, &mut decoded);
        });
        for (part, its_decoder, Decoded { entries, counts }) in parts {
            if decoder.held().is_some() {
                decoded.extend(decoder, part);
            } else {
                *decoder = its_decoder;
                decoded.entries.extend(entries);
                decoded.counts.extend(counts);
            }
        }
        decoded
    }
}
