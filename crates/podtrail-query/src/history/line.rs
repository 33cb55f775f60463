//! What a history is printed from.

/// A line of a history. Its text may hold anything that the log did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// What kind of line it is.
    pub tone: Tone,
    /// The line, without its end.
    pub text: String,
}

/// What a line of a history says, for those who colour it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tone {
    /// Begins a life or a revision.
    Heading,
    /// A remark, or nothing.
    Note,
    /// Came into the object.
    Added,
    /// Left the object.
    Removed,
    /// A finding that the revision brought.
    Found,
    /// A finding that the revision fixed.
    Fixed,
}

impl Line {
    pub(super) fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self { tone, text: text.into() }
    }
}
