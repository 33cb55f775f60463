//! Checks a request or response body, and undoes what shippers and log stores have done to it.

use serde_json::Value;

use super::{depth, skeleton};
use crate::entry::Need;
use crate::fault::Fault;
use crate::json::{self, Json};
use crate::limits;
use crate::needle::Needle;

/// The member that a body gains as a protobuf `Struct`, on GKE.
const TYPE_KEY: &str = "@type";
static TYPE: Needle = Needle::new(r#""@type""#);

pub(crate) enum Body<'a> {
    /// A well-formed object or array within the depth limit, in pieces.
    Json([&'a str; 3]),
    /// Likewise, in text of its own.
    Rewritten(String),
    /// Something stands in its place, such as AKS's `skipped-too-big-size-object`.
    Replaced,
    Absent,
    /// It is not wanted now, whether or not there is one.
    Unread,
}

impl<'a> Body<'a> {
    /// `was_struct` says that it has been a protobuf `Struct` or the like, in which every number is a double.
    pub(crate) fn of(value: Option<&'a Json<'_>>, need: Need, was_struct: bool) -> Result<Self, Fault> {
        let wanted = need != Need::Metadata;
        match (value.filter(|value| !value.is_blank()), value.and_then(Json::raw)) {
            // Tables and search indexes hold a body as JSON text.
            (Some(value), _) if value.is_string() => match value.text().unwrap_or_default().trim() {
                text if !(text.starts_with(['{', '[']) && json::is_well_formed(text.as_bytes())) => Ok(Self::Replaced),
                _ if !wanted => Ok(Self::Unread),
                text => Ok(match Body::check(text, was_struct)? {
                    Body::Absent => Self::Absent,
                    body => Self::Rewritten(body.pieces().concat()),
                }),
            },
            _ if !wanted => Ok(Self::Unread),
            (_, Some(raw)) if raw.starts_with(['{', '[']) => Self::check(raw, was_struct),
            // One that a table has spread over its columns has lost its types, and its lists.
            _ => Ok(Self::Absent),
        }
    }

    fn check(text: &'a str, was_struct: bool) -> Result<Self, Fault> {
        if !depth::is_within(text, limits::EVENT_DEPTH - 1) {
            return Err(Fault::TooDeep);
        }
        if was_struct {
            return Self::restore(text);
        }
        let [before, after] = skeleton::without_managed_fields(text);
        Ok(Self::Json([before, after, ""]))
    }

    /// The body as it was before it became a `Struct`. Most need only lose their first member.
    fn restore(text: &'a str) -> Result<Self, Fault> {
        let typed = text.strip_prefix(r#"{"@type":""#).and_then(|rest| rest.split_once('"'));
        let (opening, rest) = match typed {
            Some((name, rest)) if !name.contains('\\') && rest.starts_with(',') => ("{", &rest[1..]),
            _ => ("", text),
        };
        let [before, after] = skeleton::without_managed_fields(rest);
        if ![before, after].iter().any(|piece| has_double(piece) || (opening.is_empty() && TYPE.find(piece).is_some()))
        {
            return Ok(Self::Json([opening, before, after]));
        }
        let mut body = json::editable([opening, before, after].concat().as_bytes())?;
        if let Value::Object(members) = &mut body
            && members.shift_remove(TYPE_KEY).is_some()
            && members.is_empty()
        {
            return Ok(Self::Absent);
        }
        restore_integers(&mut body);
        Ok(Self::Rewritten(body.to_string()))
    }

    pub(super) fn pieces(&self) -> [&str; 3] {
        match self {
            Self::Json(pieces) => *pieces,
            Self::Rewritten(text) => [text, "", ""],
            Self::Replaced | Self::Absent | Self::Unread => [""; 3],
        }
    }
}

/// Whether a number may be written with a fraction or an exponent. Kubernetes' own objects have only integers.
fn has_double(json: &str) -> bool {
    const BLOCK: usize = 64;
    let bytes = json.as_bytes();
    let ends_number =
        |(byte, next): (&u8, &u8)| byte.is_ascii_digit() & ((*next == b',') | (*next | 0x20 == b'}') | (*next <= b' '));
    let is_double = |value: &[u8]| {
        let digits = value.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        matches!(value[..value.len() - digits], [.., b'0'..=b'9', b'.' | b'e' | b'E'] | [.., b'+'])
    };
    let blocks = bytes.chunks(BLOCK).zip(bytes.get(1..).unwrap_or_default().chunks(BLOCK));
    blocks.enumerate().any(|(index, (block, nexts))| {
        let ends = || block.iter().zip(nexts).map(ends_number);
        // Most blocks have no number, which the compiler tests with vectors.
        ends().fold(false, |any, is_end| any | is_end)
            && ends().enumerate().any(|(at, is_end)| is_end && is_double(&bytes[..=index * BLOCK + at]))
    })
}

/// Makes integers again of the whole numbers in `value`, which has been through doubles.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(restore_integers),
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|double| double.fract() == 0.0 && double.abs() <= i64::MAX as f64);
            *number = whole.map_or_else(|| number.clone(), |double| (double as i64).into());
        }
        _ => {}
    }
}
