//! What a row of the table can say about an envelope.

use super::cluster::ClusterName;
use crate::json::Json;
use crate::loss::Loss;
use crate::native::Fields;

/// How a record holds its events.
#[derive(Clone, Copy)]
pub(crate) enum Content {
    /// The marker's value is a record, as JSON or as text.
    Record,
    /// These fields lead to records. A list on the way stands for each of its items.
    Within(&'static [&'static str]),
    /// The marker's value is a list of records that need nothing else of their batch, which may so be of any size.
    Batch,
    /// The marker's value is records in base64, compressed or not.
    Base64,
    /// Likewise, if it begins as gzip or a JSON object does. Other programs have a field of the same name.
    LikelyBase64,
    /// The marker's value is a list of rows, and this field names their columns.
    Rows(&'static str),
    /// The record is an event, with its fields at these paths.
    Event(&'static Fields),
    /// The record is a Cloud Logging entry, and the marker's value is its payload.
    LogEntry,
    /// The marker's value is a container's line of output, or a piece of one.
    ContainerLine,
    /// The record is an OTLP `AnyValue`, as when a collector has parsed the event.
    AnyValue,
    /// The record belongs to another log, or is a control message.
    OtherLog,
    /// A later row says.
    Next,
}

/// A field, and a test of its text. A field that is not a scalar has empty text, and an absent one passes no test.
pub(super) type Condition = (&'static str, fn(&str) -> bool);

pub(crate) struct Envelope {
    /// The path of a field that tells this envelope.
    pub(crate) marker: &'static str,
    pub(crate) content: Content,
    pub(crate) cluster: ClusterName,
    /// If any of these holds, the record belongs to another log.
    pub(super) other_logs: &'static [Condition],
    /// Who is to blame if the record is whole and the event in it is cut short.
    pub(crate) cut: Option<Loss>,
    /// Whether records of this kind may come in any order, however a file of them begins.
    pub(crate) unordered: bool,
}

/// A delivery: its records come roughly in the order of their times.
pub(super) const fn delivered(marker: &'static str, content: Content) -> Envelope {
    Envelope { marker, content, cluster: ClusterName::Fields(&[]), other_logs: &[], cut: None, unordered: false }
}

/// The answer to a query, or an export, from a store that has a limit on a record's size.
pub(super) const fn exported(marker: &'static str, content: Content) -> Envelope {
    Envelope { cut: Some(Loss::CutByStore), unordered: true, ..delivered(marker, content) }
}

impl Envelope {
    pub(super) const fn named(self, cluster: ClusterName) -> Self {
        Self { cluster, ..self }
    }

    pub(super) const fn unless(self, other_logs: &'static [Condition]) -> Self {
        Self { other_logs, ..self }
    }

    pub(super) const fn cut_by(self, store: Loss) -> Self {
        Self { cut: Some(store), ..self }
    }

    pub(crate) fn is_other_log(&self, record: &Json<'_>) -> bool {
        let holds =
            |(path, test): &Condition| record.get(path).is_some_and(|value| test(&value.scalar().unwrap_or_default()));
        matches!(self.content, Content::OtherLog) || self.other_logs.iter().any(holds)
    }

    /// The columns that are read from a table of such records.
    pub(super) fn columns(&self) -> Vec<&'static str> {
        let content =
            if let Content::Event(fields) = self.content { fields.outermost().collect() } else { vec![self.marker] };
        [content, self.cluster.paths(), self.other_logs.iter().map(|(path, _)| *path).collect()].concat()
    }

    /// Whether a table that has the marker as a column is likely to hold events.
    pub(super) fn may_be_row(&self) -> bool {
        matches!(
            self.content,
            Content::Record | Content::Within(_) | Content::Event(_) | Content::LogEntry | Content::ContainerLine
        )
    }
}
