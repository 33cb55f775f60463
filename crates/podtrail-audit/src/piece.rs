//! A part of a record that arrives in several.

use std::sync::Arc;

pub(crate) struct Piece {
    pub(crate) position: u64,
    pub(crate) cluster: Option<Arc<str>>,
    /// The same for each piece of a record, and different from those that can come between them.
    pub(crate) key: String,
    pub(crate) part: Part,
    pub(crate) text: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// A container runtime's piece of a line, with more to come.
    Partial,
    /// The piece that ends the line.
    Final,
    /// One of `total` entries that Cloud Logging split one into. They come in any order.
    Split { index: u64, total: u64 },
}
