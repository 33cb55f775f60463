//! Gives an event's strings one allocation.
//!
//! One thread makes an event and another reads and frees it, so each allocation costs both a cache miss.

use std::cell::RefCell;

use arcstr::{ArcStr, Substr};

/// Strings that stand end to end, to be taken in the order in which they were given.
pub(super) struct Packed {
    text: ArcStr,
    taken: usize,
}

impl Packed {
    pub(super) fn new<'a>(strings: impl Iterator<Item = &'a str>) -> Self {
        thread_local!(static BUFFER: RefCell<String> = RefCell::default());
        BUFFER.with_borrow_mut(|buffer| {
            buffer.clear();
            buffer.extend(strings);
            Self { text: buffer.as_str().into(), taken: 0 }
        })
    }

    /// The next `length` bytes.
    pub(super) fn take(&mut self, length: usize) -> Substr {
        self.taken += length;
        self.text.substr(self.taken - length..self.taken)
    }
}
