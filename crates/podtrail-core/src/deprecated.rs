//! Public items that podtrail itself no longer uses.

use crate::shard::Shard;

impl Shard {
    /// Records that what has been applied so far was a replay. A shard that is restored from the next state skips
    /// the events that are more than ten minutes older than this point, whether or not they were applied.
    #[deprecated(note = "give the shard an `Archive`, so that it skips only the events that were applied")]
    pub fn mark_replayed(&mut self) {
        self.cover_by_time();
    }
}
