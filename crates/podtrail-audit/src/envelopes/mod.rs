//! What clouds and shippers wrap around events. To add an envelope, write its module and give it a row in [`TABLE`].

mod aks;
mod container;
mod eks;
mod gke;
pub(crate) mod gke_split;
mod openshift;
mod otlp;
mod shippers;

pub(crate) use eks::{AUDIT_STREAM as EKS_AUDIT_STREAM, is_other_stream as is_other_eks_stream};

use crate::json::{Json, Object};
use crate::native::{self, body};
use crate::unwrap::{Outcome, Unwrapper};
use crate::{Reject, limits};

/// Opens a record, given the value of the field that told its envelope.
type Open = fn(&mut Unwrapper<'_>, &Object<'_>, Json<'_>) -> Outcome;

/// Each envelope, and a field that tells it. The first row whose field a record has opens that record.
const TABLE: &[(&str, Open)] = &[
    ("log_type", openshift::record), // First, since it hands the record on to the other rows
    ("auditID", event),
    ("logEvents", eks::subscription),
    ("logStreamName", eks::log_event),
    ("@message", eks::insights_row),
    ("awslogs.data", shippers::base64),
    ("protoPayload", gke::audit_entry),
    ("logName", gke::other_entry),
    ("properties.log", aks::diagnostic),
    ("timeGrain", aks::metric),
    ("log_s", aks::diagnostics_row),
    ("AuditId", aks::audit_row),
    ("scopeLogs", otlp::resource_logs),
    ("kubernetes.audit", shippers::field), // Elastic Agent
    ("log_processed", shippers::field),    // Fluent Bit's usual `merge_log_key`
    ("message.data", shippers::base64),    // Pub/Sub
    ("message", shippers::field),          // Vector, Fluentd, Filebeat and `aws logs get-log-events`
    ("log", container::record), // Docker and Fluent Bit. Filebeat has a `log` too, so this comes after `message`
    ("data", shippers::firehose),
];

/// The fields that hold a batch's records, each of which can be read by itself: an EventList's, Event Hubs' and
/// Firehose's, `filter-log-events`', Logs Insights', Cloud Logging's and OTLP's.
const BATCHES: &[&str] = &["items", "records", "events", "results", "entries", "resourceLogs"];

pub(crate) fn open(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>) -> Outcome {
    if let Some(value) = unwrapper.options.event_field.as_deref().and_then(|field| record.get(field)) {
        return shippers::field(unwrapper, record, value);
    }
    open_by(TABLE, unwrapper, record)
}

fn open_by(table: &[(&str, Open)], unwrapper: &mut Unwrapper<'_>, record: &Object<'_>) -> Outcome {
    if let Some((value, open)) = table.iter().find_map(|(field, open)| Some((record.get(field)?, open))) {
        return open(unwrapper, record, value);
    }
    if let Some(list) = BATCHES.iter().find_map(|field| record.get(field)) {
        return unwrapper.list(list);
    }
    match (record.word("apiVersion").starts_with("audit.k8s.io/"), record.word("kind").as_ref()) {
        (true, "EventList") => Ok(()),
        (true, "Policy") => Err(Reject::alien("an audit policy")),
        (true, _) => Err("the event has no auditID".into()),
        (false, kind) if !kind.is_empty() => Err(Reject::alien("a Kubernetes object")),
        (false, _) => Err(Reject::alien(
            "another program's JSON (if one of its fields holds the event, name that in decoding.event_field)",
        )),
    }
}

/// Opens a record that is a list: a row of Logs Insights, or else a list of records.
pub(crate) fn open_list(unwrapper: &mut Unwrapper<'_>, list: Json<'_>) -> Outcome {
    eks::insights_result(unwrapper, list).unwrap_or_else(|| unwrapper.list(list))
}

/// Whether `start`, the start of an object up to a `[`, is a batch whose records follow.
pub(crate) fn opens_batch(start: &[u8]) -> bool {
    let key = start.strip_suffix(b"[").and_then(|rest| rest.trim_ascii_end().strip_suffix(b":"));
    let key = key.and_then(|rest| rest.trim_ascii_end().strip_suffix(b"\"")).unwrap_or_default();
    BATCHES.iter().any(|field| key.strip_suffix(field.as_bytes()).is_some_and(|rest| rest.ends_with(b"\"")))
}

/// No envelope: the record is the event, to which a shipper may have added fields.
fn event(unwrapper: &mut Unwrapper<'_>, record: &Object<'_>, _: Json<'_>) -> Outcome {
    body::check_depth(record.raw(), limits::EVENT_DEPTH)?;
    unwrapper.emit(native::read(record.raw(), unwrapper.options.filter)?);
    Ok(())
}
