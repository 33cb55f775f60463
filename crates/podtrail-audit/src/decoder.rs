//! Decodes messages, such as one Kafka partition's.

use std::sync::Arc;

use crate::{Entry, Options};

/// Decodes one source's messages, in order.
pub struct Decoder {
    _options: Arc<Options>,
}

impl Decoder {
    /// A decoder that holds nothing.
    pub fn new(options: Arc<Options>) -> Self {
        Self { _options: options }
    }

    /// Appends the message's records. Each has `offset` as its position, or that of its first piece if it came in
    /// several messages. The payload may have any compression, framing and envelope that a file may have.
    pub fn decode(&mut self, _payload: &[u8], _offset: u64, _out: &mut Vec<Entry>) {}

    /// The lowest offset of the pieces that still wait for the rest of their record. A restart must read from there.
    pub fn held(&self) -> Option<u64> {
        None
    }

    /// Gives up on the pieces that still wait: each unfinished record becomes a reject.
    pub fn finish(&mut self, _out: &mut Vec<Entry>) {}
}
