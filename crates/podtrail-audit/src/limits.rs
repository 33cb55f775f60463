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

pub(crate) const EVENT_TOO_LONG: &str = "the event is longer than the limit of 16 MiB";
pub(crate) const RECORD_TOO_LONG: &str = "the record is too long: the limit is 16 MiB, or 32 MiB with its envelope";
pub(crate) const TOO_DEEP: &str = "the event is nested deeper than the limit of 128 levels";
pub(crate) const UNPACKS_TOO_FAR: &str = "the compressed data unpacks to more than the limit of 64 MiB";
pub(crate) const TOO_MANY_ENVELOPES: &str = "the record is wrapped in more than the limit of 16 envelopes";
pub(crate) const TOO_MANY_REJECTS: &str = "the batch has more than 10,000 bad records; the rest of it was not read";
