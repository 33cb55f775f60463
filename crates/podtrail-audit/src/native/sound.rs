//! Whether text is one JSON value of modest depth, remembered by its hash so that a repeat need not be parsed.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use memchr::memmem::Finder;
use serde::de::IgnoredAny;

use super::body;

/// The deepest that a sound value is nested.
pub(super) const DEPTH: usize = 64;
const REMEMBERED: usize = 8192;
const TIME_KEY: &str = r#","time":""#;
const TIME_LENGTH: usize = "2006-01-02T15:04:05Z".len();

static HASHERS: LazyLock<RandomState> = LazyLock::new(RandomState::default);
static TIME: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(TIME_KEY));

pub(super) fn is_sound(json: &str) -> bool {
    remembered(HASHERS.hash_one(json), json)
}

/// The same for managed fields. Their times differ, which has no bearing on the syntax.
pub(super) fn is_sound_but_for_times(json: &str) -> bool {
    let (mut hasher, mut rest) = (HASHERS.build_hasher(), json.as_bytes());
    let is_plain = |time: &[u8]| time.iter().all(|byte| (b'-'..=b'Z').contains(byte));
    while let Some(key) = TIME.find(rest) {
        let (before, after) = rest.split_at(key + TIME_KEY.len());
        let skipped = if after.get(..TIME_LENGTH).is_some_and(is_plain) { TIME_LENGTH } else { 0 };
        hasher.write(before);
        hasher.write_usize(skipped);
        rest = &after[skipped..];
    }
    hasher.write(rest);
    remembered(hasher.finish(), json)
}

fn remembered(hash: u64, json: &str) -> bool {
    thread_local!(static SOUND: RefCell<Vec<u64>> = RefCell::new(vec![0; REMEMBERED]));
    SOUND.with_borrow_mut(|sound| {
        let slot = &mut sound[hash as usize % REMEMBERED];
        let is_sound = *slot == hash
            || body::check_depth(json, DEPTH).is_ok()
                && sonic_rs::from_str::<IgnoredAny>(json).is_ok()
                && !body::has_odd_escape(json.as_bytes());
        if is_sound {
            *slot = hash;
        }
        is_sound
    })
}
