//! The objects that a cluster held before its first event.

/// The output of `kubectl get ... -o json`.
#[derive(Debug)]
pub struct Snapshot;

impl Snapshot {
    /// Reads the documents of a snapshot file: lists, or single objects.
    pub fn new(_documents: Vec<serde_json::Value>) -> Result<Self, String> {
        Ok(Self)
    }
}
