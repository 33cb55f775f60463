//! How much input one record may be, so that memory and time are bounded whatever the bytes are.

/// The longest event, as JSON text.
pub(crate) const EVENT_BYTES: usize = 16 << 20;
/// The deepest event, counting its own object.
pub(crate) const EVENT_DEPTH: usize = 128;
/// The longest record. An envelope escapes its event, which can double it.
pub(crate) const RECORD_BYTES: usize = 2 * EVENT_BYTES;
/// The most that one message, or the compressed data within one record, may unpack to.
pub(crate) const UNPACKED_BYTES: usize = 64 << 20;
/// The most envelopes around one event.
pub(crate) const ENVELOPES: usize = 16;
/// The most layers of compression.
pub(crate) const COMPRESSIONS: usize = 4;
/// The most rejects that one record or message gives.
pub(crate) const REJECTS: usize = 10_000;
/// The most fields and items that one parse gives. Those within a body do not count.
pub(crate) const VALUES: usize = 500_000;
