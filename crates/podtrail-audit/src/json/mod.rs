//! The one reader of JSON for envelopes, table rows, and events that are not in the API server's own layout.

mod abridged;
mod escapes;
mod parse;
mod value;

pub(crate) use abridged::{Abridged, object_length, plain_length};
pub(crate) use escapes::unescape;
pub(crate) use parse::{editable, is_well_formed, utf8};
pub(crate) use value::{Json, malformed_at};
