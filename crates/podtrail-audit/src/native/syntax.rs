//! Whether a part of an event is one JSON value of modest depth.
//!
//! Most parts differ from an earlier one only in names, times and UIDs. So what is parsed, and remembered by its hash,
//! is a part's shape: its text with an `x` for the digits and small letters. An `x` is valid only as a plain character
//! of a string, and there so is what it stands for. If the shape is valid, then, the text is; if not, the text is parsed.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use serde::de::IgnoredAny;

use super::depth;
use crate::limits;
use crate::needle::Needle;

/// The deepest that a valid part is nested. A spec within a skeleton within an event is still inside the limit.
const DEPTH: usize = (limits::EVENT_DEPTH - 1) / 2;
const REMEMBERED: usize = 8192;

/// A member whose value is a number, `true`, `false` or `null`, as a shape has it.
static SCALAR: Needle = Needle::new(r#"":x"#);

thread_local!(static SHAPE: RefCell<Vec<u8>> = RefCell::default());

fn parses(json: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(json).is_ok() && depth::is_within(json, DEPTH)
}

/// Whether the pieces, end to end, are valid.
pub(super) fn is_valid(pieces: &[&str]) -> bool {
    let has_valid_shape = SHAPE.with_borrow_mut(|shape| {
        shape.clear();
        for piece in pieces.iter().map(|piece| piece.as_bytes()) {
            let start = shape.len();
            shape.extend(masked(piece));
            unmask_scalars(&mut shape[start..], piece);
        }
        is_valid_shape(shape)
    });
    has_valid_shape || parses(&pieces.concat())
}

/// The same, but sooner for a part that is likely to have come before exactly as it is.
pub(super) fn is_valid_repeat(json: &str) -> bool {
    remembered(json.as_bytes(), || is_valid(&[json]))
}

/// Whether a part is valid and has only strings, objects and lists in it.
pub(super) fn is_valid_without_scalars(json: &str) -> bool {
    SHAPE.with_borrow_mut(|shape| {
        shape.clear();
        shape.extend(masked(json.as_bytes()));
        is_valid_shape(shape)
    })
}

/// It has no branch, so that the compiler vectorises it.
fn masked(json: &[u8]) -> impl Iterator<Item = u8> {
    json.iter().map(|&byte| if byte.is_ascii_digit() | byte.is_ascii_lowercase() { b'x' } else { byte })
}

fn unmask_scalars(shape: &mut [u8], json: &[u8]) {
    let mut at = 0;
    while let Some(member) = SCALAR.find(&shape[at..]) {
        at += member + SCALAR.text().len() - 1;
        while shape.get(at) == Some(&b'x') {
            shape[at] = json[at];
            at += 1;
        }
    }
}

fn is_valid_shape(shape: &[u8]) -> bool {
    remembered(shape, || simdutf8::basic::from_utf8(shape).is_ok_and(parses))
}

/// Whether `json` is valid, by `check` unless that is known.
fn remembered(json: &[u8], check: impl FnOnce() -> bool) -> bool {
    static HASHERS: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    thread_local!(static VERDICTS: RefCell<Vec<u64>> = RefCell::new(vec![0; REMEMBERED]));
    let hash = HASHERS.hash_one(json);
    // The slot tells the lowest bits of the hash, so the last of them is free to hold the verdict.
    let slot = hash as usize % REMEMBERED;
    let known = VERDICTS.with_borrow(|verdicts| verdicts[slot]);
    if known | 1 == hash | 1 {
        return known & 1 == 1;
    }
    let is_valid = check();
    VERDICTS.with_borrow_mut(|verdicts| verdicts[slot] = hash & !1 | u64::from(is_valid));
    is_valid
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    const WORDS: &[&str] = &[
        "a", "x", "n", "u", "e", "0", "7", "true", "trua", "-", ".", "\\", "\\u00e9", "\\u00", "é", "\"", "\":", ",",
        "\t",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_remembered_shape_changes_no_verdict(
            frame in select(&[r#"{"k":"@"}"#, r#"{"k":@}"#, r#"{"@":[1]}"#, r#"["@"]"#, "[@]"][..]),
            words in prop::collection::vec(select(WORDS), 0..4),
        ) {
            let json = frame.replace('@', &words.concat());
            let parses = serde_json::from_str::<IgnoredAny>(&json).is_ok();
            prop_assert_eq!([is_valid(&[&json]), is_valid_repeat(&json)], [parses; 2], "{}", json);
            prop_assert!(parses || !is_valid_without_scalars(&json), "{}", json);
        }
    }
}
