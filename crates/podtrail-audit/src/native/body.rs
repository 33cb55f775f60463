//! Checks a request or response body before state is given it.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr2};
use serde::de::IgnoredAny;

use crate::{json, limits};

pub(crate) enum Body<'a> {
    /// A well-formed object or array within the depth limit.
    Json(Cow<'a, str>),
    /// Something stands in its place, such as AKS's `skipped-too-big-size-object`.
    Removed,
    /// There is none, or it is not wanted.
    Absent,
}

/// Reads a body that sonic-rs or serde_json has already passed over.
pub(crate) fn read(raw: Cow<'_, str>, wanted: bool) -> Result<Body<'_>, String> {
    match raw.as_bytes() {
        [b'{' | b'[', ..] if wanted => {
            check_depth(&raw, limits::EVENT_DEPTH - 1)?;
            if has_odd_escape(raw.as_bytes()) {
                json::parse::<IgnoredAny>(raw.as_bytes())?;
            }
            Ok(Body::Json(raw))
        }
        // Tables and search indexes hold a body as JSON text.
        [b'"', ..] => match json::parse::<String>(raw.as_bytes())?.trim() {
            "" | "null" => Ok(Body::Absent),
            text if text.starts_with(['{', '[']) && json::is_well_formed(text.as_bytes()) => {
                read(text.to_owned().into(), wanted)
            }
            _ => Ok(Body::Removed),
        },
        _ => Ok(Body::Absent),
    }
}

/// Whether a `\u` is followed by anything but four hexadecimal digits, which sonic-rs passes over unseen.
pub(super) fn has_odd_escape(json: &[u8]) -> bool {
    let is_odd = |digits: &[u8]| !digits.iter().take(4).all(u8::is_ascii_hexdigit);
    let mut passed = 0;
    memchr_iter(b'\\', json).any(|at| {
        let begins_escape = at >= passed;
        passed = if begins_escape { at + 2 } else { passed };
        begins_escape && json[at + 1..].strip_prefix(b"u").is_some_and(is_odd)
    })
}

/// Refuses JSON that is nested deeper than `limit`.
pub(crate) fn check_depth(json: &str, limit: usize) -> Result<(), String> {
    let bytes = json.as_bytes();
    if brackets(bytes) <= limit || depth(bytes) <= limit { Ok(()) } else { Err(limits::TOO_DEEP.into()) }
}

/// Refuses an event, well formed or not, that could overflow the stack in sonic-rs, which recurses without a limit.
pub(super) fn guard_stack(event: &str) -> Result<(), String> {
    // A level takes about 12 KB of stack without optimisation. Real events have a few hundred brackets.
    const SAFE_DEPTH: usize = if cfg!(debug_assertions) { limits::EVENT_DEPTH } else { 1000 };
    if brackets(event.as_bytes()) < SAFE_DEPTH { Ok(()) } else { check_depth(event, limits::EVENT_DEPTH) }
}

/// Counts the opening brackets that are not closed at once, and one more. All but the innermost level has one, so a
/// low count rules out deep nesting. The loop is written so that the compiler vectorises it.
fn brackets(json: &[u8]) -> usize {
    const BLOCK: usize = 224;
    let occupied = |(byte, next): (&u8, &u8)| u8::from(byte | 0x20 == b'{') & u8::from(next | 0x20 != b'}');
    let blocks = json.chunks(BLOCK).zip(json.get(1..).unwrap_or_default().chunks(BLOCK));
    let count = |(bytes, nexts): (&[u8], _)| bytes.iter().zip(nexts).map(occupied).fold(0, u8::wrapping_add);
    1 + blocks.map(count).map(usize::from).sum::<usize>()
}

fn depth(mut json: &[u8]) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    while let Some((byte, rest)) = json.split_first() {
        json = rest;
        match byte {
            b'{' | b'[' => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => {
                while let Some(at) = memchr2(b'"', b'\\', json) {
                    let closed = json[at] == b'"';
                    // As in sonic-rs, the four characters after `\u` cannot end the string, whatever they are.
                    let length = if closed {
                        1
                    } else if json.get(at + 1) == Some(&b'u') {
                        6
                    } else {
                        2
                    };
                    json = json.get(at + length..).unwrap_or_default();
                    if closed {
                        break;
                    }
                }
            }
            _ => {}
        }
    }
    deepest
}
