//! Public items that podtrail itself no longer uses.
#![allow(deprecated)]

use std::cell::RefCell;
use std::hash::Hash;

use foldhash::HashMap;
use podtrail_audit::Event;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::observation::Observer;
use crate::snapshot::Snapshot;

/// A 128-bit hash for use within one process.
#[deprecated(note = "use the key itself, or a keyed hash of your own")]
pub fn digest(value: impl Hash) -> u128 {
    crate::cache::keyed_hash(value)
}

/// A bounded cache, which starts again when it is full.
#[deprecated(note = "use a cache with eviction, such as quick_cache")]
#[derive(Debug)]
pub struct Memo<V>(RefCell<HashMap<u128, V>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<V: Clone> Memo<V> {
    /// The value for `key`, computed if need be.
    pub fn get(&self, key: u128, compute: impl FnOnce() -> V) -> V {
        let known = self.0.borrow().get(&key).cloned();
        known.unwrap_or_else(|| {
            let value = compute();
            let mut values = self.0.borrow_mut();
            if values.len() == 4096 {
                values.clear();
            }
            values.entry(key).or_insert(value).clone()
        })
    }
}

impl Cluster {
    /// [`Self::apply_event`], with its error as text.
    #[deprecated(note = "use `apply_event`")]
    pub fn apply(&mut self, event: &Event, key: u128, observer: &mut dyn Observer) -> Result<(), String> {
        self.apply_event(event, key, observer).map_err(|error| error.to_string())
    }

    /// [`Self::load_line`], with its error as text.
    #[deprecated(note = "use `load_line`")]
    pub fn load(&mut self, line: &[u8]) -> Result<(), String> {
        self.load_line(line).map_err(|error| error.to_string())
    }
}

impl Snapshot {
    /// [`Self::read`], with its error as text.
    #[deprecated(note = "use `read`")]
    pub fn new(documents: Vec<Value>) -> Result<Self, String> {
        Self::read(documents).map_err(|error| error.to_string())
    }
}
