//! What the clusters of a shard share.

use super::archive::{Archive, ArchiveError};
use super::counts::Counts;
use crate::judge::Output;

pub(super) const DEFAULT_CLUSTER: &str = "default";

#[derive(Default)]
pub(super) struct Context {
    pub(super) output: Output,
    pub(super) counts: Counts,
    /// The size of the events that are held back.
    pub(super) held_bytes: usize,
    pub(super) archive: Option<Box<dyn Archive>>,
    /// Why the archive could not be read. The events that needed it are lost to this shard.
    pub(super) failure: Option<ArchiveError>,
    /// Whether each cluster notes the events that it skips.
    pub(super) notes_skipped: bool,
}

impl Context {
    /// Reads from the archive, if there is one that has not failed.
    pub(super) fn read(&mut self, read: impl FnOnce(&dyn Archive) -> Result<(), ArchiveError>) {
        if let (Some(archive), None) = (&self.archive, &self.failure) {
            self.failure = read(&**archive).err();
        }
    }
}
