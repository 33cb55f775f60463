//! What decoding gives, and how a caller says which events it needs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Stage, Verb};
use crate::fault::OTHER_FORMAT;
use crate::loss::Loss;
use crate::micros::Micros;

/// The fields that decide whether an event is needed. A field that the log lacks is empty, or 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head<'a> {
    /// The request's stage.
    pub stage: Stage,
    /// The request's verb.
    pub verb: Verb,
    /// Who authenticated.
    pub user: &'a str,
    /// `objectRef.apiGroup`.
    pub api_group: &'a str,
    /// `objectRef.resource`.
    pub resource: &'a str,
    /// `objectRef.subresource`.
    pub subresource: &'a str,
    /// `objectRef.namespace`.
    pub namespace: &'a str,
    /// `responseStatus.code`.
    pub code: u16,
    /// Whether the server has marked the request as a call of a deprecated API.
    pub deprecated: bool,
}

/// How much of an event a caller needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Only its time: it becomes [`Record::Skipped`].
    Nothing,
    /// Everything but the bodies, which are dropped.
    Metadata,
    /// Everything, but the bodies are seldom used, so a fault in their syntax may show only when they are parsed.
    Later,
    /// Everything.
    Whole,
}

/// A record that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize, PartialEq, Eq)]
pub struct Reject {
    /// The cause. It quotes no value from the record, which may hold secrets.
    pub reason: String,
    /// The record's bytes, if the caller asked to keep them.
    pub raw: Option<Vec<u8>>,
}

impl Reject {
    /// What the record seems to be, such as "a Linux auditd log", if it is no damaged event but something else.
    pub fn looks_like(&self) -> Option<&str> {
        self.reason.strip_prefix(OTHER_FORMAT)
    }
}

/// What one record turned out to be.
#[derive(Clone, Debug, Serialize, Deserialize, PartialEq)]
pub enum Record {
    /// An audit event that the caller needs.
    Event(Box<Event>),
    /// An audit event that the caller does not need, with its `stageTimestamp`.
    Skipped(Micros),
    /// Known not to be an audit event: another log stream, or a control message.
    Foreign,
    /// Unreadable.
    Reject(Box<Reject>),
}

/// A record and where it stood.
#[derive(Clone, Debug, Serialize, Deserialize, PartialEq)]
pub struct Entry {
    /// The line that the record starts on, counted from 1, or its message's offset. A batch's records may share one.
    pub position: u64,
    /// The cluster that the envelope names.
    pub cluster: Option<Arc<str>>,
    /// The record.
    pub record: Record,
}

impl Entry {
    /// What a log store or an export has taken out of the record.
    pub fn loss(&self) -> Option<Loss> {
        match &self.record {
            Record::Event(event) => event.loss,
            Record::Reject(reject) => Loss::CUTS.into_iter().find(|loss| loss.cause() == reject.reason),
            Record::Skipped(_) | Record::Foreign => None,
        }
    }

    /// Roughly how much memory it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match &self.record {
                Record::Event(event) => event.size(),
                Record::Reject(reject) => reject.reason.len() + reject.raw.as_ref().map_or(0, Vec::len),
                Record::Skipped(_) | Record::Foreign => 0,
            }
    }
}
