//! The audit event itself: in the API server's own layout, in any other, and under other names for its fields.

mod annotations;
mod body;
mod cursor;
mod depth;
mod escaped;
mod fields;
mod layout;
mod parts;
mod quick;
mod recent;
mod requester;
mod skeleton;
mod syntax;

pub(crate) use annotations::Annotations;
pub(crate) use body::Body;
pub(crate) use escaped::read_escaped;
pub(crate) use fields::Fields;
pub(crate) use layout::{START, has_several_events};
pub(crate) use parts::Parts;
pub(crate) use quick::read_quickly;
pub(crate) use skeleton::check as check_body;

use crate::entry::{Need, Record, Reject};
use crate::event::Event;
use crate::fault::Fault;
use crate::json::{self, Json};
use crate::options::Options;

impl Event {
    /// Reads one audit event whole from its JSON text, with no envelope. The text may be quoted as a JSON string.
    pub fn from_json(text: &str) -> Result<Event, Reject> {
        let text = json::unescape(text).unwrap_or(text.into());
        let read = || Fields::NATIVE.read(&Json::parse(text.as_bytes(), |_| false)?, &Options::new(|_| Need::Whole));
        match read().map_err(|fault: Fault| Reject { reason: fault.to_string(), raw: None })? {
            Record::Event(event) => Ok(*event),
            _ => unreachable!("the filter asks for every event"),
        }
    }

    /// The whole event, if [`Need::Later`] left a part of it unread.
    pub fn read_whole(&self) -> Result<Option<Event>, Reject> {
        self.unread.as_deref().map(Self::from_json).transpose()
    }
}
