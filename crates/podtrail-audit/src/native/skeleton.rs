//! An event without its specs and managed fields, which are most of its text and repeat from one event to the next.
//!
//! Vector search finds them where the API server writes them, and each distinct one is parsed only once. If each is
//! sound and so is the skeleton, the event is. A cut in the wrong place leaves text that does not parse, and a key
//! cannot be faked from within a string. Nothing uses managed fields, so only the specs are put back.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::memrchr2;

use super::{body, sound};
use crate::limits;

const MANAGED_FIELDS: &str = r#","managedFields":"#;
/// A request that has no status uses up a try or two.
const TRIES: usize = 4;

static SPEC: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#"},"spec":{"#));
static STATUS: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(r#"},"status":{"#));

pub(super) struct Skeleton<'a> {
    pub(super) text: String,
    /// The inside of each body's spec, and where in the text it belongs.
    holes: [(usize, &'a str); 2],
}

impl<'a> Skeleton<'a> {
    /// None if nothing can be left out of the event, whose `bodies` are in that range.
    pub(super) fn of(event: &'a str, bodies: Range<usize>) -> Option<Self> {
        let mut skeleton = Self { text: String::new(), holes: Default::default() };
        let (mut copied, mut searched, mut holes) = (0, bodies.start, 0);
        let find = |finder: &Finder<'_>, from: usize| Some(from + finder.find(&event.as_bytes()[from..bodies.end])?);
        for _ in 0..TRIES {
            let Some(metadata_end) = find(&SPEC, searched).filter(|_| holes < skeleton.holes.len()) else { break };
            skeleton.text.reserve(event.len().saturating_sub(skeleton.text.len()));
            if let Some(start) = managed_fields(&event[searched..metadata_end]) {
                skeleton.text.push_str(&event[copied..searched + start]);
                copied = metadata_end;
            }
            searched = metadata_end + SPEC.needle().len() - 1;
            if let Some(end) = find(&STATUS, searched).filter(|&end| sound::is_sound(&event[searched..=end])) {
                skeleton.text.push_str(&event[copied..=searched]);
                skeleton.holes[holes] = (skeleton.text.len(), &event[searched + 1..end]);
                (copied, searched, holes) = (end, end, holes + 1);
            }
        }
        if copied == 0 {
            return None;
        }
        skeleton.text.push_str(&event[copied..]);
        body::check_depth(&skeleton.text, limits::EVENT_DEPTH - sound::DEPTH).is_ok().then_some(skeleton)
    }

    /// A part of the text with its specs put back, in pieces. Any other text is left as it is.
    pub(super) fn restore<'s>(&'s self, part: &'s str) -> [&'s str; 5] {
        let start = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let (mut pieces, mut done) = ([""; 5], 0);
        for (index, (at, spec)) in self.holes.into_iter().enumerate() {
            if let Some(offset) = at.checked_sub(start).filter(|offset| (done..part.len()).contains(offset)) {
                (pieces[2 * index], pieces[2 * index + 1]) = (&part[done..offset], spec);
                done = offset;
            }
        }
        pieces[4] = &part[done..];
        pieces
    }
}

/// Where sound managed fields begin, comma and all, if they end `metadata`. They hold no other list.
fn managed_fields(metadata: &str) -> Option<usize> {
    let list = memrchr2(b'[', b']', metadata.strip_suffix(']')?.as_bytes())?;
    let start = metadata[..list].strip_suffix(MANAGED_FIELDS)?.len();
    // Without a member before it, the comma would be a fault that cutting hides.
    (metadata[..start].ends_with(['"', '}', ']']) && sound::is_sound_but_for_times(&metadata[list..])).then_some(start)
}
