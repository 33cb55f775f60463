//! Results of pure functions, remembered by a hash of their arguments.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// A 128-bit hash for use within one process. What is saved or published must be hashed from bytes instead, because
/// the way that a type feeds a hasher may change with the compiler.
pub fn digest(value: impl Hash) -> u128 {
    let mut bytes = Gathered(Vec::with_capacity(512));
    value.hash(&mut bytes);
    xxh3_128(&bytes.0)
}

/// Hashing bytes at once is several times as fast as streaming them in small pieces.
struct Gathered(Vec<u8>);

impl Hasher for Gathered {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_64(&self.0)
    }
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
