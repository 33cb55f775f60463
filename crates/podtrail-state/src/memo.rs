//! Results of pure functions, remembered by a hash of their arguments.

use std::cell::RefCell;
use std::hash::Hash;

use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3Default;

/// A 128-bit hash for use within one process. What is saved or published must be hashed from bytes instead, because
/// the way that a type feeds a hasher may change with the compiler.
pub fn digest(value: impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// A bounded cache. What it holds never changes a result, so it simply starts again when it is full.
#[derive(Debug)]
pub struct Memo<V>(RefCell<HashMap<u128, V>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<V: Clone> Memo<V> {
    const CAPACITY: usize = 4096;

    /// The value for `key`, computed if need be.
    pub fn get(&self, key: u128, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = self.0.borrow().get(&key) {
            return value.clone();
        }
        let value = compute();
        let mut values = self.0.borrow_mut();
        if values.len() == Self::CAPACITY {
            values.clear();
        }
        values.insert(key, value.clone());
        value
    }
}
