//! Checks a body's syntax without parsing again its spec and managed fields, which are most of its text and repeat
//! from one event to the next.
//!
//! Vector search finds them where the API server writes them. If each is valid and so is the skeleton that is left, the
//! body is. A cut in the wrong place leaves text that does not parse, and a key cannot be faked from within a string.

use memchr::memrchr2;

use super::syntax;
use crate::needle::Needle;

const MANAGED_FIELDS: &str = r#","managedFields":"#;

static SPEC: Needle = Needle::new(r#"},"spec":{"#);
static STATUS: Needle = Needle::new(r#"},"status":{"#);

/// If `body` is a valid object or list, its text before and after its managed fields, which nothing uses.
pub(crate) fn check(body: &str) -> Option<[&str; 2]> {
    if !matches!(body.as_bytes(), [b'{', .., b'}'] | [b'[', .., b']']) {
        return None;
    }
    let Some(metadata_end) = SPEC.find(body) else { return syntax::is_valid(&[body]).then_some([body, ""]) };
    let (metadata, rest) = body.split_at(metadata_end);
    let cut = split_managed_fields(metadata).filter(|(_, fields)| syntax::is_valid_without_scalars(fields));
    let metadata = cut.map_or(metadata, |(before, _)| before);
    let (key, spec) = rest.split_at(SPEC.text().len() - 1);
    let spec_end = STATUS.find(spec).filter(|&end| syntax::is_valid_repeat(&spec[..=end]));
    let after = spec_end.map_or(&spec[1..], |end| &spec[end..]);
    syntax::is_valid(&[metadata, key, "{", after]).then_some([metadata, rest])
}

/// The text of a body that is known to be valid, before and after its managed fields.
pub(super) fn without_managed_fields(body: &str) -> [&str; 2] {
    let cut = |(metadata, rest)| Some([split_managed_fields(metadata)?.0, rest]);
    SPEC.find(body).and_then(|end| cut(body.split_at(end))).unwrap_or([body, ""])
}

/// What precedes the managed fields, and their list, if they end `metadata`. They hold no other list.
fn split_managed_fields(metadata: &str) -> Option<(&str, &str)> {
    let list = memrchr2(b'[', b']', metadata.strip_suffix(']')?.as_bytes())?;
    let before = metadata[..list].strip_suffix(MANAGED_FIELDS)?;
    // Without a member before it, the comma would be a fault that cutting hides.
    before.ends_with(['"', '}', ']']).then(|| (before, &metadata[list..]))
}
